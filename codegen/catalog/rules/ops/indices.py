"""Indexing, and the functions of `keras.ops` that take or give indices."""

from typing import Any

from codegen.catalog.rules import dtypes
from codegen.catalog.rules.call import NotKnownError, RuleCall
from codegen.catalog.rules.ops.operands import (
    operand,
    operand_shape,
    shape_and_axis,
    static,
)
from codegen.catalog.rules.shapes import broadcast, replaced
from codegen.catalog.tensor import UNKNOWN, Shape, Tensor
from codegen.findings import format_value


def get_item(call: RuleCall) -> Tensor:
    shape, key = operand_shape(call), call["key"]
    parts = list(key) if isinstance(key, tuple) else [key]
    if any(isinstance(part, list | tuple | bool) or _is_array(part) for part in parts):
        raise NotKnownError  # Backends differ on indexing by arrays.
    taken = sum(part is not None and part is not ... for part in parts)
    if taken > len(shape):
        raise call.refusal(f"names {taken} axes, but {shape} has {len(shape)}")
    if parts.count(...) > 1:
        raise call.refusal("takes at most one `...`")
    at = parts.index(...) if ... in parts else len(parts)
    parts[at : at + 1] = [slice(None)] * (len(shape) - taken)
    result: list[int | None] = []
    axes = iter(range(len(shape)))
    for part in parts:
        result += [1] if part is None else _indexed(call, shape, next(axes), part)
    return Tensor(tuple(result), operand(call).dtype)


def _is_array(part: Any) -> bool:
    return isinstance(part, Tensor) and part.shape != ()


def _indexed(call: RuleCall, shape: Shape, axis: int, part: Any) -> Shape:
    """Return what is left of an axis: one length after a slice, none after an index."""
    length = shape[axis]
    ends = (part.start, part.stop, part.step) if isinstance(part, slice) else (part,)
    if UNKNOWN in ends:
        raise NotKnownError
    for end in ends:
        if end is not None and not isinstance(end, int | Tensor):
            raise call.refusal(f"needs whole numbers, got {format_value(end)}")
    if not isinstance(part, slice):
        if (
            isinstance(part, int)
            and length is not None
            and not -length <= part < length
        ):
            raise call.refusal(f"has no item {part} on axis {axis} of {shape}")
        return ()
    if part.step == 0:
        raise call.refusal("needs a step other than 0")
    if length is None or any(isinstance(end, Tensor) for end in ends):
        return (None,)
    start, stop, step = part.indices(length)
    return (max(0, -((start - stop) // step)),)


def take(call: RuleCall) -> Tensor:
    shape, axis = shape_and_axis(call)
    taken = replaced(shape, axis, *operand_shape(call, "indices"))
    return Tensor(taken, operand(call).dtype)


def take_along_axis(call: RuleCall) -> Tensor:
    shape, axis = shape_and_axis(call)
    indices = operand_shape(call, "indices")
    if len(shape) != len(indices):
        raise call.bad("indices", f"a tensor with as many axes as {shape}")
    result = broadcast(call, replaced(shape, axis, indices[axis]), indices)
    return Tensor(result, operand(call).dtype)


def one_hot(call: RuleCall) -> Tensor:
    shape = operand_shape(call)
    static(call, "num_classes")
    if call.integer("num_classes") < 0:
        raise call.bad("num_classes", "at least 0")
    axis = call.axis("axis", len(shape) + 1)
    result = (*shape[:axis], call["num_classes"], *shape[axis:])
    return Tensor(result, dtypes.named(call.raw("dtype"), dtypes.FLOAT))


def top_k(call: RuleCall) -> list[Tensor]:
    call.result = [Tensor(), Tensor()]
    shape = operand_shape(call, min_rank=1)
    static(call, "k")
    count = call.integer("k")
    if not 0 <= count <= (shape[-1] or count):
        raise call.bad("k", f"between 0 and the last axis of {shape}")
    kept = replaced(shape, -1, count)
    return [Tensor(kept, operand(call).dtype), Tensor(kept, "int32")]


def sort(call: RuleCall) -> Tensor:
    shape, _ = shape_and_axis(call)
    return Tensor(shape, "int32" if call.name == "argsort" else operand(call).dtype)
