import keras
import numpy as np
import pytest
from keras import layers, ops

from codegen.api import assert_equivalent

# A warning says that something was left uncompared.
pytestmark = pytest.mark.filterwarnings("error::UserWarning:tests")


def functional(activation="relu", rate=0.3, regularizer="l2", trainable=True, units=4):
    tokens = keras.Input((None,), dtype="int32")
    x = layers.GlobalAveragePooling1D()(layers.Embedding(20, 8)(tokens))
    left = layers.Dense(units, activation, name="left", trainable=trainable)(x)
    right = layers.Dense(4, kernel_regularizer=regularizer, name="right")(x)
    x = layers.Concatenate()([left, layers.Dropout(rate, name="dropout")(right)])
    return keras.Model(tokens, layers.Dense(2)(layers.BatchNormalization()(x)))


class ByHand(keras.Model):
    """Other names, another order, other nesting, and the activation apart."""

    def __init__(self):
        super().__init__()
        self.head = keras.Sequential([layers.BatchNormalization(), layers.Dense(2)])
        self.second = layers.Dense(4, kernel_regularizer="l2")
        self.first = layers.Dense(4)
        self.table = layers.Embedding(20, 8)
        self.noise = layers.Dropout(0.3)

    def call(self, tokens, training=None):
        x = ops.mean(self.table(tokens), axis=1)
        right = self.noise(self.second(x))
        return self.head(ops.concatenate([ops.relu(self.first(x)), right], axis=-1))


class NeverTraining(ByHand):
    def call(self, tokens):
        return super().call(tokens)


def test_names_and_nesting_may_differ():
    assert_equivalent(functional(), ByHand())
    assert_equivalent(ByHand(), functional())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": "gelu"}, "differ at layer `left` in inference"),
        ({"rate": 0.4}, "differ at layer `dropout` in training"),
        ({"regularizer": None}, "add different losses at layer `right`"),
        ({"trainable": False}, "`left/kernel` has trainable=True in a and trainable=F"),
        ({"units": 5}, "only a has"),
    ],
)
def test_a_difference_is_located(change, message):
    with pytest.raises(AssertionError, match=message):
        assert_equivalent(functional(), functional(**change))


def chain(*middle, first=None, **head):
    parts = [first or layers.Dense(8), *middle, layers.Dense(3, name="head", **head)]
    return keras.Sequential([keras.Input((4,)), *parts])


def test_a_weightless_layer_is_named_with_its_setting():
    a, b = (chain(layers.Activation(kind, name="act")) for kind in ("relu", "relu6"))
    with pytest.raises(AssertionError, match=r"layer `act`\n.*activation=relu in a"):
        assert_equivalent(a, b)


class Halves(keras.initializers.Initializer):
    def __call__(self, shape, dtype=None):
        return ops.full(shape, 0.5, dtype)


@pytest.mark.parametrize("initializer", ["he_normal", Halves()])
def test_another_initializer_is_named(initializer):
    with pytest.raises(AssertionError, match=r"`head`\n.*kernel_initializer=glorot_un"):
        assert_equivalent(chain(), chain(kernel_initializer=initializer))


def test_settings_may_be_spelled_differently():
    glorot = keras.initializers.VarianceScaling(1.0, "fan_avg", "uniform")
    assert_equivalent(
        chain(layers.LayerNormalization(1), layers.Activation("swish")),
        chain(
            layers.LayerNormalization(),
            layers.Activation("silu"),
            kernel_initializer=glorot,
        ),
    )


def clipped(limit, start=None):
    x = keras.Input((4,), dtype="int32" if start else None)
    values = (start or layers.Dense(4))(x)
    return keras.Model(x, ops.minimum(values, limit) if limit else values)


@pytest.mark.parametrize("start", [lambda: None, lambda: layers.Embedding(9, 4)])
def test_large_values_are_tried(start):
    with pytest.raises(AssertionError, match="times as large"):
        assert_equivalent(clipped(None, start()), clipped(50, start()))


def test_every_given_row_runs_with_the_models_own_weights():
    a, b = clipped(None), clipped(1e6)
    a.layers[1].kernel.assign(np.full((4, 4), 1e5))
    rows = np.random.default_rng(0).normal(0, 0.1, (40, 4))
    assert_equivalent(a, b, inputs=rows)
    rows[-1] = 5
    with pytest.raises(AssertionError, match="with the weights of a"):
        assert_equivalent(a, b, inputs=rows)


def test_a_call_without_training_shows_in_fit():
    with pytest.raises(AssertionError, match="in `fit`"):
        assert_equivalent(functional(), NeverTraining())


def test_the_models_are_left_as_they_were():
    a, b = functional(), functional()
    a.compile("adam", "mse", metrics=["mae"])
    x, y = np.arange(12).reshape(4, 3), np.ones((4, 2))
    before = a.evaluate(x, y, verbose=0), b(x).numpy().tolist(), a.optimizer
    assert_equivalent(a, b)
    assert (a.evaluate(x, y, verbose=0), b(x).numpy().tolist(), a.optimizer) == before
    assert not b.compiled


def test_two_subclasses_need_examples():
    with pytest.raises(ValueError, match="Pass a batch of examples as `inputs`"):
        assert_equivalent(ByHand(), ByHand())
    assert_equivalent(ByHand(), ByHand(), inputs=np.arange(12).reshape(4, 3))


def test_constant_outputs_are_no_pass():
    def model():
        return keras.Sequential([keras.Input((3,)), layers.Dense(1, "softmax")])

    with pytest.raises(AssertionError, match=r"prove nothing(.|\n)*output is constant"):
        assert_equivalent(model(), model())


def test_an_output_that_is_nan_is_no_pass():
    def model():
        y = layers.Dense(2)(x := keras.Input((3,)))
        return keras.Model(x, [y, y * float("nan")])

    with pytest.raises(AssertionError, match="NaN"):
        assert_equivalent(model(), model())


def test_only_models_are_taken():
    with pytest.raises(TypeError, match=r"Expected a keras\.Model, got Dense"):
        assert_equivalent(layers.Dense(1), functional())
