"""Convolutions and pooling. LiteRT has them in 2D, so a signal gains an axis of 1."""

from math import prod

from codegen.catalog.rules.call import NotKnownError
from codegen.micro.graph import Shape, Value
from codegen.micro.rules.activations import activated
from codegen.micro.rules.call import Call


def convolution(call: Call) -> Value:
    call.require_channels_last()
    x, filters = call.x, call["filters"]
    if call["padding"].lower() == "causal":
        x = call.pad(x, [(0, 0), (_spans(call)[1] - 1, 0), (0, 0)])
    shape = (filters, *_sizes(call, "kernel_size"), x.shape[-1] // call["groups"])
    return _finished(call, _convolved(call, "CONV_2D", x, shape, "convolution"))


def depthwise(call: Call) -> Value:
    return _finished(call, _depthwise(call))


def separable(call: Call) -> Value:
    x, filters = _depthwise(call), call["filters"]
    node = "separable_conv2d"
    kernel = call.weight(node, (filters, 1, 1, x.shape[-1]), filters)
    inputs = [x, kernel, call.bias(filters, node)]
    return _finished(
        call, call.emit("CONV_2D", inputs, _image(call.result_shape), node)
    )


def transposed(call: Call) -> Value:
    x, filters = _as_image(call, call.x), call["filters"]
    if _sizes(call, "dilation_rate") != (1, 1):
        raise NotKnownError
    node, shape = "conv_transpose", _image(call.result_shape)
    kernel = call.weight(
        node, (filters, *_sizes(call, "kernel_size"), x.shape[-1]), filters
    )
    inputs = [x, kernel, call.indices(shape)]
    return _finished(call, call.emit("TRANSPOSE_CONV", inputs, shape, node))


def pooling(call: Call) -> Value:
    code = "MAX_POOL_2D" if call.name.startswith("Max") else "AVERAGE_POOL_2D"
    window = str(call["pool_size"]), str(call["strides"]), call["padding"]
    y = call.emit(
        code, [_as_image(call, call.x)], _image(call.result_shape), options=window
    )
    return call.reshape(y, call.result_shape, "Squeeze")


def global_pooling(call: Call) -> Value:
    call.require_channels_last()
    if len(call.inputs) > 1:
        raise NotKnownError  # It has a mask.
    code = "REDUCE_MAX" if "Max" in call.name else "MEAN"
    axes = range(1, len(call.x.shape) - 1)
    return call.reduce(code, call.x, axes, call["keepdims"])


def convolution_3d(call: Call) -> Value:
    """LiteRT Micro lacks the operator, so its name is all that matters."""
    return call.emit("CONV_3D", [call.x], call.result_shape)


def _depthwise(call: Call) -> Value:
    x = _as_image(call, call.x)
    channels = x.shape[-1] * call["depth_multiplier"]
    shape = (1, *_sizes(call, "kernel_size"), channels)
    return _convolved(call, "DEPTHWISE_CONV_2D", x, shape, "depthwise")


def _convolved(call: Call, code: str, x: Value, kernel: Shape, node: str) -> Value:
    """These operators have a bias even where the layer has none.

    TensorFlow dilates by moving every nth position into a batch of its own, and back.
    """
    channels = kernel[0 if code == "CONV_2D" else -1]
    weights = [call.weight(node, kernel, channels), call.bias(channels, node)]
    shape = (*_image(call.result_shape)[:-1], channels)
    window = None
    if call["padding"].lower() == "valid":
        window = _spans(call), _sizes(call, "strides")
    if _sizes(call, "dilation_rate") == (1, 1):
        return call.emit(code, [_as_image(call, x), *weights], shape, node, window)
    axes = len(x.shape) - 2
    rates = call.indices(_sizes(call, "dilation_rate")[-axes:])
    parts = _as_image(call, _space_to_batch(call, x, rates))
    sizes = zip(parts.shape[1:3], kernel[1:3], strict=True)
    y_shape = (parts.shape[0], *(length - size + 1 for length, size in sizes), channels)
    y = call.emit(code, [parts, *weights], y_shape, node, window)
    y = call.reshape(y, (y_shape[0], *y_shape[-axes - 1 :]), "convolution/Squeeze")
    crops = call.indices([0] * 2 * axes)
    return call.emit(
        "BATCH_TO_SPACE_ND", [y, rates, crops], (shape[0], *shape[-axes - 1 :])
    )


def _space_to_batch(call: Call, x: Value, block: Value) -> Value:
    axes = len(x.shape) - 2
    rates, is_same = (
        _sizes(call, "dilation_rate")[-axes:],
        call["padding"].lower() == "same",
    )
    lengths, paddings = [], []
    for length, rate, span in zip(
        x.shape[1:-1], rates, _spans(call)[-axes:], strict=True
    ):
        margin = span - 1 if is_same else 0
        lengths.append(-(-(length + margin) // rate))
        paddings += [margin // 2, lengths[-1] * rate - length - margin // 2]
    shape = (x.shape[0] * prod(rates), *lengths, x.shape[-1])
    # `Conv1D` does this before it adds an axis and the others after, so they share nothing.
    inputs, options = [x, block, call.indices(paddings)], call.name == "Conv1D"
    return call.emit("SPACE_TO_BATCH_ND", inputs, shape, options=options)


def _finished(call: Call, y: Value) -> Value:
    """Add the layer's bias and activation."""
    y = call.reshape(y, call.result_shape, "convolution/Squeeze")
    if call["use_bias"]:
        y = call.binary("ADD", y, call.weight("Squeeze", y.shape[-1:]), "BiasAdd")
    return activated(call, y, call["activation"])


def _as_image(call: Call, x: Value) -> Value:
    call.require_channels_last()
    return call.reshape(x, _image(x.shape), "convolution/ExpandDims")


def _image(shape: Shape) -> Shape:
    return shape if len(shape) == 4 else (shape[0], 1, *shape[1:])


def _sizes(call: Call, argument: str) -> Shape:
    """Return an argument's height and width."""
    return (1, *call.sizes(argument, len(call.result_shape) - 2))[-2:]


def _spans(call: Call) -> Shape:
    pairs = zip(_sizes(call, "kernel_size"), _sizes(call, "dilation_rate"), strict=True)
    return tuple((size - 1) * rate + 1 for size, rate in pairs)
