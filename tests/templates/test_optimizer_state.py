"""State is restored if the next step of training is the same as without a break."""

import itertools
import warnings

import keras
import pytest
from keras import optimizers
from numpy.testing import assert_allclose

from tests.templates.models import (
    CHAIN,
    CHAIN_STYLES,
    STYLES,
    TOWERS,
    build,
    each_chain_style,
    each_style,
    reloaded,
    saved,
    train,
    values,
)

# The styles have these two layers in opposite orders.
CROSSED = TOWERS.replace("0.1", "0.0").replace("[a, _]", "[_, a]")
OPTIMIZERS = {
    "Adam": lambda: optimizers.Adam(amsgrad=True),
    "Adafactor": optimizers.Adafactor,
    "Nadam": optimizers.Nadam,
    "SGD": lambda: optimizers.SGD(momentum=0.9, gradient_accumulation_steps=2),
    "scaled": lambda: optimizers.LossScaleOptimizer(optimizers.RMSprop(centered=True)),
    "scheduled": lambda: optimizers.Lion(optimizers.schedules.CosineDecay(0.1, 4)),
}


def assert_train_alike(package, source, target):
    expected, actual = (values(package, train(each)) for each in (source, target))
    for key in expected:
        assert_allclose(actual[key], expected[key], rtol=1e-6, err_msg=key)


def state(model):
    return [variable.numpy().tolist() for variable in model.optimizer.variables]


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_state_crosses_styles(package_of, tmp_path, optimizer):
    package = package_of(CROSSED)
    for one, other in itertools.permutations(STYLES):
        source, target = train(build(package, one), optimizer()), build(package, other)
        assert list(values(package, source)) != list(values(package, target))
        target.compile(optimizer(), "mse", run_eagerly=True)
        with warnings.catch_warnings(action="error", category=UserWarning):
            target.load_weights(saved(source, tmp_path))
        assert_train_alike(package, source, target)


@pytest.mark.parametrize("suffix", [".weights.json", ".keras"])
def test_state_replaces_that_of_a_trained_model(package_of, tmp_path, suffix):
    package = package_of(CROSSED)
    source = train(build(package, "subclass"), optimizers.Adam(0.1), epochs=2)
    target = train(build(package, "functional"))
    target.load_weights(saved(source, tmp_path, suffix))
    assert_train_alike(package, source, target)


@each_chain_style
def test_a_reloaded_model_goes_on_training_a_part(package_of, tmp_path, style):
    package = package_of(CHAIN, CHAIN_STYLES)
    source = build(package, style)
    source.get_layer("dense_0").trainable = False
    assert_train_alike(package, source, reloaded(train(source), tmp_path))


@each_style
def test_state_is_not_attached_to_other_weights(package_of, tmp_path, style):
    package = package_of(CROSSED)
    source, target = build(package, style), build(package, style)
    source.get_layer("left").trainable = target.get_layer("right").trainable = False
    before = state(train(target))
    with pytest.warns(UserWarning, match="`optimizer` was not restored.*other weights"):
        target.load_weights(saved(train(source), tmp_path))
    assert state(target) == before
    assert values(package, target) == values(package, source)


@pytest.mark.parametrize("attribute", ["backbone", "student"])
def test_state_of_an_outer_model_follows_the_weights(package_of, tmp_path, attribute):
    """Keras reaches `optimizer` after the first attribute, and before the second."""

    def outer(spec):
        package = package_of(spec)
        inner = build(package, "subclass")

        class Outer(keras.Model):
            def call(self, x):
                return self.head(inner(x))

        model = Outer()
        model.head = keras.layers.Dense(4)
        setattr(model, attribute, inner)
        return package, train(model, epochs=2), inner

    spec = "{inputs: {x: [4]}, layers: [%s, %s, {Concatenate: , from: [a, b]}]}"
    a, b = (f"{{Dense: {n}, name: {x}, from: x, as: {x}}}" for x, n in ("a2", "b3"))
    package, source, source_inner = outer(spec % (a, b))
    _, target, target_inner = outer(spec % (b, a))
    target.load_weights(saved(source, tmp_path))
    train(source), train(target)
    assert values(package, target_inner) == values(package, source_inner)
    assert target.head.kernel.numpy().tolist() == source.head.kernel.numpy().tolist()


def test_state_is_not_given_to_another_kind_of_optimizer(package_of, tmp_path):
    package = package_of(CHAIN)
    source = train(build(package, "subclass"), optimizers.Adam())
    target = train(build(package, "subclass"), optimizers.Adadelta())
    before = state(target)
    with pytest.warns(UserWarning, match="it has other variables"):
        target.load_weights(saved(source, tmp_path))
    assert state(target) == before


def test_a_new_learning_rate_starts_afresh(package_of, tmp_path):
    package = package_of(CHAIN)
    source, target = train(build(package, "functional")), build(package, "functional")
    target.compile(optimizers.Adam(0.5), "mse", run_eagerly=True)
    with pytest.warns(UserWarning, match="another learning rate"):
        target.load_weights(path := saved(source, tmp_path))
    assert state(target) == [0, 0.5]
    target.optimizer.build(target.trainable_variables)
    target.load_weights(path)
    assert state(target) == state(source)


def test_copy_weights_leaves_the_optimizer_alone(package_of, tmp_path):
    package = package_of(CHAIN)
    source, target = (train(build(package, "functional")) for _ in range(2))
    before = state(target)
    package.copy_weights(saved(source, tmp_path), target)
    assert state(target) == before


class Interruption(keras.callbacks.Callback):
    def on_epoch_begin(self, epoch, logs=None):
        if epoch == 2:
            raise KeyboardInterrupt


@each_chain_style
def test_training_resumes_from_a_backup_and_a_checkpoint(package_of, tmp_path, style):
    package = package_of(CHAIN, CHAIN_STYLES)
    steady, broken, resumed, restarted = (build(package, style) for _ in range(4))
    package.copy_weights(steady, broken)
    backup = keras.callbacks.BackupAndRestore(str(tmp_path / "backup"))
    path = str(tmp_path / "last.weights.h5")
    checkpoint = keras.callbacks.ModelCheckpoint(path, save_weights_only=True)
    with pytest.raises(KeyboardInterrupt):
        train(broken, epochs=3, callbacks=[backup, checkpoint, Interruption()])
    train(resumed, epochs=3, callbacks=[backup])
    restarted.compile("adam", "mse", run_eagerly=True)
    restarted.load_weights(path)
    expected = values(package, train(steady, epochs=3))
    assert values(package, resumed) == values(package, train(restarted)) == expected
