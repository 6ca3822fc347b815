"""Unrolled recurrent layers. Their first state is zero, which the converter folds away."""

from collections.abc import Callable
from itertools import pairwise

from codegen import limits
from codegen.catalog.rules.call import NotKnownError
from codegen.micro.graph import Value
from codegen.micro.rules.activations import activated
from codegen.micro.rules.call import Call, TooManyOperatorsError
from codegen.micro.rules.products import projected

# It takes one time step and the states, and returns the new states, its output first.
_Cell = Callable[[Call, Value, list[Value]], list[Value]]


def recurrent(call: Call) -> Value:
    options = ("go_backwards", "return_state", "stateful")
    is_plain = len(call.inputs) == 1 and not any(call[name] for name in options)
    if not (call["unroll"] and is_plain) or call["reset_after"] is False:
        raise NotKnownError
    batch, length, width = call.x.shape
    if len(call.graph.operators) + length > limits.MAX_MICRO_OPERATORS:
        raise TooManyOperatorsError
    x = call.transpose(call.x, (1, 0, 2))
    states: list[Value] = []
    outputs = []
    steps = call.emit_many("UNPACK", [x], [(batch, width)] * length)
    for time, step in enumerate(steps):
        call.scope = f"{call.step.name}/{call.name.lower()}_cell_{time}/"
        states = _CELLS[call.name](call, step, states)
        outputs.append(states[0])
    if not call["return_sequences"]:
        return outputs[-1]
    stacked = call.emit("PACK", outputs, (length, *outputs[0].shape))
    return call.transpose(stacked, (1, 0, 2))


def _simple(call: Call, x: Value, states: list[Value]) -> list[Value]:
    y = projected(call, x, call["units"], "MatMul", call["use_bias"])
    if states:
        from_state = projected(call, states[0], call["units"], "MatMul_1", False)
        y = call.binary("ADD", y, from_state)
    return [activated(call, y, call["activation"])]


def _lstm(call: Call, x: Value, states: list[Value]) -> list[Value]:
    units = 4 * call["units"]
    y = projected(call, x, units, "MatMul", False)
    if states:
        y = call.binary("ADD", y, projected(call, states[0], units, "MatMul_1", False))
    if call["use_bias"]:
        y = call.binary("ADD", y, call.weight("BiasAdd", (units,)))
    input_gate, forget, candidate, output_gate = _split(call, y, 4)
    cell = call.binary(
        "MUL", _gate(call, input_gate), activated(call, candidate, call["activation"])
    )
    if states:
        cell = call.binary(
            "ADD", call.binary("MUL", _gate(call, forget), states[1]), cell
        )
    y = activated(call, cell, call["activation"])
    return [call.binary("MUL", _gate(call, output_gate), y), cell]


def _gru(call: Call, x: Value, states: list[Value]) -> list[Value]:
    units, has_bias = call["units"], call["use_bias"]
    update, reset, candidate = _split(
        call, projected(call, x, 3 * units, "MatMul", has_bias), 3
    )
    if states:
        y = projected(call, states[0], 3 * units, "MatMul_1", has_bias)
        bounds = [call.indices([0, start]) for start in (0, units, 2 * units, 0)]
        from_state = [
            call.emit(
                "STRIDED_SLICE", [y, begin, end, call.indices([1, 1])], update.shape
            )
            for begin, end in pairwise(bounds)
        ]
    else:
        from_state = [call.weight(f"strided_slice_{i}", update.shape) for i in range(3)]
    update = _gate(call, call.binary("ADD", update, from_state[0]))
    reset = _gate(call, call.binary("ADD", reset, from_state[1]))
    candidate = call.binary("ADD", candidate, call.binary("MUL", reset, from_state[2]))
    candidate = activated(call, candidate, call["activation"])
    y = call.binary("MUL", call.binary("SUB", 1, update), candidate)
    if states:
        y = call.binary("ADD", call.binary("MUL", update, states[0]), y)
    return [y]


def _split(call: Call, x: Value, parts: int) -> list[Value]:
    shapes = [(x.shape[0], call["units"])] * parts
    return call.emit_many("SPLIT", [x, call.indices([1])], shapes)


def _gate(call: Call, x: Value) -> Value:
    return activated(call, x, call["recurrent_activation"])


_CELLS: dict[str, _Cell] = {"GRU": _gru, "LSTM": _lstm, "SimpleRNN": _simple}
