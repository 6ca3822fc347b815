"""Details of common code that a spec keeps, or that `import` warns of."""

import keras
import numpy as np
import pytest
from keras import layers, ops

from codegen import api
from tests.importer.checks import against, imported_spec, said
from tests.importer.tracing.checks import assert_same_outputs, spec_of


def after_input(*parts, shape=(4,)):
    return keras.Sequential([keras.Input(shape), *parts])


class CausalAttention(layers.Layer):
    def __init__(self):
        super().__init__()
        self.attention = layers.MultiHeadAttention(2, 2)

    def call(self, x):
        batch, length = ops.shape(x)[0], ops.shape(x)[1]
        mask = (ops.arange(length)[:, None] >= ops.arange(length))[None]
        ones = ops.convert_to_tensor([1, 1])
        repeats = ops.concatenate([ops.expand_dims(batch, -1), ones], 0)
        return self.attention(x, x, attention_mask=ops.tile(mask, repeats))

    def compute_output_shape(self, shape):
        return shape


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="tiles by a tensor")
def test_a_tensor_of_sizes_is_a_tuple():
    model = after_input(CausalAttention(), shape=(None, 4))
    x = np.random.default_rng(0).normal(size=(2, 3, 4)).astype("float32")
    model(x)
    spec = spec_of(model)
    assert "concatenate" not in str(spec)
    assert_same_outputs(model, spec, x)


def only_biases_learn(*more):
    model = after_input(layers.Dense(2, name="first"), *more)
    model.layers[0].kernel.trainable = False
    return model


def only_biases_learn_with_code():
    return only_biases_learn(layers.Lambda(lambda x: x * 2))


def test_a_weight_that_is_frozen_alone(tmp_path):
    for model in only_biases_learn(), only_biases_learn_with_code():
        (warning,) = api.import_model(model).findings
        assert "first/kernel` of its layer has trainable=False" in warning.message
    model = f"{__name__}:only_biases_learn_with_code"
    outcome = against(imported_spec(tmp_path, model), model)
    assert outcome.status == "equivalent"
    assert "trainable=False" in said(outcome)


def test_what_a_spec_can_freeze_gets_no_warning():
    frozen = layers.TimeDistributed(layers.Dense(2, trainable=False))
    parts = frozen, layers.BatchNormalization(), layers.Dense(2, lora_rank=1)
    assert not api.import_model(after_input(*parts, shape=(3, 4))).findings


class WideGain(layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight(
            shape=shape[-1:], initializer="ones", autocast=False
        )

    def call(self, x):
        return ops.cast(ops.cast(x, "float32") * self.gain, self.compute_dtype)


def test_a_weight_that_mixed_precision_does_not_cast():
    spec = spec_of(after_input(WideGain(dtype="mixed_float16"), layers.Dense(2)))
    assert spec["blocks"]["WideGain"]["weights"]["gain"]["autocast"] is False


class Columns(keras.Model):
    def call(self, inputs):
        return {"a-b": inputs["sepal length"] - inputs["width"], "b": -inputs["width"]}


def test_keys_that_are_no_labels():
    model = Columns()
    model({key: np.ones((2, 1), "float32") for key in ("sepal length", "width")})
    assert [x.message for x in api.import_model(model).findings] == [
        "the key `sepal length` cannot be a label here, and is `sepal_length` now",
        "the key `a-b` cannot be a label here, and is `a_b` now",
    ]


class Thirds(layers.Layer):
    def __init__(it, count):
        super().__init__()
        it.count = count

    def call(it, x):
        q, k, v = [ops.tanh(part) for part in ops.split(ops.tile(x, (1, 3)), 3, -1)]
        return (q - k * v) * it.count**2


def test_a_short_comprehension_is_no_loop_and_formulas_need_no_self():
    block = spec_of(after_input(Thirds(3), Thirds(4)))["blocks"]["Thirds"]
    assert block["params"] == {"count": "int"}
    assert all("op" in step for step in block["layers"])
