"""Turns a loaded spec into a program, and reports every mistake on the way."""

import ast
from collections.abc import Iterable
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.reserved_names import RESERVED_CLASSES
from codegen.expr.kinds import Kind
from codegen.expr.names import names_in
from codegen.expr.parser import unescape
from codegen.findings import Finding, Place, nearest_or_all, quote
from codegen.program.argument_checks import spelt
from codegen.program.lowering.blocks import (
    declare,
    lower_body,
    lower_parameters,
    lower_weights,
    outline,
    parameter_scope,
)
from codegen.program.lowering.compile_section import lower_compile
from codegen.program.lowering.dependency_order import Uses, ordered, reachable
from codegen.program.lowering.parameters import declared_type, plain_value
from codegen.program.lowering.scope import Definitions, Scope, TooManyMistakesError
from codegen.program.name_checks import (
    check_class,
    check_field,
    check_layer_name,
    check_variable,
)
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Expression,
    Input,
    Object,
    Parameter,
    Program,
    Record,
    all_steps,
    all_values,
    broken,
    is_broken,
)
from codegen.program.passes.liveness import unconnected_steps, unread_results
from codegen.program.passes.reads import output_labels
from codegen.spec import models
from codegen.spec.default_names import camel_case
from codegen.spec.loader import LoadedSpec
from codegen.spec.text.tree import Node

_CALL_ARGUMENTS = ("name", "trainable")


def lower(
    loaded: LoadedSpec, modules: Iterable[str]
) -> tuple[Program | None, list[Finding]]:
    """Return the program, if there is one that can be walked, even with errors in it."""
    spec = loaded.spec
    if spec is None:
        return None, []
    definitions = Definitions(tuple(modules), model_parameters=frozenset(spec.params))
    try:
        return _lower(loaded, spec, definitions), definitions.findings
    except TooManyMistakesError:
        return None, definitions.findings


def _lower(
    loaded: LoadedSpec, spec: models.Spec, definitions: Definitions
) -> Program | None:
    findings = definitions.findings
    record_uses = _lower_records(spec, definitions)
    if record_uses is None:
        return None
    flawed = _lower_blocks(spec, definitions)
    blocks = definitions.blocks
    block_uses = {name: _blocks_used(block) for name, block in blocks.items()}
    order, nesting = ordered(block_uses, "block")
    findings += nesting
    program = None
    if spec.layers is not None:
        before = len(findings)
        program = _lower_model(loaded, spec, definitions)
        if spec.damaged or len(findings) > before:
            flawed.add(program.model)
    for name in reversed(order):
        if blocks[name].is_layer:
            for inner in block_uses[name]:
                blocks[inner].is_layer = True
    for block in [*blocks.values(), *([program.model] if program else [])]:
        if block not in flawed and not _has_gaps(block):
            findings += unconnected_steps(block) or unread_results(
                block, _input_places(spec, block)
            )
    if program is None or nesting:
        return None
    used = reachable(_blocks_used(program.model), block_uses)
    program.blocks = [blocks[name] for name in used]
    parameters = [
        p for each in [program.model, *program.blocks] for p in each.parameters
    ]
    used = reachable(_records_used(parameters, definitions.records), record_uses)
    program.records = [definitions.records[name] for name in used]
    findings += _clashes(program)
    return program


def _lower_records(spec: models.Spec, definitions: Definitions) -> Uses | None:
    """Fill in the records. Return what each uses, or None if they nest wrongly."""
    quiet = Scope(Definitions())
    uses = {
        name: {
            used: field.place
            for field in record.fields.values()
            if (annotation := declared_type(field, spec.types, quiet))
            for used in names_in(annotation)
            if used in spec.types
        }
        for name, record in spec.types.items()
    }
    order, findings = ordered(uses, "type")
    definitions.findings += findings
    if findings:
        return None
    for name, record in spec.types.items():
        definitions.findings += check_class(name, record.place, "type")
        definitions.records[name] = Record(name, record.description, [], record.place)
    for name in order:
        fields = lower_parameters(spec.types[name].fields, definitions)
        definitions.records[name].fields = fields
        for field in fields:
            definitions.findings += check_field(field.name, field.place, spec.types)
    return uses


def _lower_blocks(spec: models.Spec, definitions: Definitions) -> set[Block]:
    """Fill in the blocks. Return those with a mistake."""
    for name, section in spec.blocks.items():
        definitions.findings += check_class(name, section.place, "block")
        inputs = [label.value for label in section.inputs] or ["inputs"]
        block = definitions.blocks[name] = outline(name, section, inputs, definitions)
        if section.damaged:
            definitions.damaged.add(block)
    flawed = set(definitions.damaged)
    for name, section in spec.blocks.items():
        block = definitions.blocks[name]
        scope = parameter_scope(block, definitions, is_model=False)
        before = scope.mistakes()
        for parameter in block.parameters:
            definitions.findings += check_variable(parameter.name, parameter.place)
            if parameter.name in _CALL_ARGUMENTS:
                message = f"`{parameter.name}` is a key of every step, so it cannot be a block's parameter"
                scope.report(message, parameter.place, "choose another name")
        for label in section.inputs or [Node("inputs", section.place)]:
            declare(label.value, Kind.TENSOR, label.place, scope)
        scope.variables[PREVIOUS] = Kind.TENSOR
        lower_weights(section.weights, block, scope)
        lower_body(section.layers, section.outputs, (), block, scope)
        if scope.mistakes() > before:
            flawed.add(block)
    return flawed


