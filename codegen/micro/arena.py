"""Lays out the tensor arena as LiteRT Micro's greedy memory planner does."""

from itertools import accumulate
from typing import NamedTuple

from codegen.micro.graph import Graph, Operator, Value
from codegen.micro.kernels import (
    aligned,
    persistent_bytes,
    preparing_bytes,
    scratch_buffers,
)

# Measured on a 64-bit host.
_INTERPRETER_BYTES = 516
_BYTES_PER_TENSOR = 24
_BYTES_PER_INPUT_OR_OUTPUT = 96
_PLANNING_BYTES_PER_TENSOR = 32
_PLANNING_BYTES_PER_BUFFER = 40


class Buffer(NamedTuple):
    size: int
    # When it is first and last needed: the inputs are set at 0, then the operators run.
    first: int
    last: int


class Arena(NamedTuple):
    # The head holds the activations, and the tail the interpreter's own records.
    head: int
    tail: int
    # What the head holds for a moment at the start, while the memory is planned.
    workspace: int
    # The operator during which the most bytes are live, and those bytes.
    peak: Operator | None
    peak_bytes: int


def plan_arena(graph: Graph, tensors: int) -> Arena:
    buffers, operators = _buffers(graph), graph.operators
    tail = (
        _INTERPRETER_BYTES
        + _BYTES_PER_TENSOR * tensors
        + _BYTES_PER_INPUT_OR_OUTPUT * (len(graph.inputs) + len(graph.outputs))
        + sum(map(persistent_bytes, operators))
    )
    changes = [0] * (len(operators) + 2)
    for size, first, last in buffers:
        changes[first] += size
        changes[last + 1] -= size
    live = list(accumulate(changes))[1:]
    most = max(live)
    peak = operators[live.index(most)] if operators else None
    scratch = sum(len(scratch_buffers(operator)) for operator in operators)
    planning = _PLANNING_BYTES_PER_TENSOR * (tensors + scratch)
    planning += _PLANNING_BYTES_PER_BUFFER * len(buffers)
    workspace = aligned(max([planning, *map(preparing_bytes, operators)]))
    return Arena(place_greedily(buffers), aligned(tail), workspace, peak, most)


def place_greedily(buffers: list[Buffer]) -> int:
    """Return the bytes needed if each buffer, largest first, takes the lowest gap.

    Of buffers of one size, the planner takes the last one first.
    """
    placed: list[tuple[int, int, int, int]] = []
    total = 0
    for size, first, last in sorted(buffers, key=lambda buffer: buffer.size)[::-1]:
        offset = 0
        taken = [each for each in placed if each[2] <= last and first <= each[3]]
        for start, end, _, _ in sorted(taken):
            if start - offset >= size:
                break
            offset = max(offset, end)
        placed.append((offset, offset + size, first, last))
        total = max(total, offset + size)
    return total


def _buffers(graph: Graph) -> list[Buffer]:
    first: dict[Value, int] = dict.fromkeys(graph.inputs, 0)
    last: dict[Value, int] = {}
    scratch = []
    for time, operator in enumerate(graph.operators, 1):
        for value in operator.outputs:
            first[value] = time
        for value in operator.inputs:
            last[value] = time
        scratch += [Buffer(aligned(n), time, time) for n in scratch_buffers(operator)]
    last |= dict.fromkeys(graph.outputs, len(graph.operators))
    return [
        Buffer(aligned(value.bytes), time, last.get(value, time))
        for value, time in first.items()
    ] + scratch
