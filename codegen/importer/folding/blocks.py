"""Makes a block with parameters of sub-graphs that differ only in their arguments.

No name is lost: a block's layers are called `{call's name}_{step's name}`, so runs are
folded only if their names split that way.
"""

import heapq
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import count, pairwise
from typing import NamedTuple

from codegen import limits
from codegen.importer.folding.block_names import (
    describe,
    is_follower,
    named_after,
    shared_prefix,
)
from codegen.importer.folding.formulas import (
    Column,
    causes,
    merged,
    outline,
    parameter_for,
    variable_names,
)
from codegen.importer.folding.repeats import Stretch, find_repeats, replace_stretches
from codegen.importer.graph import (
    Formula,
    Graph,
    GraphNode,
    Layer,
    foldable_graphs,
    layers_of,
)

_MOST_INPUTS = 3
_MOST_PARAMETERS = 7
# A block must save at least this many layers to be worth its heading.
_LEAST_SAVING = 3
# Two, as in a transformer's block. More are better as blocks of their own.
_MOST_FORKS = 2
# How much more a saving counts if the flow forks and joins inside the block.
_FORK_BONUS = 4


class _Use(NamedTuple):
    stretch: Stretch
    name: str | None
    step_names: tuple[str | None, ...]


def fold_blocks(root: Graph) -> None:
    outlines: dict[GraphNode, Hashable] = {}
    numbers: dict[Hashable, int] = {}
    # A plain chain whose runs all follow each other is better as a loop.
    left_for_loops: set[GraphNode] = set()
    kinds: set[str] = set()

    def outline_of(node: GraphNode) -> Hashable:
        if node not in outlines:
            outlines[node] = numbers.setdefault(
                outline(node, in_loop=False), len(numbers)
            )
        return outlines[node]

    for _ in range(limits.MAX_FOLDED_BLOCKS):
        groups = find_repeats(foldable_graphs(root), outline_of, _name_family)
        for uses in _best_first(list(groups), left_for_loops):
            stretches = [use.stretch for use in uses]
            if _is_chain(stretches[0]) and all(
                a.nodes[-1].outputs == b.nodes[0].inputs for a, b in pairwise(stretches)
            ):
                left_for_loops.update(node for s in stretches for node in s.nodes)
            elif _fold(uses, kinds):
                break
        else:
            return


def _name_family(node: GraphNode) -> str | None:
    name = node.action.name if isinstance(node.action, Layer) else None
    return None if name is None else str(name).partition("_")[0]


def _appeal(stretch: Stretch) -> float:
    """Return how much the stretch looks like a block that a person would write."""
    nodes = stretch.nodes
    if _is_chain(stretch):
        # Blocks in a row are left to loops.
        if any(layer.graph for layer in layers_of(nodes)):
            return 0
        return 0.6 if is_follower(nodes[0]) else 1
    forks = _forks(stretch)
    if len(forks) > _MOST_FORKS or len(set(forks)) < len(forks):
        return 0
    return _FORK_BONUS if forks else 0.3


def _forks(stretch: Stretch) -> list[tuple[object, ...]]:
    """Return the kinds of layer in each part where the flow forks and joins again."""
    nodes = stretch.nodes
    made = {tensor: at for at, node in enumerate(nodes) for tensor in node.outputs}
    made[nodes[0].inputs[0]] = -1
    spans: list[tuple[int, int]] = []
    for at, node in enumerate(nodes):
        start = min(
            (made[tensor] for tensor in node.inputs if tensor in made), default=at
        )
        if start < at - 1:
            while spans and spans[-1][1] > start:
                start = min(start, spans.pop()[0])
            spans.append((start, at))
    kinds = [getattr(node.action, "type", node.action) for node in nodes]
    return [tuple(kinds[start + 1 : stop + 1]) for start, stop in spans]


def _family_bonus(stretch: Stretch) -> int:
    """Weigh a stretch that the author's names mark as a group: the longer, the more."""
    return stretch.stop - stretch.start


def _saving(stretches: list[Stretch]) -> int:
    return (len(stretches) - 1) * (stretches[0].stop - stretches[0].start)


def _apart(stretches: list[Stretch]) -> list[Stretch]:
    chosen = stretches[:1]
    for stretch in stretches[1:]:
        if stretch.graph is not chosen[-1].graph or stretch.start >= chosen[-1].stop:
            chosen.append(stretch)
    return chosen


