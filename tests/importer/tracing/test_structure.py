"""Sharing, lists, optional inputs, masks and dtypes, and that the model is left as it was."""

import keras
import numpy as np
from keras import layers, ops

from codegen import api
from tests.importer.tracing.checks import (
    assert_same_outputs,
    checked,
    sample_for,
    spec_of,
)
from tests.importer.tracing.models import MODELS, GatedUnit, around, called


def test_the_model_and_keras_are_left_as_they_were():
    class Remembering(layers.Layer):
        def __init__(self):
            super().__init__()
            self.norm, self.dropout = layers.BatchNormalization(), layers.Dropout(0.5)

        def call(self, x):
            self.last = self.dropout(self.norm(x))
            return self.last

    layer = Remembering()
    model = called(around(layer, 3), 3)
    before, last, code = (
        [v.numpy() for v in model.variables],
        layer.last,
        ops.add.__code__,
    )
    spec_of(model)
    for value, variable in zip(before, model.variables, strict=True):
        np.testing.assert_array_equal(variable.numpy(), value)
    assert ops.is_tensor(layer.last) and ops.is_tensor(last)
    assert "call" not in vars(layer) or vars(layer)["call"].__name__ == "call"
    assert ops.add.__code__ is code


def test_a_size_that_is_read_stays_an_expression():
    model = MODELS["transformer"]()  # It was called on 10 tokens.
    spec = spec_of(model)
    spec["inputs"]["tokens"]["shape"] = [None]
    assert_same_outputs(model, spec, sample_for(spec, length=13))


def test_a_layer_that_two_blocks_share_is_made_once():
    class User(layers.Layer):
        def __init__(self, shared):
            super().__init__()
            self.shared = shared

        def call(self, x):
            return ops.tanh(self.shared(x))

    shared = layers.Dense(3, name="shared")
    spec = checked(keras.Sequential([keras.Input((3,)), User(shared), User(shared)]))
    assert "blocks" not in spec
    assert sum("use" in step for step in spec["layers"]) == 1


def test_an_argument_that_some_calls_leave_out_is_optional():
    class Modulated(layers.Layer):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(3)

        def call(self, x, gate=None, scale=1.0):
            y = self.dense(x) * scale
            return y if gate is None else y * gate

    x = keras.Input((3,))
    model = keras.Model(x, Modulated()(Modulated()(x, scale=2.0), x))
    (block,) = checked(model)["blocks"].values()
    assert (block["optional"], block["params"]) == (["gate"], {"scale": "float"})


def test_lists_of_any_length_come_from_one_loop():
    class Branches(layers.Layer):
        def __init__(self, sizes):
            super().__init__()
            self.sizes = sizes
            self.convs = [layers.Conv1D(2, size, padding="same") for size in sizes]

        def call(self, x):
            return ops.concatenate([conv(x) for conv in self.convs], axis=-1)

    spec = checked(
        keras.Sequential([keras.Input((4, 3)), Branches([1, 3]), Branches([1, 3, 5])])
    )
    assert spec["layers"] == [{"Branches": [1, 3]}, {"Branches": [1, 3, 5]}]
    assert spec["blocks"]["Branches"]["layers"][1:] == [
        {"op": "ops.concatenate(convs, axis=-1)"}
    ]


def test_a_ratio_that_holds_by_chance_is_no_formula():
    class Pair(layers.Layer):
        def __init__(self, narrow, wide):
            super().__init__()
            self.first, self.second = layers.Dense(narrow), layers.Dense(wide)

        def call(self, x):
            return self.second(self.first(x))

    spec = spec_of(keras.Sequential([keras.Input((3,)), Pair(2, 4), Pair(3, 6)]))
    assert [step["Dense"] for step in spec["blocks"]["Pair"]["layers"]] == [
        "=narrow",
        "=wide",
    ]


def test_a_cell_that_is_stepped_by_hand():
    class Stepped(keras.Model):
        def __init__(self):
            super().__init__()
            self.cell = layers.LSTMCell(3)

        def call(self, x):
            states, results = [ops.zeros((ops.shape(x)[0], 3))] * 2, []
            for t in range(x.shape[1]):
                y, states = self.cell(x[:, t], states)
                results.append(y)
            return ops.stack(results, axis=1)

    checked(called(Stepped(), 4, 2))


def test_masks_are_lost_where_keras_loses_them():
    class Translator(keras.Model):
        def __init__(self):
            super().__init__()
            self.embedding = layers.Embedding(5, 4, mask_zero=True)
            self.encoder = layers.GRU(4, return_sequences=True, return_state=True)
            self.decoder = layers.GRU(4, return_sequences=True)
            self.attention = layers.MultiHeadAttention(1, 4)
            self.pool = layers.GlobalAveragePooling1D()

        def call(self, inputs):
            source, target = (self.embedding(tokens) for tokens in inputs)
            memory, state = self.encoder(source)
            x = self.decoder(target, initial_state=state)
            return (
                self.pool(x)
                + self.pool(self.attention(source, memory))
                + self.pool(source)
            )

    model = Translator()
    model([np.ones((2, 5), "int32")] * 2)
    assert (
        list(checked(model)["inputs"].values())
        == [{"shape": [5], "dtype": "int32"}] * 2
    )


