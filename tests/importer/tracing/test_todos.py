"""What a spec cannot say is a TODO for the smallest layer, with the line of the cause."""

import linecache
import re

import keras
import numpy as np
import pytest
import yaml
from keras import layers, ops

from codegen import api
from codegen.importer.tracing import recorder
from tests.importer.tracing.checks import todos_of
from tests.importer.tracing.models import GatedUnit

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"


class Inner(layers.Layer):
    def __init__(self, function):
        super().__init__()
        self.function, self.calls = function, 0
        self.gain = self.add_weight(shape=(), initializer="ones")

    def call(self, x):
        return self.function(self, x)

    def compute_output_shape(self, shape):
        return shape


class Outer(layers.Layer):
    def __init__(self, inner):
        super().__init__()
        self.dense, self.inner = layers.Dense(4), inner

    def call(self, x):
        return x + self.inner(self.dense(x))

    def compute_output_shape(self, shape):
        return shape


def model_with(inner):
    inputs = keras.Input((None, 4))
    return keras.Model(inputs, layers.Dense(2, name="head")(Outer(inner)(inputs)))


def on_values(layer, x):
    return x if ops.sum(x) > 0 else -x  # a tensor's values


def on_length(layer, x):
    return -x if ops.shape(x)[1] > 1000 else x  # known only at run time


def over_length(layer, x):
    return sum(x for _ in range(x.shape[1]))  # needs a Python number


def weight_as_number(layer, x):
    return x * float(ops.convert_to_numpy(layer.gain))  # out of `keras.ops`


def weight_through_numpy(layer, x):
    return x * np.asarray(layer.gain).item()  # out of `keras.ops`


def python_chance(layer, x):
    return -x if np.random.rand() < 1e-9 else x  # not through `keras.random`


def counting(layer, x):
    layer.calls += 1
    return x / layer.calls  # changes between calls


def fixed_seed(layer, x):
    return x + keras.random.normal((4,), seed=1)  # the same numbers on every call


def with_function(layer, x):
    return ops.vectorized_map(ops.abs, x)  # passes a function


def raw_on_weight(layer, x):
    import tensorflow as tf

    return x * tf.exp(layer.gain)  # calls TensorFlow directly


@pytest.mark.parametrize(
    "function",
    [
        on_values,
        on_length,
        over_length,
        weight_as_number,
        weight_through_numpy,
        python_chance,
        counting,
        fixed_seed,
        with_function,
        *[raw_on_weight] * ON_TENSORFLOW,
    ],
)
def test_only_the_layer_at_fault_is_left(function):
    """The comment on the line of the cause has words of the message."""
    imported = api.import_model(model_with(Inner(function)))
    (finding,) = imported.findings
    line = int(re.search(r"test_todos\.py:(\d+)", finding.message)[1])
    reason, _, _ = finding.message.partition(", at ")
    assert reason.startswith("Inner: ")
    assert linecache.getline(__file__, line).split("  # ")[1].strip() in reason
    steps = yaml.safe_load(imported.text)["blocks"]["Outer"]["layers"]
    assert [next(iter(step)) for step in steps] == ["Dense", "TODO", "op"]


def test_the_check_finds_what_tracing_cannot_see():
    def on_type(layer, x):
        return (
            x * layer.gain
            if keras.backend.is_keras_tensor(x) or hasattr(x, "operand")
            else -x
        )

    (todo,) = todos_of(model_with(Inner(on_type)))
    assert todo.startswith("Inner: its traced steps give other outputs in inference")


@pytest.mark.parametrize(
    ("method", "difference"),
    [
        ("_add_loss", "another loss in training"),
        ("_assign", "other values to its weights in training"),
    ],
)
def test_the_check_compares_losses_and_updates(monkeypatch, method, difference):
    class Stateful(layers.Layer):
        def build(self, shape):
            self.total = self.add_weight(shape=(), initializer="zeros", trainable=False)

        def call(self, x, training=False):
            if training:
                self.add_loss(ops.mean(x * x))
                self.total.assign_add(ops.mean(x))
            return x + self.total * 0

    monkeypatch.setattr(recorder.Recorder, method, recorder.Recorder.compute)
    (todo,) = todos_of(model_with(Stateful()))
    assert todo.startswith(f"Stateful: its traced steps give {difference}")


def test_the_check_compares_masks(monkeypatch):
    tokens = keras.Input((None,), dtype="int32")
    embedded = layers.Embedding(5, 3, mask_zero=True)(tokens)
    model = keras.Model(tokens, layers.GlobalAveragePooling1D()(GatedUnit(2)(embedded)))
    monkeypatch.setattr(recorder.Recorder, "mask_of", lambda self, tensor: None)
    (todo,) = todos_of(model)
    assert todo.startswith("GatedUnit: ")


def test_a_draw_from_any_generator_is_noticed():
    generator = np.random.default_rng(0)
    inner = Inner(lambda layer, x: -x if generator.random() < 1e-9 else x)
    (todo,) = todos_of(model_with(inner))
    assert todo.startswith("Inner: it draws random numbers")


def test_a_gradient_of_ones_own_is_not_dropped():
    @ops.custom_gradient
    def reverse(x):
        return x, lambda upstream: -upstream

    (todo,) = todos_of(model_with(Inner(lambda layer, x: reverse(x))))
    assert todo.startswith("Inner: it has a gradient of its own")


def test_a_tensor_that_is_kept_between_calls_is_no_constant():
    class Smoothed(layers.Layer):
        last = None

        def call(self, x, training=False):
            if training:
                old = 0.0 if self.last is None else self.last
                self.last = ops.mean(x)
                return x + old
            return x

    (todo,) = todos_of(model_with(Smoothed()))
    assert todo.startswith("Smoothed: it changes `self.last`")


def test_a_layer_that_a_wrapper_shares_is_not_made_twice():
    class Both(layers.Layer):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(4)
            self.each = layers.TimeDistributed(self.dense)

        def call(self, x):
            return self.dense(self.each(x))

    (todo,) = todos_of(model_with(Both()))
    assert todo.startswith("Both: its traced steps give two copies of the weight")


def test_a_regularizer_of_ones_own_is_not_dropped():
    class Scale(layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(shape=(4,), regularizer=lambda w: ops.sum(w))

        def call(self, x):
            return x * self.gain

    (todo,) = todos_of(model_with(Scale()))
    assert todo.startswith("Scale: of the weight `gain`, its regularizer")


def test_a_kept_class_is_named_and_not_traced():
    path = "tests.importer.tracing.models.GatedUnit"
    imported = api.import_model(model_with(GatedUnit(4)), custom={"GatedUnit": path})
    assert imported.ok
    steps = yaml.safe_load(imported.text)["blocks"]["Outer"]["layers"]
    assert steps[1] == {path: {"units": 4}, "name": "inner"}


def test_what_call_does_not_do_is_named():
    class Trained(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense, self.spare = layers.Dense(2), layers.Dense(2, name="spare")
            self.spare.build((None, 3))
            self.size = keras.metrics.Mean(name="size")

        def call(self, x):
            self.size.update_state(x)
            return self.dense(x)

        def train_step(self, data):
            return {}

    imported = api.import_model(Trained(), inputs={"x": [3]})
    assert imported.ok
    metric, step, unread = (finding.message for finding in imported.findings)
    assert "metric `size`" in metric
    assert "`Trained.train_step`" in step
    assert "spare/kernel" in unread
