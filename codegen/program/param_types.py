"""Checks plain values against a parameter's type and constraints.

Pydantic cannot do it here: a value may be partly unknown, and a block's arguments
reach the generated code unconverted.
"""

import ast
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from codegen.catalog.tensor import UNKNOWN
from codegen.expr.annotations import SCALARS, alternatives
from codegen.findings import (
    Place,
    did_you_mean,
    format_value,
    listing,
    nearest_or_all,
    nearest_spelling,
)
from codegen.program.nodes import (
    Entries,
    Expression,
    Items,
    Object,
    Parameter,
    Record,
    Value,
    is_broken,
)
from codegen.spec.text.tree import Node

Steps = tuple[str | int, ...]

RECORD_AS_TEXT = "in a model's `params` a record's name is text; write `{type: Name, default: {...}}`"
LENGTHS = ("min_length", "max_length")

CONSTRAINTS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "ge": ("be at least", operator.ge),
    "gt": ("be above", operator.gt),
    "le": ("be at most", operator.le),
    "lt": ("be below", operator.lt),
    "multiple_of": ("be a multiple of", lambda value, n: _is_multiple(value, n)),
    "min_length": ("have a length of at least", lambda value, n: len(value) >= n),
    "max_length": ("have a length of at most", lambda value, n: len(value) <= n),
}


class RecordValue(SimpleNamespace):
    """A record with all of its fields, none of which starts with `_`."""

    __slots__ = ("_record",)
    _record: Record

    def __str__(self) -> str:
        fields = (f"{name}={format_value(held)}" for name, held in vars(self).items())
        return f"{self._record.name}({', '.join(fields)})"


class Problem(NamedTuple):
    # The path to the wrong part: field names, keys and indices.
    path: Steps
    message: str
    help: str | None = None
    # Whether the last step of the path is itself what is wrong.
    is_key: bool = False

    def node_in(self, written: Node[Any]) -> Node[Any]:
        """Return the wrong part of a mapping of parameters."""
        for step in self.path:
            written = written.value[step]
        return written

    def place_in(self, written: Node[Any]) -> Place:
        node = self.node_in(written)
        return node.key_place if self.is_key else node.place


def dotted(path: Steps) -> str:
    return ".".join(map(str, path))


def constant(
    value: Value,
    record: Callable[[Record, dict[str, Any]], Any] = lambda _, fields: fields,
) -> Any:
    """Return the literals in a value as plain data, with `UNKNOWN` for all else.

    `record` makes a record from its written fields.
    """
    match value:
        case Items():
            items = [constant(item, record) for item in value.items]
            return tuple(items) if value.is_tuple else items
        case Entries():
            return {key: constant(item, record) for key, item in value.entries.items()}
        case Object(Record() as maker):
            fields = {k: constant(item, record) for k, item in value.arguments.items()}
            return record(maker, fields)
        case Expression(ast.Constant(literal)):
            return literal
    return UNKNOWN


