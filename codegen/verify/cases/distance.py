"""Measures how far parameter values are from taking each branch of a program.

This is the branch distance of search-based testing: `n == 40` is 3 away at n = 37, and
`a and b` is as far as its parts together. Only plain values are computed. A condition
on a shape counts as met either way, so a walk has the last word.
"""

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from math import inf
from typing import Any, NamedTuple

from codegen import limits
from codegen.catalog.tensor import UNKNOWN
from codegen.expr.evaluator import Evaluator
from codegen.expr.kinds import Kind
from codegen.expr.names import free_names
from codegen.findings import FindingsError, Place
from codegen.program.nodes import (
    TRAINING,
    Block,
    Call,
    Expression,
    For,
    If,
    Items,
    Let,
    Object,
    Program,
    Record,
    Step,
    Value,
    all_steps,
    all_values,
)
from codegen.program.param_types import TypeChecker

# A condition and its value, or a loop with several rounds (True) or none (False).
Goal = tuple[If | For | ast.IfExp, bool]
Names = frozenset[str]

# The value of an expression that raises with these parameters, but may not with others.
_FAILED = object()


class Distance(NamedTuple):
    size: float
    # The model's parameters that could shorten it.
    names: Names = frozenset()


MET, NEVER = Distance(0), Distance(inf)


class Distances(NamedTuple):
    # A goal that is left out cannot be reached with any parameters.
    to: dict[Goal, Distance]
    # The steps that were run to find them.
    work: int


def measure(
    program: Program, checker: TypeChecker, params: Mapping[str, Any]
) -> Distances:
    """Return the distance to each goal from `params`, which hold every parameter."""
    run = _Run(checker)
    given = {name: _known(value, frozenset([name])) for name, value in params.items()}
    with suppress(_TooLongError):
        for body in (program.model, *(entry.body for entry in program.entry_points)):
            run.block(body, given, MET)
    return Distances(run.distances, run.work)


def _away(size: float, names: Names) -> Distance:
    return MET if not size else Distance(size, names) if names else NEVER


def _all_of(*parts: Distance) -> Distance:
    size = sum(part.size for part in parts)
    return NEVER if size == inf else _away(size, _union(p.names for p in parts))


def _any_of(*parts: Distance) -> Distance:
    return _away(min(part.size for part in parts), _union(p.names for p in parts))


def _union(names: Iterable[Names]) -> Names:
    return frozenset().union(*names)


class _Known(NamedTuple):
    """A value, the parameters that it depends on, and its distance to each truth value."""

    value: Any
    names: Names
    to_true: Distance
    to_false: Distance

    def to(self, truth: bool) -> Distance:
        return self.to_true if truth else self.to_false

    def depending_on(self, names: Names) -> "_Known":
        step = _away(1, names)
        ways = _any_of(self.to_true, step), _any_of(self.to_false, step)
        return _Known(self.value, self.names | names, *ways)


def _known(value: Any, names: Names = frozenset(), gap: float = 1) -> _Known:
    """`gap` is the distance to the truth value that `value` does not have."""
    if value is UNKNOWN:
        return _Known(value, names, MET, MET)
    other = _away(gap, names)
    if value is _FAILED:
        return _Known(value, names, other, other)
    return _Known(value, names, *((MET, other) if value else (other, MET)))


def _chosen(condition: _Known, then: _Known, otherwise: _Known) -> _Known:
    """Return `then if condition else otherwise`."""
    value = (then if condition.value else otherwise).value
    if condition.value is UNKNOWN or condition.value is _FAILED:
        value = condition.value
    ways = (
        _any_of(
            _all_of(condition.to_true, then.to(truth)),
            _all_of(condition.to_false, otherwise.to(truth)),
        )
        for truth in (True, False)
    )
    return _Known(value, condition.names | then.names | otherwise.names, *ways)


Variables = dict[str, _Known]


class _TooLongError(Exception):
    pass


