"""Recurrent layers and their cells."""

from math import prod
from typing import Any

from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.layers.convolution import Window
from codegen.catalog.rules.layers.wrappers import inner_call, listed_layers, sum_costs
from codegen.catalog.rules.shapes import (
    both,
    channel_axis,
    differ,
    laid_out,
    replaced,
    spatial,
)
from codegen.catalog.rules.weights import bias
from codegen.catalog.tensor import (
    UNKNOWN,
    Instance,
    Shape,
    Tensor,
    Variable,
    WrappedBlock,
)

_GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
_CELLS = ("SimpleRNNCell", "GRUCell", "LSTMCell", "StackedRNNCells")
_SEQUENCE_LAYERS = (*_GATES, "RNN", "ConvLSTM1D", "ConvLSTM2D", "ConvLSTM3D")


def cell(call: RuleCall) -> list[Any]:
    """One step: the output, then the new state in the form of the old."""
    call.result = [Tensor(), UNKNOWN]
    states = _step(call, call.shape(min_rank=2))
    given = call.inputs.get("states")
    _check_states(call, given, states)
    is_bare = len(states) == 1 and not isinstance(given, list | tuple)
    return [states[0], states[0] if is_bare else states]


def stacked_cells(call: RuleCall) -> list[Any]:
    call.result = [Tensor(), UNKNOWN]
    cells, given = listed_layers(call, "cells"), call.inputs.get("states")
    output, states = _stack(call, "cells", cells, call.input, given)
    return [output, states[0] if len(states) == 1 else states]


def gated(call: RuleCall) -> Any:
    _expect_states(call)
    shape = call.shape(3)
    states = _step(call, replaced(shape, 1))
    return _over_time(call, shape, states[0], states)


def rnn(call: RuleCall) -> Any:
    _expect_states(call)
    shape = call.shape(min_rank=3)
    if len(shape) > 3:
        raise NotKnownError
    cells = listed_layers(call, "cell")
    is_stack = isinstance(call["cell"], list | tuple)
    first = cells[0]
    if not is_stack and isinstance(first, Instance) and first.name == "StackedRNNCells":
        cells = listed_layers(inner_call("cell", first, Tensor()), "cells")
        is_stack = True
    output, states = _stack(call, "cell", cells, call.output(replaced(shape, 1)))
    if not is_stack and isinstance(states[0], list):
        states = states[0]
    return _over_time(call, shape, output, states)


def conv_lstm(call: RuleCall) -> Any:
    _expect_states(call)
    window, filters = Window(call), call["filters"]
    shape = call.shape(window.rank + 3)
    step = replaced(shape, 1)
    if None in spatial(call, step) or step[channel_axis(call)] is None:
        raise call.refusal(f"needs fixed lengths after the time axis, got {shape}")
    channels = call.fixed(step, channel_axis(call))
    places = window.places(step)
    kernels = prod(window.size) * (channels + filters) * 4 * filters
    call.weigh(
        Variable("kernel", (*window.size, channels, 4 * filters)),
        Variable("recurrent_kernel", (*window.size, filters, 4 * filters)),
        bias(call, 4 * filters),
    )
    call.macs = product((*places, kernels))
    state = call.output(laid_out(call, step, places, filters))
    return _over_time(call, shape, state, [state, state])


def bidirectional(call: RuleCall) -> Any:
    call.result = UNKNOWN
    forward = _direction(call, "layer")
    backward = forward
    if call["backward_layer"] is not None:
        backward = _direction(call, "backward_layer")
    both_ways = [forward, backward]
    if bool(forward["go_backwards"]) == (
        backward is forward or bool(backward["go_backwards"])
    ):
        raise call.refusal("needs layers that differ in `go_backwards`", "layer")
    for name in ("stateful", "return_sequences", "return_state"):
        if forward[name] != backward[name]:
            raise call.refusal(f"needs layers that agree on `{name}`", "backward_layer")
    sum_costs(call, [each.applied for each in both_ways])
    results = [each.result for each in both_ways]
    if UNKNOWN in results:
        raise NotKnownError
    (first, *first_states), (second, *second_states) = (
        result if forward["return_state"] else [result] for result in results
    )
    states = [*first_states, *second_states]
    if (given := call.inputs.get("initial_state")) is not None:
        ways = "layer", "layer" if backward is forward else "backward_layer"
        _check_states(call, given, states or [_states(call, way) for way in ways])
    outputs = [*_merged(call, first, second), *_retyped(call, states)]
    return outputs if len(outputs) > 1 else outputs[0]


def _direction(call: RuleCall, argument: str) -> RuleCall:
    layer = call[argument]
    if not isinstance(layer, Instance) or layer.name not in _SEQUENCE_LAYERS:
        raise call.bad(argument, "a recurrent layer, such as LSTM or GRU")
    return inner_call(argument, layer, call.input)


