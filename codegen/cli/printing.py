"""Prints findings as text, JSON or GitHub annotations, with users' text escaped."""

import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from codegen.findings import Finding, Place, harmless
from codegen.project.paths import read_file, shown

_COLOURS = {"error": "red", "warning": "yellow"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
# A longer line, such as all of a minified JSON file, is cut around the place.
_EXCERPT_WIDTH = 120
_LARGEST_QUOTED_FILE = 16 * 2**20


def print_findings(findings: Iterable[Finding], format: str = "text") -> None:
    """Print JSON and annotations to standard output, and text to standard error."""
    if format == "json":
        print_json({"findings": findings_as_json(findings)})
    elif format == "github":
        for finding in findings:
            click.echo(_annotation(finding))
    else:
        sources: dict[Path, list[bytes]] = {}
        for finding in findings:
            click.echo("\n".join(_text(finding, sources)), err=True)


def print_json(data: object) -> None:
    import json

    click.echo(json.dumps(data, indent=2))


def print_diff(diff: str) -> None:
    """Print a unified diff. In a pipe it stays exact, so that `git apply` takes it."""
    if not (sys.stdout and sys.stdout.isatty()):
        click.echo(diff.encode(errors="surrogateescape"), nl=False)
        return
    for line in diff.removesuffix("\n").split("\n"):
        click.secho(harmless(line), fg=_DIFF_COLOURS.get(line[:1]))


def findings_as_json(findings: Iterable[Finding]) -> list[dict[str, Any]]:
    return [
        {
            "severity": finding.severity,
            "message": finding.message,
            "path": shown(place.path) if (place := finding.place) else None,
            "line": place.line if place and place.line else None,
            "column": place.column if place and place.line else None,
            "length": place.length if place and place.line else None,
            "notes": list(finding.notes),
            "help": finding.help,
        }
        for finding in findings
    ]


def _remarks(finding: Finding) -> Iterator[tuple[str, str]]:
    for note in finding.notes:
        yield "note", note
    if finding.help:
        yield "help", finding.help


def _text(finding: Finding, sources: dict[Path, list[bytes]]) -> Iterator[str]:
    place, colour = finding.place, _COLOURS[finding.severity]
    label = click.style(f"{finding.severity}:", fg=colour, bold=True)
    if place:
        position = f":{place.line}:{place.column}" if place.line else ""
        where = f"{harmless(shown(place.path))}{position}:"
        label = f"{click.style(where, bold=True)} {label}"
    yield from _labelled(label, finding.message)
    if place and place.line:
        if place.path not in sources:
            sources[place.path] = _source_lines(place.path)
        if place.line <= len(lines := sources[place.path]):
            line = lines[place.line - 1].decode("utf-8-sig", "replace")
            yield from _excerpt(line, place, colour)
    for kind, text in _remarks(finding):
        yield from _labelled(click.style(f"  {kind}:", fg="cyan"), text)


def _labelled(label: str, text: str) -> Iterator[str]:
    """Prefix further lines with a bar, so that none looks like a finding or CI command."""
    first, *rest = text.rstrip("\n").split("\n")
    yield f"{label} {harmless(first)}"
    for line in rest:
        yield f"      | {harmless(line)}"


def _source_lines(path: Path) -> list[bytes]:
    try:
        return (read_file(path, _LARGEST_QUOTED_FILE) or b"").splitlines()
    except (OSError, ValueError):
        return []


def _excerpt(line: str, place: Place, colour: str) -> Iterator[str]:
    column = min(max(place.column - 1, 0), len(line))
    start = column - _EXCERPT_WIDTH // 3 if column > _EXCERPT_WIDTH - 20 else 0
    end = start + _EXCERPT_WIDTH
    line = line.replace("\t", " ")
    opening, closing = "..." if start else "", "..." if len(line) > end else ""
    indent = _width(opening + harmless(line[start:column]))
    marked = _width(harmless(line[column : min(column + place.length, end)]))
    number = f"{place.line:>5}"
    carets = click.style("^" * max(marked, 1), fg=colour, bold=True)
    yield f"{number} | {opening}{harmless(line[start:end])}{closing}"
    yield f"{'':{len(number)}} | {'':{indent}}{carets}"


def _width(text: str) -> int:
    """Return the width of a text in terminal columns."""
    from unicodedata import combining, east_asian_width

    return sum(1 + (east_asian_width(c) in "WF") for c in text if not combining(c))


def _annotation(finding: Finding) -> str:
    properties: dict[str, object] = {}
    if place := finding.place:
        # GitHub looks the file up from the checkout, wherever the step runs.
        workspace = Path(os.environ.get("GITHUB_WORKSPACE", ""))
        properties["file"] = shown(place.path, workspace)
        if place.line:
            properties["line"] = place.line
            properties["col"] = place.column
            properties["endColumn"] = place.column + max(place.length, 1) - 1
    properties["title"] = "keras-codegen"
    written = ",".join(
        f"{name}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    remarks = (f"{kind}: {text}" for kind, text in _remarks(finding))
    message = _escaped("\n".join([finding.message, *remarks]))
    return f"::{finding.severity} {written}::{message}"


def _escaped(text: str) -> str:
    return "%0A".join(map(harmless, text.replace("%", "%25").split("\n")))
