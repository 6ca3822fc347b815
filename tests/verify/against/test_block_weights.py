"""A custom layer that is rewritten as a block receives its weights."""

import keras
import numpy as np
import pytest
from keras import layers

from codegen.findings import FindingsError
from tests.importer.checks import FILES, against, said, written
from tests.verify.against.test_verdicts import SPECS

X = np.random.default_rng(0).normal(size=(5, 3, 4)).astype("float32")


class Encoder(keras.Layer):
    """Has layers of one shape, a model, and weights of its own of one shape."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.attention = layers.MultiHeadAttention(2, 2)
        self.up, self.down = layers.Dense(4, "tanh"), layers.Dense(4)
        self.last = keras.Sequential([layers.Dense(6), layers.BatchNormalization()])
        self.gain = self.add_weight((6,), name="gain")
        self.offset = self.add_weight((6,), name="offset")

    def call(self, x):
        x = self.down(self.up(self.attention(x, x)))
        return self.last(x) * self.gain + self.offset


ENCODER = """\
inputs: {x: [3, 4]}
blocks:
  Encoder:
    weights: {gain: {shape: [6]}, offset: {shape: [6]}}
    layers:
      - {MultiHeadAttention: {num_heads: 2, key_dim: 2}, from: {query: _, value: _}}
      - {Dense: {units: 4, activation: tanh}, name: up}
      - {Dense: 4, name: down}
      - Dense: 6
      - BatchNormalization
      - op: _ * gain + offset
layers: [Encoder, Dense: 2]
"""


def recorded(folder, suffix):
    keras.backend.clear_session()
    x = keras.Input((3, 4))
    model = keras.Model(x, layers.Dense(2)(Encoder()(x)))
    for number, weight in enumerate(model.weights):
        weight.assign(np.random.default_rng(number).uniform(0.1, 0.5, weight.shape))
    model.save(folder / f"model{suffix}")
    np.savez(folder / "data.npz", x0=X, y0=model(X))
    return folder / f"model{suffix}", folder / "data.npz"


def test_steps_named_as_the_attributes_were(tmp_path):
    path, data = recorded(tmp_path, ".keras")
    spec = written(tmp_path, ENCODER)
    assert against(spec, path, data=data).status == "equivalent"
    assert "in the order of the block's `weights`" in said(against(spec, path))


@pytest.mark.parametrize(
    ("suffix", "names"), [(".keras", "up, down"), (".h5", "dense_1, dense_2")]
)
def test_layers_of_one_shape_need_the_names_that_the_help_lists(
    tmp_path, suffix, names
):
    path, data = recorded(tmp_path, suffix)
    text = ENCODER.replace("name: up", "name: first").replace(
        "name: down", "name: second"
    )
    with pytest.raises(FindingsError, match="cannot be told apart") as raised:
        against(written(tmp_path, text), path, data=data)
    assert raised.value.findings[0].help.endswith(names)
    up, down = names.split(", ")
    text = text.replace("first", up).replace("second", down)
    assert against(written(tmp_path, text), path, data=data).status == "equivalent"


@pytest.mark.parametrize("name", ["Pair", "Residual"])
def test_a_block_without_weights_of_its_own(tmp_path, name):
    spec = written(tmp_path, SPECS["pair_as_block"].replace("Pair", name))
    weights = tmp_path / "net.weights.h5"
    outcome = against(spec, FILES / "keras3_16_pair.keras", weights)
    assert outcome.status == "inconclusive"
    assert "the weights were written" in said(outcome)
