"""Lowers one block, or the model's own body."""

from collections.abc import Mapping, Sequence
from typing import Any

from codegen.catalog.rules.weights import ADD_WEIGHT
from codegen.expr.kinds import Kind
from codegen.expr.parser import is_expression
from codegen.findings import Place, did_you_mean, quote
from codegen.program.lowering.expressions import value_formula
from codegen.program.lowering.modes import values_that_follow_mode
from codegen.program.lowering.objects import block_policy, construct
from codegen.program.lowering.parameters import declared_type, lower_parameter
from codegen.program.lowering.scope import Definitions, Scope
from codegen.program.lowering.step_names import StepNames
from codegen.program.lowering.steps import StepLowering
from codegen.program.name_checks import check_variable
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Parameter,
    State,
    Weight,
    all_steps,
    broken,
)
from codegen.program.param_types import constant
from codegen.program.passes.early_reads import early_reads
from codegen.spec import models
from codegen.spec import steps as written
from codegen.spec.text.tree import Node

_CALL_ARGUMENTS = ("name", "trainable")


def lower_parameters(
    parameters: Mapping[str, models.Parameter], definitions: Definitions
) -> list[Parameter]:
    scope = Scope(definitions)
    return [
        lower_parameter(name, each, declared_type(each.type, scope), scope)
        for name, each in parameters.items()
    ]


def outline(
    name: str,
    section: models.Block | models.Spec,
    inputs: Sequence[str],
    definitions: Definitions,
) -> Block:
    """Return a block with what its callers need to know, and no steps yet."""
    return Block(
        name=name,
        description=section.description,
        parameters=lower_parameters(section.params, definitions),
        inputs=list(inputs),
        weights=[],
        steps=[],
        outputs=[label.value for label in section.outputs] or [PREVIOUS],
        variables={},
        is_layer=False,
        place=section.place,
        dtype=_policy(section.dtype, Scope(definitions)) if section.dtype else None,
    )


def _policy(node: Node[str], scope: Scope) -> str | None:
    if is_expression(node.value):
        help = "to choose it by a parameter, write `dtype` on a step"
        scope.report("this `dtype` cannot be an expression", node.place, help)
        return None
    policy = constant(block_policy(node, scope))
    return policy if isinstance(policy, str) else None


def outline_block(name: str, section: models.Block, definitions: Definitions) -> Block:
    block = outline(name, section, [*input_places(section)], definitions)
    optional = {label.value for label in section.optional}
    block.optional = [label for label in block.inputs if label in optional]
    block.states = [
        State(label, broken(node.place), node.key_place)
        for label, node in section.states.items()
    ]
    return block


def input_places(section: models.Block) -> dict[str, Place]:
    """Return a block's inputs. An optional one need not be listed under `inputs` too."""
    places = {label.value: label.place for label in section.inputs}
    places = places or {"inputs": section.place}
    for label in section.optional:
        places.setdefault(label.value, label.place)
    return places


def lower_block(section: models.Block, block: Block, definitions: Definitions) -> None:
    """Fill in a block's outline."""
    scope = parameter_scope(block, definitions, is_model=False)
    for parameter in block.parameters:
        definitions.findings += check_variable(parameter.name, parameter.place)
        if parameter.name in _CALL_ARGUMENTS:
            message = f"`{parameter.name}` is a key of every step, so it cannot be a block's parameter"
            scope.report(message, parameter.place, "choose another name")
    for state, node in zip(block.states, section.states.values(), strict=True):
        if isinstance(node.value, str | int):
            state.size = value_formula(node, scope, "a state's size")
        else:
            help = "keep a matrix flat, and reshape it in the cell"
            scope.report("a state's size is one whole number", node.place, help)
    _declare_inputs(section, block, scope)
    scope.variables[PREVIOUS] = Kind.TENSOR
    for state in block.states:
        declare(state.label, Kind.TENSOR, state.place, scope)
    _lower_weights(section.weights, block, scope)
    names = StepNames(section.layers, (), scope)
    lower_body(section.layers, section.outputs, names, block, scope)
    if block.states:
        _check_cell(section, block, scope)


