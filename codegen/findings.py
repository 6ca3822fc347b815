"""What every stage reports: a message at a place in a file."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from codegen.wording import cut

# The most characters of a user's text or value that a message repeats.
_WIDTH = 60


class Place(NamedTuple):
    """A part of one line. Lines and columns count from 1; line 0 is the whole file."""

    path: Path
    line: int = 0
    column: int = 1
    length: int = 1


class Finding(NamedTuple):
    """One thing for the user to fix, or to know."""

    message: str
    place: Place | None = None
    help: str | None = None
    notes: tuple[str, ...] = ()
    severity: Literal["error", "warning"] = "error"


class FindingsError(Exception):
    """Stops an operation whose input has errors."""

    def __init__(self, *findings: Finding) -> None:
        super().__init__(*findings)
        self.findings = findings

    def __str__(self) -> str:
        def line(finding: Finding) -> str:
            place = finding.place
            where = place[: 3 if place.line else 1] if place else ()
            return ":".join([*map(str, where), " " * bool(where) + finding.message])

        return "\n".join(map(line, self.findings))


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def harmless(text: str) -> str:
    """Escape line breaks and the characters that control a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def nearest_spelling(word: str, known: Iterable[str]) -> str | None:
    """Return the known name that `word` is probably a misspelling of, if there is one."""
    from difflib import get_close_matches  # Imported only when there is a mistake.

    spellings = {name.lower(): name for name in known}
    letters = sorted(word.lower())
    # Swapped letters are the most common typo, and difflib rates them low.
    nearest = [name for name in spellings if sorted(name) == letters]
    nearest = nearest or get_close_matches(word.lower(), spellings, n=1)
    return spellings[nearest[0]] if nearest else None


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str | None:
    """Return help that suggests the nearest spelling, written after `prefix`."""
    nearest = nearest_spelling(word, known)
    return None if nearest is None else f"did you mean `{prefix}{nearest}`?"


def shortened(text: str) -> str:
    return cut(text, _WIDTH)


def quote(text: str) -> str:
    """Put a user's text in backticks, on one short line."""
    short = shortened(text)
    return f"`{short if short.isprintable() else repr(short)[1:-1]}`"


def format_value(value: object) -> str:
    """Write a written or computed value for a message, on one short line.

    A class that is no plain data, such as a tensor, describes itself in `__str__`.
    """
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case str():
            return shortened(repr(value[:_WIDTH]))
        case list():
            return _joined("[", map(_format_item, value), "]")
        case tuple():
            return _joined(
                "(", map(_format_item, value), ")" if value[1:] or not value else ",)"
            )
        case dict():
            entries = (
                f"{format_value(k)}: {_format_item(v)}" for k, v in value.items()
            )
            return _joined("{", entries, "}")
        case Iterator():
            return "a sequence"
    return "a block" if callable(value) else shortened(str(value))


def _format_item(value: object) -> str:
    # Shapes read as Keras prints them.
    return "None" if value is None else format_value(value)


def _joined(opening: str, parts: Iterable[str], closing: str) -> str:
    """Join only as many parts as can be shown, since a value may have very many."""
    text = ""
    for part in parts:
        text += f", {part}" if text else part
        if len(text) > _WIDTH:
            break
    return shortened(opening + text + closing)


def listing(names: Iterable[str], most: int = 12) -> str:
    shown = [quote(name) for name in names]
    more = ", ..." if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def nearest_or_all(word: str, known: Iterable[str], lead: str) -> str | None:
    """Return help with the nearest spelling, or else with `lead` and all of them."""
    known = list(known)
    return did_you_mean(word, known) or (f"{lead} {listing(known)}" if known else None)