def _best_first(
    groups: list[list[Stretch]], barred: set[GraphNode]
) -> Iterator[list[_Use]]:
    """Yield the candidates for folding. Their names and inputs are checked later."""
    order = count()
    heap: list[tuple[float, int, list[Stretch], list[_Use]]] = []

    def offer(group: list[Stretch], uses: list[_Use], bonus: float) -> None:
        saving = _saving(_apart(group))
        if saving >= _LEAST_SAVING and (appeal := _appeal(group[0])):
            heapq.heappush(heap, (-saving * appeal * bonus, next(order), group, uses))

    for group in groups:
        if group[0].stop - group[0].start > 1:
            is_named = any(layer.name for layer in layers_of(group[0].nodes))
            offer(group, [], _family_bonus(group[0]) if is_named else 1)
    names = _Names()
    while heap:
        _, _, group, uses = heapq.heappop(heap)
        free = [stretch for stretch in group if barred.isdisjoint(stretch.nodes)]
        if uses and len(free) == len(group):
            yield uses
            continue
        for alike in _alike(free, names):
            whole = [use for use in alike if names.is_whole_family(use)]
            if whole:
                offer([use.stretch for use in whole], whole, _family_bonus(group[0]))
            if alike[0].name is None or not _is_chain(alike[0].stretch):
                offer([use.stretch for use in alike], alike, 1)


class _Names(dict[Graph, Counter[str]]):
    """How many layers of a graph have each name, or start with each `prefix_`."""

    def __missing__(self, graph: Graph) -> Counter[str]:
        names = [str(layer.name) for layer in layers_of(graph.nodes) if layer.name]
        starts = (n[: at + 1] for n in names for at, c in enumerate(n) if c == "_")
        self[graph] = Counter([*names, *starts])
        return self[graph]

    def is_whole_family(self, use: _Use) -> bool:
        """Whether these layers, and no others, share a prefix in their names."""
        members = self[use.stretch.graph][f"{use.name}_"]
        return use.name is not None and members == sum(map(bool, use.step_names))


def _alike(group: list[Stretch], names: _Names) -> Iterator[list[_Use]]:
    parts: dict[Hashable, dict[Stretch, _Use]] = {}
    for stretch in group:
        (inputs, reads), use = stretch.inputs(), _split_names(stretch)
        if use and use.name not in names[stretch.graph] and len(inputs) <= _MOST_INPUTS:
            parts.setdefault((reads, use.step_names, _purpose(stretch)), {})[
                stretch
            ] = use
    for part in parts.values():
        uses = [part[stretch] for stretch in _apart(list(part))]
        calls = Counter((use.stretch.graph, use.name) for use in uses if use.name)
        if len(uses) > 1 and all(number == 1 for number in calls.values()):
            yield uses


def _purpose(stretch: Stretch) -> str:
    """A few layers with another activation, such as a model's last, are not a repeat."""
    layers = layers_of(stretch.nodes) if _is_chain(stretch) else ()
    activations = (layer.arguments.get("activation") for layer in layers)
    return " ".join(name for name in activations if isinstance(name, str))


def _split_names(stretch: Stretch) -> _Use | None:
    names = [
        node.action.name if isinstance(node.action, Layer) else None
        for node in stretch.nodes
    ]
    call, steps = shared_prefix([str(name) if name else None for name in names])
    return _Use(stretch, call, steps) if call or not any(names) else None


def _is_chain(stretch: Stretch) -> bool:
    return all(len(node.inputs) == len(node.outputs) == 1 for node in stretch.nodes)


def _fold(uses: list[_Use], kinds: set[str]) -> bool:
    """Make the block, unless it would have too many parameters. `kinds` gets its name."""
    runs = [
        [
            (
                replace(node, action=replace(node.action, name=name))
                if isinstance(node.action, Layer)
                else node
            )
            for node, name in zip(use.stretch.nodes, use.step_names, strict=True)
        ]
        for use in uses
    ]
    found = causes(runs, in_loop=False)
    names = variable_names(list(dict.fromkeys(base for base, _ in found.values())))
    if len(names) > min(_MOST_PARAMETERS, len(runs[0]) + 3):
        return False

    def vary(column: Column) -> Formula:
        base, factor = found[column]
        return Formula(names[base], base.types, factor)

    nodes = merged(runs, vary, in_loop=False)
    body = Graph(uses[0].stretch.inputs()[0], nodes, nodes[-1].outputs)
    body.parameters = {name: parameter_for(column) for column, name in names.items()}
    if (kind := describe(body)) in kinds:
        kind = named_after([use.name for use in uses]) or kind
    kinds.add(kind)
    replace_stretches(
        (
            use.stretch,
            [
                GraphNode(
                    Layer(
                        kind,
                        {name: column.values[number] for column, name in names.items()},
                        use.name,
                        graph=body,
                    ),
                    use.stretch.inputs()[0],
                    use.stretch.nodes[-1].outputs,
                )
            ],
        )
        for number, use in enumerate(uses)
    )
    return True
