"""Other values for a model's parameters that might take other branches."""

import ast
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any, NamedTuple

from codegen.expr.annotations import alternatives
from codegen.program.nodes import (
    Block,
    Call,
    Expression,
    For,
    If,
    Let,
    Parameter,
    Program,
    Value,
    all_steps,
    all_values,
)
from codegen.program.overrides import Editor
from codegen.program.param_types import (
    LENGTHS,
    RecordValue,
    Steps,
    choices,
    item_types,
)

# Of a list, only so many items are changed: the first and the last ones.
_MAX_ITEMS = 4
_MAX_DEPTH = 6
_MAX_SIZES = 12


class Edit(NamedTuple):
    path: Steps
    value: Any


class Mutator:
    def __init__(self, program: Program, editor: Editor, sizes: set[int]) -> None:
        """`sizes` are the lengths of axes, with which a condition may compare a number."""
        self._editor = editor
        self._records = {record.name: record for record in program.records}
        # What conditions, loops, and the values that may reach them, mention.
        self._names: set[str] = set()
        self._constants: list[Any] = []
        for value in all_values(*_steering_values(program)):
            for node in ast.walk(value.tree) if isinstance(value, Expression) else ():
                match node:
                    case ast.Name(name) | ast.Attribute(attr=name):
                        self._names.add(name)
                    case ast.UnaryOp(ast.USub(), ast.Constant(int(n) | float(n))):
                        self._constants.append(-n)
                    case ast.Constant(constant):
                        self._constants.append(constant)
        self._sizes = sorted(sizes)[:_MAX_SIZES]

    def steers(self, edit: Edit) -> bool:
        """Whether a condition may read the value itself, rather than a shape it gives."""
        return [step for step in edit.path if isinstance(step, str)][-1] in self._names

    def edits(self, params: Mapping[str, Any]) -> list[Edit]:
        """Return single changes to `params`, the likeliest to matter first."""
        values = {**self._editor.defaults, **params}
        rivals = [v for v in values.values() if type(v) in (int, float, str)]
        by_part = [
            [Edit(path, new) for new in self._others(value, annotation, bounds, rivals)]
            for each in self._editor.parameters
            for path, value, annotation, bounds in _parts(
                values[each.name], each, (each.name,)
            )
        ]
        edits = [edit for rank in zip_longest(*by_part) for edit in rank if edit]
        return sorted(edits, key=lambda edit: not self.steers(edit))

    def _others(
        self,
        value: Any,
        annotation: ast.expr,
        bounds: Mapping[str, Any],
        rivals: list[Any],
    ) -> list[Any]:
        known = [*self._constants, *(b for k, b in bounds.items() if k not in LENGTHS)]
        found = {
            repr(each): each
            for each in self._values(annotation, value, [*known, *rivals], bounds, 0)
        }
        found.pop(repr(value), None)
        return list(found.values())

    def _values(
        self,
        annotation: ast.expr,
        present: Any,
        known: list[Any],
        bounds: Mapping[str, Any],
        depth: int,
    ) -> Iterator[Any]:
        """Yield values of a type, which need not meet its constraints."""
        numbers = [
            n for n in [*known, present] if type(n) in (int, float) and abs(n) < 2**31
        ]
        yield from choices(annotation)
        for member in sorted(
            alternatives(annotation), key=lambda m: not isinstance(m, ast.Constant)
        ):
            match member:
                case ast.Constant():
                    yield None
                case ast.Name("bool"):
                    yield from (True, False)
                case ast.Name("int"):
                    near = {int(n) + step for n in numbers for step in (-1, 0, 1)}
                    near |= {int(n) * 2 for n in numbers} | {
                        int(n) // 2 for n in numbers
                    }
                    # The least degenerate first: a width of 1 or 0 proves little.
                    yield from sorted(
                        {0, 1, 2, 3, *near, *self._sizes},
                        key=lambda n: (n < 1, n == 1, abs(n)),
                    )
                case ast.Name("float"):
                    yield from (0.0, 0.25, 0.5, 1.0)
                    yield from (
                        n * factor for n in numbers for factor in (1.0, 0.5, 1.5)
                    )
                case ast.Name("str"):
                    yield from (each for each in known if isinstance(each, str))
                    yield from ("relu", "tanh", "")
                case ast.Name(name) if present is None and depth < _MAX_DEPTH:
                    fields = self._records[name].fields
                    yield {
                        f.name: self._sample(f.annotation, f.constraints, depth)
                        for f in fields
                        if not f.default
                    }
                case ast.Subscript(ast.Name("list" | "tuple")) if depth < _MAX_DEPTH:
                    lengths = {
                        0,
                        1,
                        2,
                        3,
                        *(n + 1 for n in numbers if type(n) is int and 0 < n < 8),
                    }
                    if isinstance(present, list | tuple) and present:
                        lengths |= {len(present) - 1, len(present) + 1}
                        yield from (
                            [*present, *[present[-1]] * n][:n]
                            for n in sorted(lengths, key=lambda n: (n < 2, n))
                        )
                    else:
                        for length in (max(2, bounds.get("min_length", 0)), 1):
                            yield [
                                self._sample(t, {}, depth)
                                for t in item_types(member, min(length, 8))
                            ]

    def _sample(
        self, annotation: ast.expr, bounds: Mapping[str, Any], depth: int
    ) -> Any:
        """Return a value of a type that is not null, zero or empty, if there is one."""
        if (
            ast.unparse(annotation) in ("int", "float")
            and (
                least := bounds.get("multiple_of")
                or bounds.get("ge")
                or bounds.get("gt", -1) + 1
            )
            > 2
        ):
            return least
        return next(
            filter(None, self._values(annotation, None, [], bounds, depth + 1)), {}
        )


def _steering_values(program: Program) -> Iterator[Value]:
    for block in [program.model, *program.blocks]:
        for step in all_steps(block.steps):
            match step:
                case If(value) | For(over=value) | Let(value=value):
                    yield value
                case Call(layer) if isinstance(layer.maker, Block):
                    yield layer


def _parts(
    value: Any, parameter: Parameter, path: Steps, annotation: ast.expr | None = None
) -> Iterator[tuple[Steps, Any, ast.expr, Mapping[str, Any]]]:
    """Yield a value and each part of it, with its path, type and constraints."""
    bounds = {} if annotation else parameter.constraints
    annotation = annotation or parameter.annotation
    yield path, value, annotation, bounds
    if len(path) >= _MAX_DEPTH:
        return
    if isinstance(value, RecordValue):
        for field in value._record.fields:
            yield from _parts(getattr(value, field.name), field, (*path, field.name))
    for member in alternatives(annotation):
        match member, value:
            case ast.Subscript(ast.Name("list" | "tuple")), list() | tuple():
                items = [
                    *enumerate(zip(value, item_types(member, len(value)), strict=False))
                ]
                del items[_MAX_ITEMS // 2 : -_MAX_ITEMS // 2]
                for index, (item, kind) in items:
                    yield from _parts(item, parameter, (*path, index), kind)
            case ast.Subscript(ast.Name("dict"), ast.Tuple([_, kind])), dict():
                for key, item in [*value.items()][:_MAX_ITEMS]:
                    yield from _parts(item, parameter, (*path, key), kind)
