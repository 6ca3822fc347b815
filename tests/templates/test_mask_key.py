"""A step's `mask` key, and `x.mask`."""

import warnings

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import generated
from tests.templates.models import build, each_style, policy, reloaded, run

HEAD = """
inputs: {tokens: {shape: [null], dtype: int32}}
blocks:
  Twice: {layers: [{op: inputs * 2, mask: keep}]}
  Gain:
    weights: {gain: {shape: [], initializer: ones}}
    layers: [{op: inputs * gain, mask: keep}]
  Centred:
    layers:
      - {op: "ops.cast(inputs.mask[..., None], ops.dtype(inputs))", as: valid}
      - op: inputs - ops.sum(inputs * valid, 1, keepdims=True) / ops.sum(valid, 1, keepdims=True)
        mask: inputs.mask
layers:
  - {Embedding: {input_dim: 5, output_dim: 4, mask_zero: true}, as: e}
"""
STEPS = {
    "op": "- {op: _ * 2, mask: keep}",
    "written": "- {Conv1D: {filters: 4, kernel_size: 1}, mask: tokens != 0}",
    "attention": "- {MultiHeadAttention: {num_heads: 1, key_dim: 2}, from: [e, e], mask: keep}",
    "block": "- Twice",
    "block with a dtype": "- {Twice: , dtype: float32}",
    "custom layer": "- Gain",
    "read": "- Centred",
    "concatenated": "- Gain\n  - {Concatenate: {axis: 1}, from: [e, _]}",
    "frozen": "- {Twice: , trainable: false}\n  - {Concatenate: {axis: 1}, from: [e, _]}",
}
SHORT, PADDED = np.array([[1, 2, 3]], "int32"), np.array([[1, 2, 3, 0, 0]], "int32")


@each_style
@pytest.mark.parametrize("steps", STEPS.values(), ids=STEPS)
def test_padding_changes_nothing(package_of, tmp_path, style, steps):
    package = package_of(f"{HEAD}  {steps}\n  - GlobalAveragePooling1D")
    with policy("mixed_float16"), warnings.catch_warnings():
        warnings.filterwarnings("error", "Layer '.*destroy the mask")
        model = build(package, style)
        expected = run(model, SHORT)
    for each in (model, reloaded(model, tmp_path)):
        assert_allclose(run(each, PADDED), expected, atol=5e-3)


@each_style
def test_a_mask_reaches_the_loss(package_of, tmp_path, style):
    package = package_of(f"{HEAD}  - {{op: _ + 1, mask: tokens > 1}}")
    model = reloaded(build(package, style), tmp_path)
    model.compile("sgd", "mse")
    expected = np.mean(run(model, PADDED)[0, 1:3] ** 2)
    history = model.fit(PADDED, np.zeros((1, 5, 4), "float32"), verbose=0).history
    assert_allclose(history["loss"], [expected], 1e-5)


@each_style
def test_a_mask_goes_to_the_result_alone(package_of, style):
    package = package_of("""
        inputs: {x: [3, 1]}
        layers:
          - {op: x, mask: "x[..., 0] > 1", as: masked}
          - {GlobalAveragePooling1D: , as: some}
          - {op: x + masked * 0, mask: keep}
          - {GlobalAveragePooling1D: , as: all}
        outputs: [some, all]
    """)
    got = run(build(package, style), np.array([[[1.0], [2.0], [3.0]]], "float32"))
    assert {key: got[key].item() for key in got} == {"some": 2.5, "all": 2.0}


@each_style
def test_a_mask_that_is_none_leaves_the_result_without_one(package_of, style):
    package = package_of("""
        params: {masked: false}
        inputs: {x: [3, 1]}
        layers:
          - {Masking: 3.0}
          - {Identity: , mask: "x[..., 0] > 1 if masked else None"}
          - GlobalAveragePooling1D
    """)
    assert (
        run(build(package, style), np.array([[[1], [2], [3]]], "float32")).item() == 1
    )


@each_style
@pytest.mark.filterwarnings("error:Layer '.*destroy the mask")
@pytest.mark.parametrize(
    ("layer", "states"),
    [("GRU: 2", "s"), ("Bidirectional: {layer: {GRU: 2}}", "[s, s]")],
)
def test_a_mask_counts_beside_an_initial_state(
    package_of, tmp_path, style, layer, states
):
    package = package_of(f"""{HEAD}
  - {{GlobalAveragePooling1D: , from: "e[:, :1, :2]", as: s}}
  - {{{layer}, from: {{sequences: e, initial_state: {states}}}}}""")
    model = reloaded(build(package, style), tmp_path)
    assert_allclose(run(model, PADDED), run(model, SHORT), 1e-5)


def test_a_file_opens_in_a_package_that_was_moved_and_renamed(package_of, tmp_path):
    spec = f"{HEAD}  {STEPS['written']}\n  - {{op: _ * 2, mask: keep}}"
    model = build(package_of(spec), "functional")
    model.save(tmp_path / "model.keras")
    package_of.forget()
    with generated(spec, tmp_path) as package:
        moved = keras.saving.load_model(tmp_path / "model.keras")
        assert moved.params == package.NetParams()
        assert_allclose(run(moved, PADDED), run(model, PADDED))
