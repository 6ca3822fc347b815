"""How blocks, records and the model's parameters are declared."""

import ast
from typing import NamedTuple

from codegen.expr.names import names_in
from codegen.program.nodes import Block, Parameter
from codegen.render.checks import argument_check, field_constraints
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.values import ValueWriter, has_plain_default, in_signature_order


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
    # Checks for the arguments that have bounds, choices, records or tuples.
    checks: list[ast.stmt]
    # What the checks need at the top of the module.
    adapters: list[ast.stmt]
    inputs: int
    outputs: int
    # How many of the last inputs may be None.
    optional: int


def define(plan: Plan, block: Block) -> Definition:
    writer = ValueWriter(plan, block)
    parameters = [] if writer.is_model else in_signature_order(block)
    records = {record.name for record in plan.program.records}
    checks = [
        argument_check(
            p, writer.locals.parameters[p.name], records, plan.names.adapters[p]
        )
        for p in parameters
    ]
    return Definition(
        plan.names.classes[block],
        documentation(block, writer.locals.parameters),
        [
            Declaration(
                writer.locals.parameters[p.name],
                p.annotation,
                writer.value(p.default) if p.default and has_plain_default(p) else None,
            )
            for p in parameters
        ],
        [statement for check in checks for statement in check.statements],
        [adapter for check in checks for adapter in check.adapters],
        len(block.inputs),
        len(block.outputs),
        len(block.optional),
    )


def documentation(block: Block, names: dict[str, str]) -> str:
    described = [p for p in block.parameters if p.description and p.name in names]
    lines = [f"    {names[p.name]}: {p.description}" for p in described]
    paragraphs = [block.description, "\n".join(["Args:", *lines]) if lines else None]
    return "\n\n".join(filter(None, paragraphs))


def fields(plan: Plan, parameters: list[Parameter]) -> list[Declaration]:
    writer = ValueWriter(plan, plan.program.model)
    declarations: list[Declaration] = []
    for parameter in parameters:
        default = writer.value(parameter.default) if parameter.default else None
        options = field_constraints(parameter)
        if parameter.description:
            options["description"] = py.constant(parameter.description)
        if options:
            default = py.call(
                "Field", **({"default": default} if default else {}), **options
            )
        if default and any(each.name == "math" for each in declarations):
            # In the class's body, that field hides the module.
            names = (n for n in ast.walk(default) if isinstance(n, ast.Name))
            hidden = {name: py.name("_math") for name in names if name.id == "math"}
            default = py.replaced(default, hidden)
        declarations.append(Declaration(parameter.name, parameter.annotation, default))
    return declarations


def has_records(plan: Plan, parameter: Parameter) -> bool:
    names = names_in(parameter.annotation)
    return any(record.name in names for record in plan.program.records)