class TypeChecker:
    """Converts values to their declared types, and collects `problems`."""

    def __init__(self, records: Mapping[str, Record]) -> None:
        self.problems: list[Problem] = []
        # Whether 8.0 may stand for 8, and a mapping for a record.
        self.converts = True
        # How many values it has looked at.
        self.work = 0
        self._records = records
        self._defaults: dict[Parameter, Any] = {}

    def take_problems(self) -> list[Problem]:
        problems, self.problems = self.problems, []
        return problems

    def default(self, parameter: Parameter) -> Any:
        if parameter not in self._defaults:
            value = parameter.default
            self._defaults[parameter] = (
                constant(value, self.record) if value else UNKNOWN
            )
        return self._defaults[parameter]

    def record(self, record: Record, given: Mapping[str, Any]) -> RecordValue:
        value = RecordValue(**{f.name: self.default(f) for f in record.fields})
        vars(value).update(given)
        value._record = record
        return value

    def fields(
        self, parameters: Sequence[Parameter], given: Mapping[str, Any], path: Steps
    ) -> dict[str, Any]:
        """Return the given fields of a record, or the given parameters, converted."""
        known = {parameter.name: parameter for parameter in parameters}
        meant = set()
        for name in (name for name in given if name not in known):
            what = f"`{dotted(path)}` has no field" if path else "there is no parameter"
            help = nearest_or_all(str(name), known, "there are")
            self.problems.append(
                Problem((*path, name), f"{what} `{name}`", help, is_key=True)
            )
            meant.add(nearest_spelling(str(name), known))
        missing = [
            name
            for name, parameter in known.items()
            if not (parameter.default or name in given or name in meant)
        ]
        if missing and path:
            self.problems.append(
                Problem(path, f"`{dotted(path)}` needs {listing(missing)}")
            )
        return {
            name: self.conform(value, known[name], (*path, name))
            for name, value in given.items()
            if name in known
        }

    def conform(self, value: Any, parameter: Parameter, path: Steps) -> Any:
        """Return the value converted to its type, with `UNKNOWN` for what is wrong."""
        value = self.convert(value, parameter.annotation, path)
        if value is None or value is UNKNOWN:
            return value
        for name, bound in parameter.constraints.items():
            words, holds = CONSTRAINTS[name]
            if not holds(value, bound):
                message = (
                    f"`{dotted(path)}` must {words} {bound}, got {format_value(value)}"
                )
                self.problems.append(Problem(path, message))
                return UNKNOWN
        return value

    def convert(self, value: Any, annotation: ast.expr, path: Steps) -> Any:
        if value is UNKNOWN or is_broken(annotation):
            return UNKNOWN
        self.work += 1
        first: list[Problem] | None = None
        outer = self.take_problems()
        for converted in self._candidates(value, annotation, path):
            if not self.problems:
                self.problems = outer
                return converted
            problems = self.take_problems()
            first = first or problems
        self.problems = outer + (first or [_mismatch(value, annotation, path)])
        return UNKNOWN

    def _candidates(
        self, value: Any, annotation: ast.expr, path: Steps
    ) -> Iterator[Any]:
        """Yield the value converted to each member of the union that could match it."""
        members = alternatives(annotation)
        for member in members:
            match member, value:
                case ast.Constant(None), None:
                    yield None
                case ast.Name(name), _ if type(value) is SCALARS.get(name):
                    yield value
                case ast.Name(name), RecordValue() if value._record.name == name:
                    yield value
                case ast.Name(name), dict() if name in self._records and self.converts:
                    record = self._records[name]
                    yield self.record(record, self.fields(record.fields, value, path))
                case ast.Subscript(ast.Name("Literal")), _:
                    for choice in choices(member):
                        is_alike = isinstance(choice, bool) == isinstance(value, bool)
                        if is_alike and choice == value:
                            yield choice
                case ast.Subscript(ast.Name("dict"), ast.Tuple([_, item])), dict():
                    yield {
                        k: self.convert(v, item, (*path, k)) for k, v in value.items()
                    }
                case (
                    ast.Subscript(ast.Name("list" | "tuple" as kind)),
                    list() | tuple() | range(),
                ):
                    types = item_types(member, len(value))
                    if len(types) == len(value):
                        pairs = enumerate(zip(value, types, strict=True))
                        items = [self.convert(v, t, (*path, i)) for i, (v, t) in pairs]
                        yield items if kind == "list" else tuple(items)
        names = {member.id for member in members if isinstance(member, ast.Name)}
        if type(value) is int and "float" in names and value.bit_length() < 1024:
            yield float(value)
        if (
            type(value) is float
            and "int" in names
            and value.is_integer()
            and self.converts
        ):
            yield int(value)


def choices(annotation: ast.expr) -> list[Any]:
    """Return the constants that a type lists with `Literal`."""
    found: list[Any] = []
    for member in alternatives(annotation):
        match member:
            case ast.Subscript(ast.Name("Literal"), listed):
                values = ast.literal_eval(listed)
                found += values if isinstance(values, tuple) else [values]
    return found


def item_types(annotation: ast.expr, length: int) -> list[ast.expr]:
    """Return the type of each item of a list or tuple type."""
    assert isinstance(annotation, ast.Subscript)
    match annotation:
        case ast.Subscript(ast.Name("list"), item):
            return [item] * length
        case ast.Subscript(_, ast.Tuple([item, ast.Constant(more)])) if more is ...:
            return [item] * length
        case ast.Subscript(_, ast.Tuple(items)):
            return items
    return [annotation.slice]


def _is_multiple(value: float, step: float) -> bool:
    if isinstance(value, int) and isinstance(step, int):
        return value % step == 0
    return math.isfinite(value) and abs(math.remainder(value, step)) <= 1e-9


def _mismatch(value: Any, annotation: ast.expr, path: Steps) -> Problem:
    expected, help = f"`{ast.unparse(annotation)}`", None
    if listed := choices(annotation):
        if len(alternatives(annotation)) == 1:
            expected = "one of " + ", ".join(map(format_value, listed))
        help = did_you_mean(str(value), (c for c in listed if isinstance(c, str)))
    elif value == ast.unparse(annotation):
        help = RECORD_AS_TEXT
    elif value is None:
        help = f"to allow null, declare the type `{ast.unparse(annotation)} | None`"
    elif isinstance(value, float) and ast.unparse(annotation) == "int":
        help = "divide with `//`, round with `int(...)`, or declare the type `float`"
    return Problem(
        path, f"`{dotted(path)}` must be {expected}, got {format_value(value)}", help
    )
