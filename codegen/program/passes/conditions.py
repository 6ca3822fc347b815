"""Conditions on plain values, which say when a step runs or a variable is read."""

import ast
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from codegen.expr.functions import method_of, tested_types
from codegen.expr.kinds import Kind, arguments_of
from codegen.expr.names import dotted_name, free_names, tested_for_none
from codegen.program.nodes import (
    Block,
    Expression,
    For,
    If,
    Value,
    all_steps,
    all_values,
    nodes_of,
)
from codegen.program.passes.bodies import values_of
from codegen.program.passes.dataflow import Nesting
from codegen.program.passes.reads import reads

# More alternatives than this would make no readable condition.
_MAX_ALTERNATIVES = 4
_OPPOSITES: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.NotEq,
    ast.In: ast.NotIn,
    ast.Is: ast.IsNot,
}
_OPPOSITES |= {right: left for left, right in _OPPOSITES.items()}


class Test(NamedTuple):
    """A condition and its opposite, as Python source."""

    source: str
    opposite: str
    names: frozenset[str]

    def negated(self) -> "Test":
        return Test(self.opposite, self.source, self.names)


# Tests that all hold. A later one may be valid only where the earlier ones hold.
Path = tuple[Test, ...]


class When(NamedTuple):
    """Holds on any of its paths. If it is not exact, it may hold on too many."""

    paths: frozenset[Path]
    is_exact: bool = True

    def given(self, known: Path) -> "When":
        """Return what is left of it where `known` holds."""
        paths = _compatible(self.paths, known)
        return any_of(
            (tuple(test for test in path if test not in known) for path in paths),
            self.is_exact,
        )

    def under(self, tests: Path) -> "When":
        """Return when both `tests` and this hold."""
        paths = _compatible(self.paths, tests)
        joined = frozenset(tuple(dict.fromkeys((*tests, *path))) for path in paths)
        return When(joined, self.is_exact or not joined)

    def inexact(self) -> "When":
        return When(self.paths, is_exact=not self.paths)

    def without(self, names: Collection[str]) -> "When":
        """Return it with each path cut off at its first test of `names`."""
        paths = {_before_test_of(names, path) for path in self.paths}
        return self if paths == self.paths else any_of(paths, is_exact=False)

    def ignoring(self, test: Test) -> "When":
        """Return when it holds for at least one outcome of `test`."""
        paths = {
            tuple(t for t in p if t not in (test, test.negated())) for p in self.paths
        }
        return self if paths == self.paths else any_of(paths, is_exact=False)

    def __or__(self, other: "When") -> "When":
        if ALWAYS in (self, other):
            return ALWAYS
        both = any_of(self.paths | other.paths, self.is_exact and other.is_exact)
        # An exact side that covers the other is all there is to say.
        covering = (x for x in (self, other) if x.is_exact and x.paths == both.paths)
        return next(covering, both)


ALWAYS = When(frozenset({()}))
NEVER = When(frozenset())


def any_of(alternatives: Iterable[Path], is_exact: bool = True) -> When:
    """Return the simplest form of a choice of paths."""
    paths = set(alternatives)
    for path in sorted(paths):
        for position, test in enumerate(path):
            before, after = path[:position], path[position + 1 :]
            other = test.negated()
            if not paths.isdisjoint({(*before, other, *after), (*before, other)}):
                return any_of(paths - {path} | {(*before, *after)}, is_exact)
    kept = {path for path in paths if not any({*other} < {*path} for other in paths)}
    if len(kept) > _MAX_ALTERNATIVES:
        return When(ALWAYS.paths, is_exact=False)
    return When(frozenset(kept), is_exact or not kept)


def negated(condition: ast.expr) -> ast.expr:
    """Return a condition that holds where this one does not."""
    match condition:
        case ast.Compare(left, [operator], right) if type(operator) in _OPPOSITES:
            return ast.Compare(left, [_OPPOSITES[type(operator)]()], right)
        case ast.UnaryOp(ast.Not(), operand):
            return operand
    return ast.UnaryOp(ast.Not(), condition)


