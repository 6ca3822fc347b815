"""Makes Python identifiers from any text, and hands out names that are not taken."""

import keyword
import re
import unicodedata
from collections.abc import Iterable


def identifier(text: str, prefix: str) -> str:
    """Return the nearest name without a leading `_`: "my-net v2" gives "my_net_v2".

    `prefix` goes before a digit, and stands in for text with nothing to keep. The result
    may be a keyword.
    """
    text = unicodedata.normalize("NFKC", text)
    spaced = "".join(each if f"_{each}".isidentifier() else " " for each in text)
    name = re.sub(" +", "_", spaced.lstrip(" _").rstrip())
    if not name:
        return prefix.rstrip("_")
    return name if name.isidentifier() else prefix + name


class Namespace:
    """A set of taken names, which numbers a name to make it unique."""

    def __init__(
        self,
        taken: Iterable[str] = (),
        *,
        first_number: int = 1,
        separator: str = "_",
        allows_keywords: bool = False,
    ) -> None:
        self.taken = {*taken, *(() if allows_keywords else keyword.kwlist)}
        self._first_number = first_number
        self._separator = separator
        self._next_numbers: dict[str, int] = {}

    def claim(self, *candidates: str) -> str:
        """Take the first candidate that is free, or else the last one with a number."""
        name = next((each for each in candidates if each not in self.taken), None)
        stem = candidates[-1].rstrip("_")
        while name is None or name in self.taken:
            number = self._next_numbers.get(stem, self._first_number)
            self._next_numbers[stem] = number + 1
            name = f"{stem}{self._separator}{number}"
        self.taken.add(name)
        return name

    def claim_all(self, names: Iterable[str]) -> dict[str, str]:
        """Give each name an identifier: itself where possible, or else one ending in `_`."""
        spelled = {name: identifier(name, "value_") for name in names}
        kept = {n for n, same in spelled.items() if n == same and n not in self.taken}
        self.taken |= kept
        return {
            name: name if name in kept else self.claim(spelling, f"{spelling}_")
            for name, spelling in spelled.items()
        }
