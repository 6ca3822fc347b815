"""Drops the statements whose results nothing reads.

The same pass that tidies a body also cuts `build` and `call` out of one program: each
is written whole, and keeps what its own effects depend on.
"""

import ast
from collections.abc import Collection

from codegen.expr.names import free_names, names_in
from codegen.render.python import syntax as py


class Pruner:
    """Prunes one function's body. `kept` are statements wanted for a hidden effect."""

    def __init__(self, kept: Collection[ast.stmt] = ()) -> None:
        self._kept = kept
        self._reads: dict[ast.AST, set[str]] = {}
        # What each loop's next round reads.
        self._carried: dict[ast.For, set[str]] = {}
        self._settled = False
        # The names read after each loop, `append` and copy in the result.
        self.read_after: dict[ast.stmt, set[str]] = {}
        # The names that the result reads before it assigns them.
        self.free: set[str] = set()

    def prune(self, body: list[ast.stmt]) -> list[ast.stmt]:
        # Repeating the whole body, not each loop, keeps deep nests from multiplying.
        while True:
            self._settled, self.free = True, set()
            pruned = self._block(body, self.free)
            if self._settled:
                return pruned

    def _block(self, body: list[ast.stmt], live: set[str]) -> list[ast.stmt]:
        """Return the needed statements; `live` turns from after them to before."""
        needed: list[ast.stmt] = []
        for statement in reversed(body):
            if isinstance(statement, ast.If):
                needed += reversed(self._branch(statement, live))
            elif kept := self._statement(statement, live):
                needed.append(kept)
        return needed[::-1]

    def _statement(self, statement: ast.stmt, live: set[str]) -> ast.stmt | None:
        match statement:
            case ast.For():
                return self._loop(statement, live)
            case ast.Assign([ast.Name(target)], ast.Name(value)) if target == value:
                return None
            case ast.Assign([ast.Name() | ast.Tuple() as target], value):
                assigned = self._names(target)
                if live.isdisjoint(assigned) and statement not in self._kept:
                    return None
                if isinstance(value, ast.Name):
                    self.read_after[statement] = set(live)
                was_read = not live.isdisjoint(assigned)
                live -= assigned
                live |= self._names(value)
                return statement if was_read else ast.Expr(value)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(items), "append"))):
                if items not in live:
                    return None
                self.read_after[statement] = set(live)
        live |= self._names(statement)
        return statement

    def _branch(self, branch: ast.If, live: set[str]) -> list[ast.stmt]:
        live_otherwise = set(live)
        otherwise = self._block(branch.orelse, live_otherwise)
        then = self._block(branch.body, live)
        live |= live_otherwise
        if len(then) == len(otherwise) and py.source(then) == py.source(otherwise):
            return then
        live |= self._names(branch.test)
        if then:
            return [ast.If(branch.test, then, otherwise)]
        return [ast.If(py.negated(branch.test), otherwise, [])]

    def _loop(self, loop: ast.For, live: set[str]) -> ast.stmt | None:
        variables = self._names(loop.target)
        carried = self._carried.setdefault(loop, set())
        inside = live | carried
        body = self._block(loop.body, inside)
        if not body and variables.isdisjoint(inside):
            return None
        target = _without_unread(loop.target, inside)
        inside -= variables
        if not inside <= carried | live:
            carried |= inside
            self._settled = False
        pruned = py.loop(target, loop.iter, body or [ast.Pass()])
        self.read_after[pruned] = live | (carried - variables)
        live |= inside | self._names(loop.iter)
        return pruned

    def _names(self, node: ast.AST) -> set[str]:
        if node not in self._reads:
            self._reads[node] = {
                name.id for name in free_names(node, with_callees=True)
            }
        return self._reads[node]


def _without_unread(target: ast.expr, live: set[str]) -> ast.expr:
    if live.isdisjoint(names_in(target)):
        return py.name("_")
    if isinstance(target, ast.Tuple | ast.List):
        return py.tuple_of(_without_unread(part, live) for part in target.elts)
    return target
