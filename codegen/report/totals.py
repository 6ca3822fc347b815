"""The few figures by which models are compared: their costs, and whether they fit."""

from typing import Any, NamedTuple

from codegen.findings import Finding
from codegen.program.interpret.trace import MEASURES, Trace
from codegen.program.nodes import Program

# Each figure's name for people, by its name in JSON.
TITLES = {
    "total_params": "Params",
    "trainable_params": "Trainable params",
    "weight_bytes": "Weight bytes",
    "macs": "MACs",
    "flash_bytes": "Flash bytes",
    "arena_bytes": "Arena bytes",
}


class Totals(NamedTuple):
    # By the keys of `TITLES`, the last two only for a target. None is unknown.
    figures: dict[str, int | None]
    # The budget's ceilings, by the same keys.
    ceilings: dict[str, int]
    # Why the model does not fit its budget or its target.
    problems: tuple[str, ...]

    @property
    def fits(self) -> bool:
        return not self.problems

    def as_json(self) -> dict[str, Any]:
        return {**self.figures, "fits": self.fits, "problems": [*self.problems]}


def totals_of(program: Program, trace: Trace, target: str | None = None) -> Totals:
    """`target` adds the figures of a runtime that the budget does not name."""
    figures: dict[str, int | None] = {}
    for measure in MEASURES:
        known, is_complete = trace.total(measure)
        figures[figure_name(measure)] = known if is_complete else None
    problems = [finding.message for finding in trace.overruns]
    ceilings = {figure_name(name): most for name, (most, _) in program.budget.items()}
    return Totals(figures, ceilings, tuple(problems))


def figure_names(program: Program, target: str | None) -> tuple[str, ...]:
    return tuple(TITLES if target or program.target else map(figure_name, MEASURES))


def figure_name(measure: str) -> str:
    """A budget says `params` for what JSON calls `total_params`."""
    return "total_params" if measure == "params" else measure


def model_errors(trace: Trace) -> list[Finding]:
    """Return the errors that leave no model. One over its budget is still a model."""
    errors = (finding for finding in trace.findings if finding.severity == "error")
    return [finding for finding in errors if finding not in trace.overruns]
