"""Proposes single changes to a model's parameters, which may take other branches."""

import ast
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, pairwise, zip_longest
from math import ceil
from typing import Any, NamedTuple

from codegen.expr.annotations import alternatives
from codegen.program.nodes import (
    Block,
    Call,
    Check,
    Expression,
    For,
    If,
    Let,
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

# Unless a condition reads a list, only this many items are changed, at its two ends.
_MAX_ITEMS = 4
_MAX_DEPTH = 6
_MAX_SIZES = 12


class Edit(NamedTuple):
    path: Steps
    value: Any

    def is_made_in(self, params: Mapping[str, Any]) -> bool:
        held: Any = params
        try:
            for step in self.path:
                is_record = isinstance(held, RecordValue)
                held = getattr(held, str(step)) if is_record else held[step]
        except (LookupError, TypeError):
            return False
        return bool(([*held] if isinstance(held, tuple) else held) == self.value)


class Part(NamedTuple):
    """A parameter, or an item or a field inside one."""

    path: Steps
    value: Any
    annotation: ast.expr
    bounds: Mapping[str, Any]


class Mutator:
    def __init__(self, program: Program, editor: Editor, sizes: set[int]) -> None:
        """`sizes` are the lengths of axes, with which a condition may compare a number."""
        self._editor = editor
        self._records = {record.name: record for record in program.records}
        # The names and constants in conditions, loops and the values that feed them.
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

    def edits(self, params: Mapping[str, Any]) -> list[Edit]:
        """Return single changes to `params`, first those that a condition reads."""
        edits = self._interleaved(params, self.parts(params, _MAX_ITEMS), 0)
        return sorted(edits, key=lambda edit: not self._is_read(edit.path))

    def edits_of(
        self, params: Mapping[str, Any], names: Collection[str], gap: float
    ) -> Iterator[Edit]:
        """Yield changes to the named parameters, for a condition that is `gap` away."""
        parts = [part for part in self.parts(params) if part.path[0] in names]
        for is_read in (True, False):
            some = [part for part in parts if self._is_read(part.path) == is_read]
            yield from self._interleaved(params, some, gap)

    def edges(self, params: Mapping[str, Any]) -> Iterator[Edit]:
        """Yield a change to None, or to no items, wherever the type has that value."""
        for part in self.parts(params, 1):
            for member in alternatives(part.annotation):
                match member:
                    case ast.Constant():
                        yield Edit(part.path, None)
                    case ast.Subscript(ast.Name("list" | "tuple" | "dict" as kind)):
                        yield Edit(part.path, {} if kind == "dict" else [])

    def _is_read(self, path: Steps) -> bool:
        """Whether a condition may read the value itself, rather than a shape it gives."""
        return [step for step in path if isinstance(step, str)][-1] in self._names

    def parts(
        self, params: Mapping[str, Any], most_items: int | None = None
    ) -> list[Part]:
        values = {**self._editor.defaults, **params}
        wholes = (
            Part((each.name,), values[each.name], each.annotation, each.constraints)
            for each in self._editor.parameters
        )
        return [part for whole in wholes for part in _parts_of(whole, most_items)]

    def _interleaved(
        self, params: Mapping[str, Any], parts: list[Part], gap: float
    ) -> Iterator[Edit]:
        """Yield the first change to each part, then the second to each, and so on."""
        values = {**self._editor.defaults, **params}.values()
        rivals = [value for value in values if type(value) in (int, float, str)]
        by_part = (self._changes(part, rivals, gap) for part in parts)
        return (edit for rank in zip_longest(*by_part) for edit in rank if edit)

    def _changes(self, part: Part, rivals: list[Any], gap: float) -> Iterator[Edit]:
        bounds = (bound for key, bound in part.bounds.items() if key not in LENGTHS)
        known = [*self._constants, *bounds, *rivals]
        usual = self._values(part.annotation, part.value, known, part.bounds, 0)
        steps = _steps_from(part, gap)
        seen = {repr(part.value)}
        # A short step tends to end at 0 or 1, which prove little, so it is tried last.
        for value in chain(steps, usual) if gap > 2 else chain(usual, steps):
            if repr(value) not in seen:
                seen.add(repr(value))
                yield Edit(part.path, value)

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
                    # A width of 1 or 0 proves little, so those come last.
                    yield from sorted(
                        {0, 1, 2, 3, *near, *self._sizes},
                        key=lambda n: (n < 1, n == 1, abs(n)),
                    )
                case ast.Name("float"):
                    yield from (0.0, 0.25, 0.5)
                    marks = pairwise(sorted({0, 1, *numbers}))
                    yield from ((low + high) / 2 for low, high in marks)
                    yield 1.0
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
                case ast.Subscript(ast.Name("dict"), ast.Tuple([_, kind])) if (
                    depth < _MAX_DEPTH
                ):
                    entries = present if isinstance(present, dict) else {}
                    item = self._sample(kind, {}, depth)
                    keys = (key for key in [*known, "key"] if isinstance(key, str))
                    yield from ({key: item, **entries} for key in keys)
                    for key in entries:
                        yield {name: entries[name] for name in entries if name != key}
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


def bodies(program: Program) -> list[Block]:
    """Return the blocks, each after those that it uses, the model and its entry points."""
    entries = (entry.body for entry in program.entry_points)
    return [*program.blocks, program.model, *entries]


def _steering_values(program: Program) -> Iterator[Value]:
    yield from (function.value for function in program.functions)
    for block in bodies(program):
        for step in all_steps(block.steps):
            match step:
                case If(value) | Check(value) | For(over=value) | Let(value=value):
                    yield value
                case Call(layer) if isinstance(layer.maker, Block):
                    yield layer


def _steps_from(part: Part, gap: float) -> Iterator[float]:
    """Yield numbers on both sides of a part's value: `gap` away, then ever nearer."""
    if type(part.value) in (int, float) and 0 < gap < 2**31:
        unit = part.bounds.get("multiple_of", 1)
        for halvings in range(max(int(gap).bit_length(), 3)):
            step = gap / 2**halvings
            step = ceil(step / unit) * unit if isinstance(part.value, int) else step
            yield from (part.value + step, part.value - step)


def _parts_of(whole: Part, most_items: int | None) -> Iterator[Part]:
    """Yield a value and the parts inside it."""
    yield whole
    path, value = whole.path, whole.value
    inner: list[Part] = []
    if isinstance(value, RecordValue):
        inner += (
            Part((*path, f.name), getattr(value, f.name), f.annotation, f.constraints)
            for f in value._record.fields
        )
    for member in alternatives(whole.annotation):
        match member, value:
            case ast.Subscript(ast.Name("list" | "tuple")), list() | tuple():
                pairs = zip(value, item_types(member, len(value)), strict=False)
                items = [Part((*path, i), *pair, {}) for i, pair in enumerate(pairs)]
            case ast.Subscript(ast.Name("dict"), ast.Tuple([_, kind])), dict():
                items = [Part((*path, key), value[key], kind, {}) for key in value]
            case _:
                continue
        if most_items:
            del items[ceil(most_items / 2) : max(0, len(items) - most_items // 2)]
        inner += items
    for part in inner if len(path) < _MAX_DEPTH else ():
        yield from _parts_of(part, most_items)
