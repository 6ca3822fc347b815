"""The spec's `functions`, as Python functions."""

import ast
from typing import NamedTuple

from codegen.program.nodes import Function
from codegen.render.plan import Plan
from codegen.render.signatures import Declaration, documentation
from codegen.render.values import ValueWriter


class PythonFunction(NamedTuple):
    name: str
    documentation: str
    parameters: list[Declaration]
    value: ast.expr
    gives_int: bool


def python_function(plan: Plan, function: Function) -> PythonFunction:
    body = plan.function_bodies[function]
    writer = ValueWriter(plan, body)
    names = writer.locals.parameters
    parameters = [
        Declaration(
            names[p.name], p.annotation, writer.value(p.default) if p.default else None
        )
        for p in function.parameters
    ]
    return PythonFunction(
        plan.names.definitions[function.name],
        documentation(body, names),
        parameters,
        writer.value(function.value),
        plan.dtypes.gives_int(function),
    )
