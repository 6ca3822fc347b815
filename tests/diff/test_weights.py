"""`diff` against `copy_weights`, for the kinds of layer that random specs leave out."""

from contextlib import nullcontext

import pytest

from tests.templates.models import build

BLOCKS = """
blocks:
  Gate:
    weights:
      count: {shape: [], dtype: int32, initializer: zeros, trainable: false}
      gain_1: {shape: [1], initializer: ones}
      gain_2: {shape: [1], initializer: ones}
    layers:
      - {Dense: 2, name: first}
      - repeat: 2
        do: [{Dense: 3, name: inner}, {Dense: 4, name: outer}]
      - op: _ * gain_1 * gain_2 + ops.cast(count, "float32")
  Leaky:
    params: {units: int}
    states: {h: =units}
    weights: {leak: {shape: [], initializer: ones}}
    layers:
      - {Dense: =units, from: h, as: kept}
      - {Dense: =units, from: inputs, name: fed}
      - {op: leak * kept + _, as: h}
  Modes:
    weights: {mean: {shape: [3], initializer: zeros, trainable: false}}
    layers:
      - if: not training
        then: [{Dense: 3, name: serving}]
        else:
          - assign: {mean: "ops.mean(inputs, axis=(0, 1))"}
          - Dense: {units: 3, use_bias: true}
      - Gate
      - {Dense: 9, mask: keep}
  Plain:
    layers: [{Dense: 2}, {Dense: 5}]
inputs: {x: [4, 3]}
layers:
  - """
EDITS = [
    ("Gate", "{Dense: 2, name: first}", "{Dense: 3, name: inner_0_}"),
    ("Gate", "dtype: int32", "dtype: float32"),
    ("Gate", "gain_1: {shape: [1]", "gain_1: {shape: [4]"),
    ("Gate", "repeat: 2", "repeat: 3"),
    ("TimeDistributed: {layer: {Plain: {}}}", "Dense: 5", "Dense: 6"),
    (
        "Bidirectional: {layer: {GRU: {units: 2}}}",
        "units: 2",
        "units: 2, reset_after: false",
    ),
    ("Bidirectional: {layer: {GRU: {units: 2}}}", "GRU", "LSTM"),
    ("RNN: {cell: {Leaky: {units: 2}}}", "name: fed", "name: given"),
    (
        "Bidirectional: {layer: {RNN: {cell: {Leaky: {units: 2}}}}}",
        "x: [4, 3]",
        "x: [4, 5]",
    ),
    (
        "RNN: {cell: [{Leaky: {units: 2}}, {Leaky: {units: 3}}]}",
        "{units: 3}}",
        "{units: 4}}",
    ),
    ("Modes", "use_bias: true", "use_bias: false"),
    ("Modes", "name: serving", "name: other"),
    ("Plain", "- Plain", "- {Plain: {}, dtype: float16}"),
    ("Plain", "- Plain", "- {Plain: {}, trainable: false}"),
    ("Dense: {units: 7, lora_rank: 1}", ", lora_rank: 1", ""),
    ("Dense: {units: 7}", "units: 7", "units: 7, lora_rank: 1"),
    ("Dense: {units: 7, lora_rank: 1}", "rank: 1", "rank: 2"),
    ("Gate", "gain_1", "lora_a"),
    ("Plain", "{Dense: 5}]", "{Dense: 5}, {loss: ops.sum(_)}]"),
    ("Plain", "{Dense: 5}]", "{Dense: 6}, {loss: ops.sum(_)}]"),
    (
        "{Plain: {}, name: a}",
        "{Plain: {}, name: a}",
        "{TimeDistributed: {layer: Plain}, name: a}",
    ),
    (
        "{Dense: 7, name: a}",
        "Dense: 7",
        "SpectralNormalization: {layer: {Dense: {units: 7}}}",
    ),
    ("SpectralNormalization: {layer: {Dense: {units: 7}}}", "7", "7, use_bias: false"),
    ("BatchNormalization: {}", "{}", "{scale: false}"),
    # The kernels keep their sizes, and not their shapes.
    (
        "{MultiHeadAttention: {num_heads: 2, key_dim: 4}, from: [x, x]}",
        "2, key_dim: 4",
        "4, key_dim: 2",
    ),
]
EDITS += [
    (
        f"{{{layer}, use_gate: {old}}}, from: [x, x]}}",
        f"gate: {old}",
        f"gate: {new}",
    )
    for layer in (
        "MultiHeadAttention: {num_heads: 2, key_dim: 2",
        "GroupQueryAttention: {head_dim: 2, num_query_heads: 2, num_key_value_heads: 2",
    )
    for old, new in (("false", "true"), ("true", "false"))
]


@pytest.mark.parametrize(("step", "old", "new"), EDITS)
def test_the_keys_are_those_of_copy_weights(
    project, compared, package_of, step, old, new
):
    step = step.replace("[x, x]", "{query: x, value: x}")
    [model] = compared(BLOCKS + step, old, new).models
    source, target = (package_of(project / name) for name in ("old.yaml", "new.yaml"))
    models = build(source, "functional"), build(target, "subclass")
    report = target.copy_weights(*models, skip_mismatch=True)
    assert [*map(sorted, model.weights)] == [*map(sorted, report), []]
    models[0].save_weights("old.weights.h5")
    with (
        nullcontext() if model.weights.loads else pytest.raises(ValueError, match="fit")
    ):
        models[1].load_weights("old.weights.h5")


BACKBONE = """
inputs: {x: [32, 32, 3]}
layers:
  - keras.applications.MobileNetV2: {weights: null, include_top: false, alpha: 1.0}
    name: base
  - Dense: 3
"""


def test_a_layer_without_a_rule_for_its_weights_is_named_as_a_whole(compared):
    [model] = compared(
        BACKBONE, "Dense: 3", "Dense: {units: 3, activation: relu}"
    ).models
    assert model.weights.copied == ["base/*", "dense/kernel", "dense/bias"]
    assert model.weights.loads is True
    [model] = compared(BACKBONE, "alpha: 1.0", "alpha: 0.5").models
    assert (model.weights.unknown, model.weights.loads) == (["base/*"], None)
    assert "does not tell whether they load" in str(compared(BACKBONE, "1.0", "0.5"))


def test_an_entry_point_changes_no_weight_and_shows_its_ends(compared):
    entry = "\nentry_points:\n  part: {inputs: {z: [2, 3]}, layers: [{use: plain}]}"
    spec = BLOCKS + "{Plain: {}, name: plain}" + entry
    [model] = compared(spec, "z: [2, 3]", "z: [7, 3]").models
    assert model.weights.loads and not model.layers
    assert model.inputs == (("part.z", "(None, 2, 3) float32", "(None, 7, 3) float32"),)
    assert [each.what for each in model.outputs] == ["part.output"]


def test_weights_of_unknown_shape_load_where_the_graph_is_the_same(project, compared):
    project.configure('modules = ["mine"]')
    spec = "inputs: {x: [4]}\nlayers: [mine.Gate, op: _ * 2, Dense: 1]\ncompile: {loss: mse}"
    [model] = compared(spec, "mse", "mae").models
    assert model.weights == (["gate/*", "dense/*"], [], [], [])
    [model] = compared(spec, "_ * 2", "'_[:, :2]'").models
    assert model.weights == (["gate/*"], [], [], ["dense/*"])
