"""Keeps Black from putting the `x` of `Layer(...)(x)` on a line of its own."""

import ast
from collections.abc import Callable

from codegen.render.python import syntax as py


def with_named_callees(
    body: list[ast.stmt], name_of: Callable[[ast.expr], str], indent: int
) -> list[ast.stmt]:
    """Assign the layer to `name_of(layer)` first, wherever Black would split its call."""
    result: list[ast.stmt] = []
    for statement in body:
        match statement:
            case ast.For():
                statement.body = with_named_callees(statement.body, name_of, indent + 4)
            case ast.If(_, then, otherwise):
                is_elif = len(otherwise) == 1 and isinstance(otherwise[0], ast.If)
                statement.body = with_named_callees(then, name_of, indent + 4)
                statement.orelse = with_named_callees(
                    otherwise, name_of, indent if is_elif else indent + 4
                )
            case ast.Assign(value=ast.Call(ast.Call()) as call) | ast.Return(
                ast.Call(ast.Call()) as call
            ) if _splits_arguments(statement, call, indent):
                name = name_of(call.func)
                result.append(py.assign(name, call.func))
                call.func = py.name(name)
        result.append(statement)
    return result


def _splits_arguments(statement: ast.stmt, call: ast.Call, indent: int) -> bool:
    """Black opens the last bracket if all before it fits, or if what is in it does not."""
    line = indent + len(py.source(statement))
    if line <= py.LINE_LENGTH:
        return False
    # The last line as it should be, such as `)(x)`.
    tail = len(py.source(ast.Call(py.name(")"), call.args, call.keywords)))
    head = line - tail + len(")(")
    return head <= py.LINE_LENGTH or indent + tail > py.LINE_LENGTH
