"""Chooses default names for layers, such that no two meet once loops add their rounds."""

from collections import Counter, defaultdict
from itertools import takewhile


class DefaultNames:
    """Names a block's unnamed steps `dense`, `dense_1` and so on.

    A loop adds its round to a name, so `dense` in a loop would become `dense_1` too.
    So names are compared together with their loop depths.
    """

    def __init__(self) -> None:
        self._names: set[str] = set()
        # By a stem and how many numbers follow it in a flat name, the first of those
        # numbers; None where it is a round.
        self._firsts: dict[tuple[str, int], set[str | None]] = defaultdict(set)
        self._tried: Counter[str] = Counter()

    def reserve(self, name: str, depth: int) -> None:
        firsts, first = self._rivals(name, depth)
        firsts.add(first)
        self._names.add(name)

    def expect(self, stem: str, depth: int) -> None:
        """Note a later unnamed step, which may need a number."""
        self._rivals(stem, depth + 1)[0].add("")

    def choose(self, stem: str, depth: int) -> str:
        while True:
            number = self._tried[stem]
            self._tried[stem] += 1
            name = f"{stem}_{number}" if number else stem
            firsts, first = self._rivals(name, depth)
            if number and None in firsts:
                name = f"{stem}{number}"  # The rounds of a loop take every `_N`.
                firsts, first = self._rivals(name, depth)
            is_taken = first in firsts if first else bool(firsts)
            if not is_taken and name not in self._names:
                self.reserve(name, depth)
                return name

    def _rivals(self, name: str, depth: int) -> tuple[set[str | None], str | None]:
        parts = name.split("_")
        numbers = list(takewhile(str.isdecimal, reversed(parts[1:])))
        stem = "_".join(parts[: len(parts) - len(numbers)])
        return self._firsts[stem, len(numbers) + depth], (
            numbers[-1] if numbers else None
        )
