"""Activations, as layers, as arguments of a layer and as functions."""

from typing import Any

from codegen.catalog.rules.call import NotKnownError
from codegen.catalog.tensor import Instance
from codegen.micro.graph import Value
from codegen.micro.rules.call import Call

# Keras' names of the functions that are one operator each.
_OPERATORS = {
    "abs": "ABS",
    "absolute": "ABS",
    "cos": "COS",
    "elu": "ELU",
    "exp": "EXP",
    "exponential": "EXP",
    "gelu": "GELU",
    "hard_silu": "HARD_SWISH",
    "hard_swish": "HARD_SWISH",
    "log": "LOG",
    "negative": "NEG",
    "relu": "RELU",
    "relu6": "RELU6",
    "rsqrt": "RSQRT",
    "sigmoid": "LOGISTIC",
    "sin": "SIN",
    "sqrt": "SQRT",
    "square": "SQUARE",
    "tanh": "TANH",
}


def activated(call: Call, x: Value, name: Any) -> Value:
    match name:
        case None | "linear":
            return x
        case "leaky_relu" | Instance(name="LeakyReLU"):
            return call.emit("LEAKY_RELU", [x], options=call.step)
        case str() if name in _OPERATORS:
            return call.emit(_OPERATORS[name], [x])
        case "softmax" | "log_softmax":
            return call.emit(name.upper(), [x])
        case "silu" | "swish":
            return call.binary("MUL", x, call.emit("LOGISTIC", [x]))
        case "hard_sigmoid":
            return call.binary(
                "MUL", call.emit("RELU6", [call.binary("ADD", x, 3)]), 1 / 6
            )
        case "softsign":
            return call.binary("DIV", x, call.binary("ADD", call.emit("ABS", [x]), 1))
        case "softplus":
            return call.emit("LOG", [call.binary("ADD", call.emit("EXP", [x]), 1)])
        case "mish":
            gate = call.emit("TANH", [activated(call, x, "softplus")])
            return call.binary("MUL", x, gate)
        case "glu":
            half = (*x.shape[:-1], x.shape[-1] // 2)
            a, b = call.emit_many("SPLIT", [x, call.indices([-1])], [half, half])
            return call.binary("MUL", a, call.emit("LOGISTIC", [b]))
    raise NotKnownError


def activation(call: Call) -> Value:
    return activated(call, call.x, call["activation"])


def function(call: Call) -> Value:
    """A function of `keras.ops`, or the layer of that name."""
    name = {"LeakyReLU": "leaky_relu", "ELU": "elu"}.get(call.name, call.name)
    last = (None, -1, len(call.x.shape) - 1)
    if call["alpha"] not in (None, 1) or call["axis"] not in last:
        raise NotKnownError
    return activated(call, call.x, name)


def relu(call: Call) -> Value:
    ceiling = call["max_value"]
    if call["threshold"] or (call["negative_slope"] and ceiling is not None):
        raise NotKnownError
    if call["negative_slope"]:
        return activated(call, call.x, "leaky_relu")
    if ceiling in (None, 6):
        return call.emit("RELU6" if ceiling else "RELU", [call.x])
    clipped = call.binary("MINIMUM", call.emit("RELU", [call.x]), ceiling)
    return call.emit("RELU", [clipped])


def prelu(call: Call) -> Value:
    shared = call.integers("shared_axes") if call["shared_axes"] else ()
    shape = [1 if axis in shared else size for axis, size in enumerate(call.x.shape)]
    return call.emit("PRELU", [call.x, call.weight("Neg", tuple(shape[1:]))])


def softmax(call: Call) -> Value:
    """The operator works on the last axis, so any other is moved there and back."""
    x = call.x
    if call["axis"] is None or len(call.inputs) > 1:
        raise NotKnownError
    [axis, *others] = call.axes("axis", len(x.shape))
    if others:
        raise NotKnownError
    order = list(range(len(x.shape)))
    order[axis], order[-1] = order[-1], order[axis]
    return call.transpose(call.emit("SOFTMAX", [call.transpose(x, order)]), order)
