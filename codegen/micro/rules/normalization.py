"""Normalisation, which LiteRT computes from plain arithmetic."""

from collections.abc import Sequence

from codegen.catalog.rules.call import NotKnownError
from codegen.micro.graph import Shape, Value
from codegen.micro.rules.call import Call


def batch_normalization(call: Call) -> Value:
    shape = _weight_shape(call.x, call.axes("axis", len(call.x.shape)))
    scale, offset = (call.weight(f"batchnorm/{n}", shape) for n in ("mul", "sub"))
    y = call.binary("MUL", call.x, scale, "batchnorm/mul")
    return call.binary("ADD", y, offset, "batchnorm/add_1")


def layer_normalization(call: Call) -> Value:
    if call["rms_scaling"]:
        raise NotKnownError
    x, axes = call.x, call.axes("axis", len(call.x.shape))
    mean = call.reduce("MEAN", x, axes)
    centred = call.binary("SUB", x, mean, "moments/Sub")
    # Keras corrects the variance by the mean of the centred values.
    error = call.emit("SQUARE", [call.reduce("MEAN", centred, axes)])
    variance = call.binary("SUB", _variance(call, x, axes), error, "moments/Sub_1")
    factor = _inverse_root(
        call, call.emit("RELU", [variance], nodes="moments/variance")
    )
    shape = _weight_shape(x, axes)
    if call["scale"]:
        factor = call.binary("MUL", factor, call.weight("mul/ReadVariableOp", shape))
    y = call.binary("MUL", centred, factor)
    if call["center"]:
        y = call.binary("ADD", y, call.weight("add_1/ReadVariableOp", shape))
    return y


def rms_normalization(call: Call) -> Value:
    x, axes = call.x, call.axes("axis", len(call.x.shape))
    power = call.reduce("MEAN", call.emit("SQUARE", [x]), axes)
    y = call.binary("MUL", x, _inverse_root(call, power))
    return call.binary(
        "MUL", y, call.weight("mul/ReadVariableOp", _weight_shape(x, axes))
    )


def unit_normalization(call: Call) -> Value:
    rank = len(call.x.shape)
    if call.axes("axis", rank) != (rank - 1,):
        raise NotKnownError
    return call.emit("L2_NORMALIZATION", [call.x])


def normalization(call: Call) -> Value:
    x = call.x
    if call["invert"]:
        raise NotKnownError
    axes = () if call["axis"] is None else call.axes("axis", len(x.shape))
    shape = tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape))
    y = call.binary("SUB", x, call.weight("Sub/y", shape))
    return call.binary("MUL", y, call.weight("truediv", shape))


def rescaling(call: Call) -> Value:
    return call.binary("ADD", call.binary("MUL", call.x, call["scale"]), call["offset"])


def variance(call: Call) -> Value:
    y = _variance(call, call.x, call.reduced_axes)
    y = call.emit("SQRT", [y]) if call.name == "std" else y
    return call.reshape(y, call.result_shape)


def _variance(call: Call, x: Value, axes: Sequence[int]) -> Value:
    mean = call.reduce("MEAN", x, axes)
    nodes = "moments/Sub moments/Square"
    return call.reduce("MEAN", call.binary("SQUARED_DIFFERENCE", x, mean, nodes), axes)


def _inverse_root(call: Call, x: Value) -> Value:
    return call.emit("RSQRT", [call.binary("ADD", x, call["epsilon"])])


def _weight_shape(x: Value, axes: Sequence[int]) -> Shape:
    if tuple(axes) == (len(x.shape) - 1,):
        return x.shape[-1:]
    return tuple(size if axis in axes else 1 for axis, size in enumerate(x.shape))
