"""A table that is the same in every call is made once, and stays a plain constant."""

import os
import subprocess
import sys

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import generated, written
from tests.templates.models import on_tensorflow

SPEC = """
    params: {mean: [1.0, 2.0, 3.0, 4.0], extra: {type: "list[float] | None", default: null}}
    inputs: {x: [4]}
    blocks:
      Ramp:
        weights: {gain: {shape: [4], initializer: ones}}
        layers:
          - op: ops.arange(inputs.shape[-1], dtype="float32")
          - {op: _ / 4, as: ramp}
          - op: inputs * ramp * gain
    layers:
      - op: x - mean
      - op: _ if extra is None else _ + ops.convert_to_tensor(extra)
      - Ramp
      - for: i in range(2)
        do: [op: "_ + ops.cast(ops.arange(4) * i, 'float32')"]
"""
X = np.full((2, 4), 5, "float32")
EXPECTED = (X - [1, 2, 3, 4]) * np.arange(4) / 4 + np.arange(4)
# The layer is built inside one trace, and then used outside it and in another.
IN_A_TRACE = """
import keras, numpy as np, net
x = np.ones((1, 4), "float32")
if keras.backend.backend() == "jax":
    from jax import jit as traced
else:
    from tensorflow import function as traced
ramp = net.Ramp()
def build(x):
    ramp.build(tuple(x.shape))
    return x
traced(build)(x)
print(np.array(ramp(x)), np.array(traced(lambda x: ramp(x))(x)))
"""


def test_call_makes_only_the_tables_that_change(tmp_path):
    package = written(SPEC, tmp_path)
    calls = {
        file: (package / f"{file}.py").read_text().partition("def call")[2]
        for file in ("custom_layers", "subclass")
    }
    assert "arange" not in calls["custom_layers"]
    assert "self.ramp" in calls["custom_layers"]
    assert "self.mean_tensor" in calls["subclass"]
    assert "* i" in calls["subclass"]


@pytest.mark.parametrize("policy", ["float32", "mixed_float16"])
@pytest.mark.parametrize("style", ["functional", "subclass"])
def test_a_table_is_no_weight_and_outlasts_saving(tmp_path, style, policy):
    with generated(SPEC, tmp_path) as package:
        keras.config.set_dtype_policy(policy)
        try:
            model = getattr(package, style).build_model()
        finally:
            keras.config.set_dtype_policy("float32")
        assert [variable.name for variable in model.variables] == ["gain"]
        model.save(tmp_path / "model.keras")
        for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
            assert_allclose(each.predict_on_batch(X), EXPECTED)


@on_tensorflow
def test_a_table_is_exported(tmp_path):
    import tensorflow as tf

    with generated(SPEC, tmp_path) as package:
        package.subclass.build_model().export(tmp_path / "export", verbose=False)
    exported = tf.saved_model.load(tmp_path / "export")
    assert_allclose(exported.serve(X), EXPECTED)


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
def test_a_table_outlasts_the_trace_that_built_it(tmp_path, backend):
    spec = """
        inputs: {x: [4]}
        blocks:
          Ramp:
            layers:
              - op: _ * (ops.arange(_.shape[-1], dtype="float32") / 4)
              - op: ops.reshape(_, ops.shape(_))
        layers: [Ramp]
    """
    written(spec, tmp_path)
    result = subprocess.run(
        [sys.executable, "-c", IN_A_TRACE],
        cwd=tmp_path,
        env=os.environ | {"KERAS_BACKEND": backend},
        capture_output=True,
        text=True,
    )
    assert result.stdout.count("[[0.   0.25 0.5  0.75]]") == 2, result.stderr
