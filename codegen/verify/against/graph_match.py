"""Pairs the layers of two graphs by their place. One with two candidates stays unpaired."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple


class Vertex(NamedTuple):
    """An input, or one call of a layer or an operation."""

    kind: str
    settings: Hashable
    # Positions of earlier vertices.
    inputs: tuple[int, ...]
    # Whether the order of its inputs matters, as in a concatenation.
    is_ordered: bool = True
    # The layer or block that is to be paired, if this is a call of one.
    unit: Any = None
    # False for a block, whose inputs are listed as its steps happen to read them.
    is_order_known: bool = True


class LayerGraph(NamedTuple):
    vertices: list[Vertex]
    outputs: list[int]


class _View(NamedTuple):
    """How much of a graph is compared. A tidied spec may differ in the details."""

    has_details: bool
    is_all_ordered: bool


_VIEWS = (_View(True, True), _View(True, False), _View(False, False))


def pair_by_place(ours: LayerGraph, theirs: LayerGraph, pairs: dict[Any, Any]) -> None:
    """Add to `pairs`, from our units to theirs, those that can be told from all others."""
    vague = {x.kind for x in theirs.vertices if x.inputs[1:] and not x.is_order_known}
    ours, theirs = (_unordered(graph, vague) for graph in (ours, theirs))
    while next(filter(None, _attempts(ours, theirs, pairs)), None):
        pass


def _unordered(graph: LayerGraph, kinds: set[str]) -> LayerGraph:
    vertices = [x._replace(is_order_known=x.kind not in kinds) for x in graph.vertices]
    return graph._replace(vertices=vertices)


def _attempts(
    ours: LayerGraph, theirs: LayerGraph, pairs: dict[Any, Any]
) -> Iterator[bool]:
    """Try the strictest test first; yield after each whether it paired anything."""
    anchors = {unit: n for n, pair in enumerate(pairs.items()) for unit in pair}
    numbers: dict[Hashable, int] = {}
    places = [
        [_places(s, view, anchors, numbers) for s in (ours, theirs)] for view in _VIEWS
    ]
    for sides in ((0, 1, 2), (0, 1), (0, 2)):
        for found in places:
            one, other = (_unique(place, sides, anchors) for place in found)
            new = {one[key]: other[key] for key in one if key in other}
            pairs |= new
            yield bool(new)


def _unique(
    places: dict[Any, list[tuple[int, int, int]]],
    sides: tuple[int, ...],
    anchors: dict[Any, int],
) -> dict[Hashable, Any]:
    units = defaultdict(list)
    for unit, calls in places.items():
        if unit not in anchors:
            key = tuple(sorted(tuple(call[side] for side in sides) for call in calls))
            units[key].append(unit)
    return {key: found[0] for key, found in units.items() if len(found) == 1}


def _places(
    graph: LayerGraph,
    view: _View,
    anchors: dict[Any, int],
    numbers: dict[Hashable, int],
) -> dict[Any, list[tuple[int, int, int]]]:
    """Number each call of each unit by what it is, what it reads and what reads it.

    The numbering stops at a unit that is paired already, so edits beyond it do not count.
    """

    def number(value: Hashable) -> int:
        return numbers.setdefault(value, len(numbers))

    def label(vertex: Vertex) -> int:
        if vertex.unit in anchors:
            return number(anchors[vertex.unit])
        shows_kind = view.has_details or vertex.unit is not None or not vertex.inputs
        return number(
            (vertex.kind if shows_kind else "", view.has_details and vertex.settings)
        )

    def is_skipped(vertex: Vertex) -> bool:
        return not view.has_details and vertex.unit is None and len(vertex.inputs) == 1

    def slots(vertex: Vertex) -> list[int]:
        is_ordered = vertex.is_order_known and (
            view.is_all_ordered or vertex.is_ordered
        )
        return [slot * is_ordered for slot in range(len(vertex.inputs))]

    vertices = graph.vertices
    before: list[int] = []
    for vertex in vertices:
        read = sorted(
            zip(slots(vertex), (before[at] for at in vertex.inputs), strict=True)
        )
        if is_skipped(vertex):
            before.append(read[0][1])
        else:
            before.append(
                number((label(vertex), *(() if vertex.unit in anchors else read)))
            )
    reads: list[list[tuple[int, int]]] = [[] for _ in vertices]
    for slot, at in enumerate(graph.outputs):
        reads[at].append((slot, -1))
    places = defaultdict(list)
    for position, vertex in reversed(list(enumerate(vertices))):
        after = number(
            (
                label(vertex),
                *(() if vertex.unit in anchors else sorted(reads[position])),
            )
        )
        for slot, at in zip(slots(vertex), vertex.inputs, strict=True):
            reads[at] += reads[position] if is_skipped(vertex) else [(slot, after)]
        if vertex.unit is not None:
            places[vertex.unit].append((label(vertex), before[position], after))
    return places
