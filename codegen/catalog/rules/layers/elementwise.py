"""Layers that keep their input's shape."""

from typing import Any

from codegen.catalog.rules.call import RuleCall
from codegen.catalog.rules.shapes import spatial_rank
from codegen.catalog.tensor import UNKNOWN, Tensor, Variable


def same_shape(call: RuleCall) -> Tensor:
    call.costs_nothing()
    return call.output(call.input.shape)


def identity(call: RuleCall) -> Any:
    call.costs_nothing()
    value = call.first_input
    if isinstance(value, list | tuple):
        return [call.passed_on(x.shape, x) for x in map(call.one_tensor, value)]
    return call.passed_on(value.shape, value) if isinstance(value, Tensor) else UNKNOWN


def along_axes(call: RuleCall) -> Tensor:
    call.costs_nothing()
    if call["axis"] is not None:
        call.distinct_axes("axis", len(call.shape()))
    return same_shape(call)


def dropout(call: RuleCall) -> Tensor:
    call.costs_nothing()
    lengths = call["noise_shape"] or ()
    if any(n is not None and (type(n) is not int or n < 1) for n in lengths):
        raise call.bad("noise_shape", "a list of lengths, or null for the input's")
    return same_shape(call)


def spatial_dropout(call: RuleCall) -> Tensor:
    call.costs_nothing()
    return call.output(call.shape(spatial_rank(call) + 2))


def prelu(call: RuleCall) -> Tensor:
    call.macs = 0
    shape = call.shape(min_rank=1)
    shared = () if call["shared_axes"] is None else call.integers("shared_axes")
    if any(not 1 - len(shape) < axis < len(shape) for axis in shared):
        raise call.bad("shared_axes", f"axes from 1 to {len(shape) - 1}")
    # Keras counts from the axis after the batch, so 0 wraps round to the last.
    own = set(range(1, len(shape))) - {(a - 1) % (len(shape) - 1) + 1 for a in shared}
    lengths = (call.fixed(shape, n) if n in own else 1 for n in range(1, len(shape)))
    call.weigh(Variable("alpha", tuple(lengths)))
    return call.output(shape)
