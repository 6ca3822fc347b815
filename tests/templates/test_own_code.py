"""The user's own functions and class methods, and `taps` of a model."""

import importlib
import sys

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.templates.models import (
    STYLES,
    build,
    each_style,
    reloaded,
    run,
    sample,
    saved,
    train,
    values,
)

MINE = '''
import keras
from keras import layers, ops


def snake(x):
    return x + ops.sin(x) ** 2


def largest_error(y_true, y_pred):
    return ops.max(ops.abs(y_true - y_pred), axis=-1)


def rotate(x, by):
    return ops.roll(x, by, axis=-1)


def wider(units):
    return units + 1


def chain(names, name=None):
    x = inputs = keras.Input((4,))
    for each in names:
        x = layers.Dense(4, use_bias=False, name=each.replace("*", name))(x)
    return keras.Model(inputs, x, name=name)


class Zoo:
    @classmethod
    def forked(cls, width, name=None):
        """`long` and `deep` come before `short` among its weights."""
        x = keras.Input((4,))
        long = layers.Dense(width, name="deep")(layers.Dense(4, name="long")(x))
        short = layers.Dense(width, name="short")(x)
        joined = layers.Add(name="joined")([layers.ReLU()(long), short])
        return keras.Model(x, layers.Dense(width, name="top")(joined), name=name)
'''
X = sample(2, 4)


@pytest.fixture
def package_with_mine(package_of, tmp_path):
    (tmp_path / "mine.py").write_text(MINE, encoding="utf-8")
    importlib.invalidate_caches()
    yield lambda spec: package_of(spec, modules=["mine"])
    sys.modules.pop("mine", None)


@each_style
def test_a_model_reloads_with_unregistered_functions(
    package_with_mine, tmp_path, style
):
    package = package_with_mine("""
        inputs: {x: [4]}
        layers:
          - {Dense: {units: =mine.wider(2), activation: mine.snake}, name: dense}
          - op: mine.rotate(_, by=1)
        compile: {optimizer: sgd, loss: mine.largest_error, metrics: [mine.largest_error]}
    """)
    model = reloaded(package.compile_model(build(package, style)), tmp_path)
    kernel, bias = map(np.array, values(package, model).values())
    y = X @ kernel + bias
    expected = np.roll(y + np.sin(y) ** 2, 1, -1)
    assert_allclose(run(model, X), expected, atol=1e-5)
    logs = model.test_on_batch(X, np.zeros((2, 3), "float32"), return_dict=True)
    assert_allclose(logs["largest_error"], np.abs(expected).max(-1).mean(), 1e-5)


TAPPED = """
    params: {{taps: [short]}}
    inputs: {{x: [4]}}
    layers:
      - {{mine.Zoo.forked: 3, name: zoo{keys}}}
      {last}
"""


@pytest.mark.parametrize("taps", [["short"], ["short", "long"], ["joined", "long"]])
def test_tapped_layers_keep_their_keys(package_with_mine, tmp_path, taps):
    whole = package_with_mine(TAPPED.format(keys="", last=""))
    source = build(whole, "functional")
    source.save_weights(tmp_path / "whole.weights.h5")
    zoo, weights = source.get_layer("zoo"), values(whole, source)
    part = keras.Model(zoo.input, [zoo.get_layer(name).output for name in taps])
    expected = np.concatenate(keras.tree.flatten(run(part, X)), -1)
    last = "- op: ops.concatenate(found, axis=-1)"
    package = package_with_mine(
        TAPPED.format(keys=", taps: =taps, as: found", last=last)
    )
    for style in STYLES:
        model = reloaded(build(package, style, {"taps": taps}), tmp_path)
        report = package.copy_weights(tmp_path / "whole.weights.h5", model, True)
        assert (report.fresh, len(report.copied)) == ([], len(part.weights))
        assert values(package, model).items() <= weights.items()
        assert_allclose(run(reloaded(model, tmp_path), X), expected, 1e-5)


@each_style
def test_one_tap_gives_a_tensor_and_can_be_frozen(package_with_mine, style):
    spec = TAPPED.format(keys=", taps: long, trainable: false", last="- Dense: 1")
    model = build(package_with_mine(spec), style)
    assert (len(model.weights), len(model.trainable_weights)) == (4, 2)
    assert run(model, X).shape == (2, 1)


def backbone(package_with_mine, names, style):
    package = package_with_mine(f"""
        inputs: {{x: [4]}}
        blocks: {{Part: {{layers: [{{mine.chain: {{names: {names}}}, name: base}}]}}}}
        layers: [{{Part: , name: part}}]
    """)
    model = build(package, style)
    return package, model, dict(package.named_layers(model))["part_base"]


def kernels(model):
    return {x.name: x.get_weights()[0].tolist() for x in model.layers if x.weights}


def test_a_layer_added_to_a_backbone_moves_no_weights(package_with_mine, tmp_path):
    _, source, old = backbone(package_with_mine, ["a", "b"], "functional")
    _, target, new = backbone(package_with_mine, ["stem", "a", "b"], "subclass")
    expected = kernels(new) | kernels(old)
    with pytest.warns(UserWarning, match=r"source: part_base/stem/kernel\.$"):
        target.load_weights(saved(source, tmp_path), skip_mismatch=True)
    assert kernels(new) == expected


def test_layers_that_swap_places_in_a_backbone_keep_their_weights(
    package_with_mine, tmp_path
):
    _, source, old = backbone(package_with_mine, ["a", "b"], "functional")
    _, target, new = backbone(package_with_mine, ["b", "a"], "functional")
    target.compile("adam", "mse")
    with pytest.warns(UserWarning, match="saved for other weights"):
        target.load_weights(saved(train(source), tmp_path))
    assert kernels(new) == kernels(old)


def test_a_backbones_names_may_differ_by_style(package_with_mine):
    package, source, _ = backbone(package_with_mine, ["*_a", "top"], "functional")
    target = build(package, "subclass")
    package.copy_weights(source, target)
    assert_allclose(run(target, X), run(source, X), 1e-5)
