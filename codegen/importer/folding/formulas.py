"""Merges repeated sequences of nodes into one, with a formula where their values differ."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from codegen.importer.graph import (
    Formula,
    Graph,
    GraphNode,
    Layer,
    Loop,
    Name,
    Operation,
)
from codegen.importer.labels import label_for
from codegen.namespace import Namespace

# A longer list, such as a vocabulary, is one value and never a row of parameters.
_LONGEST_LIST = 8
# Text in a name may differ from round to round if it is this short: block2a, block2b.
_LONGEST_LETTERS = 1
_LARGEST_FACTOR = 8
# If these arguments vary together, they probably come from one parameter.
_QUANTITIES = {
    **dict.fromkeys(
        (
            "filters",
            "units",
            "groups",
            "target_shape",
            "projection_dim",
            "key_dim",
            "value_dim",
        ),
        "width",
    ),
    **dict.fromkeys(("pool_size", "strides"), "step"),
}


class Column(NamedTuple):
    """The values that one argument has in each repeat."""

    values: tuple[Any, ...]
    # The argument's name; "name" in a name.
    key: str
    # Its position if the argument is a list, and the name of its layer.
    item: int | None = None
    owner: Name | None = None

    @property
    def quantity(self) -> str:
        stem = self.key.rpartition("_")[2]
        return _QUANTITIES.get(self.key) or _QUANTITIES.get(stem) or self.key

    @property
    def types(self) -> frozenset[type]:
        kinds = (v.types if isinstance(v, Formula) else {type(v)} for v in self.values)
        return frozenset().union(*kinds)


def outline(node: GraphNode, *, in_loop: bool) -> Hashable:
    """Return what must be equal in two nodes for them to be folded together.

    Numbers may. In a block so may text and flags, and in a loop the numbers in names.
    """

    def of(value: Any) -> Hashable:
        match value:
            case dict():
                fixed = value.get("dtype")
                return fixed, *((key, of(item)) for key, item in value.items())
            case list() if len(value) <= _LONGEST_LIST:
                return tuple(map(of, value))
            case list():
                return repr(value)
            case Layer():
                kind = value.type, value.graph, value.trainable
                return kind, value.name, of(value.arguments)
            case Formula() if not in_loop:
                return of(min(value.types, key=str)())
            case bool():
                return ("flag", value) if in_loop else bool
            case int() | float():
                return float
            case str() | None if not in_loop:
                return str
        return ("fixed", value)

    action, call = node.action, repr(node.call)
    if isinstance(action, Operation):
        return action
    if isinstance(action, Loop):
        inner = tuple(outline(step, in_loop=True) for step in action.body.nodes)
        table = of(dict(action.columns))
        return action.counter, action.carry, table, inner, _wiring(action.body)
    name = _name_outline(action.name) if in_loop else action.name is None
    return action.type, action.graph, action.trainable, name, of(action.arguments), call


def _wiring(graph: Graph) -> Hashable:
    tensors = graph.inputs + [tensor for node in graph.nodes for tensor in node.outputs]
    numbers = {tensor: number for number, tensor in enumerate(tensors)}
    return tuple(tuple(numbers[t] for t in node.inputs) for node in graph.nodes)


def _pieces(name: Name | None) -> list[str | int | Formula]:
    if not isinstance(name, str):
        return list(name or ())
    pieces = re.findall(r"[0-9]+|_|[^0-9_]+", name)
    return [int(p) if re.fullmatch("0|[1-9][0-9]{0,8}", p) else p for p in pieces]


def _name_outline(name: Name | None) -> Hashable:
    return tuple(
        (
            int
            if isinstance(piece, int)
            else (
                str
                if isinstance(piece, str)
                and piece.isalpha()
                and len(piece) <= _LONGEST_LETTERS
                else piece
            )
        )
        for piece in _pieces(name)
    )


def merged(
    runs: Sequence[list[GraphNode]], vary: Callable[[Column], Formula], *, in_loop: bool
) -> list[GraphNode]:
    """Return the first repeat, with the result of `vary` wherever the repeats differ."""

    def value(values: Sequence[Any], place: Column) -> Any:
        first = values[0]
        if isinstance(first, Layer):
            arguments = value([v.arguments for v in values], place)
            return replace(first, arguments=arguments)
        if isinstance(first, dict):
            return {
                key: value([v[key] for v in values], place._replace(key=key.lower()))
                for key in first
            }
        if isinstance(first, list) and len(first) <= _LONGEST_LIST:
            columns = list(zip(*values, strict=True))
            is_uniform = len(set(map(repr, columns))) == 1
            return [
                value(items, place if is_uniform else place._replace(item=index))
                for index, items in enumerate(columns)
            ]
        # A block does not see the parameters of the one that calls it.
        is_visible = in_loop or not isinstance(first, Formula)
        if is_visible and all(other == first for other in values):
            return first
        return vary(place._replace(values=tuple(values)))

    def action(actions: list[Any]) -> Layer | Operation | Loop:
        first = actions[0]
        if isinstance(first, Layer):
            layer: Layer = value(actions, Column((), "", owner=first.name))
            if in_loop and first.name is not None:
                pieces = zip(*(_pieces(other.name) for other in actions), strict=True)
                layer.name = tuple(value(row, Column((), "name")) for row in pieces)
            return layer
        if isinstance(first, Loop):
            bodies = [other.body.nodes for other in actions]
            return replace(
                first,
                columns=value([other.columns for other in actions], Column((), "")),
                body=replace(first.body, nodes=merged(bodies, vary, in_loop=True)),
                rounds=value([other.rounds for other in actions], Column((), "depth")),
            )
        assert isinstance(first, Operation)
        return first

    return [
        replace(nodes[0], action=action([node.action for node in nodes]))
        for nodes in zip(*runs, strict=True)
    ]


def causes(
    runs: Sequence[list[GraphNode]], *, in_loop: bool
) -> dict[Column, tuple[Column, int]]:
    """Return, for each varying value, the one that it is a multiple of, and the factor."""
    columns: dict[Column, None] = {}

    def note(column: Column) -> Formula:
        columns[column] = None
        return Formula("", column.types)

    merged(runs, note, in_loop=in_loop)
    bases: list[Column] = []
    found = {}
    for column in sorted(columns, key=_size):
        related = ((base, _factor(base, column)) for base in bases)
        found[column] = next((pair for pair in related if pair[1]), (column, 1))
        if found[column][0] is column:
            bases.append(column)
    return {column: found[column] for column in columns}


def _size(column: Column) -> int:
    return abs(column.values[0]) if type(column.values[0]) is int else 0


def _factor(base: Column, column: Column) -> int:
    """Return the factor from the base to the column, or 0 if there is none."""
    if base.quantity != column.quantity:
        return 0
    if base.values == column.values:
        return 1
    if base.quantity != "width" or any(
        type(v) is not int for v in base.values + column.values
    ):
        return 0
    factor = column.values[0] // (base.values[0] or 1)
    is_multiple = column.values == tuple(value * factor for value in base.values)
    return int(factor) if is_multiple and factor <= _LARGEST_FACTOR else 0


def variable_names(bases: Sequence[Column]) -> dict[Column, str]:
    """Name each parameter after its argument, and after its layer too if that clashes."""
    names: dict[Column, str] = {}
    for column in bases:
        name = column.key.partition("#")[0]
        name = {"name": "part", "target_shape": "size"}.get(name, name)
        rivals = [other for other in bases if other.key == column.key]
        word = re.sub("^[^a-z]+|_(conv|bn)$", "", str(column.owner or "").lower())
        if len({other.owner for other in rivals}) > 1 and 0 < len(word) <= 12:
            name = f"{word}_{name}"
        elif len(rivals) > 1 and column.item is not None and column.key != "name":
            name = f"{name}_{column.item}"
        names[column] = Namespace(names.values(), first_number=2).claim(label_for(name))
    return names
