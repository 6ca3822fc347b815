"""The types that a parameter may declare."""

import ast
from typing import NoReturn

from codegen.expr.parser import parse_expression, place_of
from codegen.findings import Finding, FindingsError, Place, quote

_FORMS = "`int`, `float`, `bool`, `str`, a name from `types`, `list[T]`, `tuple[T, U]`, `tuple[T, ...]`, `dict[str, T]`, `Literal[...]` or `T | None`"


def parse_annotation(text: str, place: Place) -> ast.expr:
    """Parse a type such as `list[Stage] | None`. Bare names are not resolved."""
    tree = parse_expression(text, place)
    _check(tree, place)
    return tree


def _check(node: ast.expr, place: Place) -> None:
    match node:
        case ast.Name() | ast.Constant(None):
            parts = []
        case ast.BinOp(left, ast.BitOr(), right):
            parts = [left, right]
        case ast.Subscript(ast.Name("Literal"), choices):
            parts = []
            for choice in _items(choices):
                if not _is_choice(choice):
                    _refuse(choice, place, "`Literal` lists constants")
        case ast.Subscript(ast.Name("list"), item):
            parts = [item]
        case ast.Subscript(
            ast.Name("tuple"), ast.Tuple([item, ast.Constant(more)])
        ) if (more is Ellipsis):
            parts = [item]
        case ast.Subscript(ast.Name("tuple"), items):
            parts = _items(items)
        case ast.Subscript(ast.Name("dict"), ast.Tuple([ast.Name("str"), item])):
            parts = [item]
        case _:
            _refuse(node, place, f"a type is {_FORMS}")
    for part in parts:
        _check(part, place)


def _items(node: ast.expr) -> list[ast.expr]:
    return node.elts if isinstance(node, ast.Tuple) and node.elts else [node]


def _is_choice(node: ast.expr) -> bool:
    match node:
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float())):
            return True
    return isinstance(node, ast.Constant) and node.value is not Ellipsis


def _refuse(node: ast.expr, place: Place, help: str) -> NoReturn:
    message = f"{quote(ast.unparse(node))} cannot stand here in a type"
    raise FindingsError(Finding(message, place_of(node, place), help))