def _states(call: RuleCall, argument: str) -> Any:
    layer = call[argument]
    returning = Instance(layer.name, {**layer.arguments, "return_state": True})
    result = inner_call(argument, returning, call.input).result
    return UNKNOWN if result is UNKNOWN else result[1:]


def _merged(call: RuleCall, first: Tensor, second: Tensor) -> list[Tensor]:
    mode = call["merge_mode"]
    if mode is None:
        return [call.output(first.shape), call.output(second.shape)]
    if first.shape is None or second.shape is None:
        return [call.output(None)]
    widths = call.fixed(first.shape, -1), call.fixed(second.shape, -1)
    if mode == "concat":
        return [call.output(replaced(first.shape, -1, sum(widths)))]
    if differ(*widths):
        shapes = both((first.shape, second.shape))
        raise call.refusal(f"cannot {mode} outputs of shapes {shapes}", "merge_mode")
    return [call.output(first.shape)]


def _expect_states(call: RuleCall) -> None:
    if call.raw("return_state"):
        call.result = UNKNOWN


def _step(call: RuleCall, shape: Shape) -> list[Tensor]:
    """Record the weights and the cost of one step, and return the states."""
    gates, units = _GATES[call.name.removesuffix("Cell")], call["units"]
    if shape[-1] is None:
        raise call.refusal(f"needs a fixed length on the last axis, got {call.shape()}")
    kernels = (shape[-1] + units) * gates * units
    call.kernel = (shape[-1], gates * units) if call.name in _CELLS else None
    call.weigh(
        Variable("kernel", (shape[-1], gates * units)),
        Variable("recurrent_kernel", (units, gates * units)),
        bias(call, *([2] if call["reset_after"] else []), gates * units),
    )
    call.macs = product((*shape[1:-1], kernels))
    return [call.output(replaced(shape, -1, units))] * (2 if gates == 4 else 1)


def _stack(
    call: RuleCall, argument: str, cells: list[Any], tensor: Tensor, given: Any = None
) -> tuple[Tensor, list[Any]]:
    """Run the cells in turn for one step; return the output and each cell's state."""
    if not isinstance(given, list | tuple):
        given = [None] * len(cells)
    if len(given) != len(cells):
        raise call.refusal(f"needs a state for each of its {len(cells)} cells")
    steps, states = [], []
    for each, old in zip(cells, given, strict=True):
        if isinstance(each, WrappedBlock) and each.is_cell:
            step = each(tensor)
        elif isinstance(each, Instance) and each.name in _CELLS:
            step = inner_call(argument, each, tensor, states=old).applied
        else:
            raise call.bad(argument, "cells, such as LSTMCell or a block with `states`")
        tensor, state = step.result
        steps.append(step)
        states.append(state)
    sum_costs(call, steps)
    return tensor, states


def _over_time(call: RuleCall, shape: Shape, output: Tensor, states: list[Any]) -> Any:
    """Return the result of running the recorded step over the whole time axis."""
    call.macs = product((call.macs, shape[1]))
    if call["stateful"] and shape[0] is None:
        raise call.refusal(
            f"needs a fixed batch size to be stateful, got {shape}",
            "stateful",
            "give the input a `batch_size`",
        )
    _check_states(call, call.inputs.get("initial_state"), states)
    last = call.shape_of(output)
    result = call.output((*shape[:2], *last[1:]) if call["return_sequences"] else last)
    return [result, *_retyped(call, states)] if call["return_state"] else result


def _retyped(call: RuleCall, states: Any) -> Any:
    if isinstance(states, list):
        return [_retyped(call, state) for state in states]
    return call.output(states.shape) if isinstance(states, Tensor) else states


def _check_states(call: RuleCall, given: Any, expected: list[Any] | None) -> None:
    if given is None or expected is None:
        return
    got, wanted = _flat_shapes(call, given), _flat_shapes(call, expected)
    if got is None or wanted is None:
        return
    if len(got) != len(wanted) or any(
        len(one) != len(other) or any(map(differ, one[1:], other[1:]))
        for one, other in zip(got, wanted, strict=False)
    ):
        found = both(got) if got else "none"
        raise call.refusal(f"needs states of shape {both(wanted)}, got {found}")


def _flat_shapes(call: RuleCall, value: Any) -> list[Shape] | None:
    if not isinstance(value, list | tuple):
        shape = call.one_tensor(value).shape
        return None if shape is None else [shape]
    parts = [_flat_shapes(call, item) for item in value]
    return None if None in parts else [shape for part in parts for shape in part or ()]
