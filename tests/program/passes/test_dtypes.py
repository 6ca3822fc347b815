import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import generated

HEAD = """
params: {rate: {type: float | None, default: 0.5}}
inputs:
  x: [4]
  ids: {shape: [4], dtype: int32}
layers:
- {Dense: 4, from: x * ids, as: a}
"""
POLICIES = ("float32", "mixed_float16", "mixed_bfloat16", "float64")


@pytest.mark.parametrize(
    ("steps", "written"),
    [
        ("- PReLU\n- Rescaling: 2\n- op: _ * a + a", "y * a + a"),
        ("- op: (a - ops.cumsum(a, axis=1)) * rate", "(a - ops.cumsum(a, axis=1)) * self.params.rate"),
        ("- op: a / max(1, 2) + ops.where(ids > 0, a, 0)", "a / max(1, 2) + ops.where("),
        # An input keeps its own dtype, while a layer's follows the policy.
        ("- op: a * x + x", "ops.add(ops.multiply(a, x), x)"),
        ("- op: (a * x - 1) / 2", "(ops.multiply(a, x) - 1) / 2"),
        ("- op: a * ids + a", "ops.multiply(a, ids) + a"),
        ("- {RMSNormalization: , from: ids}\n- op: _ + a", "ops.add(y, a)"),
    ],
)  # fmt: skip
def test_operators_are_kept_where_every_policy_allows(tmp_path, steps, written):
    inputs = {"x": np.ones((2, 4), "float32"), "ids": np.ones((2, 4), "int32")}
    with generated(HEAD + steps, tmp_path) as package:
        assert written in (tmp_path / "net/subclass.py").read_text("utf-8")
        for policy in POLICIES:
            keras.config.set_dtype_policy(policy)
            try:
                functional = package.functional.build_model()
                subclass = package.subclass.build_model()
            finally:
                keras.config.set_dtype_policy("float32")
            package.copy_weights(functional, subclass)
            right, got = functional(inputs), subclass(inputs)
            assert got.dtype == right.dtype
            assert_allclose(np.array(got, "float32"), np.array(right, "float32"), 1e-6)
