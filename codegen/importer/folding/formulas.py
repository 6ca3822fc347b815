"""Merges repeated sequences of nodes into one, with a formula where their values differ."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from types import GenericAlias
from typing import Any, NamedTuple

from codegen.importer.config.inbound_nodes import flattened
from codegen.importer.graph import (
    Expression,
    Formula,
    Graph,
    GraphNode,
    GraphParameter,
    Layer,
    Loop,
    Name,
    Operation,
)
from codegen.importer.labels import label_for
from codegen.importer.writer.arguments import SIZES, once
from codegen.namespace import Namespace

# A longer list, such as a vocabulary, is one value and never a row of parameters.
_LONGEST_LIST = 8
# Text in a name may differ from round to round if it is this short: block2a, block2b.
_LONGEST_LETTERS = 1
_LARGEST_FACTOR = 8
# A ratio that holds for fewer different widths may be chance.
_LEAST_EVIDENCE = 3
# Marks the width inside a squeeze-and-excitation gate, which no other width follows.
_SQUEEZE = "squeeze_"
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
        return quantity_of(self.key)

    @property
    def types(self) -> frozenset[type]:
        kinds = (v.types if isinstance(v, Formula) else {_type(v)} for v in self.values)
        return frozenset().union(*kinds)


def _type(value: Any) -> Any:
    is_tuple = isinstance(value, tuple)
    return GenericAlias(tuple, tuple(map(_type, value))) if is_tuple else type(value)


def quantity_of(key: str) -> str:
    stem = key.rpartition("_")[2]
    return _QUANTITIES.get(key) or _QUANTITIES.get(stem) or key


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
    assert isinstance(action, Layer)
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
    runs: Sequence[list[GraphNode]],
    vary: Callable[[Column], Formula | Expression],
    *,
    in_loop: bool,
) -> list[GraphNode]:
    """Return the first repeat, with the result of `vary` wherever the repeats differ."""

    def value(values: Sequence[Any], place: Column) -> Any:
        first = values[0]
        if isinstance(first, Layer):
            arguments = value([v.arguments for v in values], place)
            return replace(first, arguments=arguments)
        if isinstance(first, dict):
            prefix = _SQUEEZE * (place.key == _SQUEEZE)
            keys = {k: prefix * (k in ("filters", "units")) + k.lower() for k in first}
            return {
                key: value([v[key] for v in values], place._replace(key=keys[key]))
                for key in first
            }
        if place.key in SIZES and not in_loop and _is_uneven(values):
            # One parameter for a kernel of [1, 7], and not one for each axis.
            return value([_as_tuple(once(v)) for v in values], place)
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

    def action(actions: list[Any], is_squeeze: bool) -> Layer | Operation | Loop:
        first = actions[0]
        if isinstance(first, Layer):
            layer: Layer = value(
                actions, Column((), _SQUEEZE * is_squeeze, owner=first.name)
            )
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
        replace(
            nodes[0], action=action([x.action for x in nodes], _is_squeeze(runs[0], at))
        )
        for at, nodes in enumerate(zip(*runs, strict=True))
    ]


def _is_uneven(sizes: Sequence[Any]) -> bool:
    """Whether the sizes differ, and one of them is not the same on every axis."""
    numbers = (x for size in sizes for x in flattened(size))
    return (
        any(isinstance(once(size), list) for size in sizes)
        and all(type(number) is int for number in numbers)
        and len(set(map(repr, sizes))) > 1
    )


def _as_tuple(size: Any) -> Any:
    return tuple(map(_as_tuple, size)) if isinstance(size, list) else size


def _is_squeeze(nodes: list[GraphNode], at: int) -> bool:
    """Whether the node follows a global pooling, in a gate."""
    kinds = [str(getattr(node.action, "type", "")) for node in nodes]
    before = [kind for kind in kinds[:at] if kind not in ("Flatten", "Reshape")]
    return bool(before) and before[-1].startswith("Global") and "Multiply" in kinds[at:]


def causes(
    runs: Sequence[list[GraphNode]], *, in_loop: bool
) -> dict[Column, tuple[Column, int]]:
    """Return, for each varying value, the one that it is a multiple of, and the factor.

    A loop's table lists every width, so that each can be changed.
    """
    return related(columns_of(runs, in_loop=in_loop), has_ratios=not in_loop)


def columns_of(runs: Sequence[list[GraphNode]], *, in_loop: bool) -> list[Column]:
    columns: dict[Column, None] = {}

    def note(column: Column) -> Formula:
        columns[column] = None
        return Formula("", column.types)

    merged(runs, note, in_loop=in_loop)
    return list(columns)


def related(
    columns: Sequence[Column], *, has_ratios: bool = True
) -> dict[Column, tuple[Column, int]]:
    bases: list[Column] = []
    found = {}
    for column in sorted(columns, key=_size):
        factors = ((base, _factor(base, column)) for base in bases)
        likely = (x for x in factors if x[1] == 1 or (x[1] and has_ratios))
        found[column] = next(likely, (column, 1))
        if found[column][0] is column:
            bases.append(column)
    return {column: found[column] for column in columns}


def _size(column: Column) -> tuple[int, bool]:
    """Of equal widths, a layer's own comes before a shape that repeats it."""
    first = column.values[0]
    return abs(first) if type(first) is int else 0, column.key == "target_shape"


def _factor(base: Column, column: Column) -> int:
    """Return the factor from the base to the column, or 0 if there is none."""
    if base.quantity != column.quantity:
        return 0
    if base.key.startswith(_SQUEEZE) != column.key.startswith(_SQUEEZE):
        return 0
    if base.values == column.values:
        return 1
    if len(set(base.values)) < _LEAST_EVIDENCE:
        return 0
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
        elif len(rivals) == 2 and column.quantity == "width" and column.item is None:
            name = f"inner_{name}" if column is rivals[0] else name
        elif len(rivals) > 1 and column.item is not None and column.key != "name":
            name = f"{name}_{column.item}"
        names[column] = Namespace(names.values(), first_number=2).claim(label_for(name))
    return names


def parameter_for(column: Column, *, needs_default: bool = False) -> GraphParameter:
    """Give it a default if most calls agree on one, unless it is a width."""
    ((value, times),) = Counter(column.values).most_common(1)
    is_usual = 2 * times > len(column.values) and column.quantity != "width"
    has_default = needs_default or (is_usual and not isinstance(value, Formula))
    return GraphParameter(column.types, (value,) if has_default else ())
