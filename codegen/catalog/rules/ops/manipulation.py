"""Functions of `keras.ops` that move values without changing them."""

from itertools import pairwise
from typing import Any

from codegen.catalog.rules import dtypes
from codegen.catalog.rules.call import NotKnownError, RuleCall, product, total
from codegen.catalog.rules.ops.operands import (
    lengths,
    operand,
    operand_shape,
    operands,
    shape_and_axis,
    static,
)
from codegen.catalog.rules.shapes import check_alike, concatenated, replaced, reshaped
from codegen.catalog.tensor import UNKNOWN, Shape, Tensor

# Past this, the parts of a split are not listed one by one.
_MOST_PARTS = 10_000


def reshape(call: RuleCall) -> Tensor:
    target = lengths(call, "newshape", minimum=-1)
    shape = operand(call).shape
    # Only some backends can work out -1 beside a run-time length.
    if -1 in target and (shape is None or None in target):
        raise NotKnownError
    return _like(
        call, reshaped(call, "newshape", (None,) if shape is None else shape, target)
    )


def ravel(call: RuleCall) -> Tensor:
    return _like(call, (product(operand_shape(call)),))


def expand_dims(call: RuleCall) -> Tensor:
    shape = operand_shape(call)
    rank = len(shape) + len(call.integers("axis"))
    axes, rest = call.distinct_axes("axis", rank), iter(shape)
    return _like(call, tuple(1 if axis in axes else next(rest) for axis in range(rank)))


def squeeze(call: RuleCall) -> Tensor:
    shape = operand_shape(call)
    if call["axis"] is None:
        return _like(call, tuple(length for length in shape if length != 1))
    axes = call.distinct_axes("axis", len(shape))
    if any(shape[axis] != 1 for axis in axes):
        raise call.bad("axis", f"an axis of length 1 in {shape}")
    return _like(call, tuple(n for axis, n in enumerate(shape) if axis not in axes))


def transpose(call: RuleCall) -> Tensor:
    shape = operand_shape(call)
    if call["axes"] is None:
        return _like(call, shape[::-1])
    axes = call.distinct_axes("axes", len(shape))
    if len(axes) != len(shape):
        raise call.bad("axes", f"a list of all {len(shape)} axes of {shape}")
    return _like(call, tuple(shape[axis] for axis in axes))


def move_axes(call: RuleCall) -> Tensor:
    shape = operand_shape(call)
    names = list(call.signature.arguments)[1:]
    sources, targets = (call.distinct_axes(name, len(shape)) for name in names)
    if len(sources) != len(targets):
        raise call.bad(names[1], f"as many axes as `{names[0]}`")
    moved = dict(zip(targets, sources, strict=True))
    if call.name == "swapaxes":
        moved |= dict(zip(sources, targets, strict=True))
    rest = (axis for axis in range(len(shape)) if axis not in moved.values())
    order = (moved[axis] if axis in moved else next(rest) for axis in range(len(shape)))
    return _like(call, tuple(shape[axis] for axis in order))


def broadcast_to(call: RuleCall) -> Tensor:
    target, shape = lengths(call, "shape"), operand(call).shape or ()
    pairs = zip(reversed(shape), reversed(target), strict=False)
    if len(shape) > len(target) or any(
        have not in (None, 1, want) and want is not None for have, want in pairs
    ):
        raise call.refusal(f"cannot broadcast {shape} to {target}", "shape")
    return _like(call, target)


def concatenate(call: RuleCall) -> Tensor:
    tensors = operands(call, "xs")
    shapes = [call.shape_of(tensor, min_rank=1) for tensor in tensors]
    if call["axis"] is None:
        raise NotKnownError
    shape = _filled_in(
        concatenated(call, shapes), shapes, call.axis("axis", len(shapes[0]))
    )
    return Tensor(shape, dtypes.promoted(*tensors))


def stack(call: RuleCall) -> Tensor:
    tensors = operands(call, "x")
    shapes = [call.shape_of(tensor) for tensor in tensors]
    check_alike(call, shapes)
    shape = _filled_in(shapes[0], shapes)
    axis = call.axis("axis", len(shape) + 1)
    stacked = (*shape[:axis], len(shapes), *shape[axis:])
    return Tensor(stacked, dtypes.promoted(*tensors))


def split(call: RuleCall) -> Any:
    call.result = UNKNOWN
    argument = "indices_or_sections"
    static(call, argument)
    cuts = call.integers(argument)
    shape = operand_shape(call, min_rank=1)
    axis = call.axis("axis", len(shape))
    length = shape[axis]
    if isinstance(call[argument], int):
        (count,) = cuts
        if count < 1 or (length or 0) % count:
            raise call.bad(argument, f"a divisor of axis {axis} of {shape}")
        if count > _MOST_PARTS:
            raise NotKnownError
        parts = [length and length // count] * count
    else:
        parts = [
            total((end, None if start is None else -start))
            for start, end in pairwise((0, *cuts, length))
        ]
        if any(part is not None and part < 0 for part in parts):
            raise NotKnownError  # Backends differ on cuts that are out of order.
    return [_like(call, replaced(shape, axis, part)) for part in parts]


def unstack(call: RuleCall) -> Any:
    call.result = UNKNOWN
    shape = operand_shape(call, min_rank=1)
    axis = call.axis("axis", len(shape))
    count = shape[axis] if call["num"] is None else call.integer("num")
    if count is None or count > _MOST_PARTS or shape[axis] not in (None, count):
        raise NotKnownError
    return [_like(call, replaced(shape, axis))] * count


def tile(call: RuleCall) -> Tensor:
    shape, repeats = operand_shape(call), lengths(call, "repeats")
    rank = max(len(shape), len(repeats))
    padded = [(1,) * (rank - len(each)) + each for each in (shape, repeats)]
    return _like(call, tuple(map(product, zip(*padded, strict=True))))


def repeat(call: RuleCall) -> Tensor:
    shape, axis = shape_and_axis(call)
    repeats = lengths(call, "repeats")
    if len(repeats) == 1:
        return _like(call, replaced(shape, axis, product((shape[axis], *repeats))))
    if shape[axis] is None:
        raise NotKnownError
    if shape[axis] != len(repeats):
        raise call.bad("repeats", f"one number, or one for each of {shape[axis]} items")
    return _like(call, replaced(shape, axis, total(repeats)))


def pad(call: RuleCall) -> Tensor:
    shape, widths = operand_shape(call), static(call, "pad_width")
    if not isinstance(widths, list | tuple) or not all(
        isinstance(pair, list | tuple) for pair in widths
    ):
        raise NotKnownError  # Backends differ on the short forms.
    if len(widths) == 1 and len(shape) != 1:
        raise NotKnownError
    if len(widths) != len(shape) or not all(
        len(pair) == 2 and all(type(n) is int and n >= 0 for n in pair)
        for pair in widths
    ):
        raise call.bad("pad_width", f"a pair of amounts for each axis of {shape}")
    pairs = zip(shape, widths, strict=True)
    return _like(call, tuple(total((length, *pair)) for length, pair in pairs))


def _like(call: RuleCall, shape: Shape) -> Tensor:
    return Tensor(shape, operand(call).dtype)


def _filled_in(shape: Shape, shapes: list[Shape], but: int | None = None) -> Shape:
    """Return `shape`, unless it has a free axis that another of `shapes` fixes.

    Keras leaves such an axis free where it only declares, and fixes it where it runs.
    """
    for axis, length in enumerate(shape):
        if length is None and axis != but and any(each[axis] for each in shapes):
            raise NotKnownError
    return shape
