"""The blocks of a program that the passes follow, and what each starts and ends with."""

from collections.abc import Iterable, Iterator

from codegen.program.nodes import (
    PREVIOUS,
    TRAINING,
    Block,
    Object,
    Program,
    Value,
    all_steps,
    all_values,
)


def roots(program: Program) -> list[Block]:
    """Return the bodies of the model and of the entry points with steps of their own."""
    entry_points = (each for each in program.entry_points if not each.is_cut)
    return [program.model, *(each.body for each in entry_points)]


def callees_first(program: Program) -> list[Block]:
    return [*program.blocks, *roots(program)]


def callers_first(program: Program) -> list[Block]:
    return [*roots(program), *reversed(program.blocks)]


def blocks_of_model(program: Program) -> set[Block]:
    """Return the model's body and its blocks, without those of entry points alone."""
    reached = {program.model}
    for block in callers_first(program):
        if block in reached:
            reached.update(blocks_in(values_of(block)))
    return reached


def values_of(block: Block) -> Iterator[Value | None]:
    yield from (state.size for state in block.states)
    for weight in block.weights:
        yield from weight.arguments.values()
    for step in all_steps(block.steps):
        yield from step.values


def blocks_in(values: Iterable[Value | None]) -> Iterator[Block]:
    for value in all_values(*values):
        if isinstance(value, Object) and isinstance(value.maker, Block):
            yield value.maker


def given_names(block: Block) -> list[str]:
    """Return the variables that the caller gives a value."""
    return [
        *(parameter.name for parameter in block.parameters),
        *block.inputs,
        *(state.label for state in block.states),
        TRAINING,
        *([PREVIOUS] if len(block.required) <= 1 else []),
    ]


def result_labels(block: Block) -> list[str]:
    """Return the variables that the caller gets back: the outputs, and a cell's states."""
    return [*block.outputs, *(state.label for state in block.states)]
