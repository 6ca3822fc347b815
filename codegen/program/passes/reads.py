"""Which variables a step reads and assigns."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codegen.expr.names import free_names, names_in
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    If,
    Let,
    Loss,
    Op,
    Step,
    Use,
    Value,
    all_steps,
    all_values,
)


class VariableRead(NamedTuple):
    name: ast.Name
    expression: Expression
    # False where only `.shape` or `len` is taken, which puts no edge into the graph.
    is_data: bool


def step_values(step: Step) -> list[Value | None]:
    """Return the values that a step holds itself, without those of inner steps."""
    match step:
        case Call():
            name = None if isinstance(step.name, str) else step.name
            return [step.layer, name, step.trainable, *step.inputs.values()]
        case Use():
            return [*step.inputs.values()]
        case Op() | Let() | Loss():
            return [step.value]
        case If():
            return [step.condition]
        case For():
            return [step.over]


def reads(*values: Value | None) -> Iterator[VariableRead]:
    for value in all_values(*values):
        if isinstance(value, Expression):
            for name, is_data in free_names(value.tree):
                yield VariableRead(name, value, is_data)


def assigned(step: Step) -> list[str]:
    """Return the names that a step overwrites; `append` overwrites nothing."""
    match step:
        case Call() | Use() | Op():
            return [PREVIOUS, *step.target.labels]
        case Let():
            return [step.name]
        case For() if step.variables:
            return names_in(step.variables)
    return []


def appended_lists(steps: Sequence[Step]) -> list[str]:
    """Return the lists that `append` fills, which are empty at the start."""
    return [
        step.target.append
        for step in all_steps(steps)
        if isinstance(step, Call | Use | Op) and step.target.append
    ]


def output_labels(model: Block) -> list[str]:
    """Return the outputs' labels; a default output goes by the last step's."""
    match model.outputs, model.steps:
        case ["_"], [*_, Call(target=target) | Use(target=target) | Op(target=target)]:
            return [*target.labels[:1]] or model.outputs
    return model.outputs
