"""Padding changes neither the outputs nor the loss of a masked recurrent model."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.templates.models import CHAIN_STYLES, build, reloaded, run, saved

EMBEDDED = """
    params: {sequences: true}
    inputs: {tokens: {shape: [null], dtype: int32}}
    layers:
      - Embedding: {input_dim: 20, output_dim: 4, mask_zero: true}
"""
SEQUENCE_LAYERS = [
    "LSTM: {units: 4, return_sequences: true}",
    "GRU: {units: 4, return_sequences: =sequences}",
    "SimpleRNN: {units: 4, return_sequences: true}",
    "RNN: {cell: {GRUCell: {units: 4}}, return_sequences: true}",
    "Bidirectional: {layer: {LSTM: {units: 2, return_sequences: true}}}",
    "TimeDistributed: {layer: {Dense: 4}}",
]
SHORT, PADDED = np.array([[1, 2, 3]]), np.array([[1, 2, 3, 0, 0]])


@pytest.mark.parametrize("step", SEQUENCE_LAYERS, ids=lambda step: step.split(":")[0])
def test_a_mask_reaches_the_next_layer(package_of, tmp_path, step):
    spec = f"{EMBEDDED}      - {step}\n      - GlobalAveragePooling1D"
    package = package_of(spec, CHAIN_STYLES)
    for style in CHAIN_STYLES:
        model = build(package, style)
        for each in (model, reloaded(model, tmp_path)):
            assert_allclose(run(each, PADDED), run(model, SHORT), rtol=1e-5)


def test_a_mask_reaches_the_loss(package_of, tmp_path):
    spec = f"{EMBEDDED}      - {SEQUENCE_LAYERS[0]}\n      - Dense: 4"
    package = package_of(spec, CHAIN_STYLES)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    for style in CHAIN_STYLES:
        model = build(package, style)
        model.compile("sgd", loss)
        expected = model.evaluate(SHORT, SHORT, verbose=0)
        actual = reloaded(model, tmp_path).evaluate(PADDED, PADDED, verbose=0)
        assert_allclose(actual, expected, rtol=1e-5)


@pytest.mark.parametrize(
    "spec",
    [
        f"{EMBEDDED}      - Bidirectional: {{layer: {{LSTM: 2}}}}",
        f"{EMBEDDED.replace('true}', 'false}')}      - {SEQUENCE_LAYERS[0]}",
    ],
    ids=["no sequence", "no mask"],
)
@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_keras_own_layers_serve_where_they_drop_no_mask(package_of, tmp_path, spec):
    model = build(package_of(spec), "functional")
    path = saved(model, tmp_path, ".keras")
    package_of.forget()
    assert_allclose(run(keras.saving.load_model(path), PADDED), run(model, PADDED))
