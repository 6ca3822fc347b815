"""Finds the blocks that one set of weights serves on several calls, and on which shapes."""

import ast
from collections.abc import Iterator

from codegen.expr.kinds import Kind, kind_of
from codegen.expr.names import tested_for_none
from codegen.program.nodes import (
    Block,
    Call,
    Program,
    Use,
    all_steps,
    nodes_of,
)
from codegen.program.passes.bodies import blocks_in, callers_first, roots, values_of


def shared_blocks(program: Program) -> set[Block]:
    """Return the blocks that a `use` calls, be it an entry point's, and all inside those."""
    shared: set[Block] = set()
    used = {step.origin for root in roots(program) for step in _uses(root)}
    for block in callers_first(program):
        # Both arms of an `if` may have a step of the name that a `use` calls.
        origins = used if block is program.model else (s.origin for s in _uses(block))
        names = {origin.name for origin in origins}
        for step in all_steps(block.steps):
            if isinstance(step, Call) and (block in shared or step.name in names):
                shared.update(blocks_in([step.layer]))
    return shared


def shape_readers(program: Program) -> set[Block]:
    """Return the blocks that read a `.shape`, themselves or in a block inside them."""
    readers: set[Block] = set()
    for block in program.blocks:
        if reads_own_shapes(block) or readers.intersection(blocks_in(values_of(block))):
            readers.add(block)
    return readers


def reads_own_shapes(block: Block) -> bool:
    """Whether it reads a `.shape`, or whether a tensor is given: both vary by call."""
    return any(
        (isinstance(node, ast.Attribute) and node.attr == "shape")
        or _is_tensor(tested_for_none(node), block)
        for node in nodes_of(*values_of(block))
    )


def _is_tensor(tree: ast.expr | None, block: Block) -> bool:
    return tree is not None and kind_of(tree, block.variables) is not Kind.VALUE


def _uses(block: Block) -> Iterator[Use]:
    return (step for step in all_steps(block.steps) if isinstance(step, Use))
