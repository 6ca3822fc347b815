"""The types that a parameter may declare."""

import ast
from collections.abc import Container, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, NoReturn

from codegen.expr.names import names_in
from codegen.expr.parser import parse_expression, place_of
from codegen.findings import Finding, FindingsError, Place, quote

SCALARS: dict[str, type] = {"bool": bool, "int": int, "float": float, "str": str}

_FORMS = "`int`, `float`, `bool`, `str`, a name from `types`, `list[T]`, `tuple[T, U]`, `tuple[T, ...]`, `dict[str, T]`, `Literal[...]` or `T | None`"


def parse_annotation(text: str, place: Place) -> ast.expr:
    """Parse a type such as `list[Stage] | None`. Bare names are not resolved."""
    tree = parse_expression(text, place)
    _check(tree, place)
    return tree


def alternatives(annotation: ast.expr) -> list[ast.expr]:
    """Return the members of a union, or else the type itself."""
    if isinstance(annotation, ast.BinOp) and isinstance(annotation.op, ast.BitOr):
        return alternatives(annotation.left) + alternatives(annotation.right)
    return [annotation]


def expanded(annotation: ast.expr, aliases: Mapping[str, ast.expr | None]) -> ast.expr:
    """Return the type with its aliases written out, and no member of a union twice."""
    match annotation:
        case ast.Name(name):
            return aliases.get(name) or annotation
        case ast.BinOp():
            parts = (expanded(part, aliases) for part in alternatives(annotation))
            members = (member for part in parts for member in alternatives(part))
            return union([*{ast.unparse(each): each for each in members}.values()])
        case ast.Subscript(head, inner):
            return ast.Subscript(head, expanded(inner, aliases), ast.Load())
        case ast.Tuple(items):
            return ast.Tuple([expanded(item, aliases) for item in items], ast.Load())
    return annotation


def union(members: Sequence[ast.expr]) -> ast.expr:
    return reduce(lambda left, right: ast.BinOp(left, ast.BitOr(), right), members)


def is_type(value: Any, records: Container[str] = ()) -> bool:
    """Whether a parameter's short form declares a type, and is no default.

    Text that is plainly meant as a type counts even with a mistake in it, such as
    `Stag | None` or `Optional[int]`, so that the mistake is reported.
    """
    if not isinstance(value, str) or value.startswith("="):
        return False
    if "|" not in value and "[" not in value:
        return value in SCALARS or value in records
    try:
        tree = parse_expression(value, Place(Path()))
    except FindingsError:
        return False

    def is_known(name: str) -> bool:
        return name in SCALARS or name in records

    all_known, has_type_syntax = True, False
    for member in alternatives(tree):
        match member:
            case ast.Name(name):
                all_known &= is_known(name)
            case ast.Constant(None) | ast.Subscript(ast.Name("Literal")):
                has_type_syntax = True
            case ast.Subscript(ast.Name("list" | "tuple" | "dict"), inner) if names_in(
                inner
            ):
                has_type_syntax = True
            case ast.Subscript(_, inner) if any(map(is_known, names_in(inner))):
                has_type_syntax = True
            case _:
                return False
    return all_known or has_type_syntax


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
    message = f"{quote(ast.unparse(node))} is not valid in a type"
    raise FindingsError(Finding(message, place_of(node, place), help))
