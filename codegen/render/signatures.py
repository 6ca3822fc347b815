"""How blocks, records and the model's parameters are declared."""

import ast
from typing import NamedTuple

from codegen.expr.names import names_in
from codegen.program.nodes import Block, Parameter
from codegen.program.passes.reads import reads
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.values import ValueWriter, has_plain_default, in_signature_order

_CHECKED_TYPES = {"Literal", "tuple"}


class Declaration(NamedTuple):
    """A function's argument or a Pydantic field."""

    name: str
    annotation: ast.expr
    default: ast.expr | None


class Definition(NamedTuple):
    """What a block's function and its class have in common."""

    name: str
    # The block's description, and those of its parameters.
    documentation: str
    parameters: list[Declaration]
    # For the arguments that have limits, or that a saved config turns into plain data.
    checks: list[ast.stmt]
    inputs: int
    outputs: int


def define(plan: Plan, block: Block) -> Definition:
    writer = ValueWriter(plan, block)
    parameters = [] if writer.is_model else in_signature_order(block)
    read = {each.name.id for each in reads(*writer.traits.values)}
    return Definition(
        plan.names.classes[block],
        _documentation(block, writer.locals.parameters),
        [
            Declaration(
                writer.locals.parameters[p.name],
                p.annotation,
                writer.value(p.default) if p.default and has_plain_default(p) else None,
            )
            for p in parameters
        ],
        [
            _check(writer.locals.parameters[p.name], p, p.name in read)
            for p in parameters
            if p.constraints or has_records(plan, p) or _mentions(p, _CHECKED_TYPES)
        ],
        len(block.inputs),
        len(block.outputs),
    )


def _documentation(block: Block, names: dict[str, str]) -> str:
    described = [p for p in block.parameters if p.description and p.name in names]
    lines = [f"    {names[p.name]}: {p.description}" for p in described]
    paragraphs = [block.description, "\n".join(["Args:", *lines]) if lines else None]
    return "\n\n".join(filter(None, paragraphs))


def fields(plan: Plan, parameters: list[Parameter]) -> list[Declaration]:
    writer = ValueWriter(plan, plan.program.model)
    declarations = []
    for parameter in parameters:
        default = writer.value(parameter.default) if parameter.default else None
        options = _constraints(parameter)
        if parameter.description:
            options["description"] = py.constant(parameter.description)
        if options:
            default = py.call(
                "Field", **({"default": default} if default else {}), **options
            )
        declarations.append(Declaration(parameter.name, parameter.annotation, default))
    return declarations


def has_records(plan: Plan, parameter: Parameter) -> bool:
    return _mentions(parameter, {record.name for record in plan.program.records})


def _mentions(parameter: Parameter, names: set[str]) -> bool:
    return not names.isdisjoint(names_in(parameter.annotation))


def _constraints(parameter: Parameter) -> dict[str, ast.expr]:
    return {key: py.constant(limit) for key, limit in parameter.constraints.items()}


def _check(argument: str, parameter: Parameter, is_read: bool) -> ast.stmt:
    annotation = parameter.annotation
    if parameter.constraints:
        field = py.call("Field", **_constraints(parameter))
        annotation = py.item("Annotated", py.tuple_of([annotation, field]))
    validate = py.attribute(py.call("TypeAdapter", annotation), "validate_python")
    checked = py.call(validate, argument)
    return py.assign(argument, checked) if is_read else ast.Expr(checked)
