"""What verifying returns."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from codegen.findings import Finding, Place, has_errors

# "inconclusive": some check could not be run, or ran on values that show nothing.
# "skipped": the backend cannot run the model.
Status = Literal["equivalent", "failed", "inconclusive", "skipped"]


class CaseOutcome(NamedTuple):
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
    # Whether the fault is one that all styles share, and no difference between them.
    is_shared_fault: bool = False

    def followed_by(self, later: "CaseOutcome") -> "CaseOutcome":
        """Add the verdict of checks that count only if these have passed."""
        if self.status != "equivalent":
            return self
        return self._replace(
            status=later.status,
            findings=(*later.findings, *self.findings),
            layer=later.layer,
            is_shared_fault=later.is_shared_fault,
        )


class Result(NamedTuple):
    """One model on one backend, at `cases` sets of parameter values."""

    name: str
    spec: Path
    backend: str
    outcome: CaseOutcome
    cases: int = 1
    cached: bool = False


class Report(NamedTuple):
    """A whole run. `findings` belong to no result, such as a spec's mistakes."""

    results: tuple[Result, ...] = ()
    findings: tuple[Finding, ...] = ()

    @property
    def all_findings(self) -> list[Finding]:
        """The run's findings and the results', each once."""
        found = (item for result in self.results for item in result.outcome.findings)
        return list(dict.fromkeys([*self.findings, *found]))

    @property
    def ok(self) -> bool:
        """Whether every model passed, on each backend that can run it."""
        statuses = {result.outcome.status for result in self.results}
        return statuses - {"skipped"} == {"equivalent"} and not has_errors(
            self.all_findings
        )


# Called with the comparisons done, their total, and any result that is now complete.
Progress = Callable[[int, int, Result | None], None]


class MismatchError(AssertionError):
    """Two models are not equivalent. `layer` is the first at which they differ."""

    def __init__(
        self,
        message: str,
        *notes: str,
        layer: str | None = None,
        help: str | None = None,
    ) -> None:
        super().__init__("\n".join([message, *notes]))
        self.message = message
        self.notes = notes
        self.layer = layer
        self.help = help
        self.place: Place | None = None


class UnrunnableError(Exception):
    """All the models fail at the same step, which `doing` names."""

    def __init__(
        self,
        doing: str,
        cause: Exception,
        *notes: str,
        place: Place | None = None,
        causes: Mapping[str, Exception] | None = None,
    ) -> None:
        super().__init__(f"{doing}: {cause}")
        self.doing = doing
        self.cause = cause
        self.notes = notes
        self.place = place
        # The entry point that fails, if it is not the model itself.
        self.entry_point: str | None = None
        # Each model's own error, by the model's name.
        self.causes = causes or {}
