"""What users add to the generated class is saved as it is on a hand-written one."""

import keras
import numpy as np
import pytest
from keras import layers, ops
from numpy.testing import assert_allclose, assert_array_equal

from tests.templates.models import (
    CHAIN,
    CHAIN_STYLES,
    build,
    each_chain_style,
    on_tensorflow,
    randomised,
    reloaded,
    run,
    sample,
    saved,
    train,
    values,
)

# Its last layer is made only once the input's shape is known.
SHAPED = """
    inputs: {signal: [4]}
    layers: [{Dense: 3}, {Dense: "=signal.shape[-1]", name: head}]
"""


def with_a_weight(base):
    class Mine(base):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.gain = self.add_weight(shape=(), initializer="ones")

        def call(self, x, training=None):
            return self.gain * super().call(x, training)

    return Mine


def with_a_weight_made_in_build(base):
    class Mine(base):
        def build(self, input_shape):
            super().build(input_shape)
            self.shift = self.add_weight(name="shift", shape=self.head.bias.shape)

        def call(self, x, training=None):
            return self.shift + super().call(x, training)

    return Mine


def with_a_build_of_its_own(base):
    class Mine(base):
        def build(self, input_shape):
            self.count = self.add_weight(name="count", shape=(), trainable=False)

    return Mine


def with_unnamed_layers(base):
    class Mine(base):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.tail = layers.Dense(4, name="dense")  # As Keras names a first one.
            self.extra = [layers.Dense(4), layers.BatchNormalization()]

        def call(self, x, training=None):
            x = self.tail(super().call(x, training))
            return self.extra[1](self.extra[0](x), training=training)

    return Mine


def with_other_inputs_and_a_loss(base):
    class Mine(base):
        def call(self, x, training=None):
            x = super().call(ops.concatenate([x, x], axis=-1), training)
            self.add_loss(ops.mean(x))
            return x[:, :4]

    return Mine


def with_a_call_of_the_layers(base):
    class Mine(base):
        def call(self, x):
            return self.head(ops.tanh(self.dense(x)))

    return Mine


@pytest.mark.parametrize(
    "extend",
    [
        with_a_weight,
        with_a_weight_made_in_build,
        with_a_build_of_its_own,
        with_unnamed_layers,
        with_other_inputs_and_a_loss,
        with_a_call_of_the_layers,
    ],
)
def test_a_subclass_trains_saves_and_loads(package_of, tmp_path, extend):
    package = package_of(SHAPED)
    kind = keras.saving.register_keras_serializable()(extend(package.subclass.Net))
    source = randomised(train(kind()))
    called, built = kind(), kind().build_from_inputs()
    called(sample(1, 4))
    called.load_weights(saved(source, tmp_path))
    package.copy_weights(source, built)
    assert len(package.named_weights(source)) == len(source.weights)
    for target in (called, built, reloaded(source, tmp_path)):
        assert values(package, target) == values(package, source)
        assert_array_equal(run(target, sample(3, 4)), run(source, sample(3, 4)))
        assert (target.input_shape, target.output_shape) == ((None, 4), (None, 4))


def test_a_subclass_may_take_more_arguments(package_of, tmp_path):
    package = package_of(SHAPED)

    @keras.saving.register_keras_serializable()
    class Mine(package.subclass.Net):
        def call(self, x, gate, training=None):
            return gate * super().call(x, training)

    model, x = Mine(), sample(2, 4)
    expected = run(model, x, gate=x)
    assert_array_equal(run(reloaded(model, tmp_path), x, gate=x), expected)


def test_a_weight_that_a_subclass_of_a_block_adds_is_saved(package_of, tmp_path):
    package = package_of(
        "{inputs: {x: [4]}, blocks: {Part: {layers: [{Dense: 4}]}}, layers: [Part]}"
    )

    class Gated(package.subclass.Part):
        def build(self, input_shape):
            self.gate = self.add_weight(name="gate", shape=())

    class Mine(package.subclass.Net):
        def __init__(self):
            super().__init__()
            self.gated = Gated()

        def call(self, x, training=None):
            return self.gated(super().call(x, training))

    source, target = (randomised(Mine().build_from_inputs()) for _ in range(2))
    target.load_weights(saved(source, tmp_path))
    assert target.gated.gate.numpy() == source.gated.gate.numpy()


