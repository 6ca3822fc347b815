"""Lowers one block, or the model's own body."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from codegen.catalog.rules.weights import ADD_WEIGHT
from codegen.expr.kinds import Kind
from codegen.findings import Place, did_you_mean, quote
from codegen.program.lowering.objects import construct
from codegen.program.lowering.parameters import declared_type, lower_parameter
from codegen.program.lowering.scope import Definitions, Scope
from codegen.program.lowering.step_names import StepNames
from codegen.program.lowering.steps import StepLowering
from codegen.program.name_checks import check_variable
from codegen.program.nodes import PREVIOUS, Block, Parameter, Weight, all_steps
from codegen.program.passes.early_reads import early_reads
from codegen.spec import models
from codegen.spec import steps as written
from codegen.spec.text.tree import Node


def lower_parameters(
    parameters: Mapping[str, models.Parameter], definitions: Definitions
) -> list[Parameter]:
    scope = Scope(definitions)
    return [
        lower_parameter(
            name, each, declared_type(each, definitions.records, scope), scope
        )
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
    )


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


def lower_weights(weights: Mapping[str, Node[Any]], block: Block, scope: Scope) -> None:
    for label, node in weights.items():
        scope.require_layer("a weight", node.key_place)
        arguments = construct(ADD_WEIGHT, node, node.key_place, scope).arguments
        block.weights.append(Weight(label, arguments, node.key_place))
        declare(label, Kind.WEIGHT, node.key_place, scope)


def lower_body(
    steps: Sequence[written.Step],
    outputs: Sequence[Node[str]],
    input_names: Iterable[str],
    block: Block,
    scope: Scope,
) -> None:
    """Fill in the steps and variables, once the scope has the inputs and weights."""
    names = StepNames(steps, input_names, scope)
    block.steps = StepLowering(steps, block.inputs, names, scope).lower(steps)
    block.variables = {**scope.variables, PREVIOUS: Kind.TENSOR}
    scope.definitions.findings += early_reads(block)
    _check_outputs(outputs, block, scope)


def _check_outputs(outputs: Sequence[Node[str]], block: Block, scope: Scope) -> None:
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
    if not outputs and len(block.inputs) > 1 and block.steps and not gives_result:
        message = f"{block.name} has several inputs and no step with a result"
        scope.report(message, block.place, "list its results under `outputs`")