class _Run:
    """Runs both arms of every `if`, each with the distance to it as its `path`."""

    def __init__(self, checker: TypeChecker) -> None:
        self.distances: dict[Goal, Distance] = {}
        self.work = 0
        self._checker = checker
        self._evaluator = Evaluator()

    def block(self, block: Block, given: Variables, path: Distance) -> None:
        tensors = (
            name for name, kind in block.variables.items() if kind is not Kind.VALUE
        )
        variables = dict.fromkeys([*tensors, TRAINING], _known(UNKNOWN))
        for each in block.parameters:
            default = self._checker.default(each)
            variables[each.name] = given.get(each.name) or _known(default)
        self._steps(block.steps, variables, block, path)

    def _steps(
        self, steps: Sequence[Step], variables: Variables, block: Block, path: Distance
    ) -> None:
        self.work += len(steps) or 1
        if self.work > 2 * limits.MAX_STEPS_RUN:
            raise _TooLongError
        for step in steps if path != NEVER else ():
            match step:
                case Let(name) if block.variables[name] is Kind.VALUE:
                    variables[name] = self._value(step.value, variables, path)
                case Call(layer) if _holds_branches(layer):
                    self._value(layer, variables, path)
                case If():
                    self._if(step, variables, block, path)
                case For():
                    self._for(step, variables, block, path)

    def _note(self, goal: Goal, distance: Distance) -> None:
        if distance != NEVER:
            self.distances[goal] = _any_of(distance, self.distances.get(goal, NEVER))

    def _if(self, step: If, variables: Variables, block: Block, path: Distance) -> None:
        condition = self._value(step.condition, variables, path)
        then, otherwise = dict(variables), dict(variables)
        ways = (True, step.then, then), (False, step.otherwise, otherwise)
        for way, steps, own in ways:
            inside = _all_of(path, condition.to(way))
            self._note((step, way), inside)
            self._steps(steps, own, block, inside)
        unset = _known(_FAILED, condition.names)
        for name in _values_assigned(step, block):
            arms = then.get(name, unset), otherwise.get(name, unset)
            variables[name] = _chosen(condition, *arms)

    def _for(
        self, step: For, variables: Variables, block: Block, path: Distance
    ) -> None:
        over = self._value(step.over, variables, path)
        rounds = self._attempt(lambda: self._rounds(step, over.value))
        if over.value is UNKNOWN:
            self._note((step, True), path)
            rounds = []
        else:
            rounds = [] if rounds is _FAILED else rounds
            several = _away(max(0, 2 - len(rounds)), over.names)
            self._note((step, True), _all_of(path, several))
            self._note((step, False), _all_of(path, _away(len(rounds), over.names)))
            path = _all_of(path, _away(not rounds, over.names))
        # What the body assigns depends on the number of rounds, inside it and after it.
        assigned = _values_assigned(step, block)
        for items in rounds or [None]:
            own = variables if items is not None else dict(variables)
            for name in filter(own.__contains__, assigned):
                own[name] = own[name].depending_on(over.names)
            for name in step.assigns:
                own[name] = _known((items or {}).get(name, UNKNOWN), over.names)
            self._steps(step.body, own, block, path)
        for name in assigned:
            held = variables.get(name, _known(_FAILED))
            held = _known(UNKNOWN, held.names) if over.value is UNKNOWN else held
            variables[name] = held.depending_on(over.names | own.get(name, held).names)

    def _rounds(self, step: For, over: Any) -> list[dict[str, Any]]:
        evaluator, place = self._evaluator, step.place
        return [
            evaluator.unpack(step.variables, item, place) if step.variables else {}
            for item in evaluator.rounds(over, place)
        ]

    def _value(self, value: Value, variables: Variables, path: Distance) -> _Known:
        if isinstance(value, Expression):
            return self._expression(value.tree, variables, value.place, path)
        written: Mapping[Any, Value]
        if isinstance(value, Object):
            written = {**value.arguments, **({"": value.first} if value.first else {})}
        else:
            written = (
                dict(enumerate(value.items))
                if isinstance(value, Items)
                else value.entries
            )
        parts = {
            key: self._value(part, variables, path) for key, part in written.items()
        }
        plain: Any = {key: part.value for key, part in parts.items()}
        match value:
            case Object(Block() as block):
                self.block(block, parts, path)
                plain = UNKNOWN
            case Object(Record() as record):
                plain = self._checker.record(record, plain)
            case Object():
                plain = UNKNOWN
            case Items():
                plain = (tuple if value.is_tuple else list)(plain.values())
        return _known(plain, _union(part.names for part in parts.values()))

    def _expression(
        self, tree: ast.expr, variables: Variables, place: Place, path: Distance
    ) -> _Known:
        def part(node: ast.expr) -> _Known:
            return self._expression(node, variables, place, path)

        match tree:
            case ast.Constant(constant):
                return _known(constant)
            case ast.Name(name) if name in variables:
                return variables[name]
            case ast.UnaryOp(ast.Not(), operand):
                return _chosen(part(operand), _known(False), _known(True))
            case ast.IfExp(test, body, otherwise):
                condition = part(test)
                for way in (True, False):
                    self._note((tree, way), _all_of(path, condition.to(way)))
                return _chosen(condition, part(body), part(otherwise))
            case ast.BoolOp(operator, operands):
                return _joined([*map(part, operands)], isinstance(operator, ast.And))
        read = {name: variables.get(name, _known(_FAILED)) for name in _names(tree)}
        values = {name: known.value for name, known in read.items()}
        value = _FAILED
        if not any(each is _FAILED for each in values.values()):
            value = self._attempt(lambda: self._evaluator.evaluate(tree, values, place))
        gap = 1.0
        if isinstance(tree, ast.Compare) and isinstance(value, bool):
            sides = [part(side).value for side in (tree.left, *tree.comparators)]
            gap = _gap(tree, value, sides)
        return _known(value, _union(known.names for known in read.values()), gap)

    @staticmethod
    def _attempt(compute: Callable[[], Any]) -> Any:
        try:
            return compute()
        except FindingsError:
            return _FAILED


