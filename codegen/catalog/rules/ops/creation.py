"""Functions of `keras.ops` and `keras.random` that make a tensor or describe one."""

from typing import Any

from codegen.catalog.rules import dtypes
from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.ops.operands import lengths, operand, operand_shape, operands
from codegen.catalog.tensor import UNKNOWN, Tensor


def shape(call: RuleCall) -> tuple[Any, ...]:
    """The length of a free axis is a scalar tensor, since it is found at run time."""
    call.result = UNKNOWN
    return tuple(Tensor((), "int32") if n is None else n for n in operand_shape(call))


def ndim(call: RuleCall) -> Any:
    return UNKNOWN if operand(call).shape is None else len(operand_shape(call))


def dtype_of(call: RuleCall) -> Any:
    return operand(call).dtype or UNKNOWN


def converted(call: RuleCall) -> Tensor:
    tensor = operand(call)
    return Tensor(tensor.shape, dtypes.named(call.raw("dtype"), tensor.dtype))


def filled(call: RuleCall) -> Tensor:
    default = None if call.name == "full" else dtypes.FLOAT
    return Tensor(lengths(call, "shape"), dtypes.named(call.raw("dtype"), default))


def matrix(call: RuleCall) -> Tensor:
    rows = _length(call, "N")
    columns = rows if call["M"] is None else _length(call, "M")
    return Tensor((rows, columns), dtypes.named(call.raw("dtype"), dtypes.FLOAT))


def grids(call: RuleCall) -> Any:
    tensors = operands(call, "*x")
    call.result = [Tensor() for _ in tensors]
    sizes = [product(call.shape_of(tensor, 1)) for tensor in tensors]
    if len(sizes) < 2 or call["indexing"] not in ("xy", "ij"):
        raise NotKnownError
    if call["indexing"] == "xy":
        sizes[:2] = sizes[1], sizes[0]
    dtype = tensors[0].dtype if len({each.dtype for each in tensors}) == 1 else None
    return [Tensor(tuple(sizes), dtype) for _ in tensors]


def categorical(call: RuleCall) -> Tensor:
    batch, _ = call.shape_of(operand(call), 2)
    dtype = dtypes.named(call.raw("dtype"), "int32")
    return Tensor((batch, _length(call, "num_samples")), dtype)


def arange(call: RuleCall) -> Tensor:
    names = [name for name in ("start", "stop", "step") if call[name] is not None]
    dtype = dtypes.named(call.raw("dtype"), dtypes.promoted(*map(call.raw, names)))
    if any(isinstance(call[name], Tensor) for name in names):
        return Tensor((None,), dtype)
    for name in ("start", *names):
        if not isinstance(call[name], int | float):
            raise call.bad(name, "a number")
    if call["step"] == 0:
        raise call.bad("step", "other than 0")
    start, stop = (
        (0, call["start"]) if call["stop"] is None else (call["start"], call["stop"])
    )
    span, step = stop - start, call["step"] or 1
    if isinstance(span, float) or isinstance(step, float) or span * step < 0:
        raise NotKnownError  # Backends differ on rounding, and on a step of the wrong sign.
    return Tensor((-(-span // step),), dtype)


def linspace(call: RuleCall) -> Any:
    call.result = UNKNOWN
    if call["retstep"] or operand_shape(call) or operand_shape(call, "stop"):
        raise NotKnownError
    return Tensor((_length(call, "num"),), dtypes.named(call.raw("dtype"), None))


def _length(call: RuleCall, argument: str) -> int | None:
    if isinstance(call[argument], Tensor):
        return None
    if call.integer(argument) < 0:
        raise call.bad(argument, "at least 0")
    return call.integer(argument)
