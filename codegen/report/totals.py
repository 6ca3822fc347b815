"""The few figures by which models are compared: their costs, and whether they fit."""

from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, nearest_or_all, quote
from codegen.micro import TARGETS
from codegen.program.interpret.budget import footprint
from codegen.program.interpret.trace import MEASURES, Trace
from codegen.program.nodes import Program

# Each figure's name for people, by its name in JSON.
TITLES = {
    "total_params": "Params",
    "trainable_params": "Trainable params",
    "weight_bytes": "Weight bytes",
    "macs": "MACs",
    "flash_bytes": "Flash bytes",
    "arena_bytes": "Arena used",
    "min_arena_bytes": "Arena needed",
}


class Totals(NamedTuple):
    # By the keys of `TITLES`, the last three only for a target. None is unknown.
    figures: dict[str, int | None]
    # The ceilings, as the spec's `budget` names them.
    budget: dict[str, int]
    # Why the model does not fit its budget or its target.
    problems: tuple[str, ...]

    @property
    def fits(self) -> bool:
        return not self.problems

    def ceiling(self, figure: str) -> int | None:
        """An arena's ceiling is on what it needs to start, which may be more than it uses."""
        names = {"total_params": "params", "min_arena_bytes": "arena_bytes"}
        return (
            None
            if figure == "arena_bytes"
            else self.budget.get(names.get(figure, figure))
        )

    def as_json(self) -> dict[str, Any]:
        return {**self.figures, "fits": self.fits, "problems": [*self.problems]}


def totals_of(program: Program, trace: Trace, target: str | None = None) -> Totals:
    """`target` adds the figures of a runtime that the budget does not name."""
    figures: dict[str, int | None] = {}
    for measure in MEASURES:
        known, is_complete = trace.total(measure)
        figures[figure_name(measure)] = known if is_complete else None
    problems = [finding.message for finding in trace.overruns]
    if target or program.target:
        found = footprint(trace)
        figures |= {
            name: getattr(found, name) for name in TITLES if name not in figures
        }
        if not program.target:  # Otherwise they are among the overruns.
            problems += (f"{quote(o.step)}: {o.message}" for o in found.obstacles)
    budget = {name: most for name, (most, _) in program.budget.items()}
    return Totals(figures, budget, tuple(problems))


def check_target(target: str | None) -> None:
    if target not in (None, *TARGETS):
        help = nearest_or_all(str(target), TARGETS, "choose from")
        raise FindingsError(Finding(f"unknown target {quote(str(target))}", help=help))


def figure_names(program: Program, target: str | None) -> tuple[str, ...]:
    return tuple(TITLES if target or program.target else map(figure_name, MEASURES))


def figure_name(measure: str) -> str:
    """A budget says `params` for what JSON calls `total_params`."""
    return "total_params" if measure == "params" else measure


def model_errors(trace: Trace) -> list[Finding]:
    """Return the errors that leave no model. One over its budget is still a model."""
    errors = (finding for finding in trace.findings if finding.severity == "error")
    return [finding for finding in errors if finding not in trace.overruns]
