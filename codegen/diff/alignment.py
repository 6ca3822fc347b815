"""Finds which old step each new step is, as a reader of the two versions would."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from typing import Any

from codegen.diff.outline import WrittenStep

Steps = Sequence[WrittenStep]
Pair = tuple[WrittenStep, WrittenStep]
# The new step for each old one that is still there.
Partners = dict[WrittenStep, WrittenStep]

# How far from its expected position a step's partner is looked for. It keeps the time
# linear in a spec of thousands of steps.
_REACH = 100


def align(old: Steps, new: Steps) -> Partners:
    partners: Partners = {}

    def unpaired() -> tuple[Steps, Steps]:
        taken = set(partners.values())
        return [s for s in old if s not in partners], [s for s in new if s not in taken]

    for a, b in _unique_pairs(old, new, _name):
        if not (
            a.call and b.call and a.call.has_default_name and b.call.has_default_name
        ):
            partners[a] = b
    # `Dense: 64, Dense: 32` to `Dense: 128, Dense: 64` is two edits and no move. So an
    # unchanged step has moved only if more than its numbers tell it from the others,
    # if it is wired by label, or if those of its kind are all there.
    distinct = {*_unique_pairs(*unpaired(), _without_numbers)}
    before, after = (Counter(map(_content, steps)) for steps in unpaired())
    edited = {kind for kind, _ in (before - after) + (after - before)}
    for a, b in _unique_pairs(*unpaired(), _content):
        if (a, b) in distinct or {"from", "as"} & a.data.keys() or a.kind not in edited:
            partners[a] = b
    partners.update(_unique_pairs(*unpaired(), _wiring))
    partners.update([*_Matcher(old, new, partners).pairs(old, new)])
    partners.update(_in_order(*unpaired(), _content))
    return partners


def _name(step: WrittenStep) -> Hashable:
    return step.call.name if step.call and isinstance(step.call.name, str) else None


def _content(step: WrittenStep) -> tuple[str, str]:
    return step.kind, repr(step.data)


def _without_numbers(step: WrittenStep) -> Hashable:
    return re.sub(r"\b[\d.]+\b", "", repr(step.data))


def _wiring(step: WrittenStep) -> Hashable:
    wiring = step.data.get("from"), step.data.get("as")
    return (step.kind, repr(wiring)) if "as" in step.data else None


def _grouped(
    steps: Steps, key: Callable[[WrittenStep], Hashable]
) -> dict[Hashable, list[WrittenStep]]:
    groups = defaultdict(list)
    for step in steps:
        groups[key(step)].append(step)
    groups.pop(None, None)
    return groups


def _unique_pairs(
    old: Steps, new: Steps, key: Callable[[WrittenStep], Hashable]
) -> Iterator[Pair]:
    after = _grouped(new, key)
    for value, steps in _grouped(old, key).items():
        if len(steps) == len(after[value]) == 1:
            yield steps[0], after[value][0]


def _in_order(
    old: Steps, new: Steps, key: Callable[[WrittenStep], Hashable]
) -> Iterator[Pair]:
    after = _grouped(new, key)
    for value, steps in _grouped(old, key).items():
        yield from zip(steps, after[value], strict=False)


class _Matcher:
    """Pairs steps of one kind, in order, so that they are as alike as can be.

    The steps that have partners already keep them, and serve as landmarks.
    """

    def __init__(self, old: Steps, new: Steps, partners: Partners) -> None:
        self._landmarks = partners | {step: step for step in partners.values()}
        # Equal for two steps that need no edit.
        self._keys = {s: self._landmarks.get(s) or _content(s) for s in (*old, *new)}
        self._texts = {step: _content(step)[1] for step in (*old, *new)}
        self._overlap = cache(_overlap)

    def pairs(self, old: Steps, new: Steps) -> Iterator[Pair]:
        start = self._common_start(old, new)
        old, new = old[len(start) :], new[len(start) :]
        end = self._common_start(old[::-1], new[::-1])
        old, new = old[: len(old) - len(end)], new[: len(new) - len(end)]
        yield from start + end
        if old and new:
            yield from self._fewest_edits(old[::-1], new[::-1])

    def _common_start(self, old: Steps, new: Steps) -> list[Pair]:
        return [*takewhile(self._is_same, zip(old, new, strict=False))]

    def _is_same(self, pair: Pair) -> bool:
        return self._keys[pair[0]] == self._keys[pair[1]]

    def _likeness(self, a: WrittenStep, b: WrittenStep) -> float:
        """Score a pair: 2 if equal, below 0 if it is none. An equal name breaks ties.

        Two pairs that share only their kind still outweigh one equal pair.
        """
        if a in self._landmarks or b in self._landmarks:
            return 2 if self._is_same((a, b)) else -1
        if a.kind != b.kind:
            return -1
        shared = self._overlap(self._texts[a], self._texts[b])
        return 1.1 + 0.9 * shared + 0.001 * (_name(a) == _name(b))

    def _fewest_edits(self, old: Steps, new: Steps) -> Iterator[Pair]:
        # For the first j new steps: the best score so far, and its pairs as a linked list.
        best: list[tuple[float, Any]] = [(0, None)] * (len(new) + 1)
        reach = _REACH + len(new) // len(old)
        for i, a in enumerate(old):
            middle = i * len(new) // len(old)
            start = max(middle - reach, 0)
            diagonal = best[start]
            for j in range(start, min(middle + reach, len(new))):
                choice = best[j + 1] if best[j + 1][0] >= best[j][0] else best[j]
                if (score := diagonal[0] + self._likeness(a, new[j])) > choice[0]:
                    choice = score, (a, new[j], diagonal[1])
                diagonal, best[j + 1] = best[j + 1], choice
        link = best[-1][1]
        while link:
            a, b, link = link
            yield a, b


def _overlap(first: str, second: str) -> float:
    """Return the share of their words that two texts have in common."""
    ours, theirs = (Counter(re.findall(r"[\w.]+", text)) for text in (first, second))
    return (ours & theirs).total() / (ours | theirs).total()
