"""Puts blocks or records after those that they use, and refuses cycles."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

from codegen import limits
from codegen.findings import Finding, Place

# For each name, the names that it uses and where it first does.
Uses = Mapping[str, Mapping[str, Place]]


def ordered(uses: Uses, what: str) -> tuple[list[str], list[Finding]]:
    """Return the names, each after those it uses, and what is wrong with their nesting."""
    edges = {name: dict(used) for name, used in uses.items()}
    findings = []
    while True:
        try:
            order = list(TopologicalSorter(edges).static_order())
            break
        except CycleError as error:
            cycle = error.args[1][::-1]
            chain = f": {' > '.join(cycle)}" if len(cycle) > 2 else ""
            message = f"the {what} {cycle[0]} uses itself{chain}"
            help = "repeat steps with `for` or `repeat`" if what == "block" else None
            findings.append(Finding(message, edges[cycle[-2]][cycle[-1]], help))
            for name in cycle:
                edges[name] = {}
    depths: dict[str, int] = {}
    for name in order:
        deepest = max(edges[name], key=depths.__getitem__, default=None)
        depths[name] = 1 if deepest is None else depths[deepest] + 1
        if deepest and depths[name] == limits.MAX_DEFINITION_DEPTH + 1:
            message = f"{what}s nest more than {limits.MAX_DEFINITION_DEPTH} deep"
            findings.append(Finding(message, edges[name][deepest]))
    return order, findings


def reachable(roots: Iterable[str], uses: Uses) -> list[str]:
    """Return the roots and all that they use, each after those that it uses."""
    found: dict[str, None] = {}

    def visit(names: Iterable[str]) -> None:
        for name in names:
            if name not in found:
                visit(uses[name])
                found[name] = None

    visit(roots)
    return list(found)
