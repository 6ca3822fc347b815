"""Layers and functions that move, cut, join or repeat values."""

from dataclasses import replace
from math import prod
from typing import Any

from codegen.catalog.rules.call import NotKnownError
from codegen.micro.graph import Value
from codegen.micro.rules.call import Call

_RESIZES = {"bilinear": "RESIZE_BILINEAR", "nearest": "RESIZE_NEAREST_NEIGHBOR"}


def unchanged(call: Call) -> Value:
    """It does nothing in inference."""
    return call.x


def reshape(call: Call) -> Value:
    call.require_channels_last()
    return call.reshape(call.x, call.result_shape)


def permute(call: Call) -> Value:
    return call.transpose(call.x, (0, *call["dims"]))


def transpose(call: Call) -> Value:
    rank = len(call.x.shape)
    axes = range(rank)[::-1] if call["axes"] is None else call.axes("axes", rank)
    return call.transpose(call.x, axes)


def concatenate(call: Call) -> Value:
    inputs = [call.tensor(operand) for operand in call.operands]
    if len(inputs) == 1:
        return inputs[0]
    if call.axis("axis", len(call.result_shape)) == 0:
        raise NotKnownError
    return call.emit("CONCATENATION", inputs, call.result_shape, "concat")


def split(call: Call) -> list[Value]:
    if not isinstance(call["indices_or_sections"], int):
        raise NotKnownError
    return call.emit_many("SPLIT", [call.x, call.indices([call["axis"]])], call.shapes)


def unstack(call: Call) -> list[Value]:
    return call.emit_many("UNPACK", [call.x], call.shapes)


def zero_padding(call: Call) -> Value:
    call.require_channels_last()
    return call.pad(call.x, [(0, 0), *_pairs(call, call["padding"]), (0, 0)])


def pad(call: Call) -> Value:
    widths = call["pad_width"]
    is_plain = call["mode"] == "constant" and not call["constant_values"]
    if not is_plain or isinstance(widths, int) or len(widths) != len(call.x.shape):
        raise NotKnownError
    if any(isinstance(pair, int) or len(pair) != 2 for pair in widths):
        raise NotKnownError
    return call.pad(call.x, widths)


def crop(call: Call) -> Value:
    x, shape = call.x, call.result_shape
    if x.shape == shape:
        return x
    strides = call.indices([1] * len(x.shape))
    begin, end = replace(strides), replace(strides)  # Only their size counts.
    return call.emit("STRIDED_SLICE", [x, begin, end, strides], shape)


def get_item(call: Call) -> Value:
    index = call["key"]
    parts = index if isinstance(index, tuple) else (index,)
    for part in parts:
        is_slice = isinstance(part, slice) and part.step in (None, 1)
        if not (is_slice or part is None or part is ... or isinstance(part, int)):
            raise NotKnownError
    if call.x.size == prod(call.result_shape):
        return call.reshape(call.x, call.result_shape)
    return crop(call)


def resizing(call: Call) -> Value:
    if call["crop_to_aspect_ratio"] or call["pad_to_aspect_ratio"] or call["antialias"]:
        raise NotKnownError
    return _resized(call)


def upsampling(call: Call) -> Value:
    """Keras repeats the values along each axis, unless it is to interpolate."""
    if call["interpolation"] not in (None, "nearest"):
        return _resized(call)
    return repeat(call)


def repeat(call: Call) -> Value:
    x, shape = call.x, call.result_shape
    if x.size == prod(shape):
        return call.reshape(x, shape)
    x = call.reshape(x, (*x.shape[:-1], 1, x.shape[-1]))
    tiled = (*x.shape[:-2], prod(shape) // x.size, x.shape[-1])
    return call.reshape(call.emit("TILE", [x, call.indices(tiled)], tiled), shape)


def _resized(call: Call) -> Value:
    call.require_channels_last()
    code, shape = _RESIZES.get(call["interpolation"]), call.result_shape
    if code is None or len(shape) != 4:
        raise NotKnownError
    return call.emit(code, [call.x, call.indices(shape[1:3])], shape)


def _pairs(call: Call, amounts: Any) -> list[Any]:
    """Return what goes before and after each spatial axis."""
    rank = len(call.x.shape) - 2
    per_axis = [amounts] * rank if rank == 1 or isinstance(amounts, int) else amounts
    return [(each, each) if isinstance(each, int) else each for each in per_axis]
