"""The edits between two versions of a spec: to its settings, and to its steps."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from codegen.diff.alignment import Partners, Steps, align
from codegen.diff.outline import Keys, Outline, WrittenStep, inline
from codegen.diff.versions import Version
from codegen.findings import Place
from codegen.program.nodes import Call

# The keys that a short form leaves out.
_IMPLIED = ("default", "shape")


class Edit(NamedTuple):
    kind: Literal["added", "removed", "changed", "moved"]
    # The step or the setting, as YAML on one line.
    old: str | None
    new: str | None
    # In the new version, unless it was removed.
    place: Place


class Edits:
    def __init__(self, old: Version, new: Version) -> None:
        self._old, self._new = Outline(old), Outline(new)
        self._bodies = {
            keys: (self._old.bodies.get(keys, []), self._new.bodies.get(keys, []))
            for keys in self._new.bodies | self._old.bodies
            if self._is_compared(keys)
        }
        self._partners: Partners = {}
        for before, after in self._bodies.values():
            self._partners |= align(before, after)

    def layer_steps(self) -> Iterator[tuple[list[Call], list[Call], dict[Call, Call]]]:
        """Yield each block's old and new layer steps, and the new one for each old one."""
        for before, after in self._bodies.values():
            pairs = (
                (s.call, self._partners[s].call) for s in before if s in self._partners
            )
            yield (
                [step.call for step in before if step.call],
                [step.call for step in after if step.call],
                {a: b for a, b in pairs if a and b},
            )

    def loop_depths(self) -> dict[Call, int]:
        """Return how many loops are around each layer step, of both versions."""
        bodies = (body for sides in self._bodies.values() for body in sides)
        return {s.call: s.loop_depth for body in bodies for s in body if s.call}

    def __iter__(self) -> Iterator[Edit]:
        yield from self._settings()
        yield from self._entry_points()
        for before, after in self._bodies.values():
            yield from self._steps(before, after)

    def _is_compared(self, keys: Keys) -> bool:
        """Leave out the inside of a block or an entry point that only one version has."""
        sides = self._old, self._new
        if keys[0] == "entry_points":
            return all(keys[1] in side.entry_points for side in sides)
        body = (*keys[:2], "layers")
        return keys[0] != "blocks" or all(body in side.bodies for side in sides)

    def _entry_points(self) -> Iterator[Edit]:
        old, new = self._old.entry_points, self._new.entry_points
        for name in old | new:
            if name not in new:
                yield _edit(f"entry_points.{name}", None, old[name])
            elif name not in old:
                yield _edit(None, f"entry_points.{name}", new[name])

    def _settings(self) -> Iterator[Edit]:
        old, new = self._old.settings, self._new.settings
        for keys in filter(self._is_compared, new | old):
            name = ".".join(keys[:-1] if keys[-1] in _IMPLIED else keys)
            before, after = (
                f"{name}: {side[keys].text}" if keys in side else None
                for side in (old, new)
            )
            if before != after:
                yield _edit(before, after, (new if after else old)[keys].place)
        for keys, (labels, place) in self._new.orders.items():
            earlier, _ = self._old.orders.get(keys, (labels, place))
            if earlier != labels and sorted(earlier) == sorted(labels):
                name = ".".join(keys)
                yield _edit(
                    f"{name}: {inline(earlier)}", f"{name}: {inline(labels)}", place
                )

    def _steps(self, before: Steps, after: Steps) -> Iterator[Edit]:
        partners = self._partners
        origins = {partners[step]: step for step in before if step in partners}
        for step in before:
            if step not in partners:
                yield _edit(step.text, None, step.place)
        in_place = _in_the_same_order([*origins], [s for s in after if s in origins])
        for step in after:
            if not (old := origins.get(step)):
                yield _edit(None, step.text, step.place)
                continue
            if old.text != step.text:
                yield _edit(old.text, step.text, step.place)
            parent = old.parent and partners.get(old.parent, old.parent)
            if step not in in_place or (parent, old.arm) != (step.parent, step.arm):
                yield Edit("moved", step.text, step.text, step.place)


def _edit(old: str | None, new: str | None, place: Place) -> Edit:
    if old is None:
        return Edit("added", old, new, place)
    return Edit("removed" if new is None else "changed", old, new, place)


def _in_the_same_order(before: Steps, after: Steps) -> set[WrittenStep]:
    runs = SequenceMatcher(None, before, after, autojunk=False).get_matching_blocks()
    return {step for start, _, size in runs for step in before[start : start + size]}
