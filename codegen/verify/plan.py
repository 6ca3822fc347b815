"""Turns a spec into the comparisons to make, and their outcomes into one result."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, Place, has_errors
from codegen.program.compiler import compile_spec
from codegen.program.interpret.frames import line_of
from codegen.program.nodes import If, Program
from codegen.program.override_sources import Override
from codegen.program.overrides import parse_overrides
from codegen.program.requirements import requirements
from codegen.project.paths import shown
from codegen.project.settings import Settings
from codegen.verify.cases.coverage import Missed, mistakes
from codegen.verify.cases.selection import HEAVY, Case, choose_cases
from codegen.verify.keras_version import require_keras_for
from codegen.verify.package_loader import styles_in
from codegen.verify.result_cache import Digests, digest_contents, digest_files
from codegen.verify.results import CaseOutcome, Result, Status
from codegen.verify.spec_facts import spec_facts
from codegen.verify.task import Level, Task
from codegen.verify.workers.pool import Job

_WORST_FIRST = ("failed", "inconclusive", "skipped", "equivalent")


class VerifyPlan(NamedTuple):
    """What to compare for one spec. The first case is at the parameters asked for."""

    program: Program
    spec: Path
    folder: Path
    cases: list[Case]
    data: Path | None
    missed: list[Missed]
    files: Digests
    # The command's words that do not depend on the case or the backend.
    command: list[str]

    @property
    def name(self) -> str:
        return self.program.name

    def job(self, case: Case) -> Job:
        facts = None if mistakes(case.trace) else spec_facts(self.program, case.trace)
        task = Task(self.folder, case.params, self._level(case), facts)
        arguments = task, self._data_for(case)
        return Job("codegen.verify.package:compare_job", arguments, starts_jobs=True)

    def _level(self, case: Case) -> Level:
        """The ways to pass inputs and load weights are tried once, on a small model."""
        if case.kind == "edge" or case.kind == "refused":
            return case.kind
        main = self.cases[0]
        branches = [one for one in self.cases if one.kind == "branch"]
        smaller = [one for one in branches if HEAVY < main.effort > 2 * one.effort]
        return "thorough" if case is next(iter(smaller), main) else "full"

    def _data_for(self, case: Case) -> Path | None:
        """Other parameters may ask for other shapes, or fewer ids, than the data has."""
        fits = _input_shapes(case) == _input_shapes(self.cases[0])
        return self.data if fits and case.kind in ("main", "branch") else None

    def result(self, backend: str, outcomes: Sequence[CaseOutcome]) -> Result:
        """Sum up the outcomes. The worst one decides, and only its errors are shown."""
        pairs = [
            (case, outcome)
            for case, outcome in zip(self.cases, outcomes, strict=True)
            # Values that we chose freely may not suit the model, which is no fault of its.
            if not (outcome.is_shared_fault and case.kind in ("moved", "edge"))
        ]
        worst_case, worst = min(
            pairs, key=lambda pair: _WORST_FIRST.index(pair[1].status)
        )
        findings = self._findings(backend, worst_case, worst)
        said = {*map(_gist, worst.findings)}
        for case, outcome in pairs:
            if outcome.status == "equivalent" and case.kind != "edge":
                news = tuple(one for one in outcome.findings if _gist(one) not in said)
                said |= {*map(_gist, news)}
                findings += self._findings(
                    backend, case, outcome._replace(findings=news)
                )
        findings += [*map(self._explain, self.missed), *self._unknown_branches()]
        statuses: list[Status] = [
            "failed" if one.error else "inconclusive" for one in self.missed
        ]
        gaps = [one.difference for one in outcomes if one.difference is not None]
        outcome = outcomes[0]._replace(
            status=min([worst.status, *statuses], key=_WORST_FIRST.index),
            styles=styles_in(self.folder),
            difference=max(gaps, default=None),
            findings=tuple(findings),
            layer=worst.layer,
            imported=tuple({path: 0 for one in outcomes for path in one.imported}),
        )
        compared = sum(case.kind != "refused" for case, _ in pairs)
        return Result(self.name, self.spec, backend, outcome, compared)

    def _explain(self, missed: Missed) -> Finding:
        """Return the error for a branch that allowed values take, but that cannot run."""
        (step, way), error = missed.goal, missed.error
        place = error.place if error and error.place else step.place
        what = f"run the loop on {line_of(step.place, place)} more than once"
        if isinstance(step, If):
            what = (
                f"make the condition on {line_of(step.place, place)} {str(way).lower()}"
            )
        settings = " ".join(_settings(missed.params))
        if error is None:
            message = (
                f"{self.name}: the values that {what} give too large a model to verify"
            )
            help = f"start from a smaller model with `--set`; the smallest found has {settings}"
            return Finding(message, place, help)
        return Finding(
            f"{self.name} with {settings}: {error.message}",
            place,
            error.help
            or "fix that branch, or rule such values out by a type or a bound",
            (
                *error.notes,
                f"of the values that {what}, none that were tried can be built",
            ),
        )

    def _unknown_branches(self) -> list[Finding]:
        message = (
            f"{self.name}: this depends on a shape that only Keras knows,"
            " so it is verified only the way that it goes at the values tried"
        )
        trace = self.cases[0].trace
        graphs = trace, *trace.entry_points.values()
        nodes = (node for one in graphs for node in one.nodes if node.role == "unknown")
        places = dict.fromkeys(node.place for node in nodes if node.type != "use")
        return [Finding(message, place, severity="warning") for place in places]

    def _findings(
        self, backend: str, case: Case, outcome: CaseOutcome
    ) -> list[Finding]:
        """Give findings their place, and errors the command that repeats them."""
        settings = _settings(case.params)
        where = f" with {' '.join(settings)}" if case.kind != "main" else ""
        # `--set` would refuse an edge that cannot be built, which comes up again anyway.
        is_edge = case.kind in ("edge", "refused")
        given = _settings(self.cases[0].params) if is_edge else settings
        options = [word for setting in given for word in ("--set", setting)]
        if data := self._data_for(case):
            options += ["--data", shown(data)]
        command = shlex.join([*self.command, "--backend", backend, *options])
        layers = (node for node in case.trace.nodes if node.role == "layer")
        step = next((node.place for node in layers if node.name == outcome.layer), None)
        findings = []
        for finding in outcome.findings:
            place, notes = finding.place or Place(self.spec), finding.notes
            if finding.severity == "error":
                notes = (*notes, f"to repeat it: {command}")
            if finding.severity == "error" or outcome.status == "skipped":
                place = finding.place or step or place
            message = f"{self.name} on {backend}{where}: {finding.message}"
            findings.append(finding._replace(message=message, place=place, notes=notes))
        return findings


def _gist(finding: Finding) -> str:
    """Return a message without the size that it may end with."""
    return finding.message.rstrip("0123456789.e+-")


def _settings(params: Mapping[str, Any]) -> list[str]:
    """Return parameters as `--set` takes them."""
    return [f"{name}={json.dumps(params[name], ensure_ascii=False)}" for name in params]


def _input_shapes(case: Case) -> list[Any]:
    inputs = (node for node in case.trace.nodes if node.role == "input")
    return [tensor.shape for node in inputs for tensor in node.outputs]


def plan_spec(
    spec: Path, settings: Settings, overrides: Sequence[Override], data: Path | None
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
    cases, missed = choose_cases(program, base, merge=data is None)
    files = {**digest_contents(compiled.sources), **digest_files([folder])}
    command = ["keras-codegen", "verify", *words]
    return VerifyPlan(program, spec, folder, cases, data, missed, files, command)
