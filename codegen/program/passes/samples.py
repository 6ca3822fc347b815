"""Tells whether a condition can hold, by trying sample values of the parameters.

The samples of a model's parameter are the edge cases that its type and bounds allow,
and the values around those that it is compared with. A block's parameters get what
its callers compute from theirs.
"""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import islice
from typing import Any

from codegen.catalog.tensor import UNKNOWN, Tensor
from codegen.expr.definitions import definition_of
from codegen.expr.functions import method_of
from codegen.expr.kinds import Kind
from codegen.findings import FindingsError
from codegen.program.interpret.tensor_evaluator import TensorEvaluator
from codegen.program.nodes import (
    TRAINING,
    Block,
    Expression,
    For,
    If,
    Items,
    Let,
    Object,
    Parameter,
    Producer,
    Program,
    Step,
    Value,
    all_values,
)
from codegen.program.param_types import TypeChecker, constant
from codegen.program.passes.bodies import callees_first
from codegen.program.passes.conditions import (
    BlockConditions,
    Path,
    Test,
    conjunction,
)
from codegen.program.passes.dataflow import Nesting, nested_steps
from codegen.program.passes.parameter_samples import Fields, ParameterSamples
from codegen.program.passes.reads import reads

Variables = dict[str, Any]
Definition = Parameter | Let | For | None

# Past any of these limits, the answer is unknown.
_MAX_NAMES = 24
_MAX_COMBINATIONS = 3_000
_MAX_EVALUATIONS = 100_000
_MAX_ROUNDS = 4


class _TooMuchWorkError(Exception):
    pass


class _Index:
    """Where one block's variables are assigned."""

    def __init__(self, block: Block) -> None:
        self.conditions = BlockConditions(block)
        self.nestings = dict(nested_steps(block.steps))
        self.positions = {step: n for n, step in enumerate(self.nestings)}
        self.parameters = {each.name: each for each in block.parameters}
        self.assignments: dict[str, list[Step]] = defaultdict(list)
        self.appends: dict[str, list[Step]] = defaultdict(list)
        for step in self.nestings:
            for name in step.assigns:
                self.assignments[name].append(step)
            if isinstance(step, Producer) and step.target.append:
                self.appends[step.target.append].append(step)

    def definition(self, name: str, at: Step) -> Definition:
        """Return the one thing that gives `name` its value at a step, if there is one."""
        steps = self.assignments[name]
        for loop, _ in reversed(self.nestings[at]):
            if name in loop.assigns and isinstance(loop, For):
                return loop if all(isinstance(s, For) for s in steps) else None
        if name in self.parameters:
            return None if steps else self.parameters[name]
        if self.appends[name]:
            return None if steps else self._appended(name, at)
        match steps, self.conditions.block.variables.get(name):
            case [Let() as let], Kind.VALUE:
                return let
        return None

    def _appended(self, name: str, at: Step) -> Let | None:
        """Return a `let` for a list as long as a list of tensors is at a step."""
        around = {step for step, _ in self.nestings[at] if isinstance(step, For)}
        parts = []
        for step in self.appends[name][:_MAX_NAMES]:
            if not around.isdisjoint(outer for outer, _ in self.nestings[step]):
                return None
            if self.positions[step] < self.positions[at]:
                parts.append(f"*[0 for _ in [0] {_clauses(self.nestings[step])}]")
        if self.appends[name][_MAX_NAMES:]:
            return None
        items = self.conditions.parse(f"[{', '.join(parts)}]")
        return Let(name, Expression(items, at.place), at.place)


def _clauses(nesting: Nesting) -> str:
    """Return the clauses of a comprehension that runs as these steps do."""
    clauses = []
    for step, holds in nesting:
        if isinstance(step, If):
            condition = ast.unparse(step.condition.tree)
            clauses.append(f"if ({condition})" if holds else f"if not ({condition})")
        else:
            target = ast.unparse(step.variables) if step.variables else "_"
            clauses.append(f"for {target} in ({ast.unparse(step.over.tree)})")
    return " ".join(clauses)


