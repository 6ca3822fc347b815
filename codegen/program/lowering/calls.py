"""Lowers a step that makes a layer or a block, and calls it."""

import ast
from typing import Any

from codegen.catalog.signature import Signature
from codegen.expr.parser import is_expression
from codegen.program.lowering.call_inputs import call_inputs
from codegen.program.lowering.expressions import value_formula
from codegen.program.lowering.objects import (
    Maker,
    argument_value,
    block_policy,
    construct,
    find_maker,
    refuse_cell,
)
from codegen.program.lowering.parameters import plain_value
from codegen.program.lowering.scope import Scope
from codegen.program.lowering.step_names import StepNames
from codegen.program.nodes import (
    Block,
    Call,
    Expression,
    Foreign,
    Target,
    Value,
    broken,
)
from codegen.spec.steps import LayerStep
from codegen.spec.text.tree import Node


def lower_call(
    step: LayerStep, target: Target, names: StepNames, depth: int, scope: Scope
) -> Call | None:
    maker = _maker(step, scope)
    name = names.choose(step, depth)
    if maker is None:
        return None
    arguments, dtype = _without_dtype(step, maker, scope)
    layer = construct(maker, arguments, step.place, scope)
    inputs = call_inputs(maker, step.source, step.place, scope)
    trainable = _trainable(step.trainable, maker, scope) if step.trainable else None
    call = Call(layer, name, trainable, inputs, target, step.place)
    call.has_default_name = step.name is None
    if dtype:
        _set_dtype(call, dtype, scope)
    elif isinstance(maker, Block) and maker.dtype:
        call.dtype = Expression(ast.Constant(maker.dtype), step.place)
    if step.taps:
        call.taps = _taps(step.taps, maker, scope)
    names.remember(call, depth)
    return call


def _maker(step: LayerStep, scope: Scope) -> Maker | None:
    if step.layer == "TODO":
        why = step.arguments.value if step.arguments else None
        message = why if isinstance(why, str) else "this step has not been written yet"
        scope.report(
            message, step.place, "replace the `TODO` step with what it stands for"
        )
        return None
    maker = find_maker(step.layer, "layer", step.place, scope)
    if isinstance(maker, Block) and maker.states:
        refuse_cell(maker, step.place, scope)
    return maker


def _trainable(node: Node[bool | str], maker: Maker, scope: Scope) -> Expression:
    if (
        isinstance(maker, Signature)
        and maker.family == "layer"
        and "trainable" not in maker.arguments
    ):
        scope.report(f"{maker.name} takes no `trainable`", node.key_place, "remove it")
    elif isinstance(node.value, str) and not is_expression(node.value):
        message = f"`trainable` is true, false or an expression, got {node.value!r}"
        scope.report(message, node.place, "an expression starts with `=`")
        return broken(node.place)
    return value_formula(node, scope, "`trainable`")


def _without_dtype(
    step: LayerStep, maker: Maker, scope: Scope
) -> tuple[Node[Any] | None, Node[Any] | None]:
    """Return the arguments, and the `dtype` that is none of them.

    For a block it may be written among them, unless it has such a parameter.
    """
    arguments = step.arguments
    given = arguments.value if arguments and isinstance(arguments.value, dict) else {}
    parameters = maker.parameters if isinstance(maker, Block) else []
    is_parameter = any(each.name == "dtype" for each in parameters)
    if arguments is None or "dtype" not in given or is_parameter:
        return arguments, step.dtype
    if step.dtype:
        message = "`dtype` is given twice, among the arguments and beside them"
        scope.report(message, step.dtype.key_place, "remove one of the two")
    if not isinstance(maker, Block):
        return arguments, None
    rest = {key: node for key, node in given.items() if key != "dtype"}
    return arguments.holding(rest), given["dtype"]


def _set_dtype(call: Call, node: Node[Any], scope: Scope) -> None:
    maker, arguments = call.layer.maker, call.layer.arguments
    if isinstance(maker, Foreign):
        arguments["dtype"] = plain_value(node, scope)
    elif not isinstance(maker, Signature):
        if isinstance(dtype := block_policy(node, scope), Expression):
            call.dtype = dtype
    elif "dtype" in maker.arguments:
        arguments["dtype"] = argument_value(maker, "dtype", node, scope)
    else:
        help = "remove it"
        if maker.family == "application":
            help = "put the step in a block, and give that the `dtype`"
        scope.report(f"{maker.name} takes no `dtype`", node.key_place, help)


def _taps(node: Node[Any], maker: Maker, scope: Scope) -> Value:
    if isinstance(maker, Block) or (
        isinstance(maker, Signature) and maker.family != "application"
    ):
        message = f"{maker.name} has no inner layers to tap"
        help = "`taps` is for an application or a model of your own; a block lists its results under `outputs`"
        scope.report(message, node.key_place, help)
    names = node.value if isinstance(node.value, list) else [node]
    for index, name in enumerate(names):
        if any(other.value == name.value for other in names[:index]):
            scope.report(f"`{name.value}` is listed twice", name.place)
    return plain_value(names[0] if len(names) == 1 else node, scope)