def _declare_inputs(section: models.Block, block: Block, scope: Scope) -> None:
    places = input_places(section)
    written = [(label.value, label.place) for label in section.inputs]
    listed = dict(written)
    for label, place in [*written, *(p for p in places.items() if p[0] not in listed)]:
        declare(label, Kind.TENSOR, place, scope)
    if block.inputs[0] in block.optional:
        message = "a block's first input cannot be optional"
        scope.report(message, places[block.inputs[0]], "list a required one first")
        block.optional.remove(block.inputs[0])
    elif late := [
        n for n in block.inputs[len(block.required) :] if n in block.required
    ]:
        message = f"`{late[0]}` is required, but follows an optional input"
        scope.report(message, places[late[0]], "list the optional inputs last")


def _check_cell(section: models.Block, cell: Block, scope: Scope) -> None:
    cell.is_layer = True
    if len(cell.inputs) > 1:
        place = input_places(section)[cell.inputs[1]]
        scope.report("a cell has one input, beside its states", place)
    if len(cell.outputs) > 1:
        help = "`return_state: true` on the `RNN` gives the last states too"
        scope.report("a cell has one output", section.outputs[1].place, help)
    assigned = {name for step in all_steps(cell.steps) for name in step.assigns}
    for state in cell.states:
        if state.label not in assigned:
            message = f"no step gives the state `{state.label}` its new value"
            help = f"add `as: {state.label}` to the step that computes it"
            scope.report(message, state.place, help)


def parameter_scope(block: Block, definitions: Definitions, *, is_model: bool) -> Scope:
    """Return a scope that holds the block's parameters and nothing else."""
    scope = Scope(definitions, None if is_model else block)
    for parameter in block.parameters:
        scope.variables[parameter.name] = Kind.VALUE
        scope.give_type(parameter.name, parameter.annotation)
    return scope


def declare(name: str, kind: Kind, place: Place, scope: Scope) -> None:
    """Add an input or a weight to the scope."""
    scope.definitions.findings += check_variable(name, place)
    if name in scope.variables and name != PREVIOUS:
        message = f"`{name}` already names a parameter, an input or a weight"
        scope.report(message, place, "choose another name")
    scope.variables[name] = kind


def _lower_weights(
    weights: Mapping[str, Node[Any]], block: Block, scope: Scope
) -> None:
    for label, node in weights.items():
        scope.require_layer("a weight", node.key_place)
        arguments = construct(ADD_WEIGHT, node, node.key_place, scope).arguments
        block.weights.append(Weight(label, arguments, node.key_place))
        declare(label, Kind.WEIGHT, node.key_place, scope)


def lower_body(
    steps: Sequence[written.Step],
    outputs: Sequence[Node[str]],
    names: StepNames,
    block: Block,
    scope: Scope,
) -> None:
    """Fill in the steps and variables, once the scope has the inputs and weights."""
    block.steps = StepLowering(steps, block.inputs, names, scope).lower(steps)
    block.variables = {**scope.variables, PREVIOUS: Kind.TENSOR}
    scope.definitions.findings += early_reads(block)
    scope.definitions.findings += values_that_follow_mode(block)
    check_outputs(outputs, block, scope)


def check_outputs(outputs: Sequence[Node[str]], block: Block, scope: Scope) -> None:
    labels = [name for name, kind in block.variables.items() if kind is not Kind.VALUE]
    for index, node in enumerate(outputs):
        label = node.value
        if label not in block.variables:
            help = (
                did_you_mean(label, labels)
                or f"add `as: {label}` to the step that computes it"
            )
            scope.report(f"no step is labelled {quote(label)}", node.place, help)
        elif label not in labels:
            scope.report(
                f"`{label}` is a plain value, and an output is a tensor", node.place
            )
        elif label in block.outputs[:index]:
            scope.report(f"`{label}` is listed twice", node.place)
    gives_result = any(PREVIOUS in step.assigns for step in all_steps(block.steps))
    if not outputs and len(block.required) > 1 and block.steps and not gives_result:
        message = f"{block.name} has several inputs and no step with a result"
        scope.report(message, block.place, "list its results under `outputs`")
