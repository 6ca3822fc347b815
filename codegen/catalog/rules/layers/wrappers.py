"""Layers that call other layers."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.rules.call import NotKnownError, RuleCall, product, total
from codegen.catalog.rules.shapes import replaced
from codegen.catalog.tensor import (
    UNKNOWN,
    Applied,
    Cost,
    Instance,
    InvalidCallError,
    Tensor,
    Variable,
)


def time_distributed(call: RuleCall) -> Tensor:
    shape = None if call.input.shape is None else call.shape(min_rank=3)
    step = Tensor(shape and replaced(shape, 1), call.input.dtype)
    inner = _apply(call, "layer", call["layer"], step)
    sum_costs(call, [inner])
    if call.macs:
        call.macs = product((call.macs, shape[1] if shape else None))
    if shape is None:
        raise NotKnownError
    if isinstance(inner.result, list):
        raise call.bad("layer", "one that returns one tensor")
    batch, *rest = call.shape_of(call.one_tensor(inner.result), min_rank=1)
    return call.output((batch, shape[1], *rest))


def spectral_normalization(call: RuleCall) -> Tensor:
    layer = call["layer"]
    expected = "one with a kernel, such as Dense, Conv2D or Embedding"
    if not isinstance(layer, Instance):
        raise call.bad("layer", expected)
    inner = inner_call("layer", layer, call.input)
    if inner.kernel is None:
        if inner.weights.params is None:
            raise NotKnownError
        raise call.bad("layer", expected)
    dtype = inner.raw("dtype")
    vector = RuleCall(call.signature, {"dtype": dtype})
    vector.weigh(Variable("vector_u", (1, inner.kernel[-1]), trainable=False))
    vector.macs = 0
    sum_costs(call, [inner.applied, vector.applied])
    return call.output(call.one_tensor(inner.result).shape)


def pipeline(call: RuleCall) -> Any:
    call.result = UNKNOWN
    value, parts = call.first_input, []
    if not isinstance(call["layers"], list | tuple):
        raise call.bad("layers", "a list of layers")
    for layer in listed_layers(call, "layers"):
        applied = _apply(call, "layers", layer, value)
        value = applied.result
        parts.append(applied)
    sum_costs(call, parts)
    return value


def listed_layers(call: RuleCall, argument: str) -> list[Any]:
    value = call[argument]
    layers = list(value) if isinstance(value, list | tuple) else [value]
    if not layers:
        raise call.bad(argument, "a list of 1 or more layers")
    return layers


def inner_call(argument: str, layer: Instance, value: Any, **others: Any) -> RuleCall:
    """Call the layer in `argument`. Its mistakes are reported at that argument."""
    # The table of rules imports this module, so this import has to wait.
    from codegen.catalog.rules import dispatch

    signature = lookup.find("layer", layer.name)
    if signature is None or not signature.call:
        raise NotKnownError
    inputs = {next(iter(signature.call)): value, **others}
    try:
        return dispatch.run("layer", layer.name, layer.arguments, inputs)
    except InvalidCallError as error:
        error.argument = argument
        raise


def sum_costs(call: RuleCall, parts: Sequence[Applied]) -> None:
    """Record the costs and weights of the layers inside as the call's own."""
    if all(part.variables is not None for part in parts):
        call.variables = tuple(each for part in parts for each in part.variables or ())
    costs = [part.cost for part in parts]
    call.weights = Cost(*map(total, zip(*map(astuple, costs), strict=True)))
    call.macs = call.weights.macs


def _apply(call: RuleCall, argument: str, layer: Any, value: Any) -> Applied:
    if isinstance(layer, Instance):
        return inner_call(argument, layer, value).applied
    if not callable(layer):
        raise call.bad(argument, "a layer or a block")
    applied: Applied = layer(value)
    return applied
