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


def test_functions_take_defaults_and_records_behind_an_alias():
    spec = """
        types: {Stage: {units: 4}, Stages: "list[Stage]"}
        functions:
          total: {params: {stages: Stages, by: 10}, value: by * sum(s.units for s in stages)}
        params: {stages: {type: Stages, default: [{}, {units: 1}]}}
        inputs: {x: [1]}
        layers: [op: "_ * total(stages) + total(stages, by=1)"]
    """
    assert output(spec, [[1]]) == 55


CENTRE = """
    inputs: {x: [1]}
    blocks:
      Centre:
        weights: {mean: {shape: [1], initializer: zeros, trainable: false}}
        layers:
          - {op: mean, as: before}
          - if: training
            then: [assign: {mean: "mean + ops.mean(inputs, axis=0)"}]
          - op: inputs + 10 * mean + 100 * before
    layers: [{Centre: , trainable: true}]
"""


@pytest.mark.parametrize(
    ("trainable", "training", "right"),
    [("true", True, [11, 121]), ("true", False, [1, 1]), ("false", True, [1, 1])],
)
def test_a_weight_is_assigned_unless_it_is_frozen(trainable, training, right):
    model = interpreter(CENTRE.replace("trainable: true", f"trainable: {trainable}"))
    results = [model.run({"x": np.float32([[1]])}, training) for _ in right]
    assert_allclose([each.outputs["_"].value[0, 0] for each in results], right)


def test_the_layers_of_both_modes_are_made_in_written_order():
    model = interpreter("""
        inputs: {x: [1]}
        blocks:
          Modes:
            layers:
              - {if: training and False, then: [Dense: 9]}
              - {elif: training, then: [Dense: 2, Dense: 1], else: [Dense: 1]}
        layers: [Modes]
    """)
    kernels = [w.shape for key, w in model.named_weights().items() if "kernel" in key]
    assert (kernels, model.idle) == ([(1, 2), (2, 1), (1, 1)], set())


@pytest.mark.parametrize(
    ("step", "right"),
    [
        ("RNN: {cell: {Sum: {}}, return_sequences: true}", [[10], [10], [30]]),
        (
            "Bidirectional: {layer: {RNN: {cell: {Sum: {}}}}}",
            [[10, 30], [0, 0], [30, 20]],
        ),
    ],
)
def test_a_cell_carries_its_state_past_padding(step, right):
    spec = f"""
        inputs: {{x: [3, 1]}}
        blocks:
          Sum: {{states: {{sum: 1}}, layers: [{{op: sum + _, as: sum}}, op: _ * 10]}}
        layers: [Masking, {step}]
    """
    assert output(spec, [[[1], [0], [2]]]).tolist() == [right]


@pytest.mark.parametrize(
    ("mask", "right"), [("keep", [True, False]), ("x[..., 0] < 1", [False, True])]
)
def test_a_step_is_given_a_mask(mask, right):
    spec = (
        f"{{inputs: {{x: [2, 1]}}, layers: [Masking, {{op: _ + x, mask: '{mask}'}}]}}"
    )
    assert np.array(run(spec, [[[1], [0]]]).outputs["_"].mask).tolist() == [right]


def test_a_dtype_reaches_the_inputs_and_the_layers_of_a_block():
    spec = """
        inputs: {x: [1]}
        blocks: {Inner: {layers: [op: _ - 2048, Rescaling: 1.0]}}
        layers: [{Inner: , dtype: float16}]
    """
    result = output(spec, [[2049]])
    assert (result, result.dtype) == (0, np.float16)


def test_entry_points_use_layers_by_name_and_give_optional_inputs():
    model = interpreter("""
        inputs: {x: [1]}
        blocks:
          Times:
            params: {n: int}
            optional: [offset]
            layers: [op: _ * n + (0 if offset is None else offset)]
        layers:
          - {for: "n in [2, 3]", do: [{Times: =n, as: last}]}
          - op: -_
        entry_points:
          cut: {outputs: [last]}
          first: {inputs: {z: [1]}, layers: [{use: '=f"times_{0}"', from: [z, z]}]}
    """)
    one = np.float32([[1]])
    assert model.run({"x": one}, entry_point="cut").outputs["last"].value == 6
    assert model.run({"z": one}, entry_point="first").outputs["_"].value == 3
