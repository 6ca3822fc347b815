"""Splits the names in a design's units into those of the calls and those of the steps."""

import re
from collections import Counter
from typing import NamedTuple

from codegen.importer.folding.block_names import shared_prefix
from codegen.importer.folding.variants import Design, Slot, Unit
from codegen.importer.graph import GraphNode
from codegen.namespace import Namespace


class Names(NamedTuple):
    # Without the units whose names do not fit.
    design: Design
    calls: list[str | None]
    steps: dict[Slot, str | None]
    # The old and the new name of each layer whose name changes.
    changed: dict[str, str]


def split_names(design: Design, taken: set[str]) -> Names:
    """Keep every name where most units have a prefix each, and else make up prefixes."""
    splits = [_split(unit) for unit in design.units]
    votes = Counter(pair for _, steps in splits for pair in steps.items())
    steps = dict(pair for pair, _ in reversed(votes.most_common()))
    prefixes = Counter(call for call, _ in splits)
    kept = [
        (unit, call)
        for unit, (call, own) in zip(design.units, splits, strict=True)
        if own.items() <= steps.items()
        and (
            call not in taken and prefixes[call] == 1 if call else not any(own.values())
        )
    ]
    named = [name for name in steps.values() if name]
    if 2 * len(kept) <= len(design.units):
        return _renamed(design, taken)
    units = [unit for unit, _ in kept]
    slots = [slot for slot in design.slots if any(slot in x.nodes for x in units)]
    # Two steps of one name would clash, though no unit has both.
    is_unique = len(set(named)) == len(named)
    calls = [call for _, call in kept]
    return Names(Design(slots, units if is_unique else []), calls, steps, {})


def _name(node: GraphNode) -> str | None:
    name = getattr(node.action, "name", None)
    return name if isinstance(name, str) else None


def _split(unit: Unit) -> tuple[str | None, dict[Slot, str | None]]:
    call, steps = shared_prefix([_name(node) for node in unit.nodes.values()])
    return call, dict(zip(unit.nodes, steps, strict=True))


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def _renamed(design: Design, taken: set[str]) -> Names:
    """A step keeps the words that its names have in all units, and not all names have."""
    steps: dict[Slot, str | None] = {}
    names = Namespace(first_number=2)
    nodes = (node for unit in design.units for node in unit.nodes.values())
    spelled = [set(_words(name)) for name in map(_name, nodes) if name]
    everywhere = set.intersection(*spelled) if spelled else set()
    for slot in design.slots:
        old = [_name(unit.nodes[slot]) for unit in design.units if slot in unit.nodes]
        first, *others = (_words(name or "") for name in old)
        shared = set(first).intersection(*others) - everywhere
        words = [word for word in first if word in shared and len(word) > 1]
        steps[slot] = names.claim("_".join(words)) if words else None
    stem = "block"
    while any(re.match(rf"{stem}\d", name) for name in taken):
        stem = "unit" if stem == "block" else f"sub{stem}"
    calls = [f"{stem}{number}" for number in range(1, len(design.units) + 1)]
    changed = {
        old_name: f"{call}_{steps[slot] or '...'}"
        for unit, call in zip(design.units, calls, strict=True)
        for slot, node in unit.nodes.items()
        if (old_name := _name(node))
    }
    return Names(design, [*calls], steps, changed)
