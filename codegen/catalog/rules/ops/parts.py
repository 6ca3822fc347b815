"""Functions of `keras.ops` that read or write a part of a tensor, as a cache does."""

from codegen.catalog.rules import dtypes
from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.ops.operands import lengths, operand, operand_shape
from codegen.catalog.tensor import Shape, Tensor


def sliced(call: RuleCall) -> Tensor:
    shape, part = operand_shape(call), lengths(call, "shape", minimum=-1)
    if -1 in part:
        raise NotKnownError  # The rest of an axis, which depends on the start.
    _check_within(call, "shape", part, shape)
    return Tensor(part, operand(call).dtype)


def slice_update(call: RuleCall) -> Tensor:
    tensor, updates = operand(call), operand(call, "updates").shape
    if tensor.shape is not None and updates is not None:
        _check_within(call, "updates", updates, tensor.shape)
    return Tensor(tensor.shape, tensor.dtype)


def scatter(call: RuleCall) -> Tensor:
    return Tensor(lengths(call, "shape"), operand(call, "values").dtype)


def segments(call: RuleCall) -> Tensor:
    _, *rest = operand_shape(call, min_rank=1)
    if call["num_segments"] is None:
        raise NotKnownError  # It depends on the largest id.
    count = product(lengths(call, "num_segments"))
    return Tensor((count, *rest), dtypes.if_float(operand(call).dtype))


def _check_within(call: RuleCall, argument: str, part: Shape, whole: Shape) -> None:
    pairs = zip(part, whole, strict=False)
    if len(part) != len(whole) or any(a and b and a > b for a, b in pairs):
        raise call.refusal(f"cannot fit a part of shape {part} into {whole}", argument)
    starts = call.raw("start_indices")
    if isinstance(starts, list | tuple) and len(starts) != len(whole):
        raise call.bad("start_indices", f"one index for each axis of {whole}")
