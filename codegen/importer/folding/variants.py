"""Makes one block, with `if` steps, of residual units that differ in which layers they have.

EfficientNet's units are an example: some expand, some pad, and some have no shortcut.
The units are found by their wiring, so their layers may have any names.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import NamedTuple

from codegen import limits
from codegen.importer.folding.block_names import is_follower, is_sum
from codegen.importer.folding.formulas import outline, quantity_of
from codegen.importer.folding.repeats import Stretch
from codegen.importer.graph import Graph, GraphNode, Layer, layers_of, readers
from codegen.importer.passes.shared_settings import is_frozen

_LEAST_LAYERS = 5
_LEAST_UNITS = 4
_MOST_CONDITIONS = 5
# How many layers of a unit may be new to the block.
_MOST_NEW_LAYERS = 4
# Units of one design differ in these, and in their widths.
_FREE_ARGUMENTS = ("activation", "kernel_size", "padding", "rate", "strides")


@dataclass(eq=False, slots=True)
class Slot:
    """A step of the block, which some units may lack."""

    kind: int
    # For each input, the slot that gets it as `_`. None is the block's input.
    reads: "tuple[Slot | None, ...]" = ()


class Unit(NamedTuple):
    stretch: Stretch
    nodes: dict[Slot, GraphNode]


class Design(NamedTuple):
    slots: list[Slot]
    units: list[Unit]

    def presence(self, slot: Slot) -> tuple[bool, ...]:
        return tuple(slot in unit.nodes for unit in self.units)

    @property
    def conditions(self) -> set[tuple[bool, ...]]:
        return {x for x in map(self.presence, self.slots) if not all(x)}

    @property
    def is_writable(self) -> bool:
        """Whether no step reads a result from the middle of an `if`."""
        starts: dict[Slot | None, int] = {}
        start = 0
        for at, slot in enumerate(self.slots):
            if self.presence(slot) != self.presence(self.slots[start]):
                start = at
            is_inside = at > start and not all(self.presence(slot))
            starts[slot] = start if is_inside else -1
            if any(starts.get(read, -1) not in (-1, start) for read in slot.reads):
                return False
        return len(self.conditions) <= _MOST_CONDITIONS


def find_designs(graph: Graph) -> list[Design]:
    """Return sets of units that do not overlap, each in the graph's order."""
    finder, designs = _Finder(graph), []
    seeds = sorted(finder.residuals(), key=lambda x: x.start - x.stop)
    for _ in range(limits.MAX_FOLDED_BLOCKS):
        if not (seeds := [seed for seed in seeds if finder.is_free(seed)]):
            break
        design = finder.design(seeds)
        if design.conditions and len(design.units) >= _LEAST_UNITS:
            design.units.sort(key=lambda unit: unit.stretch.start)
            designs.append(design)
            finder.take(design)
        tried = {unit.stretch for unit in design.units}
        seeds = [seed for seed in seeds[1:] if seed not in tried]
    return designs


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.taken = graph, set[int]()
        self.made = {t: at for at, node in enumerate(graph.nodes) for t in node.outputs}
        read, calls = readers(graph), Counter(layers_of(graph.nodes))
        self.last_read = [
            max((at for t in node.outputs for at, _ in read.get(t, ())), default=0)
            for node in graph.nodes
        ]
        numbers: dict[Hashable, int] = {}
        self.kinds = [
            numbers.setdefault(_kind(node), len(numbers)) for node in graph.nodes
        ]
        for at, node in enumerate(graph.nodes):
            layer = node.action
            is_alone = isinstance(layer, Layer) and (layer.todo or calls[layer] > 1)
            if is_alone or len(node.outputs) != 1:
                self.taken.add(at)
        self.on_branches = {at for node in graph.nodes for at in self._branches(node)}

    def _branches(self, node: GraphNode) -> set[int]:
        """Return the nodes between a sum and the fork before it, if there is one."""
        paths = []
        for tensor in node.inputs if is_sum(node) else ():
            path = [at := self.made.get(tensor, -1)]
            while at >= 0 and len(path) < limits.MAX_FOLDED_LAYERS:
                if is_sum(maker := self.graph.nodes[at]):
                    break
                path.append(at := min(self.made.get(x, -1) for x in maker.inputs))
            paths.append(set(path))
        fork = max(set.intersection(*paths), default=None) if paths else None
        return set() if fork is None else {at for x in paths for at in x if at > fork}

    def is_free(self, stretch: Stretch) -> bool:
        return self.taken.isdisjoint(range(stretch.start, stretch.stop))

    def take(self, design: Design) -> None:
        for stretch, _ in design.units:
            self.taken.update(range(stretch.start, stretch.stop))

    def residuals(self) -> Iterator[Stretch]:
        for at, node in enumerate(self.graph.nodes):
            start = min(self.made.get(tensor, -1) for tensor in node.inputs) + 1
            size = at + 1 - start
            if is_sum(node) and _LEAST_LAYERS < size <= limits.MAX_FOLDED_LAYERS:
                stretch = Stretch(self.graph, start, at + 1)
                if self._is_unit(stretch):
                    yield stretch

    def _is_unit(self, stretch: Stretch) -> bool:
        """Whether one tensor goes in and one comes out, and it is frozen wholly or not."""
        inner = range(stretch.start, stretch.stop - 1)
        return (
            all(self.last_read[at] < stretch.stop for at in inner)
            and len(stretch.inputs()[0]) == 1
            and is_frozen(stretch.nodes) is not None
        )

    def design(self, seeds: list[Stretch]) -> Design:
        """Start from the first seed; add the others that fit, and then what lies between."""
        design, used = Design([], []), set[int]()
        for stretches in (seeds, None):
            for stretch in stretches or self._between(design, used):
                places = range(stretch.start, stretch.stop)
                if used.isdisjoint(places) and (grown := self._with(design, stretch)):
                    design = grown
                    used.update(places)
        return design

    def _between(self, design: Design, used: set[int]) -> list[Stretch]:
        """Return the other stretches that look like the design, the likeliest first."""
        kinds, scored = [slot.kind for slot in design.slots], []
        scores: dict[tuple[int, ...], int] = {}
        for start, node in enumerate(self.graph.nodes):
            is_start = self.kinds[start] in kinds or _pads(node)
            is_padded = start > 0 and _pads(self.graph.nodes[start - 1])
            if not is_start or is_padded or is_follower(node):
                continue
            longest = min(start + len(kinds) + _MOST_NEW_LAYERS, len(self.kinds))
            for stop in range(start + 1, longest + 1):
                if any(stop - 1 in x for x in (used, self.taken, self.on_branches)):
                    break
                stretch = Stretch(self.graph, start, stop)
                if stop - start >= _LEAST_LAYERS and self._is_unit(stretch):
                    row = tuple(self.kinds[start:stop])
                    if row not in scores:
                        scores[row] = 2 * len(_aligned(kinds, list(row))) - len(row)
                    scored.append((-scores[row], stop - start, stretch))
        return [stretch for *_, stretch in sorted(scored, key=lambda x: x[:2])]

    def _with(self, design: Design, stretch: Stretch) -> Design | None:
        """Return the design with one more unit, if that fits."""
        row = self.kinds[stretch.start : stretch.stop]
        aligned = _aligned([slot.kind for slot in design.slots], row)
        new = len(row) - len(aligned)
        is_alike = new <= _MOST_NEW_LAYERS and len(aligned) >= max(
            _LEAST_LAYERS, 2 * new
        )
        if design.units and not is_alike:
            return None
        if design.units and not (
            0 in aligned or (1 in aligned and _pads(stretch.nodes[0]))
        ):
            return None
        own = [
            design.slots[aligned[at]] if at in aligned else Slot(kind)
            for at, kind in enumerate(row)
        ]
        slots = list(design.slots)
        for at, (slot, node) in enumerate(zip(own, stretch.nodes, strict=True)):
            sources = (self.made.get(x, -1) + 1 - stretch.start for x in node.inputs)
            reads = tuple(own[n] if n > 0 or at == 0 else None for n in sources)
            if at not in aligned:
                slot.reads = reads
                later = (x for x in own[at:] if x in design.slots)
                slots.insert(next(map(slots.index, later), len(slots)), slot)
            elif slot.reads != reads:
                return None
        unit = Unit(stretch, dict(zip(own, stretch.nodes, strict=True)))
        grown = Design(slots, [*design.units, unit])
        is_known = any(
            other.nodes.keys() == unit.nodes.keys() for other in design.units
        )
        return grown if is_known or grown.is_writable else None


def _aligned(known: list[int], row: list[int]) -> dict[int, int]:
    """Return the position in `known` of each item of the row that has one."""
    matches = SequenceMatcher(None, known, row, autojunk=False).get_matching_blocks()
    return {b + n: a + n for a, b, size in matches for n in range(size)}


def _pads(node: GraphNode) -> bool:
    return isinstance(node.action, Layer) and "Padding" in node.action.type


def _kind(node: GraphNode) -> Hashable:
    """Return what must be equal in two nodes for one step to stand for both."""
    layer = node.action
    if not isinstance(layer, Layer):
        return layer, len(node.inputs)
    fixed = {
        key: value
        for key, value in layer.arguments.items()
        if key not in _FREE_ARGUMENTS and quantity_of(key) != "width"
    }
    is_pointwise = layer.arguments.get("kernel_size") in ([1], [1, 1], [1, 1, 1])
    bare = replace(node, action=replace(layer, name=None, trainable=True))
    return outline(bare, in_loop=False), repr(fixed), is_pointwise, len(node.inputs)
