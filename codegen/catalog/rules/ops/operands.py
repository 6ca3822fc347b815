"""Reads the arguments of a `keras.ops` function as tensors and shapes."""

from typing import Any

from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.tensor import UNKNOWN, Shape, Tensor


def operand(call: RuleCall, argument: str | None = None) -> Tensor:
    """Return an argument, by default the first, as a tensor."""
    argument = argument or next(iter(call.signature.arguments))
    return as_tensor(call, argument, call.raw(argument))


def operand_shape(
    call: RuleCall, argument: str | None = None, min_rank: int = 0
) -> Shape:
    return call.shape_of(operand(call, argument), min_rank=min_rank)


def shape_and_axis(call: RuleCall) -> tuple[Shape, int]:
    """Return the first argument's shape and `axis`; without one, it is flattened."""
    shape = operand_shape(call)
    if call["axis"] is None:
        return (product(shape),), 0
    return shape, call.axis("axis", len(shape))


def operands(call: RuleCall, argument: str) -> list[Tensor]:
    """Return an argument that is a list of tensors."""
    value = call.raw(argument)
    if value is UNKNOWN or isinstance(value, Tensor):
        raise NotKnownError
    if not isinstance(value, list | tuple) or not value:
        raise call.bad(argument, "a list of 1 or more tensors")
    return [as_tensor(call, argument, item) for item in value]


def as_tensor(call: RuleCall, argument: str, value: Any) -> Tensor:
    """Return a value as a tensor. The dtype of a Python number depends on its use."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, int | float):
        return Tensor(())
    if isinstance(value, list | tuple):
        shapes = {as_tensor(call, argument, item).shape for item in value}
        inner = shapes.pop() if len(shapes) == 1 else None
        return Tensor(None if inner is None else (len(value), *inner))
    if value is None or isinstance(value, dict):
        raise call.bad(argument, "a tensor or a number")
    return Tensor()


def lengths(call: RuleCall, argument: str, *, minimum: int = 0) -> Shape:
    """Return an argument that is a shape. A length found at run time is `None`."""
    value = call[argument]
    if isinstance(value, Tensor):
        raise NotKnownError
    items = value if isinstance(value, list | tuple) else [value]
    if any(item is None for item in items):
        raise call.bad(
            argument,
            "a list of whole numbers",
            "`.shape` is null on an axis of any length; use -1, or `ops.shape` in a block",
        )
    if not all(
        isinstance(item, Tensor) or (type(item) is int and item >= minimum)
        for item in items
    ):
        raise call.bad(argument, f"a list of whole numbers, each at least {minimum}")
    return tuple(None if isinstance(item, Tensor) else item for item in items)


def static(call: RuleCall, argument: str) -> Any:
    """Return an argument that decides a shape, unless it is found at run time."""
    value = call[argument]
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, Tensor):
            raise NotKnownError
        if isinstance(item, list | tuple):
            pending.extend(item)
    return value
