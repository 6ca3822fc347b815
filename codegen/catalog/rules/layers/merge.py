"""Layers that join a list of tensors."""

from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.shapes import both, concatenated, differ, replaced
from codegen.catalog.tensor import Shape, Tensor


def input_shapes(call: RuleCall, *counts: int) -> list[Shape]:
    """Return the shapes in the input list, which must have an allowed length."""
    tensors = call.first_input
    if isinstance(tensors, Tensor):
        raise call.refusal(
            "takes a list of tensors, got one tensor", help="write `from: [a, b]`"
        )
    if not isinstance(tensors, list | tuple):
        raise NotKnownError
    if not tensors or (counts and len(tensors) not in counts):
        wanted = " or ".join(map(str, counts)) or "1 or more"
        raise call.refusal(f"takes a list of {wanted} tensors, got {len(tensors)}")
    return [call.shape_of(call.one_tensor(each), min_rank=1) for each in tensors]


def elementwise(call: RuleCall) -> Tensor:
    """Keras lines up the batch axes, and the other axes from the last."""
    call.costs_nothing()
    shapes = input_shapes(call, 2) if call.name == "Subtract" else input_shapes(call)
    batches = {shape[0] for shape in shapes} - {None}
    rest = shapes[0][1:]
    mismatch = len(batches) > 1
    for shape in shapes[1:]:
        short, long = sorted((rest, shape[1:]), key=len)
        start = len(long) - len(short)
        pairs = list(zip(long[start:], short, strict=True))
        mismatch |= any(differ(*pair) and 1 not in pair for pair in pairs)
        merged = (None if None in (a, b) else (b if a == 1 else a) for a, b in pairs)
        rest = (*long[:start], *merged)
    if mismatch:
        raise call.refusal(f"needs inputs of the same shape, got {both(shapes)}")
    return call.output((min(filter(None, batches), default=None), *rest))


def concatenate(call: RuleCall) -> Tensor:
    call.costs_nothing()
    return call.output(concatenated(call, input_shapes(call)))


def dot(call: RuleCall) -> Tensor:
    call.weigh()
    axes = call.integers("axes")
    if isinstance(call["axes"], int):
        axes *= 2
    if len(axes) != 2:
        raise call.bad("axes", "one axis, or a list of two")
    shapes = left, right = input_shapes(call, 2)
    for axis, shape in zip(axes, shapes, strict=True):
        if not 0 < abs(axis) < len(shape):
            raise call.bad("axes", f"axes after the batch axis of {both(shapes)}")
    if left[axes[0]] != right[axes[1]] or differ(left[0], right[0]):
        raise call.refusal(
            f"needs equal lengths on the batch axis and on axes {axes[0]} and {axes[1]},"
            f" got {both(shapes)}"
        )
    rest = (*replaced(left, axes[0])[1:], *replaced(right, axes[1])[1:])
    call.macs = product((*rest, left[axes[0]]))
    return call.output((left[0], *(rest or (1,))))