def _joined(operands: list[_Known], is_and: bool) -> _Known:
    """Return the `and` or the `or` of the operands."""
    result = operands[-1]
    for one in reversed(operands[:-1]):
        result = _chosen(one, result, one) if is_and else _chosen(one, one, result)
    every = _all_of(*(one.to(is_and) for one in operands))
    some = _any_of(*(one.to(not is_and) for one in operands))
    return _Known(
        result.value, result.names, *((every, some) if is_and else (some, every))
    )


def _gap(tree: ast.Compare, holds: bool, sides: list[Any]) -> float:
    """Return how far a comparison of the values `sides` is from its other result."""
    if not all(type(side) in (int, float) and abs(side) < 2**63 for side in sides):
        return 1
    gaps = [
        _gap_between(left, operator, right, not holds)
        for operator, (left, right) in zip(tree.ops, pairwise(sides), strict=True)
    ]
    return (min(gaps) if holds else sum(gaps)) or 1


def _gap_between(left: float, operator: ast.cmpop, right: float, wanted: bool) -> float:
    """Return by how much two numbers must move for a comparison to give `wanted`."""
    step = 1 if isinstance(left - right, int) else 1e-6
    lower, higher = max(0, left - right + step), max(0, right - left + step)
    gaps: dict[type[ast.cmpop], tuple[float, float]] = {
        ast.Lt: (max(0, right - left), lower),
        ast.LtE: (higher, max(0, left - right)),
        ast.Gt: (max(0, left - right), higher),
        ast.GtE: (lower, max(0, right - left)),
        ast.Eq: (min(lower, higher), abs(left - right)),
        ast.NotEq: (abs(left - right), min(lower, higher)),
    }
    return gaps.get(type(operator), (1, 1))[wanted]


@lru_cache(4096)
def _names(tree: ast.expr) -> set[str]:
    return {name.id for name in free_names(tree)}


@lru_cache(4096)
def _values_assigned(step: If | For, block: Block) -> set[str]:
    names = (name for each in all_steps([step]) for name in each.assigns)
    return {name for name in names if block.variables.get(name) is Kind.VALUE}


@lru_cache(4096)
def _holds_branches(layer: Object) -> bool:
    """Whether making and calling it may test a condition or run a loop."""
    for value in all_values(layer):
        match value:
            case Expression(tree) if any(type(x) is ast.IfExp for x in ast.walk(tree)):
                return True
            case Object(Block(steps=steps)) if any(
                isinstance(step, If | For | Let)
                or (isinstance(step, Call) and _holds_branches(step.layer))
                for step in steps
            ):
                return True
    return False
