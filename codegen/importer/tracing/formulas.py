"""Collects the expressions that a class's author wrote over its constructor's arguments.

They are only candidates: one is used where it gives the traced value for every instance.
So a spec has the author's own formulas, and no ratio that holds by chance.
"""

import ast
import inspect
import math
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from types import CodeType
from typing import Any, NamedTuple

from codegen.expr.functions import FUNCTIONS
from codegen.importer.tracing.expressions import names_in, parsed

_FUNCTIONS = {name: function.compute for name, function in FUNCTIONS.items()}
_PLAIN_NODES = (
    ast.BinOp,
    ast.BoolOp,
    ast.Compare,
    ast.IfExp,
    ast.List,
    ast.Subscript,
    ast.Tuple,
    ast.UnaryOp,
    ast.Slice,
)
_LARGEST = 60

Scope = dict[str, ast.expr | None]


class Statement(NamedTuple):
    file: str = ""
    lines: range = range(0)
    # The attributes that it sets or adds to.
    attributes: frozenset[str] = frozenset()


class Formula:
    """Reads arguments by name, `__input_NAME.shape`, and `__round0`, `__round1`... of loops."""

    def __init__(
        self,
        tree: ast.expr,
        statement: Statement | None = None,
        role: str | None = None,
        start: tuple[int, int] = (0, 0),
    ) -> None:
        self.tree, self.statement = tree, statement or Statement()
        # Its keyword or position in a call, as in "units", "0" or "shape[1]"; "if" for a test.
        self.role = role
        # Its line and column.
        self.start = start
        self.names = set(names_in(tree)) - _FUNCTIONS.keys()
        self.reads_round = any(name.startswith("__round") for name in self.names)

    @cached_property
    def _code(self) -> CodeType:
        return compile(ast.unparse(self.tree), "<formula>", "eval")

    def value(self, variables: dict[str, Any]) -> Any:
        """Return its value, or `...` if it has none."""
        try:
            # It holds nothing but operators, literals and the functions of a spec.
            return eval(self._code, {"__builtins__": _FUNCTIONS}, variables)
        except (
            ArithmeticError,
            AttributeError,
            LookupError,
            NameError,
            TypeError,
            ValueError,
        ):
            return ...


@cache
def formulas_of(kind: type) -> list[Formula]:
    reader = _Reader(next(iter([*inspect.signature(kind.call).parameters][1:]), ""))  # type: ignore[attr-defined]
    methods = [
        method
        for base in reversed(kind.__mro__)
        if not base.__module__.startswith(
            ("keras.", "tensorflow.", "torch.", "builtins")
        )
        and not base.__module__.endswith("._support")
        for method in vars(base).values()
        if inspect.isfunction(method)
    ]
    order = {"__init__": 0, "build": 1}
    for method in sorted(methods, key=lambda method: order.get(method.__name__, 2)):
        with suppress(OSError, SyntaxError):  # Its source is not to be had.
            reader.method(method)
    return reader.formulas


