"""Turns a spec into the comparisons to make, and their outcomes into one result."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, Place, has_errors
from codegen.program.compiler import compile_spec
from codegen.program.overrides import parse_overrides
from codegen.program.requirements import requirements
from codegen.project.paths import shown
from codegen.project.settings import Settings
from codegen.verify.cases.selection import Case, choose_cases
from codegen.verify.keras_version import require_keras_for
from codegen.verify.package_loader import styles_in
from codegen.verify.result_cache import Digests, digest_contents, digest_files
from codegen.verify.results import Outcome, Result
from codegen.verify.workers.pool import Job


class VerifyPlan(NamedTuple):
    """What to compare for one spec. The first case is at the parameters asked for."""

    name: str
    spec: Path
    folder: Path
    cases: list[Case]
    data: Path | None
    unreached: list[Finding]
    files: Digests
    # The command's words that do not depend on the case or the backend.
    command: list[str]

    def job(self, case: Case) -> Job:
        arguments = (self.folder, case.params, self._data_for(case))
        return Job("codegen.verify.package:compare_job", arguments)

    def _data_for(self, case: Case) -> Path | None:
        """Other parameters may ask for other shapes, or fewer ids, than the data has."""
        fits = _input_shapes(case) == _input_shapes(self.cases[0])
        return self.data if fits and not case.is_extra else None

    def result(self, backend: str, outcomes: Sequence[Outcome]) -> Result:
        """Sum up the outcome of each case."""
        first, *others = outcomes
        pairs = list(zip(self.cases, outcomes, strict=True))
        failed = next((pair for pair in pairs if pair[1].status == "failed"), None)
        if first.status != "equivalent":
            failed, pairs = pairs[0], []
        findings = self._findings(backend, *failed, strict=True) if failed else []
        said = {*map(_gist, failed[1].findings)} if failed else set()
        for case, outcome in pairs:
            unusable = case.is_extra and outcome.status != "equivalent"
            if outcome.status != "failed" and not unusable:
                news = tuple(one for one in outcome.findings if _gist(one) not in said)
                said |= {_gist(finding) for finding in news}
                findings += self._findings(
                    backend, case, outcome._replace(findings=news)
                )
        findings += self._staleness(first.params)
        # A library's branch may be out of one model's reach and within another's.
        findings += [
            one._replace(message=f"{self.name}: {one.message}")
            for one in self.unreached
        ]
        gaps = [one.difference for one in outcomes if one.difference is not None]
        outcome = first._replace(
            status=failed[1].status if failed else "equivalent",
            styles=styles_in(self.folder),
            difference=max(gaps, default=None),
            findings=tuple(findings),
            layer=failed[1].layer if failed else None,
            imported=tuple({path: 0 for one in outcomes for path in one.imported}),
        )
        compared = 1 + sum(one.status in ("equivalent", "failed") for one in others)
        return Result(self.name, self.spec, backend, outcome, compared)

    def _staleness(self, params: int | None) -> list[Finding]:
        """Styles that agree with each other may still be of an earlier spec."""
        expected = self.cases[0].trace.total("params")
        if params is None or not expected.is_complete or params == expected.known:
            return []
        message = (
            f"the code of {self.name} has {params:,} parameters,"
            f" where the spec gives {expected.known:,}"
        )
        help = "if the spec has changed, run `keras-codegen generate`"
        return [Finding(message, Place(self.spec), help, severity="warning")]

    def _findings(
        self, backend: str, case: Case, outcome: Outcome, strict: bool = False
    ) -> list[Finding]:
        """Give findings their place, and errors the command that repeats them.

        Unless `strict`, they are warnings: a value that we chose may be one too odd.
        """
        settings = [f"{name}={_written(value)}" for name, value in case.params.items()]
        where = f" with {' '.join(settings)}" if case is not self.cases[0] else ""
        options = [word for setting in settings for word in ("--set", setting)]
        if data := self._data_for(case):
            options += ["--data", shown(data)]
        command = shlex.join([*self.command, "--backend", backend, *options])
        layers = (node for node in case.trace.nodes if node.role == "layer")
        step = next((node.place for node in layers if node.name == outcome.layer), None)
        findings = []
        for finding in outcome.findings:
            place, notes = finding.place or Place(self.spec), finding.notes
            if finding.severity == "error":
                place = finding.place or step or place
                notes = (*notes, f"to repeat it: {command}")
            message = f"{self.name} on {backend}{where}: {finding.message}"
            severity = finding.severity if strict else "warning"
            findings.append(Finding(message, place, finding.help, notes, severity))
        return findings


def _gist(finding: Finding) -> str:
    """Return a message without the size that it may end with."""
    return finding.message.rstrip("0123456789.e+-")


def _written(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _input_shapes(case: Case) -> list[Any]:
    inputs = (node for node in case.trace.nodes if node.role == "input")
    return [tensor.shape for node in inputs for tensor in node.outputs]


def plan_spec(
    spec: Path, settings: Settings, overrides: Sequence[str], data: Path | None
) -> VerifyPlan | None:
    """Return None for a library. Raises `FindingsError` if there is nothing to run."""
    compiled = compile_spec(spec, modules=settings.modules)
    if has_errors(compiled.findings):
        raise FindingsError(*compiled.findings)
    if (program := compiled.program) is None:
        return None
    require_keras_for(requirements(program))
    folder = settings.output / program.name
    words = [shown(spec), "-o", shown(settings.output)]
    if not (folder / "__init__.py").is_file() or not styles_in(folder):
        help = f"run `{shlex.join(['keras-codegen', 'generate', *words])}` first"
        message = f"there is no generated code in {shown(folder)}"
        raise FindingsError(Finding(message, Place(spec), help))
    base = parse_overrides(program, overrides)
    cases, unreached = choose_cases(program, base, merge=data is None)
    files = {**digest_contents(compiled.sources), **digest_files([folder])}
    command = ["keras-codegen", "verify", *words]
    return VerifyPlan(
        program.name, spec, folder, cases, data, unreached, files, command
    )
