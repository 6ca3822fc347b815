"""Short ways to build and read Python syntax trees."""

import ast
import copy
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from codegen.program.passes import conditions

Code = ast.expr | str  # A string is a name, which may be dotted.

LINE_LENGTH = 88  # Black's.

# The comparison that holds where the other does not, unless an operand is NaN.
OPPOSITE_ORDER: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
}


def name(path: Code) -> ast.expr:
    if not isinstance(path, str):
        return path
    owner, _, last = path.rpartition(".")
    return attribute(owner, last) if owner else ast.Name(last, ast.Load())


def attribute(owner: Code, field: str) -> ast.expr:
    return ast.Attribute(name(owner), field, ast.Load())


def constant(value: Any) -> ast.expr:
    if isinstance(value, float) and not math.isfinite(value):
        limit = name(f"math.{abs(value)}")
        return ast.UnaryOp(ast.USub(), limit) if value < 0 else limit
    if isinstance(value, float) and value == math.pi:
        return name("math.pi")
    return ast.Constant(value)


def item(whole: Code, index: ast.expr) -> ast.expr:
    return ast.Subscript(name(whole), index, ast.Load())


def call(function: Code, /, *arguments: Code, **keywords: Code) -> ast.Call:
    return ast.Call(
        name(function),
        [name(argument) for argument in arguments],
        [ast.keyword(key, name(value)) for key, value in keywords.items()],
    )


def tuple_of(items: Iterable[Code]) -> ast.expr:
    return ast.Tuple([name(each) for each in items], ast.Load())


def list_of(items: Iterable[Code]) -> ast.expr:
    return ast.List([name(each) for each in items], ast.Load())


def dict_of(entries: Mapping[str, Code]) -> ast.expr:
    keys: list[ast.expr | None] = [constant(key) for key in entries]
    return ast.Dict(keys, [name(value) for value in entries.values()])


def one_or_tuple(items: Sequence[Code]) -> ast.expr:
    return name(items[0]) if len(items) == 1 else tuple_of(items)


def text(parts: Iterable[str | ast.expr]) -> ast.expr:
    """Return a string made of literal parts and the values of expressions."""
    pieces: list[str | ast.expr] = []
    for part in _flattened(parts):
        if pieces and isinstance(pieces[-1], str) and isinstance(part, str):
            pieces[-1] += part
        else:
            pieces.append(part)
    if all(isinstance(piece, str) for piece in pieces):
        return constant(pieces[0] if pieces else "")
    if all(map(_fits_any_f_string, pieces)):
        return ast.JoinedStr(
            [
                constant(p) if isinstance(p, str) else ast.FormattedValue(p, -1, None)
                for p in pieces
            ]
        )
    total, *others = (
        constant(p) if isinstance(p, str) else call("str", p) for p in pieces
    )
    for other in others:
        total = ast.BinOp(total, ast.Add(), other)
    return total


def _flattened(parts: Iterable[str | ast.expr]) -> Iterable[str | ast.expr]:
    for part in parts:
        match part:
            case ast.JoinedStr(values):
                yield from _flattened(values)
            case ast.FormattedValue(value):
                yield from _flattened([value])
            case ast.Constant(str(value)):
                yield value
            case _:
                yield part


def _fits_any_f_string(piece: str | ast.expr) -> bool:
    """Python versions write quotes and escapes in an f-string differently."""
    written = piece if isinstance(piece, str) else ast.unparse(piece)
    return written.isprintable() and not set(written) & set("'\"\\{}")


def assign(target: Code, value: Code) -> ast.Assign:
    return ast.Assign([name(target)], name(value), lineno=0)


def append(items: Code, value: Code) -> ast.stmt:
    return ast.Expr(call(attribute(items, "append"), value))


def loop(target: Code, over: Code, body: list[ast.stmt]) -> ast.For:
    return ast.For(name(target), name(over), body, [], lineno=0)


def negated(condition: ast.expr) -> ast.expr:
    """Return `not condition`, as a person would write it. The result is a bool."""
    match condition:
        case ast.UnaryOp(ast.Not(), operand):
            return call("bool", operand)
    return conditions.negated(condition)


def opposite(test: ast.expr) -> ast.expr:
    """Return `not test` for an `if`, where only its truth counts."""
    return conditions.negated(test)


def is_none(value: Code) -> ast.expr:
    return ast.Compare(name(value), [ast.Is()], [constant(None)])


def is_not(value: Code, singleton: bool | None) -> ast.expr:
    return ast.Compare(name(value), [ast.IsNot()], [constant(singleton)])


def walk(body: Iterable[ast.stmt]) -> Iterator[ast.AST]:
    return (node for statement in body for node in ast.walk(statement))


def replaced(tree: ast.AST, replacements: Mapping[Any, ast.expr]) -> Any:
    """Return the tree, changed in place, with the given nodes replaced."""
    return _Replacer(replacements).visit(tree)


class _Replacer(ast.NodeTransformer):
    def __init__(self, replacements: Mapping[Any, ast.expr]) -> None:
        self._replacements = replacements

    def visit(self, node: ast.AST) -> Any:
        return self._replacements.get(node) or self.generic_visit(node)


def fits(statement: ast.stmt, indent: int) -> bool:
    """Whether Black leaves the statement on one line."""
    return indent + len(source(statement)) <= LINE_LENGTH


def source(code: ast.AST | Sequence[ast.stmt]) -> str:
    if not isinstance(code, ast.AST):
        return "\n".join(map(source, code))
    written = ast.unparse(code)
    if _MAY_BE_CLUTTERED.search(written):
        written = ast.unparse(_Declutterer().visit(copy.deepcopy(code)))
    # Black's own quotes, where that is safe, spare it a second pass.
    return written if '"' in written or "\\" in written else written.replace("'", '"')


_MAY_BE_CLUTTERED = re.compile(r"\(\(.* for |return \(|, \w+ = \(|\de-0|\*\* \(-")


class _Declutterer(ast.NodeTransformer):
    """Drops the brackets and zeros that `ast.unparse` adds and Black keeps.

    The result is only for printing: it has names that hold source text.
    """

    def visit(self, node: ast.AST) -> Any:
        match self.generic_visit(node):
            case ast.Call(_, [ast.GeneratorExp() as items], []) as call:
                call.args = [_without_brackets(items)]
            case (
                ast.Return(ast.Tuple([_, _, *_]) as items)
                | ast.Assign([ast.Tuple()], ast.Tuple([_, _, *_]) as items)
            ) as statement:
                statement.value = _without_brackets(items)
            case ast.BinOp(
                _, ast.Pow(), ast.UnaryOp(ast.USub(), ast.Constant())
            ) as power:
                power.right = ast.Name(ast.unparse(power.right))
            case ast.Constant(float(number)) if "e-0" in repr(number) and number > 0:
                return ast.Name(repr(number).replace("e-0", "e-"))
        return node


def _without_brackets(items: ast.expr) -> ast.expr:
    return ast.Name(ast.unparse(items)[1:-1])
