"""Gives a model random weights under which a wiring mistake shows."""

from contextlib import ExitStack
from functools import partial
from math import prod
from typing import Any

import keras
import numpy as np

from codegen.verify.checks.arrays import Array, is_float
from codegen.verify.subject import all_layers, intercepted, own_weights, to_array

_MEANS = ("moving_mean", "mean")
_VARIANCES = ("moving_variance", "variance")
_TRANSPOSED = (
    keras.layers.Conv1DTranspose,
    keras.layers.Conv2DTranspose,
    keras.layers.Conv3DTranspose,
)
_DEPTHWISE = (keras.layers.DepthwiseConv1D, keras.layers.DepthwiseConv2D)


def randomise(
    model: Any, seed: int = 0, *, gain: float = 1.0, positive: bool = False
) -> None:
    """Replace every float weight, since zero biases and unit scales hide mistakes."""
    rng = np.random.default_rng(seed)
    for layer in all_layers(model):
        for weight in own_weights(layer):
            if is_float(weight.dtype) and weight.name != "idf_weights":
                values = _draw(rng, layer, weight, gain)
                weight.assign(np.abs(values) if positive else values)
        finalize(layer)


def _draw(rng: np.random.Generator, layer: Any, weight: Any, gain: float) -> Array:
    shape = tuple(weight.shape)
    # Uniform, with a variance of 1.
    noise: Array = np.asarray((rng.random(shape, np.float32) - 0.5) * 12**0.5)
    if any(word in weight.name for word in ("variance", "stddev")):
        return 1 + 0.25 * noise
    if weight.name in ("gamma", "scale"):
        return gain * (1 + 0.15 * noise)
    if weight.name in ("bias", "beta", *_MEANS):
        return gain * 0.15 * noise
    if len(shape) < 2 or isinstance(layer, keras.layers.Embedding):
        return gain * 0.5 * noise
    fan_in = prod(shape[:-1])
    if isinstance(layer, _TRANSPOSED):
        fan_in = prod(shape) // shape[-2]
    elif isinstance(layer, _DEPTHWISE) or weight.name == "depthwise_kernel":
        fan_in = prod(shape[:-2])
    return gain * noise / float(max(fan_in, 1) ** 0.5)


def calibrate(model: Any, inputs: Any) -> Any:
    """Call the model, fitting each kernel and statistic to the values that reach it.

    Without this, values grow or fade with every layer of a deep network.
    """
    done: set[int] = set()

    def fit(layer: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
        first = next(iter(keras.tree.flatten([args, kwargs])), None)
        if id(layer) not in done and (values := _sample(first)) is not None:
            _rescale(layer, values)
        done.add(id(layer))
        return call(*args, **kwargs)

    # A cell is called inside the backend's own loop, where values cannot be read.
    owners = {
        id(layer): (layer, getattr(layer, "cell", layer)) for layer in all_layers(model)
    }
    with ExitStack() as stack:
        for layer, owner in owners.values():
            if own_weights(owner) and not hasattr(layer, "state_size"):
                stack.enter_context(intercepted(layer, partial(fit, owner)))
        return model(inputs)


def _sample(tensor: Any) -> Array | None:
    if not keras.ops.is_tensor(tensor):
        return None
    try:
        values = to_array(tensor).ravel()
    except Exception:  # Symbolic, as inside a backend's `map` or `scan`.
        return None
    if values.dtype.kind in "OSUc":
        return None
    values = values[:: len(values) // 9973 * 2 + 1].astype(np.float64)
    return values if np.isfinite(values).all() and values.any() else None


def _rescale(layer: Any, values: Array) -> None:
    size, deviation = np.sqrt(np.mean(values**2)), values.std()
    for weight in own_weights(layer):
        if weight.name in ("kernel", "depthwise_kernel"):
            if is_float(weight.dtype) and not 0.6 < size < 1.6:
                weight.assign(to_array(weight) / float(size))
        elif weight.name in _MEANS and deviation:
            weight.assign(to_array(weight) * float(deviation) + float(values.mean()))
        elif weight.name in _VARIANCES and deviation:
            weight.assign(to_array(weight) * float(deviation**2))
    finalize(layer)


def finalize(layer: Any) -> None:
    """Refresh the copy of its weights that `Normalization` computes with."""
    if isinstance(layer, keras.layers.Normalization):
        layer.finalize_state()