class Samples:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._checker = TypeChecker({each.name: each for each in program.records})
        self._of_parameter = ParameterSamples(program, self._checker)
        self._index = cache(_Index)
        self._arguments = cache(self._find_arguments)
        self._combinations = cache(self._find_combinations)
        self._answers: dict[object, list[Any]] = {}
        self._evaluator = TensorEvaluator()
        self._evaluations = 0
        self._field_types: dict[str, list[str]] = defaultdict(list)
        for field in (field for record in program.records for field in record.fields):
            self._field_types[field.name].append(ast.unparse(field.annotation))

    def conditions(self, block: Block) -> BlockConditions:
        return self._index(block).conditions

    def is_fixed(self, name: str, block: Block) -> bool:
        """Whether at most one step or parameter gives the variable its value."""
        index = self._index(block)
        sources = len(index.assignments[name]) + (name in index.parameters)
        return sources <= 1 and not index.appends[name]

    def may_hold_type(self, word: str, tree: ast.expr, block: Block) -> bool:
        """Whether a value may be or contain a "None" or a "dict", going by types alone.

        This is far quicker than trying samples, and spares most of those.
        """
        pending, seen = [tree], set[str]()
        index = self._index(block)
        while pending:
            match part := pending.pop():
                case ast.Attribute(_, field):
                    if any(word in each for each in self._field_types[field]):
                        return True
                case ast.Name(name) if name not in seen:
                    seen.add(name)
                    declared = index.parameters.get(name)
                    if len(seen) > _MAX_NAMES or (
                        declared and word in ast.unparse(declared.annotation)
                    ):
                        return True
                    steps = index.assignments[name]
                    if block.variables.get(name) is Kind.VALUE:
                        pending += [self._tree(s.values[0]) for s in steps[:_MAX_NAMES]]
                case ast.Constant(value):
                    if type(value).__name__.startswith(word):
                        return True
                case ast.Dict() if word == "dict":
                    return True
                case ast.Call() if definition_of(part) or method_of(part):
                    return True
                case _:
                    parts = ast.iter_child_nodes(part)
                    pending += (
                        getattr(x, "iter", x)
                        for x in parts
                        if not isinstance(x, ast.keyword)
                    )
        return False

    def can_hold(self, path: Path, block: Block, at: Step) -> bool | None:
        """Whether some parameters reach the step with `path` true; None if unknown."""
        index = self._index(block)
        known = index.conditions.known(index.nestings[at])
        if any(test.negated() in (*known, *path) for test in path):
            return False
        values = self.values(index.conditions.parse(conjunction(path)), block, at)
        if any(value is not UNKNOWN and value for value in values):
            return True
        return None if any(value is UNKNOWN for value in values) else False

    def values(self, tree: ast.expr, block: Block, at: Step) -> list[Any]:
        """Return what an expression gives at a step, for the samples that reach it."""
        try:
            return self._values(tree, block, at, frozenset())
        except _TooMuchWorkError:
            return [UNKNOWN]

    def _values(
        self, tree: ast.expr, block: Block, at: Step, fields: Fields
    ) -> list[Any]:
        """`fields` are those that a block which gets the value reads of its records."""
        index = self._index(block)
        names = _names(Expression(tree, at.place))
        definitions = self._definitions(names, index, at)
        known = index.conditions.known(index.nestings[at])
        tests: dict[Test, None] = {}
        # A test of other variables would only multiply the combinations.
        for test in known * 2:
            more = self._definitions(test.names, index, at)
            if not more.keys().isdisjoint(definitions):
                tests[test] = None
                definitions |= more
        key = block, ast.dump(tree), fields, *tests, *definitions.items()
        if key not in self._answers:
            reached = [index.conditions.parse(test.source) for test in tests]
            steps = (d for d in definitions.values() if isinstance(d, Step))
            trees = [tree, *reached, *(self._tree(step.values[0]) for step in steps)]
            nodes = (node for each in trees for node in ast.walk(each))
            fields |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
            rows = self._combinations((*definitions.items(),), block, fields)
            # A switch that a shape decides is still either on or off in all the tests.
            for name in sorted({*_switches(reached)}.difference(names)):
                rows = _limited(
                    row | {name: value}
                    for row in rows
                    for value in (
                        (True, False) if row[name] is UNKNOWN else [row[name]]
                    )
                )
            self._answers[key] = [
                value
                for row in rows
                if all(any(self._evaluated(each, row)) for each in reached)
                for value in self._evaluated(tree, row)
            ]
        return self._answers[key]

    def _definitions(
        self, names: Iterable[str], index: _Index, at: Step
    ) -> dict[str, Definition]:
        """Return what the names depend on, each after what it depends on in turn."""
        found: dict[str, Definition] = {}
        started: set[str] = set()

        def add(name: str) -> None:
            if name in started:
                found.setdefault(name, None)  # It may depend on itself.
                return
            started.add(name)
            if len(started) > _MAX_NAMES:
                raise _TooMuchWorkError
            definition = index.definition(name, at)
            for other in (
                _names(*definition.values) if isinstance(definition, Step) else ()
            ):
                add(other)
            found.setdefault(name, definition)

        for name in sorted(names):
            add(name)
        return found

    def _find_combinations(
        self, pairs: tuple[tuple[str, Definition], ...], block: Block, fields: Fields
    ) -> list[Variables]:
        definitions = dict(pairs)
        unknown = dict.fromkeys(definitions, UNKNOWN)
        parameters = [d for d in definitions.values() if isinstance(d, Parameter)]
        rows = [unknown]
        if block not in self._program.blocks:
            for each in parameters:
                samples = [{each.name: x} for x in self._of_parameter(each, fields)]
                rows = _limited(row | sample for row in rows for sample in samples)
        elif parameters:
            rows = [
                unknown | row for row in self._arguments(block, (*parameters,), fields)
            ]
        for name in filter(definitions.__contains__, [TRAINING, *block.optional]):
            choices = (False, True) if name == TRAINING else (None, Tensor())
            rows = _limited(row | {name: each} for row in rows for each in choices)
        for step in dict.fromkeys(definitions.values()):
            if isinstance(step, Let | For):
                rows = _limited(
                    r | more for r in rows for more in self._assign(step, r, block)
                )
        return rows

    def _assign(
        self, step: Let | For, variables: Variables, block: Block
    ) -> Iterator[Variables]:
        if isinstance(step, Let):
            for value in self._evaluated(self._tree(step.value), variables):
                yield {step.name: value}
            return
        assert step.variables
        target = ast.unparse(step.variables)
        names = ", ".join(step.assigns)
        over = ast.unparse(step.over.tree)
        rounds = self.conditions(block).parse(f"[[{names}] for {target} in ({over})]")
        for rows in self._evaluated(rounds, variables):
            if rows is UNKNOWN:
                yield {}
                continue
            # The first rounds and the last are the ones that differ.
            for row in rows[:_MAX_ROUNDS] + rows[_MAX_ROUNDS:][-1:]:
                yield dict(zip(step.assigns, row, strict=True))

    @cached_property
    def _callers(self) -> dict[Block, list[tuple[Object, Block, Step]]]:
        callers = defaultdict(list)
        for caller in callees_first(self._program):
            for step in self._index(caller).nestings:
                for value in all_values(*step.values):
                    if isinstance(value, Object) and isinstance(value.maker, Block):
                        callers[value.maker].append((value, caller, step))
        return callers

    def _find_arguments(
        self, block: Block, parameters: tuple[Parameter, ...], fields: Fields
    ) -> list[Variables]:
        rows: dict[str, Variables] = {}
        for made, caller, step in self._callers[block]:
            given = (made.arguments.get(p.name, p.default) for p in parameters)
            tree = ast.List([*map(self._tree, given)], ast.Load())
            for values in self._values(tree, caller, step, fields):
                row = {
                    p.name: self._checker.conform(value, p, ())
                    for p, value in zip(parameters, values, strict=True)
                }
                # The block itself refuses what its bounds rule out.
                if not self._checker.take_problems():
                    rows[repr(row)] = row
                elif not any(p.constraints for p in parameters):
                    rows[repr(values)] = dict(zip(row, values, strict=True))
        return _limited(rows.values())

    def _tree(self, value: Value | None) -> ast.expr:
        if isinstance(value, Expression):
            return value.tree
        if isinstance(value, Items):
            display = ast.Tuple if value.is_tuple else ast.List
            return display([*map(self._tree, value.items)], ast.Load())
        plain: Any = constant(value, self._checker.record) if value else UNKNOWN
        return ast.Constant(plain)

    def _evaluated(self, tree: ast.expr, variables: Variables) -> list[Any]:
        """Return the value in a list, which is empty if computing it fails."""
        self._evaluations += 1
        if self._evaluations > _MAX_EVALUATIONS:
            raise _TooMuchWorkError
        try:
            return [
                self._evaluator.evaluate(tree, variables, self._program.model.place)
            ]
        except FindingsError:
            if self._evaluator.is_spent(self._program.model.place):
                raise _TooMuchWorkError from None
            return []


def _switches(tests: Iterable[ast.expr]) -> Iterator[str]:
    """Yield the variables that are tested for their truth."""
    for test in tests:
        match test:
            case ast.Name(name):
                yield name
            case ast.BoolOp(_, operands):
                yield from _switches(operands)
            case ast.UnaryOp(ast.Not(), operand):
                yield from _switches([operand])


def _names(*values: Value | None) -> list[str]:
    return [read.name.id for read in reads(*values)]


def _limited(rows: Iterable[Variables]) -> list[Variables]:
    kept = [*islice(rows, _MAX_COMBINATIONS + 1)]
    if len(kept) > _MAX_COMBINATIONS:
        raise _TooMuchWorkError
    return kept
