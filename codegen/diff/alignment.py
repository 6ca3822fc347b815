"""Finds which old step each new step is, as a reader of the two versions would."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence

from codegen.diff.outline import WrittenStep

Steps = Sequence[WrittenStep]
# The new step for each old one that is still there.
Partners = dict[WrittenStep, WrittenStep]

# Longer stretches of edited steps are paired in order, which takes linear time.
_LARGEST_TABLE = 100_000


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
    # `Dense: 64, Dense: 32` to `Dense: 128, Dense: 64` is two edits and no move. So a
    # step has moved only if it is wired by label, or if those of its kind are all there.
    before, after = (Counter(map(_content, steps)) for steps in unpaired())
    edited = {kind for kind, _ in (before - after) + (after - before)}
    for a, b in _unique_pairs(*unpaired(), _content):
        if a.kind not in edited or {"from", "as"} & a.data.keys():
            partners[a] = b
    partners.update(_unique_pairs(*unpaired(), _wiring))
    partners.update(_fewest_edits(*unpaired()))
    partners.update(_in_order(*unpaired(), _content))
    return partners


def _name(step: WrittenStep) -> Hashable:
    return step.call.name if step.call and isinstance(step.call.name, str) else None


def _content(step: WrittenStep) -> tuple[str, str]:
    return step.kind, repr(step.data)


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
) -> Iterator[tuple[WrittenStep, WrittenStep]]:
    after = _grouped(new, key)
    for value, steps in _grouped(old, key).items():
        if len(steps) == len(after[value]) == 1:
            yield steps[0], after[value][0]


def _in_order(
    old: Steps, new: Steps, key: Callable[[WrittenStep], Hashable]
) -> Iterator[tuple[WrittenStep, WrittenStep]]:
    after = _grouped(new, key)
    for value, steps in _grouped(old, key).items():
        yield from zip(steps, after[value], strict=False)


def _fewest_edits(old: Steps, new: Steps) -> Iterator[tuple[WrittenStep, WrittenStep]]:
    """Pair steps of one kind, in order, so that they are as alike as can be."""
    start = _common_length(old, new)
    yield from zip(old[:start], new[:start], strict=True)
    old, new = old[start:][::-1], new[start:][::-1]
    end = _common_length(old, new)
    yield from zip(old[:end], new[:end], strict=True)
    old, new = old[end:], new[end:]
    if len(old) * len(new) > _LARGEST_TABLE:
        yield from _in_order(old[::-1], new[::-1], lambda step: step.kind)
        return
    words = {s: Counter(re.findall(r"[\w.]+", _content(s)[1])) for s in (*old, *new)}

    def likeness(a: WrittenStep, b: WrittenStep) -> float:
        if a.kind != b.kind:
            return -1
        shared = (words[a] & words[b]).total() / (words[a] | words[b]).total()
        return 1.1 + 0.9 * shared + 0.001 * (_name(a) == _name(b))

    best = [[0.0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for i, a in enumerate(old):
        for j, b in enumerate(new):
            paired = best[i][j] + likeness(a, b)
            best[i + 1][j + 1] = max(paired, best[i][j + 1], best[i + 1][j])
    i, j = len(old), len(new)
    while i and j:
        if best[i][j] == best[i - 1][j]:
            i -= 1
        elif best[i][j] == best[i][j - 1]:
            j -= 1
        else:
            i, j = i - 1, j - 1
            yield old[i], new[j]


def _common_length(old: Steps, new: Steps) -> int:
    pairs = enumerate(zip(old, new, strict=False))
    differing = (n for n, (a, b) in pairs if _content(a) != _content(b))
    return next(differing, min(len(old), len(new)))
