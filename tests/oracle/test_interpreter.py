"""Holds the interpreter to values worked out from docs/spec.md, without the compiler."""

import subprocess
import sys

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose

from tests.oracle.interpreter import Interpreter
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking")


def interpreter(spec, **params):
    return Interpreter(yaml.safe_load(spec), params)


def run(spec, x, training=False, **params):
    return interpreter(spec, **params).run({"x": np.float32(x)}, training)


def output(spec, x, **params):
    return np.array(run(spec, x, **params).outputs["_"].value)


def test_it_imports_nothing_of_the_compiler():
    code = """
import sys, tests.oracle.interpreter, tests.oracle.random_specs
sys.exit([name for name in sys.modules if name.startswith("codegen")] or None)
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


@pytest.mark.parametrize(
    ("expression", "right"),
    [
        ("round(x, ndigits=2)", [1.26, -2.0]),
        ("x * round(0.26, ndigits=1)", [0.3768, -0.6]),
        ("2 - x", [0.744, 4.0]),
        ("max(x, 0)", [1.256, 0]),
        ("x * (x > 0 and not x == 3)", [1.256, 0]),
        ("x * (None or 2)", [2.512, -4]),
        ("sum((x for _ in range(2)), start=x)", [3.768, -6]),
        ("ops.clip(x, x_max=1, x_min=0)", [1, 0]),
        ("x[..., ::-1]", [-2, 1.256]),
    ],
)
def test_expressions(expression, right):
    spec = f"{{inputs: {{x: [2]}}, layers: [op: '{expression}']}}"
    assert_allclose(output(spec, [[1.256, -2]]), [right], rtol=1e-6)


@pytest.mark.parametrize(
    ("factors", "right"), [([], 1), ([2], 2), ([2, 3, 4], (2 + 3 - 1) * 10)]
)
def test_conditions_in_a_loop(factors, right):
    spec = """
        params: {factors: [1]}
        inputs: {x: [1]}
        layers:
          - for: i, factor in enumerate(factors)
            do:
              - {if: i == 0, then: [op: _ * factor]}
              - {elif: i < 2, then: [op: _ + factor], else: [op: (_ - 1) * 10]}
    """
    assert output(spec, [[1]], factors=factors) == right


def test_a_shape_is_none_on_an_axis_of_any_length_and_a_run_time_shape_is_not():
    spec = """
        inputs: {x: [null, 2]}
        blocks: {Count: {layers: [op: "_ + ops.cast(ops.shape(_)[1], 'float32')"]}}
        layers:
          - ZeroPadding1D: 1
          - {if: "_.shape == (None, None, 2)", then: [Count]}
    """
    assert output(spec, np.zeros((1, 3, 2))).max() == 5


def test_each_call_of_a_shared_block_reads_its_own_shape_and_adds_its_own_loss():
    spec = """
        inputs: {x: [2]}
        blocks: {Size: {layers: [loss: ops.sum(_), op: "_ * _.shape[1]"]}}
        layers:
          - {Size: , name: size}
          - {use: size, from: "ops.tile(_, (1, 3))"}
    """
    result = run(spec, [[1, 1]])
    assert_allclose(result.outputs["_"].value, [[12] * 6])
    assert_allclose(result.losses, [2, 12])


def test_a_regularizer_counts_once_per_weight_and_once_per_call():
    spec = """
        inputs: {x: [1]}
        layers:
          - name: double
            Dense:
              units: 1
              kernel_initializer: {Constant: 2}
              kernel_regularizer: {L2: 1.0}
              activity_regularizer: {L1: 1.0}
          - use: double
    """
    assert_allclose(run(spec, [[3]]).losses, [6, 12, 4])


@pytest.mark.parametrize(
    ("step", "keeps_mask"),
    [
        ("Dense: 1", True),
        ("op: _", True),
        ("op: _ * 1", False),
        ("Conv1D: {filters: 1, kernel_size: 1}", False),
        ("GRU: {units: 1, return_sequences: true}", True),
        ("Bidirectional: {layer: {LSTM: {units: 1, return_sequences: true}}}", True),
        ("TimeDistributed: {layer: {Dense: 1}}", True),
    ],
)
def test_masks(step, keeps_mask):
    spec = f"{{inputs: {{x: [2, 1]}}, layers: [Masking, {step}]}}"
    mask = run(spec, [[[1], [0]]]).outputs["_"].mask
    assert np.array(mask).tolist() == ([[True, False]] if keeps_mask else None)


@pytest.mark.parametrize(
    ("reader", "mean"), [("op: masked", 4), ("{Add: , from: [masked, _]}", 2)]
)
def test_only_a_reader_that_depends_on_attention_loses_the_mask(reader, mean):
    spec = f"""
        inputs: {{x: [2, 1]}}
        layers:
          - {{Masking: , as: masked}}
          - MultiHeadAttention: {{num_heads: 1, key_dim: 1, kernel_initializer: zeros}}
            from: [_, _]
          - {reader}
          - GlobalAveragePooling1D
    """
    assert output(spec, [[[4], [0]]]) == mean


@pytest.mark.parametrize(("pin", "moved"), [("", 2), (", training: false", 0)])
def test_a_block_passes_on_the_mode_unless_it_is_pinned(pin, moved):
    model = interpreter(f"""
        inputs: {{x: [1]}}
        blocks: {{Norm: {{layers: [BatchNormalization: {{momentum: 0.5, name: bn}}]}}}}
        layers: [{{Norm: , from: {{inputs: _{pin}}}}}]
    """)
    model.run({"x": np.float32([[3], [5]])}, training=True)
    assert model.named_weights()["norm_bn/moving_mean"].numpy() == moved


def test_weights_have_the_documented_keys():
    model = interpreter("""
        inputs: {x: [1]}
        blocks:
          Stage: {layers: [{repeat: 2, do: [{PReLU: , name: act}]}]}
          Gate: {weights: {gain: {shape: []}}, layers: [PReLU, Stage, op: _ * gain]}
          TwoWords: {layers: [{repeat: 2, do: [PReLU]}]}
        layers:
          - PReLU
          - PReLU
          - {TwoWords: , trainable: false}
          - {for: i in range(1), do: [{PReLU: , name: '=f"act{i + 1}"'}]}
          - Gate
    """)
    assert {key: w.trainable for key, w in model.named_weights().items()} == {
        "prelu/alpha": True,
        "prelu_1/alpha": True,
        "two_words_prelu_0/alpha": False,
        "two_words_prelu_1/alpha": False,
        "act1/alpha": True,
        "gate/gain": True,
        "gate/alpha": True,
        "gate/alpha_1": True,
        "gate/alpha_2": True,
    }


def test_an_unread_layer_is_needless_unless_it_adds_a_loss():
    model = interpreter("""
        inputs: {x: [1]}
        layers:
          - {Dense: {units: 1, kernel_regularizer: l2}, name: penalized}
          - {Dense: 1, name: unread}
          - {Dense: 1, name: read, from: x}
    """)
    assert {model.layers[layer] for layer in model.idle} == {"penalized", "unread"}
    assert {model.layers[layer] for layer in model.needless} == {"unread"}
