"""A dtype policy is imported, and a spec with another one fails."""

import keras
import pytest
from keras import layers

from tests.importer.checks import against, assert_matches, imported_spec, said, written

MIXED = "mixed_float16"


class Gain(keras.Layer):
    def build(self, input_shape):
        self.gain = self.add_weight(shape=(2,), initializer="ones")

    def call(self, x):
        return x * self.gain


def stock():
    parts = [
        layers.Dense(2, dtype=MIXED),
        layers.TimeDistributed(layers.Dense(2), dtype=MIXED),
        layers.Activation("tanh", dtype=MIXED),
        layers.Dense(2, dtype=MIXED),
        layers.Dense(2),
    ]
    return keras.Sequential([keras.Input((3, 2)), *parts])


def traced():
    keras.config.set_dtype_policy(MIXED)
    try:
        wrapper = layers.TimeDistributed(layers.Dense(2, dtype="float32"))
        parts = [Gain(), wrapper, layers.Dense(2, dtype="float32")]
        return keras.Sequential([keras.Input((3, 2)), *parts])
    finally:
        keras.config.set_dtype_policy("float32")


@pytest.mark.parametrize("name", ["stock", "traced"])
def test_policies_are_kept_and_compared(tmp_path, name):
    model = f"{__name__}:{name}"
    assert_matches(spec := imported_spec(tmp_path, model), model)
    text = spec.read_text()
    wrapped = "{Dense: {units: 2, dtype: float32}}"
    assert wrapped in text
    for old, new in (f"dtype: {MIXED}\n", ""), (wrapped, "{Dense: {units: 2}}"):
        outcome = against(written(tmp_path, text.replace(old, new)), model)
        assert outcome.status == "failed"
        assert f"dtype={MIXED} in the" in said(outcome)


def test_the_policy_of_a_custom_layer(tmp_path):
    parts = [keras.Input((2,)), Gain(dtype=MIXED), layers.Dense(2)]
    keras.Sequential(parts).save(path := tmp_path / "model.keras")
    text = """
inputs: {x: [2]}
blocks:
  Gain: {weights: {gain: {shape: [2]}}, layers: [op: inputs * gain]}
layers: [Gain, Dense: 2]
"""
    outcome = against(written(tmp_path, text), path)
    assert outcome.status == "failed"
    assert f"dtype={MIXED} in the original" in said(outcome)
