"""Which variables a value reads."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codegen.expr.names import free_names
from codegen.program.nodes import (
    Assign,
    Block,
    Expression,
    For,
    Producer,
    Step,
    Value,
    all_steps,
    all_values,
)


class VariableRead(NamedTuple):
    name: ast.Name
    expression: Expression
    # False where only `.shape` or `len` is taken, which puts no edge into the graph.
    is_data: bool


def reads(*values: Value | None) -> Iterator[VariableRead]:
    for value in all_values(*values):
        if isinstance(value, Expression):
            for name, is_data in free_names(value.tree):
                yield VariableRead(name, value, is_data)


def appended_lists(steps: Sequence[Step]) -> list[str]:
    """Return the lists that `append` fills, which are empty at the start."""
    return [
        step.target.append
        for step in all_steps(steps)
        if isinstance(step, Producer) and step.target.append
    ]


def assigned_weights(block: Block) -> set[str]:
    """Return the weights that `assign` changes, which are read without a cast."""
    return {step.weight for step in all_steps(block.steps) if isinstance(step, Assign)}


def counter_of(loop: For) -> str | None:
    """Return the spec's own variable that counts a loop's rounds from 0, if any."""
    match loop.variables, loop.over.tree:
        case (ast.Name(name), ast.Call(ast.Name("range"), [_])) | (
            ast.Tuple([ast.Name(name), _]),
            ast.Call(ast.Name("enumerate"), [_], []),
        ) if not any(name in step.assigns for step in all_steps(loop.body)):
            return name
    return None


def output_labels(model: Block) -> list[str]:
    """Return the outputs' labels; an unlabelled output takes the last step's label."""
    match model.outputs, model.steps:
        case ["_"], [*_, Producer(target=target)]:
            return [*target.labels[:1]] or model.outputs
    return model.outputs
