"""Drops the statements whose results nothing reads.

This is also how one block becomes both `build` and `call`: each is written with all of
the steps, and keeps only those that it needs.
"""

import ast
from collections.abc import Collection

from codegen.expr.names import free_names, names_in
from codegen.render.python import syntax as py


class Pruner:
    """Prunes one function's body. `kept` statements stay for their side effects."""

    def __init__(self, kept: Collection[ast.stmt] = ()) -> None:
        self._kept = kept
        self._reads: dict[ast.AST, set[str]] = {}
        # What each loop's next round reads.
        self._carried: dict[ast.For, set[str]] = {}
        self._is_stable = False
        # The names read after each statement of the result.
        self.read_after: dict[ast.stmt, set[str]] = {}
        # The names that the result reads before it assigns them.
        self.free: set[str] = set()

    def prune(self, body: list[ast.stmt]) -> list[ast.stmt]:
        # Repeating the whole body, not each loop, keeps deep nests from multiplying.
        while True:
            self._is_stable, self.free = True, set()
            pruned = self._block(body, self.free)
            if self._is_stable:
                return pruned

    def _block(self, body: list[ast.stmt], live: set[str]) -> list[ast.stmt]:
        """Return the needed statements, and update `live` to what is read before them."""
        needed: list[ast.stmt] = []
        for statement in reversed(body):
            after = set(live)
            if isinstance(statement, ast.If):
                needed += reversed(self._branch(statement, live))
            elif kept := self._statement(statement, live):
                needed.append(kept)
                self.read_after[kept] = after | self.read_after.get(kept, after)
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
                was_read = not live.isdisjoint(assigned)
                live -= assigned
                live |= self._names(value)
                return statement if was_read else ast.Expr(value)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(items), "append"))):
                if items not in live:
                    return None
        live |= self._names(statement)
        return statement

    def _branch(self, branch: ast.If, live: set[str]) -> list[ast.stmt]:
        after, live_otherwise = set(live), set(live)
        otherwise = self._block(branch.orelse, live_otherwise)
        then = self._block(branch.body, live)
        live |= live_otherwise
        if len(then) == len(otherwise) and py.source(then) == py.source(otherwise):
            return then
        live |= self._names(branch.test)
        if then:
            pruned = ast.If(branch.test, then, otherwise)
        else:
            pruned = ast.If(py.opposite(branch.test), otherwise, [])
        self.read_after[pruned] = after
        return [pruned]

    def _loop(self, loop: ast.For, live: set[str]) -> ast.stmt | None:
        variables = self._names(loop.target)
        carried = self._carried.setdefault(loop, set())
        inside = live | carried
        body = self._block(loop.body, inside)
        if not body and variables.isdisjoint(inside):
            return None
        target = without_unread(loop.target, inside)
        inside -= variables
        if not inside <= carried | live:
            carried |= inside
            self._is_stable = False
        pruned = py.loop(target, loop.iter, body or self._block([ast.Pass()], set()))
        self.read_after[pruned] = carried - variables
        live |= inside | self._names(loop.iter)
        return pruned

    def _names(self, node: ast.AST) -> set[str]:
        if node not in self._reads:
            self._reads[node] = {
                name.id for name in free_names(node, with_callees=True)
            }
        return self._reads[node]


def without_unread(target: ast.expr, live: set[str]) -> ast.expr:
    if live.isdisjoint(names_in(target)):
        return py.name("_")
    if isinstance(target, ast.Tuple | ast.List):
        return py.tuple_of(without_unread(part, live) for part in target.elts)
    return target
