"""Layers that slide a window: convolutions and pooling."""

from math import prod

from codegen.catalog.rules.call import RuleCall, product
from codegen.catalog.rules.shapes import (
    channel_axis,
    laid_out,
    slid,
    spatial,
    spatial_rank,
)
from codegen.catalog.rules.weights import bias, weigh_kernel
from codegen.catalog.tensor import Shape, Tensor, Variable


class Window:
    """A convolution's kernel size, strides and dilation."""

    def __init__(self, call: RuleCall, *, may_stride_and_dilate: bool = False) -> None:
        self.call = call
        self.rank = spatial_rank(call)
        self.size = call.sizes("kernel_size", self.rank)
        self.strides = call.sizes("strides", self.rank)
        dilation = call.sizes("dilation_rate", self.rank)
        if max(self.strides) > 1 and max(dilation) > 1 and not may_stride_and_dilate:
            problem = "cannot have both `strides` and `dilation_rate` above 1"
            raise call.refusal(problem, "dilation_rate")
        self.reach = [
            (size - 1) * rate + 1
            for size, rate in zip(self.size, dilation, strict=True)
        ]

    def input(self) -> tuple[Shape, int]:
        """Return the input's shape and its number of channels."""
        shape = self.call.shape(self.rank + 2)
        return shape, self.call.fixed(shape, channel_axis(self.call))

    def places(self, shape: Shape) -> Shape:
        return slid(self.call, "kernel_size", shape, self.reach, self.strides)


def convolution(call: RuleCall) -> Tensor:
    window = Window(call)
    filters, groups = call["filters"], call["groups"]
    if filters % groups:
        raise call.bad("groups", f"a divisor of its {filters} filters")
    shape, channels = window.input()
    if channels % groups:
        raise call.bad("groups", f"a divisor of the {channels} channels of {shape}")
    kernel = (*window.size, channels // groups, filters)
    places = window.places(shape)
    weigh_kernel(call, kernel, bias(call, filters))
    call.macs = product((*places, *kernel))
    return call.output(laid_out(call, shape, places, filters))


def depthwise(call: RuleCall) -> Tensor:
    """A depthwise convolution, then a pointwise one if the layer has `filters`."""
    window = Window(call, may_stride_and_dilate=True)
    shape, channels = window.input()
    kernel = (*window.size, channels, call["depth_multiplier"])
    hidden = prod(kernel[-2:])
    filters = call["filters"] or hidden
    places = window.places(shape)
    pointwise = 0
    if call["filters"]:
        pointwise = hidden * filters
        call.weigh(
            Variable("depthwise_kernel", kernel),
            Variable("pointwise_kernel", (*[1] * window.rank, hidden, filters)),
            bias(call, filters),
        )
    else:
        call.kernel = kernel
        call.weigh(Variable("kernel", kernel), bias(call, filters))
    call.macs = product((*places, prod(kernel) + pointwise))
    return call.output(laid_out(call, shape, places, filters))


def transposed(call: RuleCall) -> Tensor:
    window = Window(call)
    is_valid = call["padding"].lower() == "valid"
    steps = list(zip(window.reach, window.strides, strict=True))
    # How much the output has beyond one stride for each input but the last.
    if call["output_padding"] is None:
        tails = [max(reach, stride) if is_valid else stride for reach, stride in steps]
    else:
        extras = call.sizes("output_padding", window.rank, minimum=0)
        if any(e >= s for e, s in zip(extras, window.strides, strict=True)):
            raise call.bad("output_padding", "less than `strides`")
        tails = [
            (reach if is_valid else reach % 2) + extra
            for reach, extra in zip(window.reach, extras, strict=True)
        ]
    shape, channels = window.input()
    filters, lengths = call["filters"], spatial(call, shape)
    kernel = (*window.size, filters, channels)
    weigh_kernel(call, kernel, bias(call, filters))
    call.macs = product((*lengths, *kernel))
    grown = (
        None if length is None else (length - 1) * stride + tail
        for length, stride, tail in zip(lengths, window.strides, tails, strict=True)
    )
    return call.output(laid_out(call, shape, grown, filters))


def pooling(call: RuleCall) -> Tensor:
    call.costs_nothing()
    rank = spatial_rank(call)
    window = call.sizes("pool_size", rank)
    strides = window if call["strides"] is None else call.sizes("strides", rank)
    shape = call.shape(rank + 2)
    places = slid(call, "pool_size", shape, window, strides)
    return call.output(laid_out(call, shape, places))


def global_pooling(call: RuleCall) -> Tensor:
    call.costs_nothing()
    rank = spatial_rank(call)
    kept = (1,) * rank if call["keepdims"] else ()
    return call.output(laid_out(call, call.shape(rank + 2), kept))


def adaptive_pooling(call: RuleCall) -> Tensor:
    call.costs_nothing()
    rank = spatial_rank(call)
    call.integers("output_size")
    lengths = call.sizes("output_size", rank)
    return call.output(laid_out(call, call.shape(rank + 2), lengths))
