"""Arithmetic on two or more tensors, and reductions."""

from typing import Any

from codegen.catalog.rules.call import NotKnownError
from codegen.micro.graph import Value
from codegen.micro.rules.call import Call

# By the name of the function, and of the layer in lower case.
_BINARY = {
    "add": "ADD",
    "average": "ADD",
    "divide": "DIV",
    "maximum": "MAXIMUM",
    "minimum": "MINIMUM",
    "multiply": "MUL",
    "power": "POW",
    "subtract": "SUB",
    "true_divide": "DIV",
}
_REDUCTIONS = {"max": "REDUCE_MAX", "mean": "MEAN", "min": "REDUCE_MIN", "sum": "SUM"}


def binary(call: Call) -> Value:
    code, a, b = _BINARY[call.name], call["x1"], call["x2"]
    if code == "POW" and b == 2:
        return call.binary("MUL", a, a)
    if code == "POW" and b in (-1, -0.5, 0.5, 1):
        raise NotKnownError  # The converter has a special form for each.
    if code == "DIV" and call.tensor(b).is_constant:
        code, b = "MUL", 1 / b if b and isinstance(b, int | float) else b
    if code == "MAXIMUM" and b == 0:
        return call.emit("RELU", [call.tensor(a)])
    return _combined(call, code, a, b)


def _combined(call: Call, code: str, a: Any, b: Any) -> Value:
    """Keras adds a tensor with one value per channel as a bias, which it flattens."""
    if code == "ADD" and isinstance(a, Value) and isinstance(b, Value):
        is_per_channel = b.shape[-1:] == a.shape[-1:] == (b.size,)
        if is_per_channel and len(a.shape) == len(b.shape) > 2 and a.shape != b.shape:
            b = call.reshape(b, b.shape[-1:], "Squeeze")
    return call.binary(code, a, b)


def merge(call: Call) -> Value:
    y, *others = call.operands
    for other in others:
        y = _combined(call, _BINARY[call.name.lower()], y, other)
    if call.name == "Average":
        y = call.binary("MUL", y, 1 / len(call.operands))
    return call.tensor(y)


def clip(call: Call) -> Value:
    low, high = call["x_min"], call["x_max"]
    if (low, high) == (0, 6):
        return call.emit("RELU6", [call.x])
    if low in (0, -1):
        raise NotKnownError  # The converter may make an activation of it.
    return call.binary("MAXIMUM", call.binary("MINIMUM", call.x, high), low)


def reduction(call: Call) -> Value:
    code = _REDUCTIONS[call.name]
    return call.reduce(code, call.x, call.reduced_axes, call["keepdims"])
