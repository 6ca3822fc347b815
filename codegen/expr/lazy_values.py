"""Turns iterators into lists wherever they would be stored or passed on.

An iterator can be read only once. As a list, `=reversed(widths)` works like any other
argument or `let` value.
"""

import ast

from codegen.expr.functions import function_of, method_of


def keep_lazy_values(node: ast.expr, *, is_consumed: bool = False) -> ast.expr:
    """Return the tree, changed in place, with `list(...)` where it is needed."""
    _visit_parts(node)
    if is_consumed:
        return node
    if isinstance(node, ast.GeneratorExp):
        return ast.copy_location(ast.ListComp(node.elt, node.generators), node)
    function, method = function_of(node), method_of(node)
    if (function and function.is_lazy) or (method and method.attr == "items"):
        name = ast.copy_location(ast.Name("list", ast.Load()), node)
        return ast.copy_location(ast.Call(name, [node], []), node)
    return node


def _visit_parts(node: ast.AST) -> None:
    function = function_of(node)
    for field, value in ast.iter_fields(node):
        is_consumed = field == "iter" or isinstance(node, ast.Starred)
        if field == "args" and function and function.takes_iterators:
            # `max(a, b)` and `sum(a, start)` may return an argument as it is.
            is_consumed = len(value) == 1 or function.is_lazy
        if isinstance(value, list):
            value[:] = [_visit(item, is_consumed) for item in value]
        else:
            setattr(node, field, _visit(value, is_consumed))


def _visit(part: object, is_consumed: bool) -> object:
    if isinstance(part, ast.expr):
        return keep_lazy_values(part, is_consumed=is_consumed)
    if isinstance(part, ast.comprehension | ast.keyword):
        _visit_parts(part)
    return part