def test_mixed_precision_is_stated_once():
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        steps = [GatedUnit(4), layers.Dense(2, dtype="float32")]
        spec = spec_of(keras.Sequential([keras.Input((3,)), *steps]))
    finally:
        keras.config.set_dtype_policy("float32")
    assert spec["dtype"] == "mixed_bfloat16"
    assert "dtype" not in str(spec["blocks"])
    assert spec["layers"][-1] == {"Dense": {"units": 2, "dtype": "float32"}}


def test_an_application_is_one_step():
    class Classifier(keras.Model):
        def __init__(self):
            super().__init__()
            self.base = keras.applications.MobileNet(
                (32, 32, 3), 0.25, include_top=False, weights=None
            )

        def call(self, image):
            return self.base(image, training=False)

    (step,) = spec_of(called(Classifier(), 32, 32, 3))["layers"]
    assert step["keras.applications.MobileNet"]["alpha"] == 0.25
    assert step["from"] == {"inputs": "_", "training": False}


def test_a_table_without_a_formula_is_written_out():
    class Projected(layers.Layer):
        def __init__(self):
            super().__init__()
            self.table = (
                np.random.default_rng(0).normal(size=(50, 30)).astype("float32")
            )

        def call(self, x):
            return x + self.table[: ops.shape(x)[1]]

        def compute_output_shape(self, shape):
            return shape

    checked(around(Projected(), None, 30))


def test_an_activation_that_is_held_is_a_parameter():
    class Activated(layers.Layer):
        def __init__(self, activation, scale):
            super().__init__(activity_regularizer=keras.regularizers.L2(0.1))
            self.activation, self.scale = keras.activations.get(activation), scale

        def call(self, x):
            return self.activation(x * self.scale)

    pairs = zip(["relu", "elu"], np.linspace(1, 2, 2), strict=True)
    model = keras.Sequential([keras.Input((3,)), *(Activated(*pair) for pair in pairs)])
    assert checked(model)["blocks"]["Activated"]["layers"] == [
        {"op": "_ * scale"},
        {"Activation": "=activation"},
        {"ActivityRegularization": {"l2": 0.1}},
    ]


def test_a_linear_activation_is_a_step_only_if_another_instance_needs_it():
    class Activated(layers.Layer):
        def __init__(self, activation):
            super().__init__()
            self.activation = keras.activations.get(activation)

        def call(self, x):
            return self.activation(x * 2)

    def steps(*activations):
        model = keras.Sequential([keras.Input((3,)), *map(Activated, activations)])
        return checked(model)["blocks"]["Activated"]["layers"]

    assert steps(None) == [{"op": "_ * 2"}]
    assert steps(None, "relu") == [{"op": "_ * 2"}, {"Activation": "=activation"}]


def test_a_subclass_of_dropout_calls_dropout():
    class Always(layers.Dropout):
        def call(self, x):
            return super().call(x, training=True)

    steps = spec_of(around(Always(0.5), 3))["blocks"]["Always"]["layers"]
    assert steps == [{"Dropout": 0.5, "from": {"inputs": "_", "training": True}}]


def test_a_frozen_layer_goes_on_assigning():
    model = MODELS["running_statistics"]()
    model.trainable = False
    assert spec_of(model)["layers"][0] == "RunningCentre"


def test_a_list_of_inputs_is_found_and_nested_results_are_named():
    class Nested(keras.Model):
        def call(self, inputs):
            x, y = inputs
            return x + y, {"less": x - y}

    imported = api.import_model(Nested(), inputs={"x": [2], "y": [2]})
    assert "int32" not in imported.text
    assert [each.message for each in imported.findings] == [
        "the outputs were nested, and are flat now, in the same order"
    ]


def test_ids_that_get_an_offset_stay_in_their_table():
    class Fields(keras.Model):
        def __init__(self):
            super().__init__()
            self.offsets = np.array([0, 5, 11], "int32")
            self.embedding = layers.Embedding(13, 3)

        def call(self, ids):
            return ops.sum(self.embedding(ids + self.offsets), axis=1)

    checked(Fields(), inputs={"ids": {"shape": [3], "dtype": "int32"}})


def test_a_default_of_training_is_warned_of_where_it_applies():
    class Noisy(layers.Layer):
        def call(self, x, training=True):
            return x * 2 if training else x

    class Passing(layers.Layer):
        def __init__(self):
            super().__init__()
            self.noisy = Noisy()

        def call(self, x, training=False):
            return self.noisy(x, training=training)

    (warning,) = api.import_model(around(Noisy(), 3)).findings
    assert warning.message.startswith("`Noisy.call` has `training=True` as its default")
    assert api.import_model(around(Passing(), 3)).findings == ()


def test_an_input_stands_in_for_one_that_is_left_out():
    class Cross(layers.Layer):
        def call(self, first, x=None):
            return first * ops.tanh(first if x is None else x)

    x = keras.Input((3,))
    (block,) = checked(keras.Model(x, Cross()(x, Cross()(x))))["blocks"].values()
    assert block["optional"] == ["x"]
