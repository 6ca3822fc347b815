"""Verifies a project's specs: from the cache where it can, else in workers."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from codegen.findings import Finding, FindingsError
from codegen.program.override_sources import Override
from codegen.project.settings import Settings
from codegen.verify.result_cache import ResultCache, digest_files
from codegen.verify.results import CaseOutcome, Progress, Report, Result

if TYPE_CHECKING:
    from codegen.verify.plan import VerifyPlan
    from codegen.verify.workers.pool import Pool


class Run:
    """One call of `verify`."""

    def __init__(
        self,
        settings: Settings,
        backends: Sequence[str],
        overrides: Sequence[Override],
        data: Path | None,
        cache: bool,
        progress: Progress,
    ) -> None:
        self._settings = settings
        self._backends = backends
        self._overrides = overrides
        self._data = data
        self._progress = progress
        self._caches = {
            backend: ResultCache(settings, backend, overrides, data)
            for backend in (backends if cache else ())
        }
        self._results: dict[tuple[Path, str], Result] = {}
        self._findings: list[Finding] = []
        self._done = self._total = 0

    def verify(self, specs: Sequence[Path]) -> Report:
        wanted = [(spec, backend) for spec in specs for backend in self._backends]
        missing = []
        for spec, backend in wanted:
            known = self._caches[backend].read(spec) if self._caches else None
            if known is None:
                missing.append((spec, backend))
            for result in known or ():
                self._record(result)
        if missing:
            self._compare(missing)
        results = tuple(self._results[key] for key in wanted if key in self._results)
        return Report(results, tuple(self._findings))

    def _record(self, result: Result) -> None:
        self._results[result.spec, result.backend] = result
        results = [self._results.get((result.spec, name)) for name in self._backends]
        if all(one and one.outcome.status == "skipped" for one in results):
            result = self._results[result.spec, result.backend] = _unproven(result)
        self._progress(self._done, self._total, result)

    def _compare(self, missing: list[tuple[Path, str]]) -> None:
        # A cached run needs no processes.
        from codegen.verify.workers.pool import Pool

        with ExitStack() as stack:
            # The workers import Keras while the specs are being read.
            pools = {
                backend: stack.enter_context(Pool(backend, self._settings.root))
                for backend in dict.fromkeys(backend for _, backend in missing)
            }
            plans = list(self._plans([*dict.fromkeys(spec for spec, _ in missing)]))
            work = {
                backend: [
                    one for one in plans if (one.spec, backend) not in self._results
                ]
                for backend in pools
            }
            self._total = sum(len(one.cases) for some in work.values() for one in some)
            for backend, pool in pools.items():
                if work[backend]:
                    self._progress(self._done, self._total, None)
                    self._run(backend, pool, work[backend])

    def _plans(self, specs: Sequence[Path]) -> Iterator["VerifyPlan"]:
        from codegen.verify.plan import plan_spec

        for spec in specs:
            files = digest_files([spec])
            try:
                plan = plan_spec(spec, self._settings, self._overrides, self._data)
            except FindingsError as error:
                self._findings += error.findings
                continue
            if plan:
                yield plan
                continue
            for cache in self._caches.values():
                cache.write(spec, [], files)

    def _run(self, backend: str, pool: "Pool", plans: Sequence["VerifyPlan"]) -> None:
        plans = [plan._replace(cases=[*plan.cases]) for plan in plans]
        tasks = [(plan, turn) for plan in plans for turn in range(len(plan.cases))]
        # Biggest first, so that no core is left alone with a long job at the end.
        tasks.sort(key=lambda task: -task[0].cases[task[1]].effort)
        outcomes: dict[Path, dict[int, CaseOutcome]] = {plan.spec: {} for plan in plans}
        while tasks:
            running, tasks = tasks, []
            jobs = [plan.job(plan.cases[turn]) for plan, turn in running]
            for index, outcome in pool.run(jobs):
                plan, turn = running[index]
                if outcome.is_shared_fault and (unmoved := plan.cases[turn].unmoved):
                    # The values that were moved may be at fault, and not the branch.
                    plan.cases[turn] = unmoved
                    tasks.append((plan, turn))
                else:
                    outcomes[plan.spec][turn] = outcome
                    self._finish_one(backend, plan, outcomes[plan.spec])

    def _finish_one(
        self, backend: str, plan: "VerifyPlan", known: dict[int, CaseOutcome]
    ) -> None:
        self._done += 1
        if len(known) < len(plan.cases):
            self._progress(self._done, self._total, None)
            return
        result = plan.result(backend, [known[turn] for turn in sorted(known)])
        self._record(result)
        if self._caches and result.outcome.status in ("equivalent", "skipped"):
            files = {**digest_files(result.outcome.imported), **plan.files}
            self._caches[backend].write(plan.spec, [result], files)


def _unproven(result: Result) -> Result:
    """Turn a skip into an error, for a model that no backend has verified."""
    reason, *others = result.outcome.findings
    help = "verify it on another `--backend`, or name only the other specs"
    findings = (reason._replace(help=help, severity="error"), *others)
    outcome = result.outcome._replace(status="inconclusive", findings=findings)
    return result._replace(outcome=outcome)
