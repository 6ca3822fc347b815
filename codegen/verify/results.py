"""What verifying returns."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from codegen.findings import Finding, has_errors

# "skipped": the backend cannot run the model. "inconclusive": every style fails
# alike, or they agree on outputs that say nothing, such as NaN.
Status = Literal["equivalent", "failed", "inconclusive", "skipped"]


class Outcome(NamedTuple):
    """What one comparison found. `difference` is the largest between two outputs."""

    status: Status
    styles: tuple[str, ...] = ()
    params: int | None = None
    difference: float | None = None
    findings: tuple[Finding, ...] = ()
    # The first layer at which the models differ, by its name in the functional style.
    layer: str | None = None
    # The user's own source files that the models imported.
    imported: tuple[str, ...] = ()


class Result(NamedTuple):
    """One model on one backend, at `cases` sets of parameter values."""

    name: str
    spec: Path
    backend: str
    outcome: Outcome
    cases: int = 1
    cached: bool = False


class Report(NamedTuple):
    """A whole run. `findings` are those of no result, such as a spec's mistakes."""

    results: tuple[Result, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def all_findings(self) -> list[Finding]:
        """The run's findings and the results', each once."""
        found = (item for result in self.results for item in result.outcome.findings)
        return list(dict.fromkeys([*self.findings, *found]))

    @property
    def ok(self) -> bool:
        """Whether something was compared and nothing is wrong."""
        statuses = {result.outcome.status for result in self.results}
        return statuses - {"skipped"} == {"equivalent"} and not has_errors(
            self.all_findings
        )


# Told how many comparisons are done, of how many, and the result that this completes.
Progress = Callable[[int, int, Result | None], None]


class MismatchError(AssertionError):
    """Two models are not equivalent. `layer` is the first at which they differ."""

    def __init__(self, message: str, *notes: str, layer: str | None = None) -> None:
        super().__init__("\n".join([message, *notes]))
        self.message = message
        self.notes = notes
        self.layer = layer


class UnrunnableError(Exception):
    """Every one of the models fails at the same thing, so they cannot be compared."""

    def __init__(self, doing: str, cause: Exception) -> None:
        super().__init__(f"{doing}: {cause}")
        self.doing = doing
        self.cause = cause
