"""Details of common code that a spec keeps, or that `import` warns of."""

from contextlib import suppress

import keras
import numpy as np
import pytest
from keras import layers, ops

from codegen import api
from tests.importer.checks import against, imported_spec, said, written
from tests.importer.tracing.checks import assert_same_outputs, spec_of, todos_of

ON_TENSORFLOW = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="needs its tensors or tables"
)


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


@ON_TENSORFLOW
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


class Messages(keras.Model):
    def __init__(self):
        super().__init__()
        self.dense = layers.Dense(3)
        self.lookup = layers.IntegerLookup(vocabulary=[2**24 + 1], output_mode="count")

    def call(self, inputs):
        nodes, edges, ids = inputs
        sent = ops.take(self.dense(nodes), edges[:, 1], axis=0)
        return ops.segment_sum(sent, edges[:, 0], 4), self.lookup(ids)


@ON_TENSORFLOW
def test_only_indices_are_taken_for_integers():
    model = Messages()
    model([np.ones((4, 2), dtype) for dtype in ("float32", "int32", "int64")])
    assert spec_of(model)["inputs"] == {
        "nodes": [2],
        "edges": {"shape": [2], "dtype": "int32"},
        "ids": {"shape": [2], "dtype": "int64"},
    }


class Bayes(layers.Layer):
    def build(self, shape):
        self.mu = self.add_weight(shape=shape[-1:], initializer="ones")
        self.rho = self.add_weight(shape=shape[-1:], initializer="zeros")
        self.norm = layers.LayerNormalization(epsilon=1e-6)
        self.norm.build(shape)

    def call(self, x):
        return self.norm(ops.softplus(self.rho) * x + self.mu)


def bayes():
    return after_input(Bayes(), Bayes())


def test_a_blocks_weights_and_layers_are_compared(tmp_path):
    model = f"{__name__}:bayes"
    text = imported_spec(tmp_path, model).read_text()
    mu, rho = (line for line in text.split("\n") if "initializer" in line)
    assert "mu:" in mu
    reordered = written(tmp_path, text.replace(f"{mu}\n{rho}", f"{rho}\n{mu}"))
    assert against(reordered, model).status == "equivalent"
    for old, new, note in ("ones", "zeros", "initializer"), ("-06", "-07", "epsilon"):
        outcome = against(written(tmp_path, text.replace(old, new)), model)
        assert outcome.status == "failed"
        assert f"has {note}=" in said(outcome)


class Blur(layers.Layer):
    def build(self, shape):
        self.fixed = self.add_weight(shape=(3,), initializer="zeros", trainable=False)
        self.fixed.assign([0.25, 0.5, 0.25])
        self.drawn = self.add_weight(shape=(3,), initializer="zeros")
        self.drawn.assign(np.random.default_rng().normal(size=3))
        self.gate = layers.Dense(3, name="gate")
        self.gate.build(shape)
        self.gate.bias.assign([-2.0] * 3)

    def call(self, x):
        return self.gate(x) * self.fixed + self.drawn


def test_values_that_build_assigns():
    imported = api.import_model(after_input(Blur()))
    assert "[0.25, 0.5, 0.25]" in imported.text
    bias, drawn = (finding.message for finding in imported.findings)
    assert "gate/bias` starts otherwise" in bias
    assert "`drawn` of Blur starts otherwise" in drawn


class Forgiving(layers.Layer):
    def call(self, x):
        with suppress(Exception):
            if float(ops.max(x)) > 1e3:
                return x / 2
        return x + 1


def test_a_refusal_that_the_code_catches_is_a_todo():
    (todo,) = todos_of(after_input(Forgiving()))
    assert "`if float(ops.max(x)) > 1e3:`" in todo


class Penalised(layers.Layer):
    def call(self, x):
        self.penalty = ops.mean(x**2)
        return x + 1


class Collecting(keras.Model):
    def __init__(self):
        super().__init__()
        self.part = Penalised()

    def call(self, x):
        y = self.part(x)
        self.add_loss(self.part.penalty)
        return y


def test_a_tensor_that_a_layer_keeps_for_its_caller():
    model = Collecting()
    model(np.ones((2, 3), "float32"))
    assert "'loss': 'ops.mean(" in str(spec_of(model))
    assert float(model.part.penalty) == 1


class IdAndNumbers(keras.Model):
    def __init__(self):
        super().__init__()
        self.embedding, self.dense = layers.Embedding(5, 3), layers.Dense(3)

    def call(self, x):
        return self.embedding(x[:, 0]) + self.dense(x[:, 1:])


def test_a_table_with_one_column_of_ids_stays_float():
    assert spec_of(IdAndNumbers(), inputs={"x": [3]})["inputs"] == {"x": [3]}


class Halves(keras.Model):
    def call(self, x):
        first, second = ops.split(x, 2, axis=0)
        return ops.concatenate([second, first], axis=0)


def test_a_model_that_needs_an_even_batch():
    assert "ops.split(" in str(spec_of(Halves(), inputs={"x": [3]}))


class Noised(keras.Model):
    def call(self, inputs):
        x, step = inputs
        if x.dtype == "uint8":
            x = ops.cast(x, "float32") / 255
        return x * ops.take(ops.linspace(0.9, 0.1, 10), step)[:, None]


@ON_TENSORFLOW
def test_one_input_of_two_is_an_index_and_a_guessed_dtype_is_compared():
    model = Noised()
    model([ops.ones((2, 2)), ops.ones((2,), "int32")])
    imported = api.import_model(model)
    assert "features: [2]\n  step: {shape: [], dtype: int32}" in imported.text
    (warning,) = imported.findings
    assert "compares a dtype" in warning.message
