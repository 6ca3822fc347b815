"""Makes a list of what Python could read only once, wherever it would be kept.

`=reversed(widths)` is then as good an argument, or `let` value, as any other list.
"""

import ast

_LAZY = ("enumerate", "reversed", "zip")
# These read their arguments once, from the start.
_CONSUMERS = ("enumerate", "list", "max", "min", "sum", "tuple", "zip")


def keep_lazy_values(node: ast.expr, *, is_consumed: bool = False) -> ast.expr:
    """Return the tree, changed in place, with `list(...)` where it is needed."""
    _visit_parts(node)
    if is_consumed:
        return node
    if isinstance(node, ast.GeneratorExp):
        return ast.copy_location(ast.ListComp(node.elt, node.generators), node)
    if _function_of(node) in _LAZY:
        function = ast.copy_location(ast.Name("list", ast.Load()), node)
        return ast.copy_location(ast.Call(function, [node], []), node)
    return node


def _function_of(node: ast.AST) -> str | None:
    return getattr(node.func, "id", None) if isinstance(node, ast.Call) else None


def _visit_parts(node: ast.AST) -> None:
    function = _function_of(node)
    for field, value in ast.iter_fields(node):
        is_consumed = field == "iter" or isinstance(node, ast.Starred)
        if field == "args" and function in _CONSUMERS:
            # `max(a, b)` and `sum(a, start)` hand arguments on.
            is_consumed = len(value) == 1 or function in _LAZY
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
