"""Small specs, and what the tests of the support code do with their models."""

import itertools
from contextlib import contextmanager

import keras
import numpy as np
import pytest
from keras.ops import convert_to_numpy

KERAS = tuple(map(int, keras.__version__.split(".")[:2]))
STYLES = ("functional", "subclass")
CHAIN_STYLES = (*STYLES, "sequential")
each_style = pytest.mark.parametrize("style", STYLES)
each_chain_style = pytest.mark.parametrize("style", CHAIN_STYLES)
on_tensorflow = pytest.mark.skipif(
    keras.backend.backend() != "tensorflow", reason="needs TensorFlow"
)

CHAIN = """
    params: {depth: 2, classes: 4}
    inputs: {signal: [4]}
    layers:
      - {repeat: =depth, do: [{Dense: 4}]}
      - {Dense: =classes, name: head}
"""
# Without the dropout, a functional model has `left` and `right` in the other order.
TOWERS = """
    params: {dropout: 0.1}
    inputs: {x: [4]}
    layers:
      - {Dense: 4, name: left, as: a}
      - {Dense: 4, name: right, from: x}
      - {if: dropout > 0, then: [{Dropout: =dropout}]}
      - {Concatenate: , from: [a, _]}
      - {Dense: 4, name: head}
"""
_SEEDS = itertools.count()


@contextmanager
def policy(name):
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy("float32")


def sample(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def randomised(model):
    """Give the model weights that no other model has."""
    generator = np.random.default_rng(next(_SEEDS))
    for weight in model.weights:
        if "float" in weight.dtype:
            weight.assign(generator.uniform(0.1, 0.6, weight.shape))
    return model


def build(package, style, *arguments):
    return randomised(getattr(package, style).build_model(*arguments))


def values(package, model):
    weights = package.named_weights(model)
    return {key: convert_to_numpy(weight).tolist() for key, weight in weights.items()}


def run(model, x, **keywords):
    return keras.tree.map_structure(convert_to_numpy, model(x, **keywords))


def train(model, optimizer=None, **keywords):
    """Take a step on four features, with the optimizer that the model has if any."""
    if optimizer or not model.compiled:
        model.compile(optimizer or "adam", "mse", run_eagerly=True)
    model.fit(sample(2, 4), -sample(2, 4), verbose=0, shuffle=False, **keywords)
    return model


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras")


def saved(model, folder, suffix=".weights.h5"):
    path = folder / f"model{suffix}"
    if suffix == ".weights.json":
        model.save_weights(path, max_shard_size=200 / 2**30)
    elif suffix == ".weights.h5":
        model.save_weights(path)
    else:
        model.save(path)
    return path
