"""Chooses the values of a model's parameter that are worth trying."""

import ast
import builtins
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from codegen.expr.annotations import alternatives
from codegen.program.nodes import Expression, Parameter, Program, all_steps, all_values
from codegen.program.param_types import TypeChecker, choices
from codegen.program.passes.bodies import callees_first

Fields = frozenset[str]

_PLAIN: dict[str, list[Any]] = {
    "bool": [False, True],
    "int": [1, 0, 2, 3, -1, 64],
    "float": [0.5, 0.0, 1.0, -1.0, 64.0],
    "str": ["text"],
}
_LENGTHS = (0, 1, 2, 3, 6)
_MAX_SAMPLES = 100


class ParameterSamples:
    def __init__(self, program: Program, checker: TypeChecker) -> None:
        self._program, self._checker = program, checker
        self._records = {each.name: each for each in program.records}
        self._found: dict[tuple[Parameter, Fields], list[Any]] = {}

    def __call__(self, parameter: Parameter, fields: Fields) -> list[Any]:
        """Return valid values, the default first. Records vary only in `fields`."""
        if (parameter, fields) not in self._found:
            valid = {}
            for candidate in self._candidates(parameter, fields):
                value = self._checker.conform(candidate, parameter, ())
                if not self._checker.take_problems():
                    valid[repr(value)] = value
            self._found[parameter, fields] = [*valid.values()][:_MAX_SAMPLES]
        return self._found[parameter, fields]

    def _candidates(self, parameter: Parameter, fields: Fields) -> Iterator[Any]:
        default = self._checker.default(parameter)
        if parameter.default:
            yield default
        for mark in [*parameter.constraints.values(), *self._compared[parameter.name]]:
            is_number = type(mark) in (int, float)
            yield from (mark, mark - 1, mark + 1) if is_number else [mark]
        shortest = int(parameter.constraints.get("min_length", 0))
        yield from self._of_type(
            parameter.annotation, fields, min(shortest, _MAX_SAMPLES)
        )

    def _of_type(
        self, annotation: ast.expr, fields: Fields, shortest: int = 0
    ) -> Iterator[Any]:
        # None goes first, where no limit on the number of samples can cut it off.
        members = sorted(
            alternatives(annotation), key=lambda m: not isinstance(m, ast.Constant)
        )
        for member in members:
            match member:
                case ast.Constant(None):
                    yield None
                case ast.Name(name) if name in self._records:
                    yield from self._of_record(name, fields)
                case ast.Name(name):
                    yield from _PLAIN.get(name, ())
                case ast.Subscript(ast.Name("Literal"), _):
                    yield from choices(member)
                case ast.Subscript(ast.Name("dict"), _):
                    yield {}
                case ast.Subscript(ast.Name("list"), item) | ast.Subscript(
                    _, ast.Tuple([item, ast.Constant(builtins.Ellipsis)])
                ):
                    items = [*islice(self._of_type(item, fields), _MAX_SAMPLES)]
                    yield from (items[:1] * (shortest + n) for n in _LENGTHS)
                    yield from ([each] * max(shortest, 1) for each in items)
                case ast.Subscript(_, parts):
                    types = parts.elts if isinstance(parts, ast.Tuple) else [parts]
                    yield from _one_at_a_time(
                        [
                            [*islice(self._of_type(each, fields), _MAX_SAMPLES)]
                            for each in types
                        ]
                    )

    def _of_record(self, name: str, fields: Fields) -> Iterator[Any]:
        record = self._records[name]
        names = [field.name for field in record.fields]
        samples = [
            self(field, fields)[: None if field.name in fields else 1]
            for field in record.fields
        ]
        for values in _one_at_a_time(samples):
            yield self._checker.record(record, dict(zip(names, values, strict=True)))

    @cached_property
    def _compared(self) -> dict[str, list[Any]]:
        """By the name of a variable or a field, the constants that it is compared with."""
        compared: dict[str, list[Any]] = defaultdict(list)
        blocks = callees_first(self._program)
        values = (v for b in blocks for s in all_steps(b.steps) for v in s.values)
        trees = (v.tree for v in all_values(*values) if isinstance(v, Expression))
        for comparison in (
            n for t in trees for n in ast.walk(t) if isinstance(n, ast.Compare)
        ):
            nodes = [*ast.walk(comparison)]
            constants = [n.value for n in nodes if isinstance(n, ast.Constant)]
            for node in nodes:
                if isinstance(node, ast.Name | ast.Attribute):
                    compared[
                        node.id if isinstance(node, ast.Name) else node.attr
                    ] += constants
        return compared


def _one_at_a_time(samples: list[list[Any]]) -> Iterator[list[Any]]:
    """Yield the first sample of each part, and then each other sample in its place."""
    if all(samples):
        first = [each[0] for each in samples]
        yield first
        for position, each in enumerate(samples):
            for sample in each[1:]:
                yield [*first[:position], sample, *first[position + 1 :]]
