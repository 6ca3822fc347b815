"""Finds the blocks that one set of weights serves on several calls, and on which shapes."""

import ast
from collections.abc import Iterable, Iterator

from codegen.program.nodes import (
    Block,
    Call,
    Expression,
    Object,
    Program,
    Use,
    Value,
    all_steps,
    all_values,
)


def shared_blocks(program: Program) -> set[Block]:
    """Return the blocks that a `use` calls, and all blocks inside those."""
    shared: set[Block] = set()
    for block in [program.model, *reversed(program.blocks)]:
        steps = [*all_steps(block.steps)]
        # Both arms of an `if` may have a step of the name that a `use` calls.
        names = {step.origin.name for step in steps if isinstance(step, Use)}
        for step in steps:
            if isinstance(step, Call) and (block in shared or step.name in names):
                shared.update(_blocks_in([step.layer]))
    return shared


def shape_readers(program: Program) -> set[Block]:
    """Return the blocks that read a `.shape`, themselves or in a block inside them."""
    readers: set[Block] = set()
    for block in program.blocks:
        if reads_own_shapes(block) or readers.intersection(_blocks_in(_values(block))):
            readers.add(block)
    return readers


def reads_own_shapes(block: Block) -> bool:
    return any(
        isinstance(node, ast.Attribute) and node.attr == "shape"
        for value in all_values(*_values(block))
        if isinstance(value, Expression)
        for node in ast.walk(value.tree)
    )


def _values(block: Block) -> Iterator[Value | None]:
    for weight in block.weights:
        yield from weight.arguments.values()
    for step in all_steps(block.steps):
        yield from step.values


def _blocks_in(values: Iterable[Value | None]) -> Iterator[Block]:
    for value in all_values(*values):
        if isinstance(value, Object) and isinstance(value.maker, Block):
            yield value.maker
