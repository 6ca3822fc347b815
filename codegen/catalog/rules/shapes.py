"""Arithmetic on shapes that several families of rules share."""

from collections.abc import Iterable, Sequence
from math import prod

from codegen.catalog.rules.call import RuleCall, product, total
from codegen.catalog.tensor import Shape


def differ(one: int | None, other: int | None) -> bool:
    """Whether two lengths cannot be equal."""
    return None not in (one, other) and one != other


def both(shapes: Sequence[Shape]) -> str:
    """Return shapes as a message lists them."""
    *first, last = map(str, shapes if len(shapes) < 9 else dict.fromkeys(shapes))
    return f"{', '.join(first)} and {last}" if first else last


def replaced(shape: Shape, axis: int, *lengths: int | None) -> Shape:
    """Return `shape` with any number of `lengths` in place of one axis."""
    axis %= len(shape)
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def broadcast(call: RuleCall, *shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    result = []
    for axis in range(-rank, 0):
        lengths = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        fixed = lengths - {None}
        if len(fixed) > 1:
            raise call.refusal(f"needs shapes that broadcast, got {both(shapes)}")
        result.append((fixed or lengths or {1}).pop())
    return tuple(result)


def check_alike(
    call: RuleCall, shapes: Sequence[Shape], but: int | None = None
) -> None:
    """Refuse shapes that differ, other than on the axis `but`."""
    ranks = set(map(len, shapes))
    if len(ranks) > 1 or any(
        len(set(lengths) - {None}) > 1
        for axis, lengths in enumerate(zip(*shapes, strict=True))
        if axis != but
    ):
        wanted = "of one shape" if but is None else f"that differ only on axis {but}"
        raise call.refusal(f"needs inputs {wanted}, got {both(shapes)}")


def concatenated(call: RuleCall, shapes: Sequence[Shape]) -> Shape:
    axis = call.axis("axis", len(shapes[0]))
    check_alike(call, shapes, but=axis)
    return replaced(shapes[0], axis, total(shape[axis] for shape in shapes))


def reshaped(call: RuleCall, argument: str, shape: Shape, target: Shape) -> Shape:
    """Return `target` with its -1 worked out."""
    if target.count(-1) > 1 or any((length or 0) < -1 for length in target):
        raise call.bad(argument, "lengths, at most one of them -1")
    size = product(shape)
    if size is None or None in target:
        return tuple(None if length == -1 else length for length in target)
    given = prod(length or 0 for length in target if length != -1)
    if -1 not in target and given == size:
        return target
    if -1 in target and given and size % given == 0:
        return replaced(target, target.index(-1), size // given)
    raise call.refusal(
        f"cannot arrange the {size} values of {shape} as {target}", argument
    )


def spatial(call: RuleCall, shape: Shape) -> Shape:
    """Return the axes that are neither batch nor channels."""
    return shape[2:] if call.channels_first else shape[1:-1]


def channel_axis(call: RuleCall) -> int:
    return 1 if call.channels_first else -1


def laid_out(
    call: RuleCall,
    shape: Shape,
    lengths: Iterable[int | None],
    channels: int | None = None,
) -> Shape:
    """Return `shape` with other spatial axes, and with other channels if given."""
    channels = channels or shape[channel_axis(call)]
    if call.channels_first:
        return (shape[0], channels, *lengths)
    return (shape[0], *lengths, channels)


def slid(
    call: RuleCall,
    argument: str,
    shape: Shape,
    window: Sequence[int],
    strides: Sequence[int],
) -> Shape:
    """Return the number of window positions along each spatial axis."""
    is_valid = str(call["padding"]).lower() == "valid"
    places = []
    for length, size, stride in zip(spatial(call, shape), window, strides, strict=True):
        if length is not None and is_valid and size > length:
            raise call.refusal(
                f"cannot fit a window of {'x'.join(map(str, window))} into {shape}",
                argument,
                f"use `padding: same`, a smaller `{argument}` or a larger input",
            )
        covered = size if is_valid else 1
        places.append(None if length is None else (length - covered) // stride + 1)
    return tuple(places)


def spatial_rank(call: RuleCall) -> int:
    """Return the number of spatial axes, such as 2 for `Conv2D`."""
    return next(int(letter) for letter in call.name if letter.isdigit())
