"""Verifies one generated package at one set of parameters."""

import shutil
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import keras

from codegen.findings import Finding
from codegen.verify.checks.arrays import Arrays
from codegen.verify.checks.equivalence import Comparison
from codegen.verify.checks.losses_and_metrics import check_compiled
from codegen.verify.checks.save_and_load import check_reloads, save_styles, unregistered
from codegen.verify.checks.structure import (
    check_settings,
    check_training_rules,
    check_weights,
)
from codegen.verify.errors import describe, is_unsupported
from codegen.verify.package_loader import loaded_package, styles_in, users_files
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.user_data import read_data
from codegen.verify.results import MismatchError, Outcome, UnrunnableError
from codegen.verify.style_models import (
    build_styles,
    copy_weights,
    forget_weights,
    share_weights,
)
from codegen.verify.workers.pool import Job

Params = Mapping[str, Any] | None


def verify_package(
    folder: Path,
    params: Params = None,
    *,
    level: Literal["light", "full"] = "full",
    data: Arrays | None = None,
) -> Outcome:
    """Compare a package's styles in this process, on the backend that it has.

    "light" compares weights, settings and outputs in inference and training. "full"
    adds tracing, `fit`, and saving and loading, though not in a fresh process.
    """
    if level == "light":
        return _Verification(folder, params).compare(data, None)
    with tempfile.TemporaryDirectory() as files:
        verification = _Verification(folder, params)
        verification.compare(data, Path(files))
        return verification.reload(Path(files))


def compare_job(folder: Path, params: Params, data: Path | None) -> Outcome | Job:
    """Run the full comparison in a worker, and leave the loading to a fresh one."""
    files = Path(tempfile.mkdtemp())
    arrays = read_data(data) if data else None
    outcome = _Verification(folder, params).compare(arrays, files)
    outcome = outcome._replace(imported=users_files())
    if outcome.status == "equivalent":
        return Job(f"{__name__}:reload_job", (folder, params, files, outcome))
    shutil.rmtree(files)
    return outcome


def reload_job(folder: Path, params: Params, files: Path, outcome: Outcome) -> Outcome:
    try:
        return _Verification(folder, params, outcome).reload(files)
    finally:
        shutil.rmtree(files)


class _Verification:
    def __init__(
        self, folder: Path, params: Params, so_far: Outcome | None = None
    ) -> None:
        self._folder = folder
        self._params = params
        self._styles = styles_in(folder)
        self._outcome = so_far or Outcome("equivalent", self._styles)

    def compare(self, data: Arrays | None, files: Path | None) -> Outcome:
        return self._guarded(lambda package: self._compare(package, data, files))

    def reload(self, files: Path) -> Outcome:
        if self._outcome.status != "equivalent":
            return self._outcome
        return self._guarded(
            lambda package: check_reloads(package, self._styles, self._params, files)
        )

    def _guarded(self, checks: Callable[[ModuleType], None]) -> Outcome:
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                loaded_package(self._folder) as package,
            ):
                checks(package)
        except MismatchError as error:
            finding = Finding(error.message, notes=error.notes)
            self._update(finding, status="failed", layer=error.layer)
        except UnrunnableError as error:
            self._give_up(error)
        return self._outcome

    def _update(self, *findings: Finding, **fields: Any) -> None:
        findings = (*findings, *self._outcome.findings)
        self._outcome = self._outcome._replace(findings=findings, **fields)

    def _give_up(self, error: UnrunnableError) -> None:
        notes = tuple(describe(error.cause))
        if is_unsupported(error.cause):
            message = f"skipped, since {keras.backend.backend()} cannot run it on a CPU"
            self._update(
                Finding(message, notes=notes, severity="warning"), status="skipped"
            )
            return
        # These blame the code itself; others may blame the values that we chose.
        broken = isinstance(error.cause, NameError | AttributeError | ImportError)
        help = "if it needs particular inputs, give some with `--data FILE.npz`"
        picky = error.doing == "when called" and not isinstance(
            error.cause, MemoryError
        )
        finding = Finding(
            f"every style fails {error.doing}",
            help=help if picky and not broken else None,
            notes=notes,
        )
        self._update(finding, status="failed" if broken else "inconclusive")

    def _compare(
        self, package: ModuleType, data: Arrays | None, files: Path | None
    ) -> None:
        subjects = build_styles(package, self._styles, self._params)
        self._update(params=subjects[0].model.count_params())
        check_weights(subjects)
        comparison = Comparison(subjects, Inputs(subjects[0].model, data))
        share_weights(package, subjects)
        comparison.check_outputs(raw=bool(files))
        self._update(difference=comparison.passes.difference)
        check_training_rules(subjects)
        comparison.note_blind_spots()
        if files:
            _compare_in_use(package, comparison, files)
        check_settings(subjects)
        if comparison.probes.proves_nothing:
            self._update(comparison.probes.complaint(), status="inconclusive")
        else:
            self._update(*comparison.warnings, difference=comparison.passes.difference)


def _compare_in_use(package: ModuleType, comparison: Comparison, files: Path) -> None:
    """Trace, save and train. A call may move statistics, so each step starts level."""
    subjects, probes = comparison.subjects, comparison.probes
    first, *others = subjects
    comparison.check_traced()
    share_weights(package, subjects)
    save_styles(subjects, probes.second, files)
    for name in unregistered(first):
        comparison.warn(
            f"its .keras file loads only with `custom_objects` for `{name}`",
            help="decorate the class with `keras.saving.register_keras_serializable()`",
        )
    share_weights(package, subjects)
    comparison.check_fit()
    for other in others:
        forget_weights(first)
        copy_weights(package, other, first)
    # This comes last, since Keras keeps a model's metrics when it is compiled again.
    if compile_model := getattr(package, "compile_model", None):
        share_weights(package, subjects)
        with comparison.if_possible():
            check_compiled(subjects, compile_model, probes.first)
