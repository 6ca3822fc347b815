"""Groups the nodes of a class's calls into loops.

A loop of the source stays one if its rounds are alike. Where there was none, as in a
functional model, a run of equal steps becomes one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from codegen.importer.tracing.call_sites import loops_around
from codegen.importer.tracing.trace import Node, Value

_LONGEST_BODY = 100
_MOST_MAPPED = 3


@dataclass(eq=False, slots=True)
class Rounds:
    # Equal for loops that can be written as one.
    key: Hashable
    rounds: list[list[Item]]


Item = Node | Rounds


def nodes_in(items: list[Item]) -> Iterator[Node]:
    for item in items:
        if isinstance(item, Rounds):
            for body in item.rounds:
                yield from nodes_in(body)
        else:
            yield item


def likeness(item: Item) -> Hashable:
    """Return what two items must have in common to be written as one step."""
    if isinstance(item, Rounds):
        return item.key
    operands = tuple(
        (
            ("plain" if x.is_plain else "tensor")
            if isinstance(x, Value)
            else getattr(x, "label", None)
        )
        for x in item.operands
    )
    stem = tuple(piece if isinstance(piece, str) else 0 for piece in item.name or ())
    objects = frozenset(
        (k, _outline(v)) for k, v in item.arguments.items() if _outline(v)
    )
    call = tuple(item.call.items())
    return (
        item.kind,
        item.template,
        item.type,
        item.todo,
        stem,
        call,
        operands,
        objects,
        item.mask,
        len(item.outputs),
    )


def _outline(value: Any) -> Hashable:
    """Return the part of an argument that no parameter can hold: which objects it has."""
    if isinstance(value, dict):
        return (dict, *((key, _outline(item)) for key, item in value.items()))
    outlines = tuple(map(_outline, value)) if isinstance(value, list) else ()
    return outlines if any(outlines) else None


def folded(calls: list[list[Node]], outputs: list[list[Value]]) -> list[list[Item]]:
    """Return the items of each call of one class."""
    grouped = [
        _source_loops([(node, _enclosing(node)) for node in nodes]) for nodes in calls
    ]
    while unlike := _unlike(grouped):
        grouped = [list(_unrolled(items, unlike)) for items in grouped]
    return [
        _repeats(list(_peeled(items)), out)
        for items, out in zip(grouped, outputs, strict=True)
    ]


def _enclosing(node: Node) -> list[Hashable]:
    """Return the loops that a node was made in, each with the calls that led to it."""
    return [
        (tuple(p[:2] for p in node.origin[:depth]), position.code, start)
        for depth, position in enumerate(node.origin)
        for start in loops_around(position.code, position.offset)
    ]


def _source_loops(nodes: list[tuple[Node, list[Hashable]]]) -> list[Item]:
    items: list[Item] = []
    for key, group in groupby(nodes, lambda pair: next(iter(pair[1]), None)):
        if key is None:
            items += [node for node, _ in group]
            continue
        rounds: list[list[Item]] = []
        body = _source_loops([(node, loops[1:]) for node, loops in group])
        for before, item in zip([None, *body], body, strict=False):
            if before is None or _goes_back(before, item):
                rounds.append([])
            rounds[-1].append(item)
        items.append(Rounds(key, rounds))
    return items


def _goes_back(before: Item, item: Item) -> bool:
    last, first = list(nodes_in([before]))[-1], next(nodes_in([item]))
    offsets = [[position.offset for position in node.origin] for node in (first, last)]
    if offsets[0] == offsets[1]:
        return first.event != last.event and bool(first.layer) == bool(last.layer)
    return offsets[0] < offsets[1]


def _unlike(calls: list[list[Item]]) -> set[Hashable]:
    """Return the loops that would not read well: of one round, or of unequal rounds."""
    loops: dict[Hashable, list[Rounds]] = defaultdict(list)
    pending = list(calls)
    while pending:
        for item in pending.pop():
            if isinstance(item, Rounds):
                loops[item.key].append(item)
                pending += item.rounds
    unlike = set()
    for key, same in loops.items():
        bodies = [
            {likeness(item) for item in body}
            for loop in same
            for body in loop.rounds[_shares(loop) :]
        ]
        kinds = len(set().union(*bodies))
        is_alike = (
            bool(bodies)
            and set.intersection(*bodies)
            and (kinds == max(map(len, bodies)) or 2 * kinds <= sum(map(len, bodies)))
        )
        # Rounds that call differently named layers were a loop only to save typing.
        stems = [
            {
                tuple(x for x in n.name if isinstance(x, str))
                for n in nodes_in(body)
                if n.name
            }
            for loop in same
            for body in loop.rounds
        ]
        is_alike = is_alike and set().union(*stems) in stems
        if (
            not is_alike
            or all(map(_is_short_map, same))
            or all(len(loop.rounds) - _shares(loop) < 2 for loop in same)
        ):
            unlike.add(key)
    return unlike


def _is_short_map(loop: Rounds) -> bool:
    """Whether it applies the same ops to a few tensors, as to a query, a key and a value."""
    nodes = [list(nodes_in(body)) for body in loop.rounds]
    made = {
        x: at for at, body in enumerate(nodes) for node in body for x in node.outputs
    }
    return len(nodes) <= _MOST_MAPPED and all(
        node.kind in ("let", "op")
        and all(made.get(x, at) == at for x in node.operands if isinstance(x, Value))
        for at, body in enumerate(nodes)
        for node in body
    )


def _unrolled(items: list[Item], keys: set[Hashable]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Node):
            yield item
        elif item.key in keys:
            for body in item.rounds:
                yield from _unrolled(body, keys)
        else:
            yield Rounds(
                item.key, [list(_unrolled(body, keys)) for body in item.rounds]
            )


def _shares(loop: Rounds) -> bool:
    """Whether later rounds use a layer that the first one makes."""
    made = {id(node.layer) for node in nodes_in(loop.rounds[0]) if node.kind == "layer"}
    later = (node for body in loop.rounds[1:] for node in nodes_in(body))
    return any(node.kind == "use" and id(node.layer) in made for node in later)


def _peeled(items: list[Item]) -> Iterator[Item]:
    """Take such a first round out of its loop."""
    for item in items:
        if isinstance(item, Node):
            yield item
            continue
        rounds = [list(_peeled(body)) for body in item.rounds]
        if _shares(item):
            yield from rounds.pop(0)
        yield Rounds(item.key, rounds)


def _repeats(items: list[Item], outputs: list[Value]) -> list[Item]:
    numbers: dict[Hashable, int] = {}
    kinds = [numbers.setdefault(likeness(item), len(numbers)) for item in items]
    # The position of the last item that reads each value.
    last_read = {
        operand: position
        for position, item in enumerate(items)
        for node in nodes_in([item])
        for operand in node.operands
        if isinstance(operand, Value)
    } | dict.fromkeys(outputs, len(items))
    result: list[Item] = []
    start = 0
    while start < len(items):
        best: list[list[Item]] = [[items[start]]]
        for length in range(1, min(_LONGEST_BODY, (len(items) - start) // 2) + 1):
            body, end = kinds[start : start + length], start + length
            while kinds[end : end + length] == body and _feeds_next(
                items[end - length : end], end, last_read
            ):
                end += length
            rounds = [items[at : at + length] for at in range(start, end, length)]
            if end - start > sum(map(len, best)) and _is_worth_a_loop(rounds):
                best = rounds
        key = tuple(map(likeness, best[0]))
        result += [Rounds(key, best)] if best[1:] else best[0]
        start += sum(map(len, best))
    return result


def _feeds_next(body: list[Item], end: int, last_read: dict[Value, int]) -> bool:
    """Whether the round after this one, and nothing later, reads its results."""
    last = max(
        last_read.get(value, 0)
        for node in nodes_in(body)
        for value in node.outputs or [Value()]
    )
    return end <= last < end + len(body)


def _is_worth_a_loop(rounds: list[list[Item]]) -> bool:
    bodies = [list(nodes_in(body)) for body in rounds]
    if len(rounds) < 2 or not any(node.layer for node in bodies[0]):
        return False
    has_block = any(node.frame for node in bodies[0])
    is_equal = all(
        [node.arguments for node in body] == [node.arguments for node in bodies[0]]
        for body in bodies
    )
    size = sum(map(len, bodies))
    return (has_block or size >= 3) if is_equal else size >= (3 if has_block else 6)
