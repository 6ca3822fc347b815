"""What a model takes on LiteRT Micro, as lines of a summary or as JSON data."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from codegen.findings import harmless
from codegen.program.interpret.frames import line_of
from codegen.report.units import bytes_text

if TYPE_CHECKING:
    from codegen.findings import Place
    from codegen.micro.footprint import Footprint, Obstacle
    from codegen.micro.graph import Step

_WIDTH = 88
_HEADINGS = {
    "unsupported": "Cannot run",
    "float": "Not all int8",
    "unknown": "No estimate",
}
# The names under which the table lists the steps.
Names = Mapping[Any, str]


def marks(footprint: Footprint) -> dict[Any, str]:
    """Return the words that stand beside a step in the table."""
    words: dict[Step, dict[str, None]] = defaultdict(dict)
    for obstacle in footprint.obstacles:
        words[obstacle.source][obstacle.kind] = None
    if footprint.peak:
        words[footprint.peak.source]["peak"] = None
    return {step: ", ".join(found) for step, found in words.items()}


def footprint_json(footprint: Footprint, names: Names) -> dict[str, Any]:
    def step(source: Step) -> dict[str, Any]:
        place = source.place
        name = names.get(source, source.name)
        return {"name": name, "file": place.path.as_posix(), "line": place.line}

    peak, operators = footprint.peak, footprint.operators
    return {
        "measured": footprint.is_measured,
        "flash_bytes": footprint.flash_bytes,
        "arena_bytes": footprint.arena_bytes,
        "min_arena_bytes": footprint.min_arena_bytes,
        "operators": None if operators is None else list(operators),
        "peak": peak and step(peak.source) | {"tensor_bytes": peak.bytes},
        "obstacles": [
            step(each.source) | {"kind": each.kind, "message": each.message}
            for each in footprint.obstacles
        ],
    }


def footprint_lines(footprint: Footprint, names: Names, spec: Place) -> Iterator[str]:
    def step(source: Step) -> str:
        name = harmless(names.get(source, source.name))
        return f"{name} on {line_of(source.place, spec)}" if source.place.line else name

    how = "measured" if footprint.is_measured else "estimated"
    yield f"On LiteRT Micro, in int8 ({how}):"
    kinds = {obstacle.kind for obstacle in footprint.obstacles}
    no_arena = "none, since it cannot run" if "unsupported" in kinds else "unknown"
    yield f"  Flash bytes: {_size(footprint.flash_bytes) or 'unknown'}"
    arena, needed = footprint.arena_bytes, footprint.min_arena_bytes
    extra = f" in use, {_size(needed)} to start" if needed != arena else ""
    yield f"  Arena bytes: {_size(arena) or no_arena}{extra}"
    if peak := footprint.peak:
        yield f"  Memory peak: {step(peak.source)}, with {peak.bytes:,} bytes of tensors"
    codes = footprint.operators
    listed = "unknown" if codes is None else ", ".join(codes) or "none"
    yield from textwrap.wrap(f"  Operators: {listed}", _WIDTH, subsequent_indent="    ")
    groups: dict[tuple[str, str], list[Obstacle]] = defaultdict(list)
    for obstacle in footprint.obstacles:
        groups[obstacle.kind, obstacle.message].append(obstacle)
    for (kind, message), (first, *others) in groups.items():
        more = f", and {len(others)} more" if others else ""
        yield f"  {_HEADINGS[kind]}: {step(first.source)}{more}: {harmless(message)}"
        if first.help:
            yield f"    help: {first.help}"


def _size(count: int | None) -> str | None:
    if count is None:
        return None
    return f"{count:,} ({bytes_text(count)})" if count >= 1024 else f"{count:,}"
