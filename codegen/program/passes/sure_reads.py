"""Finds the reads whose tensors all reach an expression's result, at any parameters.

Only the forms listed here count. Any other may leave a tensor out, as `[a, b][k]` does.
"""

import ast
from collections.abc import Callable, Mapping
from typing import NamedTuple

from codegen.expr.functions import Returns, result_of
from codegen.expr.kinds import (
    Kind,
    arguments_of,
    comprehension_scope,
    kind_of,
    loop_kinds,
)
from codegen.expr.names import free_names, keras_function, names_in, own_function
from codegen.program.passes.conditions import has_items, parsed


class SureReads(NamedTuple):
    """The arms of `a if c else b` both count: the caller knows when each is taken."""

    kinds: Mapping[str, Kind]
    # Whether some parameters may make a condition true.
    may_hold: Callable[[ast.expr], bool]
    # The variables of the enclosing comprehensions.
    bound: frozenset[str] = frozenset()

    def of(self, *trees: ast.expr) -> set[ast.Name]:
        return {name for tree in trees for name in self._of(tree)}

    def _of(self, tree: ast.expr) -> set[ast.Name]:
        match tree:
            case ast.Name():
                return {tree}
            case ast.List(items) | ast.Tuple(items):
                return self.of(*items)
            case ast.Starred(operand) | ast.UnaryOp(_, operand):
                return self.of(operand)
            case ast.BinOp(left, ast.Mult(), right) if self._is_list(tree):
                repeated, count = (
                    (left, right) if self._is_list(left) else (right, left)
                )
                is_sure = self._never(f"({ast.unparse(count)}) < 1")
                return self.of(repeated) if is_sure else set()
            case ast.BinOp(left, _, right):
                return self.of(left, right)
            case ast.IfExp(_, one, other):
                return self._of_arms(self.of(one), self.of(other))
            case ast.Subscript(whole, index) if self._keeps_source(whole, index):
                return self.of(whole, index)
            case ast.Call() if self._reads_arguments(tree):
                return self.of(*arguments_of(tree))
            case ast.ListComp(item, clauses) | ast.GeneratorExp(item, clauses):
                return self._of_comprehension(item, clauses)
        return set()

    def _of_arms(self, one: set[ast.Name], other: set[ast.Name]) -> set[ast.Name]:
        if not self.bound:
            return one | other
        in_both = {name.id for name in one} & {name.id for name in other}
        return {name for name in one | other if name.id in in_both}

    def _keeps_source(self, whole: ast.expr, index: ast.expr) -> bool:
        """Whether it takes a part of one result, and not some of several results."""
        if isinstance(whole, ast.Call) and keras_function(whole.func):
            return not (self._is_list(whole) and isinstance(index, ast.Slice))
        if isinstance(whole, ast.Dict) or self._is_list(whole):
            return False
        # An item of a nested list passes for a tensor, but takes no tuple as an index.
        return isinstance(index, ast.Tuple) or not any(free_names(index))

    def _reads_arguments(self, call: ast.Call) -> bool:
        match call:
            case ast.Call(ast.Name("zip"), lists):
                lengths = (f"len(list({ast.unparse(each)}))" for each in lists)
                return len(lists) < 2 or self._never(f"not {' == '.join(lengths)}")
        # A function of the user's own may ignore any of them.
        return result_of(call) is not Returns.LENGTH and not own_function(call)

    def _of_comprehension(
        self, item: ast.expr, clauses: list[ast.comprehension]
    ) -> set[ast.Name]:
        if not clauses:
            return self.of(item)
        first, *others = clauses
        if first.ifs:
            return set()
        own = loop_kinds(first.target, first.iter, self.kinds)
        inside = self._replace(
            kinds=comprehension_scope([first], self.kinds),
            bound=self.bound.union(own),
        )._of_comprehension(item, others)
        tensors = {name for name, kind in own.items() if kind is not Kind.VALUE}
        found = set()
        if tensors <= {name.id for name in inside}:
            found |= self.of(first.iter)
        outer = {name for name in inside if name.id not in own}
        if outer and self._never(has_items(first.iter)[1]):
            found |= outer
        return found

    def _is_list(self, tree: ast.expr) -> bool:
        return kind_of(tree, self.kinds) is Kind.TENSORS

    def _never(self, source: str) -> bool:
        condition = parsed(source)
        is_testable = self.bound.isdisjoint(names_in(condition))
        return is_testable and not self.may_hold(condition)
