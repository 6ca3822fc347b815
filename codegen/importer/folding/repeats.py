"""Finds stretches of nodes that are wired alike, in time linear in the graph's size."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple

from codegen import limits
from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    Layer,
    layers_of,
    readers,
)


class Stretch(NamedTuple):
    """Nodes in a row, of which only the last one's result is read outside."""

    graph: Graph
    start: int
    stop: int

    @property
    def nodes(self) -> list[GraphNode]:
        return self.graph.nodes[self.start : self.stop]

    def inputs(self) -> tuple[list[GraphTensor], tuple[int, ...]]:
        """Return the tensors that it reads from outside, and the index of each read."""
        inside = {tensor for node in self.nodes for tensor in node.outputs}
        numbers: dict[GraphTensor, int] = {}
        reads = tuple(
            numbers.setdefault(tensor, len(numbers))
            for node in self.nodes
            for tensor in node.inputs
            if tensor not in inside
        )
        return list(numbers), reads


class _Mark(NamedTuple):
    # Equal for nodes that can be folded together; None if the node cannot be folded.
    kind: int | None
    # `wiring` also covers the node's readers; `reach` is the last reader's position.
    wiring: int
    reach: int
    family: Hashable


def find_repeats(
    graphs: Iterable[Graph],
    outline: Callable[[GraphNode], Hashable],
    family: Callable[[GraphNode], Hashable] = lambda node: None,
) -> Iterator[list[Stretch]]:
    """Yield groups of equal stretches, the shortest first. Those of a group may overlap.

    Nodes are equal if their outlines are. A stretch has nodes of one family, or of none.
    """
    numbers: dict[Hashable, int] = {}
    marks = {graph: list(_marks(graph, outline, family, numbers)) for graph in graphs}
    by_last: dict[int, list[tuple[Graph, int, Hashable]]] = {}
    for graph, row in marks.items():
        for last, mark in enumerate(row):
            if mark.kind is not None and len(graph.nodes[last].outputs) == 1:
                by_last.setdefault(mark.kind, []).append((graph, last, mark.family))
    groups = list(by_last.values())
    for length in range(1, limits.MAX_FOLDED_LAYERS + 1):
        longer: list[list[tuple[Graph, int, Hashable]]] = []
        for group in groups:
            (first, first_end, _), (final, final_end, _) = group[0], group[-1]
            if first is final and final_end - first_end < length:
                continue
            yield [
                Stretch(graph, last + 1 - length, last + 1) for graph, last, _ in group
            ]
            parts: dict[int, list[tuple[Graph, int, Hashable]]] = {}
            for graph, last, group_family in group:
                mark = marks[graph][max(last - length, 0)]
                if last < length or mark.kind is None or mark.reach > last:
                    continue
                if group_family is None or mark.family in (None, group_family):
                    parts.setdefault(mark.wiring, []).append(
                        (graph, last, group_family or mark.family)
                    )
            longer += parts.values()
        groups = longer


def _marks(
    graph: Graph,
    outline: Callable[[GraphNode], Hashable],
    family: Callable[[GraphNode], Hashable],
    numbers: dict[Hashable, int],
) -> Iterator[_Mark]:
    read, calls = readers(graph), Counter(layers_of(graph.nodes))
    for position, node in enumerate(graph.nodes):
        layer = node.action
        if isinstance(layer, Layer) and (layer.todo or calls[layer] > 1):
            yield _Mark(None, 0, 0, None)
            continue
        kind = numbers.setdefault((outline(node), len(node.inputs)), len(numbers))
        places = [read.get(tensor, []) for tensor in node.outputs]
        edges = tuple(tuple((at - position, n) for at, n in reads) for reads in places)
        reach = max((at for reads in places for at, _ in reads), default=position)
        yield _Mark(
            kind, numbers.setdefault((kind, edges), len(numbers)), reach, family(node)
        )


def replace_stretches(replacements: Iterable[tuple[Stretch, list[GraphNode]]]) -> None:
    """Replace stretches, which must not overlap, with nodes."""
    for stretch, nodes in sorted(replacements, key=lambda pair: -pair[0].start):
        stretch.graph.nodes[stretch.start : stretch.stop] = nodes