def parsed(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def conjunction(path: Path) -> str:
    return " and ".join(f"({test.source})" for test in path) or "True"


class BlockConditions:
    """The tests that one block's conditions and loops stand for."""

    def __init__(self, block: Block) -> None:
        self.block = block
        self._tests: dict[If | For, Test | None] = {}
        self._assigned: dict[If | For, frozenset[str]] = {}
        # The written order of the tests, by their source.
        self._positions: dict[str, int] = {}
        # Source text does not say which function of the spec, or of the user, it calls.
        self._callees = {
            node.func.id: node.func
            for node in nodes_of(*values_of(block))
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        }
        for step in all_steps(block.steps):
            if isinstance(step, If | For):
                test = self._tests[step] = self._header_test(step)
                for source in (test.source, test.opposite) if test else ():
                    self._positions.setdefault(source, len(self._positions))

    def test_of(self, step: If | For) -> Test | None:
        """Return when `then` is taken or a loop has rounds; None if that reads a tensor."""
        return self._tests[step]

    def assigned_in(self, step: If | For) -> frozenset[str]:
        if step not in self._assigned:
            names = (name for each in all_steps([step]) for name in each.assigns)
            self._assigned[step] = frozenset(names)
        return self._assigned[step]

    def known(self, nesting: Nesting) -> Path:
        """Return the tests that hold everywhere inside these conditions and loops."""
        return tuple(
            test if holds else test.negated()
            for step, holds in nesting
            if (test := self._tests[step])
            and test.names.isdisjoint(self.assigned_in(step))
        )

    def expression(self, when: When) -> ast.expr:
        """Return it as Python, with the tests in their written order."""

        def order(path: Path) -> tuple[list[int], Path]:
            last = len(self._positions)
            return [self._positions.get(test.source, last) for test in path], path

        return self.parse(" or ".join(map(conjunction, sorted(when.paths, key=order))))

    def parse(self, source: str) -> ast.expr:
        """Return the expression for source text that was made from the block's own."""
        tree = parsed(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Call):
                node.func = self._callees.get(dotted_name(node.func) or "", node.func)
        return tree

    def test(self, tree: ast.expr) -> Test:
        names = (read.name.id for read in reads(Expression(tree, self.block.place)))
        return Test(ast.unparse(tree), ast.unparse(negated(tree)), frozenset(names))

    def reads_tensor(self, test: Test) -> bool:
        """Whether it needs more of a tensor than whether an optional input is given."""
        kinds = self.block.variables
        tensors = {n for n in test.names if kinds.get(n, Kind.VALUE) is not Kind.VALUE}
        if not tensors or not tensors.issubset(self.block.optional):
            return bool(tensors)
        tree = parsed(test.source)
        tested = {tested_for_none(node) for node in ast.walk(tree)}
        return any(n.id in tensors and n.node not in tested for n in free_names(tree))

    def parts(self, *values: Value | None) -> Iterator[tuple[ast.expr, Path]]:
        """Yield each part of the values after its own parts, with when it is evaluated.

        A comprehension is one part, beside what its first loop runs over.
        """
        for value in all_values(*values):
            if isinstance(value, Expression):
                yield from self._parts(value.tree, ())

    def _parts(self, tree: ast.expr, path: Path) -> Iterator[tuple[ast.expr, Path]]:
        match tree:
            case ast.IfExp(condition, one, other):
                test = self.test(condition)
                yield from self._parts(condition, path)
                yield from self._parts(one, (*path, test))
                yield from self._parts(other, (*path, test.negated()))
            case ast.BoolOp(operator, operands):
                inside = path
                for operand in operands:
                    yield from self._parts(operand, inside)
                    test = self.test(operand)
                    inside += (
                        test if isinstance(operator, ast.And) else test.negated(),
                    )
            case ast.ListComp(_, clauses) | ast.GeneratorExp(_, clauses):
                yield from self._parts(clauses[0].iter, path)
            case ast.Call(_, [value, _]) if tested_types(tree):
                yield from self._parts(value, path)
            case ast.Call():
                if method := method_of(tree):
                    yield from self._parts(method.value, path)
                for argument in arguments_of(tree):
                    yield from self._parts(argument, path)
            case _:
                for part in ast.iter_child_nodes(tree):
                    if isinstance(part, ast.expr):
                        yield from self._parts(part, path)
        yield tree, path

    def _header_test(self, step: If | For) -> Test | None:
        if isinstance(step, If):
            test = self.test(step.condition.tree)
        else:
            some, none = map(parsed, has_items(step.over.tree))
            test = self.test(some)._replace(opposite=ast.unparse(none))
        # A shape is known only once its tensor is made, so it cannot be tested earlier.
        return None if self.reads_tensor(test) else test


def has_items(over: ast.expr) -> tuple[str, str]:
    """Return the conditions that a loop over it has rounds, and that it has none."""
    match over:
        case ast.Call(
            ast.Name("enumerate" | "list" | "reversed" | "tuple"), [inner, *_]
        ):
            return has_items(inner)
        case ast.Call(ast.Name("range"), [ast.Call(ast.Name("len"), [inner])]):
            return has_items(inner)
        case ast.Call(ast.Name("range"), [stop]):
            return has_items(ast.Call(over.func, [ast.Constant(0), stop], []))
        case ast.Call(ast.Name("range"), [start, stop]):
            first, last = ast.unparse(start), ast.unparse(stop)
            return f"({last}) > ({first})", f"({last}) <= ({first})"
        case ast.Call(ast.Name("zip"), [_, *_] as lists):
            some, none = zip(*map(has_items, lists), strict=True)
            return " and ".join(some), " or ".join(none)
        case ast.GeneratorExp(item, clauses):
            over = ast.ListComp(item, clauses)
    return f"({ast.unparse(over)})", f"not ({ast.unparse(over)})"


def _compatible(paths: Iterable[Path], tests: Path) -> Iterator[Path]:
    contradictions = {test.negated() for test in tests}
    return filter(contradictions.isdisjoint, paths)


def _before_test_of(names: Collection[str], path: Path) -> Path:
    stale = (n for n, test in enumerate(path) if not test.names.isdisjoint(names))
    return path[: next(stale, len(path))]
