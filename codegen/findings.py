"""What every stage reports: a message at a place in a file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal, NamedTuple


class Place(NamedTuple):
    """A stretch of one line. Lines and columns count from 1; line 0 is the whole file."""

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
        return "\n".join(
            (
                ":".join(map(str, finding.place[:3])) + f": {finding.message}"
                if finding.place
                else finding.message
            )
            for finding in self.findings
        )


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.severity == "error" for finding in findings)


def harmless(text: str) -> str:
    """Spell out the characters that would end a line, or steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """Return help that names the nearest right spelling, if one is near."""
    from difflib import get_close_matches  # Only a run with a mistake pays for it.

    spellings = {name.lower(): name for name in known}
    letters = sorted(word.lower())
    # Swapped letters are the commonest slip, and difflib rates them low.
    nearest = [name for name in spellings if sorted(name) == letters]
    nearest = nearest or get_close_matches(word.lower(), spellings, n=1)
    return f"did you mean `{spellings[nearest[0]]}`?" if nearest else None


def quote(text: str) -> str:
    """Put a user's text in backticks, on one short line."""
    shown = text if len(text) <= 60 else text[:57] + "..."
    return f"`{shown if shown.isprintable() else repr(shown)[1:-1]}`"
