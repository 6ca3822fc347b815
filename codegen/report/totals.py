"""The few figures by which models are compared: their costs, and whether they fit."""

from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, nearest_or_all, quote
from codegen.micro import TARGETS
from codegen.program.interpret.budget import footprint
from codegen.program.interpret.trace import MEASURES, Total, Trace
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
# The key of `budget` that limits each figure. An arena must hold what it needs to start.
_BUDGET_KEYS = {
    "total_params": "params",
    "weight_bytes": "weight_bytes",
    "macs": "macs",
    "flash_bytes": "flash_bytes",
    "min_arena_bytes": "arena_bytes",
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
        return self.budget.get(_BUDGET_KEYS[figure]) if figure in _BUDGET_KEYS else None

    def as_json(self) -> dict[str, Any]:
        return {**self.figures, "fits": self.fits, "problems": [*self.problems]}


def totals_of(program: Program, trace: Trace, target: str | None = None) -> Totals:
    """`target` adds the figures of a runtime that the budget does not name."""
    figures = own_figures(trace)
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


def own_figures(trace: Trace) -> dict[str, int | None]:
    """Return the figures that depend on no target."""
    return {figure_name(measure): exact(trace.total(measure)) for measure in MEASURES}


def exact(total: Total) -> int | None:
    return total.known if total.is_complete else None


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
