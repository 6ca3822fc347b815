"""Checks a model's totals, and what it takes on its target, against its `budget`."""

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING

from codegen.findings import Finding, Place, quote
from codegen.program.interpret.frames import line_of
from codegen.program.interpret.trace import Trace
from codegen.program.nodes import Program

if TYPE_CHECKING:
    from codegen.micro.footprint import Footprint, Obstacle

_NOUNS = {
    "params": "parameters",
    "macs": "multiply-accumulates",
    "weight_bytes": "bytes of weights",
}


@lru_cache(maxsize=1)  # A budget and a report both ask for that of the latest walk.
def footprint(trace: Trace) -> "Footprint":
    """Estimate what the model takes on LiteRT Micro."""
    from codegen.micro.footprint import estimate  # Only a target needs these.
    from codegen.program.interpret.micro_graph import micro_graph

    return estimate(micro_graph(trace))


def overruns(
    program: Program, trace: Trace, measured: "Footprint | None" = None
) -> Iterator[Finding]:
    """`measured` takes the place of the estimate."""
    for finding in _overruns(program, trace, measured):
        if finding.place and finding.place.path != program.path:
            # Several variants may inherit one budget, and several models use one block.
            note = f"in the model {quote(program.name)} of {program.path.name}"
            finding = finding._replace(notes=(note, *finding.notes))
        yield finding


def _overruns(
    program: Program, trace: Trace, measured: "Footprint | None"
) -> Iterator[Finding]:
    for measure, (ceiling, place) in program.budget.items():
        if measure in _NOUNS:
            yield from _total_overruns(trace, measure, ceiling, place)
    if program.target:
        found = measured or footprint(trace)
        # A step in a loop or a block is reported once.
        first = {(each.place, each.message): each for each in found.obstacles[::-1]}
        for obstacle in reversed(first.values()):
            yield _obstacle_error(obstacle, program.target[1])
        yield from _footprint_overruns(program, found)


def _total_overruns(
    trace: Trace, measure: str, ceiling: int, place: Place
) -> Iterator[Finding]:
    known, is_complete = trace.total(measure)
    shares = {node: getattr(node.cost, measure) for node in trace.nodes}
    if known > ceiling:
        largest = max(shares, key=lambda node: shares[node] or 0)
        count = f"{known:,}" if is_complete else f"at least {known:,}"
        yield Finding(
            f"the model has {count} {_NOUNS[measure]}, over its budget of {ceiling:,}",
            place,
            f"the largest share is {shares[largest]:,}, of `{largest.name}` on {line_of(largest.place, place)}",
        )
    elif not is_complete:
        node = next(node for node, share in shares.items() if share is None)
        is_free = any(None in (flow.shape or ())[1:] for flow in node.inputs)
        yield Finding(
            f"the budget cannot be checked: the {_NOUNS[measure]} of `{node.name}` on {line_of(node.place, place)} are unknown",
            place,
            ("give the input's axes fixed lengths, or " if is_free else "")
            + f"take `{measure}` out of the budget",
        )


def _obstacle_error(obstacle: "Obstacle", target: Place) -> Finding:
    name = quote(obstacle.step)
    lead = {
        "unsupported": f"{name} cannot run on the target",
        "float": f"{name} is not all int8",
        "unknown": f"the budget cannot be checked at {name}",
    }[obstacle.kind]
    note = f"the budget's target is on {line_of(target, obstacle.place)}"
    help = obstacle.help
    if obstacle.needs_measuring:  # Which `generate` never does.
        help = "replace the step, or move the target and its limits to a variant that CI checks with `summary --measure`"
    return Finding(f"{lead}: {obstacle.message}", obstacle.place, help, (note,))


def _footprint_overruns(program: Program, found: "Footprint") -> Iterator[Finding]:
    about = "" if found.is_measured else "about "
    for measure, size, noun, share, lead in (
        (
            "flash_bytes",
            found.flash_bytes,
            "int8 file",
            found.largest,
            "the largest share is {:,}, of",
        ),
        (
            "arena_bytes",
            found.min_arena_bytes,
            "tensor arena",
            found.peak,
            "its tensors peak at {:,} bytes, in",
        ),
    ):
        ceiling, place = program.budget.get(measure, (0, None))
        if place and size and size > ceiling:
            yield Finding(
                f"the model's {noun} needs {about}{size:,} bytes, over its budget of {ceiling:,}",
                place,
                share
                and f"{lead.format(share.bytes)} {quote(share.source.name)} on {line_of(share.source.place, place)}",
            )