class _Reader:
    def __init__(self, first_input: str) -> None:
        self.first_input = first_input
        self.formulas: list[Formula] = []
        # Local variables by name, and attributes as `self.NAME`.
        self.scope: Scope = {}
        self.file, self.first_line, self.indent, self.depth = "", 0, 0, 0

    def method(self, method: Any) -> None:
        lines, first = inspect.getsourcelines(method)
        definition = ast.parse(textwrap.dedent("".join(lines))).body[0]
        self.indent = len(lines[0]) - len(lines[0].lstrip())
        # The first parameter may have another name than `self`.
        instance = next(iter(inspect.signature(method).parameters), None)
        for node in ast.walk(definition):
            if (
                isinstance(node, ast.Attribute)
                and getattr(node.value, "id", "") == instance
            ):
                node.value = ast.Name("self")
        self.file, self.first_line = (
            inspect.unwrap(method).__code__.co_filename,
            first - 1,
        )
        self.scope = {k: v for k, v in self.scope.items() if k.startswith("self.")}
        for number, name in enumerate([*inspect.signature(method).parameters][1:]):
            if method.__name__ == "build":
                tensor = name.removesuffix("_shape") if number else self.first_input
                self.scope[name] = parsed(f"__input_{tensor}.shape")
            elif method.__name__ in ("__init__", "call"):
                self.scope[name] = ast.Name(name)
                self.scope[f"{name}.shape"] = parsed(f"__input_{name}.shape")
        self.block(getattr(definition, "body", []))

    def block(self, statements: list[ast.stmt]) -> None:
        for node in statements:
            start, end = self.first_line + node.lineno, self.first_line + (
                node.end_lineno or 0
            )
            statement = Statement(
                self.file, range(start, end + 1), frozenset(_targets(node))
            )
            if isinstance(node, ast.If):
                self.collect(node.test, statement, "if")
                self.branches(node)
            elif isinstance(node, ast.For):
                self.collect(node.iter, statement, None)
                self.enter_loop(node.target, node.iter, statement)
                self.block(node.body)
                self.depth -= 1
            elif isinstance(node, ast.With | ast.Try):
                self.block(node.body)
            elif (
                isinstance(
                    node,
                    ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.Return,
                )
                and node.value
            ):
                self.collect(node.value, statement, None)
                value = (
                    None
                    if isinstance(node, ast.AugAssign)
                    else self.translated(node.value)
                )
                for target in getattr(node, "targets", [getattr(node, "target", None)]):
                    self.assign(target, value)

    def branches(self, node: ast.If) -> None:
        test, before = self.translated(node.test), dict(self.scope)
        self.block(node.body)
        then, self.scope = self.scope, before
        self.block(node.orelse)
        for name, one in then.items():
            other = self.scope.setdefault(name, one)
            if one is not other:
                self.scope[name] = (
                    ast.IfExp(test, one, other)
                    if test and one and other
                    else one or other
                )

    def assign(self, target: ast.expr | None, value: ast.expr | None) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for index, item in enumerate(target.elts):
                if isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts):
                    self.assign(item, value.elts[index])
                else:
                    self.assign(
                        item, value and ast.Subscript(value, ast.Constant(index))
                    )
        elif target is not None:
            self.scope[ast.unparse(target)] = value

    def enter_loop(
        self, target: ast.expr, items: ast.expr, statement: Statement
    ) -> None:
        self.assign(target, self.item_of(items, ast.Name(f"__round{self.depth}")))
        if sequence := self.translated(items):
            self.formulas.append(
                Formula(ast.Call(ast.Name("len"), [sequence], []), statement, None)
            )
        self.depth += 1

    def item_of(self, items: ast.expr, index: ast.expr) -> ast.expr | None:
        unknown = ast.Name("__unknown")
        match items:
            case ast.Call(ast.Name("range"), [_]):
                return index
            case ast.Call(ast.Name("range"), [start, _]):
                return ast.BinOp(index, ast.Add(), self.translated(start) or unknown)
            case ast.Call(ast.Name("enumerate"), [inner]):
                return ast.Tuple([index, self.item_of(inner, index) or unknown])
            case ast.Call(ast.Name("zip"), inner):
                return ast.Tuple([self.item_of(x, index) or unknown for x in inner])
        sequence = self.translated(items)
        return sequence and ast.Subscript(sequence, index)

    def collect(self, node: ast.AST, statement: Statement, role: str | None) -> None:
        """Add an expression and all its parts."""
        if isinstance(node, ast.expr) and (tree := self.translated(node)):
            is_index = any(
                isinstance(x, ast.Slice) for x in [tree, *getattr(tree, "elts", [])]
            )
            if not isinstance(tree, ast.Constant) and not is_index:
                start = self.first_line + node.lineno, self.indent + node.col_offset
                self.formulas.append(Formula(tree, statement, role, start))
        loops = getattr(node, "generators", [])
        for loop in loops:
            self.enter_loop(loop.target, loop.iter, statement)
        for part, part_role in _parts(node, role):
            self.collect(part, statement, part_role)
        self.depth -= len(loops)

    def translated(self, node: ast.expr) -> ast.expr | None:
        """Return the expression over the constructor's arguments, if it is one."""
        try:
            tree: ast.expr = self._translated(node)
        except LookupError:
            return None
        return tree if len(list(ast.walk(tree))) <= _LARGEST else None

    def _translated(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self._translated(item) for item in node]
        if isinstance(node, ast.Name | ast.Attribute):
            text = ast.unparse(node)
            if text in ("math.pi", "np.pi"):
                return ast.Constant(math.pi)
            if tree := self.scope[text]:
                return tree
        elif isinstance(node, ast.Call) and not node.keywords:
            name = ast.unparse(node.func).removeprefix("math.").removeprefix("np.")
            if name in _FUNCTIONS:
                return ast.Call(ast.Name(name), self._translated(node.args), [])
        elif isinstance(node, _PLAIN_NODES):
            return type(node)(
                **{k: self._translated(v) for k, v in ast.iter_fields(node)}
            )
        elif isinstance(node, ast.Constant) or not isinstance(node, ast.expr):
            return node
        raise LookupError


def _parts(node: ast.AST, role: str | None) -> Iterator[tuple[ast.AST, str | None]]:
    if isinstance(node, ast.Call):
        yield from ((argument, str(index)) for index, argument in enumerate(node.args))
        yield from ((keyword.value, keyword.arg) for keyword in node.keywords)
        yield node.func, None
    elif isinstance(node, ast.List | ast.Tuple) and role:
        yield from ((item, f"{role}[{index}]") for index, item in enumerate(node.elts))
    elif isinstance(node, ast.IfExp):
        yield from ((node.test, "if"), (node.body, role), (node.orelse, role))
    else:
        yield from ((part, None) for part in ast.iter_child_nodes(node))


def _targets(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(attr=name, ctx=ast.Store()):
                yield name.strip("_")
            case ast.Attribute(ast.Attribute(attr=name), "add" | "append"):
                yield name.strip("_")
