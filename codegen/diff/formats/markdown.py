"""A diff as Markdown, for a pull request."""

import re
from collections.abc import Iterable, Iterator

from codegen.diff.formats.text import (
    conclusion,
    figure_table,
    sections,
    verdicts,
    where,
)
from codegen.diff.models import Diff, ModelDiff
from codegen.findings import Finding, harmless
from codegen.project.paths import shown
from codegen.wording import counted, first_lines

# GitHub refuses a comment of over 65,536 characters.
_LONGEST_MARKDOWN = 60_000
_MOST_MARKDOWN_LINES = 60


def as_markdown(diff: Diff) -> str:
    """Users' text stands only in code spans and code blocks."""
    own = {warning for model in diff.models for warning in model.warnings}
    parts = [conclusion(diff)]
    if others := [finding for finding in diff.findings if finding not in own]:
        parts.append(_fenced(_findings(others), "text"))
    room = _LONGEST_MARKDOWN - sum(map(len, parts))
    for count, model in enumerate(diff.models):
        part = "\n\n".join(_markdown_parts(model))
        if (room := room - len(part) - 2) < 0:
            parts.append(
                f"{counted(len(diff.models) - count, 'model')} left out, for length."
            )
            break
        parts.append(part)
    return "\n\n".join(parts)


def _markdown_parts(model: ModelDiff) -> Iterator[str]:
    path = harmless(shown(model.spec))
    ticks = "`" * (_longest_run(path) + 1)
    span = f"{ticks} {path} {ticks}" if "`" in path else f"`{path}`"
    yield f"### `{model.name}` {model.status} ({span})"
    headings, *rows = figure_table(model)
    rule = ["---", *["---:"] * (len(headings) - 1)]
    yield "\n".join(f"| {' | '.join(row)} |" for row in [headings, rule, *rows])
    if remarks := [*verdicts(model), *_findings(model.warnings)]:
        yield _fenced(remarks, "text")
    for title, lines in sections(model):
        yield f"**{title}**"
        yield _fenced(lines, "diff")


def _findings(findings: Iterable[Finding]) -> Iterator[str]:
    for message, place, help, notes, severity in findings:
        prefix = f"{where(place)}: " if place else ""
        yield f"{severity}: {prefix}{harmless(message)}"
        yield from (f"  note: {harmless(note)}" for note in notes)
        yield from [f"  help: {harmless(help)}"] if help else []


def _fenced(lines: Iterable[str], language: str) -> str:
    text = first_lines([*lines], _MOST_MARKDOWN_LINES)
    fence = "`" * max(3, _longest_run(text) + 1)
    return f"{fence}{language}\n{text}\n{fence}"


def _longest_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
