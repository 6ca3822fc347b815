"""Asks real Keras what our rules are asked, and compares the answers."""

import math
import warnings

import keras
import numpy as np

from codegen.catalog.tensor import UNKNOWN, Instance, InvalidCallError, Tensor

REFUSED = "refused"
# The lengths that free axes take when a call is really run.
BATCH, LENGTH = 2, 12


def converted(value, tensor):
    """Return plain values as Keras takes them, with `tensor` making each tensor."""
    if isinstance(value, Tensor):
        return tensor(value)
    if isinstance(value, Instance):
        return getattr(keras.layers, value.name)(**converted(value.arguments, tensor))
    if isinstance(value, dict):
        return {key: converted(item, tensor) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(converted(item, tensor) for item in value)
    return value


def symbolic(tensor):
    return keras.KerasTensor(tensor.shape, tensor.dtype)


def concrete(tensor):
    shape = [
        (LENGTH if axis else BATCH) if length is None else length
        for axis, length in enumerate(tensor.shape)
    ]
    values = np.full(shape, "a") if tensor.dtype == "string" else np.ones(shape)
    if tensor.dtype != "string":
        values = values.astype(tensor.dtype)
    return keras.ops.convert_to_tensor(values, tensor.dtype)


def call_layer(name, arguments, inputs, tensor=symbolic):
    layer = converted(Instance(name, arguments), tensor)
    (_, first), *rest = converted(inputs, tensor).items()
    if tensor is concrete:
        rest.append(("training", True))
    return layer, layer(first, **dict(rest))


def keras_says(function, *args):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*args)
        except Exception:  # Keras refuses with every kind of exception.
            return REFUSED


def we_say(function, *args):
    try:
        return function(*args)
    except InvalidCallError as error:
        return error


def is_known(result):
    if isinstance(result, list | tuple):
        return all(map(is_known, result))
    return result is not UNKNOWN and getattr(result, "shape", ()) is not None


def assert_same_result(ours, theirs):
    """Whatever we claim to know must be what Keras declares."""
    if isinstance(ours, list):
        assert isinstance(theirs, list | tuple) and len(ours) == len(theirs)
        for pair in zip(ours, theirs, strict=True):
            assert_same_result(*pair)
    elif ours is not UNKNOWN:
        assert ours.shape in (None, tuple(theirs.shape))
        assert ours.dtype in (None, keras.backend.standardize_dtype(theirs.dtype))


def weight_counts(layer):
    def size(weights, width=lambda weight: 1):
        return sum(math.prod(weight.shape) * width(weight) for weight in weights)

    def width(weight):
        return 2 if weight.dtype == "bfloat16" else np.dtype(weight.dtype).itemsize

    return (
        size(layer.weights),
        size(layer.trainable_weights),
        size(layer.weights, width),
    )


def check_draws(draw, agrees, wanted):
    """Draw until Keras and we have given `wanted` shapes, so refusals cannot pass."""
    for seed in range(wanted * 30):
        case = draw(seed)
        try:
            wanted -= agrees(*case)
        except Exception as error:
            error.add_note(f"seed {seed}: {case}")
            raise
        if not wanted:
            return
    raise AssertionError("too few of the draws are valid")


def assert_fits(ours, theirs):
    """What Keras computed must have every length that we claim."""
    if isinstance(ours, list):
        for pair in zip(ours, theirs, strict=True):
            assert_fits(*pair)
    else:
        lengths = zip(ours.shape, theirs.shape, strict=True)
        assert all(one in (None, other) for one, other in lengths)
