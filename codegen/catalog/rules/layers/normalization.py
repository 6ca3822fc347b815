"""Layers that normalise, with weights as long as the axes they keep."""

from math import prod

from codegen.catalog.rules.call import RuleCall
from codegen.catalog.tensor import Tensor, Variable


def _scale_and_center(call: RuleCall, shape: tuple[int, ...]) -> list[Variable]:
    is_rms = call["rms_scaling"]
    wanted = {"gamma": is_rms or call["scale"], "beta": not is_rms and call["center"]}
    return [Variable(name, shape) for name in wanted if wanted[name]]


def _lengths_of_axes(call: RuleCall) -> tuple[int, ...]:
    shape = call.shape()
    axes = call.distinct_axes("axis", len(shape))
    return tuple(call.fixed(shape, axis) for axis in sorted(axes))


def batch_normalization(call: RuleCall) -> Tensor:
    call.macs = 0
    shape = _lengths_of_axes(call)
    names = ["moving_mean", "moving_variance"]
    if call["renorm"]:
        names += ["moving_stddev", "renorm_mean", "renorm_stddev"]
    statistics = (Variable(name, shape, trainable=False) for name in names)
    call.weigh(*_scale_and_center(call, shape), *statistics)
    return call.output(call.shape())


def layer_normalization(call: RuleCall) -> Tensor:
    call.macs = 0
    if _scale_and_center(call, ()):
        call.weigh(*_scale_and_center(call, _lengths_of_axes(call)))
    else:
        call.weigh()
        call.distinct_axes("axis", len(call.shape()))
    return call.output(call.shape())


def rms_normalization(call: RuleCall) -> Tensor:
    call.macs = 0
    call.weigh(Variable("scale", _lengths_of_axes(call)))
    return call.output(call.shape())


def group_normalization(call: RuleCall) -> Tensor:
    call.macs = 0
    groups = call["groups"]
    if groups == 0:
        raise call.bad("groups", "at least 1, or -1 for one per channel")
    if call["epsilon"] <= 0:
        raise call.bad("epsilon", "above 0")
    size = prod(_lengths_of_axes(call))
    if size % groups:
        raise call.bad("groups", f"a divisor of the {size} channels of {call.shape()}")
    call.weigh(*_scale_and_center(call, (size,)))
    return call.output(call.shape())


def normalization(call: RuleCall) -> Tensor:
    """A layer that learns its statistics from data, unless the spec gives them."""
    call.macs = 0
    written = _lengths(call["mean"])
    is_written = call["mean"] is not None
    if is_written != (call["variance"] is not None):
        raise call.refusal("needs both `mean` and `variance`, or neither")
    if written != _lengths(call["variance"]):
        raise call.bad("variance", "of the same shape as `mean`")
    if is_written:
        call.weigh()
    shape = call.shape()
    axes = (
        () if call["axis"] is None else sorted(call.distinct_axes("axis", len(shape)))
    )
    kept = [call.fixed(shape, axis) for axis in axes]
    pairs = zip(reversed(written), reversed(kept), strict=False)
    if len(written) > len(kept) or any(one not in (1, other) for one, other in pairs):
        raise call.bad("mean", f"a number, or of shape {tuple(kept)} to match {shape}")
    if not is_written:
        call.weigh(
            Variable("mean", tuple(kept), trainable=False),
            Variable("variance", tuple(kept), trainable=False),
            Variable("count", (), trainable=False, dtype="int64"),
        )
    return call.output(shape)


def _lengths(value: object) -> list[int]:
    """Return the shape of nested lists."""
    if not isinstance(value, list | tuple):
        return []
    return [len(value), *(_lengths(value[0]) if value else ())]
