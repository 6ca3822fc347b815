"""Functions of `keras.ops` that compute: elementwise ones and reductions."""

from typing import Any

from codegen.catalog.rules import dtypes
from codegen.catalog.rules.call import RuleCall
from codegen.catalog.rules.ops.operands import operand, operand_shape, shape_and_axis
from codegen.catalog.rules.shapes import broadcast, replaced
from codegen.catalog.tensor import UNKNOWN, Shape, Tensor

_REDUCED_DTYPES = {
    "all": "bool",
    "any": "bool",
    "argmax": "int32",
    "argmin": "int32",
    "count_nonzero": "int32",
}


def unchanged(call: RuleCall) -> Tensor:
    tensor = operand(call)
    if call["axis"] is not None:
        call.axes("axis", len(call.shape_of(tensor)))
    return tensor


def activation(call: RuleCall) -> Tensor:
    tensor = unchanged(call)
    return Tensor(tensor.shape, dtypes.if_float(tensor.dtype))


def glu(call: RuleCall) -> Tensor:
    shape = operand_shape(call, min_rank=1)
    axis = call.axis("axis", len(shape))
    length = shape[axis]
    if length is not None and length % 2:
        raise call.refusal(f"needs an even length on axis {axis}, got {shape}")
    halved = replaced(shape, axis, length and length // 2)
    return Tensor(halved, dtypes.if_float(operand(call).dtype))


def arithmetic(call: RuleCall) -> Tensor:
    names = _required(call)
    dtype = dtypes.promoted(*map(call.raw, names))
    if call.name == "clip":
        return Tensor(operand(call).shape, dtypes.if_float(operand(call).dtype))
    return Tensor(_broadcast(call, names), None if dtype == "bool" else dtype)


def floating(call: RuleCall) -> Tensor:
    names = _required(call)
    dtype = dtypes.floating(dtypes.promoted(*map(call.raw, names)))
    return Tensor(_broadcast(call, names), dtype)


def comparison(call: RuleCall) -> Tensor:
    return Tensor(_broadcast(call, _required(call)), "bool")


def where(call: RuleCall) -> Any:
    if call.raw("x1") is None or call.raw("x2") is None:
        return UNKNOWN  # The indices of the true values.
    dtype = dtypes.promoted(call.raw("x1"), call.raw("x2"))
    return Tensor(_broadcast(call, ["condition", "x1", "x2"]), dtype)


def reduction(call: RuleCall) -> Tensor:
    tensor = operand(call)
    dtype = _REDUCED_DTYPES.get(call.name) or dtypes.if_float(tensor.dtype)
    dtype = dtypes.named(call["dtype"], dtype)
    if call["axis"] is None and not call["keepdims"]:
        return Tensor((), dtype)
    return Tensor(_reduced(call, call.shape_of(tensor), "axis"), dtype)


def moments(call: RuleCall) -> list[Tensor]:
    call.result = [Tensor(), Tensor()]
    shape = _reduced(call, operand_shape(call), "axes")
    return [Tensor(shape, dtypes.if_float(operand(call).dtype)) for _ in range(2)]


def _reduced(call: RuleCall, shape: Shape, argument: str) -> Shape:
    rank = len(shape)
    axes = range(rank) if call[argument] is None else call.distinct_axes(argument, rank)
    if call["keepdims"]:
        return tuple(1 if a in axes else n for a, n in enumerate(shape))
    return tuple(n for a, n in enumerate(shape) if a not in axes)


def accumulation(call: RuleCall) -> Tensor:
    shape, _ = shape_and_axis(call)
    return Tensor(
        shape, dtypes.named(call["dtype"], dtypes.if_float(operand(call).dtype))
    )


def _required(call: RuleCall) -> list[str]:
    return [name for name, each in call.signature.arguments.items() if each.required]


def _broadcast(call: RuleCall, arguments: list[str]) -> Shape | None:
    shapes = [operand(call, argument).shape for argument in arguments]
    known = [shape for shape in shapes if shape is not None]
    return broadcast(call, *known) if len(known) == len(shapes) else None