def _lower_model(
    loaded: LoadedSpec, spec: models.Spec, definitions: Definitions
) -> Program:
    model = outline(camel_case(loaded.name), spec, [*spec.inputs], definitions)
    for parameter in model.parameters:
        name, place = parameter.name, parameter.place
        findings = check_variable(name, place)
        definitions.findings += findings or check_field(
            name, place, definitions.records
        )
    settings = parameter_scope(model, definitions, is_model=True)
    scope = parameter_scope(model, definitions, is_model=True)
    inputs: list[Input] = []
    names: set[str] = set()
    for label, section in spec.inputs.items():
        declare(label, Kind.TENSOR, section.place, scope)
        lowered = _lower_input(label, section, settings)
        if lowered.name in names:
            scope.report(f"two inputs are named {quote(lowered.name)}", section.place)
        inputs.append(lowered)
        names.add(lowered.name)
    scope.variables[PREVIOUS] = Kind.TENSOR
    lower_body(spec.layers or [], spec.outputs, names, model, scope)
    budget = {
        key: (node.value, node.place)
        for key, node in spec.budget or ()
        if isinstance(node, Node)
    }
    return Program(
        name=loaded.name,
        path=loaded.path,
        styles=tuple(dict.fromkeys(spec.styles)) if spec.styles else None,
        records=[],
        blocks=[],
        model=model,
        inputs=inputs,
        structure=spec.structure,
        compile=(
            lower_compile(spec.compile, output_labels(model), settings)
            if spec.compile
            else {}
        ),
        target=budget.pop("target", None),
        budget=budget,
    )


def _lower_input(label: str, section: models.Input, scope: Scope) -> Input:
    dtype, name = "float32", label
    if section.dtype:
        dtypes = lookup.dtypes()
        dtype = spelt(section.dtype.value, dtypes)
        dtype = {"float": "float32", "int": "int32", "str": "string"}.get(dtype, dtype)
        if dtype not in dtypes:
            help = nearest_or_all(dtype, dtypes, "there are")
            scope.report(f"unknown dtype {quote(dtype)}", section.dtype.place, help)
            dtype = "float32"
    if section.name:
        name = unescape(section.name.value)
        scope.definitions.findings += check_layer_name(name, section.name.place)
    shape = (
        plain_value(section.shape, scope) if section.shape else broken(section.place)
    )
    batch_size = _batch_size(section.batch_size, scope) if section.batch_size else None
    return Input(label, shape, dtype, name, batch_size, section.place)


def _batch_size(node: Node[Any], scope: Scope) -> Expression | None:
    if isinstance(size := plain_value(node, scope), Expression):
        return size
    scope.report("`batch_size` is a whole number or an expression", node.place)
    return None


def _has_gaps(block: Block) -> bool:
    """Whether a step has a mistake, which makes the block's data flow unreliable."""
    values = (value for step in all_steps(block.steps) for value in step.values)
    return any(
        isinstance(v, Expression) and is_broken(v.tree) for v in all_values(*values)
    )


def _input_places(spec: models.Spec, block: Block) -> dict[str, Place]:
    section = spec.blocks.get(block.name)
    if section is None or section.place != block.place:
        return {label: each.place for label, each in spec.inputs.items()}
    return {label.value: label.place for label in section.inputs} or {
        "inputs": block.place
    }


def _blocks_used(block: Block) -> dict[str, Place]:
    used: dict[str, Place] = {}
    for step in all_steps(block.steps):
        for value in all_values(*step.values):
            if isinstance(value, Object) and isinstance(value.maker, Block):
                used.setdefault(value.maker.name, value.place)
    return used


def _records_used(parameters: Iterable[Parameter], records: Iterable[str]) -> list[str]:
    return [
        node.id
        for parameter in parameters
        for node in ast.walk(parameter.annotation)
        if isinstance(node, ast.Name) and node.id in records
    ]


def _clashes(program: Program) -> list[Finding]:
    """Report the classes that would share a name. A block's class is renamed instead."""
    model = program.model.name
    taken = {block.name: f"the block {block.name}" for block in program.blocks}
    taken |= {model: "the model's class", f"{model}Params": "the model's parameters"}
    fixed: list[Block | Record] = [program.model, *program.records]
    hiding = [
        Finding(
            f"a class named `{each.name}` would hide one that the generated code needs",
            each.place,
            "choose another name",
        )
        for each in fixed
        if each.name in RESERVED_CLASSES
    ]
    return hiding + [
        Finding(
            f"the type {record.name} and {taken[record.name]} would have the same name in the generated code",
            record.place,
            "rename the type",
        )
        for record in program.records
        if record.name in taken
    ]