@pytest.mark.parametrize("inside_a_layer", [False, True])
def test_models_that_a_subclass_holds_go_by_attribute(
    package_of, tmp_path, inside_a_layer
):
    package = package_of(CHAIN)

    class Holder(keras.Layer):
        pass

    class Mine(package.subclass.Net):
        def __init__(self, *order):
            super().__init__()
            self.holder = Holder()
            for name in order:
                member = package.subclass.build_model()
                setattr(self.holder if inside_a_layer else self, name, member)

    source = randomised(Mine("actor", "critic").build_from_inputs())
    target = Mine("critic", "actor").build_from_inputs()
    target.load_weights(saved(source, tmp_path))
    source, target = (x.holder if inside_a_layer else x for x in (source, target))
    assert values(package, target.actor) == values(package, source.actor)


def test_a_subclass_may_make_the_parameters_itself(package_of, tmp_path):
    package = package_of(CHAIN)

    @keras.saving.register_keras_serializable()
    class Mine(package.subclass.Net):
        def __init__(self, depth, **kwargs):
            super().__init__({"depth": depth}, **kwargs)

        def get_config(self):
            return {**super().get_config(), "depth": self.params.depth}

    model = Mine(1).build_from_inputs()
    assert values(package, reloaded(model, tmp_path)) == values(package, model)


def test_what_a_subclass_adds_is_missing_from_the_plain_models_file(
    package_of, tmp_path
):
    package = package_of(SHAPED)
    model = with_unnamed_layers(package.subclass.Net)().build_from_inputs()
    with pytest.raises(ValueError, match="source: tail/kernel, tail/bias, extra_0/ker"):
        model.load_weights(saved(build(package, "functional"), tmp_path))


@on_tensorflow
def test_a_train_step_keeps_its_own_optimizer_and_metric(package_of, tmp_path):
    import tensorflow as tf

    package = package_of(CHAIN)

    class Mine(package.subclass.Net):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.tracker = keras.metrics.Mean(name="error")
            self.solvers = [keras.optimizers.Adam(0.1)]

        def train_step(self, data):
            with tf.GradientTape() as tape:
                error = ops.mean((self(data[0]) - data[1]) ** 2)
            weights = self.head.trainable_weights
            self.solvers[0].apply(tape.gradient(error, weights), weights)
            self.tracker.update_state(error)
            return {"error": self.tracker.result()}

    source, target = train(Mine(), epochs=2), train(Mine())
    target.load_weights(saved(source, tmp_path))
    assert values(package, train(target)) == values(package, train(source))


@on_tensorflow
def test_a_subclass_may_take_text_in_front_of_ids(package_of, tmp_path):
    package = package_of(
        "{inputs: {ids: {shape: [2], dtype: int32}},"
        " layers: [{Embedding: {input_dim: 3, output_dim: 2}}]}"
    )

    @keras.saving.register_keras_serializable()
    class Mine(package.subclass.Net):
        def __init__(self, **kwargs):
            super().__init__(**kwargs)
            self.lookup = layers.StringLookup(vocabulary=["a", "b"])

        def call(self, words, training=None):
            return super().call(self.lookup(words), training)

    model, words = Mine(), ops.convert_to_tensor([["b", "a"]])
    expected = run(model, words)
    assert_array_equal(expected[0], model.embedding.embeddings.numpy()[[2, 1]])
    assert_array_equal(run(reloaded(model, tmp_path), words), expected)


@each_chain_style
def test_lora_is_saved_merged_and_trains_on_after_loading(package_of, tmp_path, style):
    package = package_of(CHAIN, CHAIN_STYLES)
    source, plain, resumed = (build(package, style) for _ in range(3))
    for model in (source, resumed):
        model.get_layer("head").enable_lora(2)
    path = saved(randomised(source), tmp_path)
    plain.load_weights(path)
    resumed.load_weights(path)
    package.copy_weights(source, copy := build(package, style))
    for model in (plain, resumed, copy, reloaded(source, tmp_path)):
        assert_allclose(run(model, sample(2, 4)), run(source, sample(2, 4)), atol=1e-6)
    assert np.any(values(package, train(resumed))["head/lora_kernel_b"])


@each_chain_style
def test_a_quantized_model_saves_and_loads(package_of, tmp_path, style):
    package = package_of(CHAIN, CHAIN_STYLES)
    source, target, plain = (build(package, style) for _ in range(3))
    source.quantize("int8")
    target.quantize("int8")
    target.load_weights(path := saved(source, tmp_path))
    for model in (target, reloaded(source, tmp_path)):
        assert_array_equal(run(model, sample(2, 4)), run(source, sample(2, 4)))
    report = package.copy_weights(path, plain, skip_mismatch=True)
    assert report.fresh == ["dense_0/kernel", "dense_1/kernel", "head/kernel"]
