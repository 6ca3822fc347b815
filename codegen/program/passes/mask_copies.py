"""Adds the steps that give attention copies of masked tensors."""

import ast
from collections.abc import Callable
from functools import partial

from codegen.catalog import lookup
from codegen.expr.kinds import Kind
from codegen.namespace import Namespace
from codegen.program.layer_names import DefaultNames
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    If,
    Let,
    Object,
    Op,
    Step,
    Target,
    Use,
    Value,
    variable,
)
from codegen.program.passes.conditions import parsed
from codegen.program.passes.dataflow import nested_steps, rewrite
from codegen.program.passes.reads import reads

_COPY = "masked_copy"


def insert_copies(
    block: Block, contested: dict[Step, list[str]], beside: list[Block]
) -> None:
    """The copies' names differ from those of the layers in the blocks `beside` it too."""
    depths = {
        step: sum(isinstance(each.step, For) for each in nesting)
        for body in [block, *beside]
        for step, nesting in nested_steps(body.steps)
    }
    names = DefaultNames()
    for step, depth in depths.items():
        if isinstance(step, Call) and isinstance(step.name, str):
            names.reserve(step.name, depth)
        if step in contested:
            names.expect(_COPY, depth)
    variables = Namespace(block.variables)

    def new_variable(stem: str) -> str:
        block.variables[name := variables.claim(stem)] = Kind.TENSOR
        return name

    copies: dict[Step, list[Step]] = {
        step: _copies(
            step,
            contested[step],
            block.optional,
            partial(names.choose, _COPY, depth),
            new_variable,
        )
        for step, depth in depths.items()
        if isinstance(step, Call | Use) and step in contested
    }
    rewrite(
        block.steps,
        lambda steps: [each for s in steps for each in (*copies.get(s, ()), s)],
    )


def _copies(
    step: Call | Use,
    keys: list[str],
    optional: list[str],
    new_name: Callable[[], str],
    new_variable: Callable[[str], str],
) -> list[Step]:
    """Give the step copies for the arguments `keys`; return the steps that make them."""
    place = step.place
    # Multiplying by 1 is the plainest layer that gives a new tensor the same mask.
    rescaling = lookup.find("layer", "Rescaling")
    assert rescaling
    originals: dict[str, tuple[Value, list[str]]] = {}
    for key in keys:
        if isinstance(value := step.inputs[key], Expression):
            originals.setdefault(ast.unparse(value.tree), (value, []))[1].append(key)
    copies: list[Step] = []
    # `_` goes first, while it is still the step's own.
    for source in sorted(originals, key=lambda source: (source != PREVIOUS, source)):
        original, arguments = originals[source]
        label = new_variable(_COPY)
        layer = Object(
            rescaling, {"scale": Expression(ast.Constant(1.0), place)}, place
        )
        inputs = {"inputs": original}
        copy = Call(layer, new_name(), None, inputs, Target((label,)), place)
        if source in optional:
            is_given = Expression(parsed(f"{source} is not None"), place)
            copies += [Let(label, original, place), If(is_given, [copy], [], place)]
        else:
            copies.append(copy)
        step.inputs |= dict.fromkeys(arguments, variable(label, place))
    if all(each.name.id != PREVIOUS for each in reads(*step.values)):
        return copies
    previous = new_variable("previous")
    keep = Op(variable(PREVIOUS, place), Target((previous,)), place)
    return [keep, *copies, Op(variable(previous, place), Target(), place)]
