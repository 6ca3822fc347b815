"""Verifies one generated package at one set of parameters."""

import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import keras

from codegen.findings import Finding, has_errors
from codegen.verify.checks.arrays import Arrays
from codegen.verify.checks.entry_points import check_entry_point
from codegen.verify.checks.equivalence import Comparison
from codegen.verify.checks.input_forms import check_input_forms
from codegen.verify.checks.own_compile import check_own_compile
from codegen.verify.checks.save_and_load import check_reloads, save_styles, unregistered
from codegen.verify.checks.state import check_state
from codegen.verify.checks.structure import (
    check_settings,
    check_training_rules,
    check_weights,
)
from codegen.verify.checks.summary_figures import RealShapes
from codegen.verify.entry_points import build_entry_points, entry_point_names
from codegen.verify.errors import (
    describe,
    is_code_fault,
    is_unsupported,
    layer_that_raised,
)
from codegen.verify.package_loader import loaded_package, styles_in, users_files
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.user_data import read_data
from codegen.verify.results import CaseOutcome, MismatchError, Status, UnrunnableError
from codegen.verify.spec_facts import SpecFacts
from codegen.verify.style_models import (
    build_styles,
    check_refused,
    check_same_refusal,
    copy_weights,
    forget_weights,
    share_weights,
)
from codegen.verify.subject import each
from codegen.verify.task import Level, Params, Task
from codegen.verify.workers.pool import Job

# If every style fails at one of these steps, the inputs or the machine may be to blame.
_BEFORE_COMPARING = ("to build", "when called")


def verify_package(
    folder: Path,
    params: Params = None,
    *,
    level: Level = "full",
    data: Arrays | None = None,
    facts: SpecFacts | None = None,
) -> CaseOutcome:
    """Compare a package's styles in this process, on the backend that it has."""
    task, saved = Task(folder, params, level, facts), list[Path]()
    with tempfile.TemporaryDirectory() as files:
        outcome = _Verification(task).compare(data, Path(files), saved.append)
        if saved and outcome.status == "equivalent":
            return outcome.followed_by(_Verification(task).reload(data, *saved))
        return outcome


def compare_job(
    start: Callable[[Job], None], task: Task, data: Path | None
) -> CaseOutcome:
    """Run the comparison in a worker. Once it has saved, another job starts loading."""
    known, saved = set(sys.modules), list[Path]()

    def reload(files: Path) -> None:
        saved.append(files)
        start(Job(f"{__name__}:reload_job", (task, data, files)))

    arrays, files = read_data(data) if data else None, Path(tempfile.mkdtemp())
    outcome = _Verification(task).compare(arrays, files, reload)
    if not saved:
        shutil.rmtree(files)
    return outcome._replace(imported=users_files(sys.modules.keys() - known))


def reload_job(task: Task, data: Path | None, files: Path) -> CaseOutcome:
    try:
        return _Verification(task).reload(read_data(data) if data else None, files)
    finally:
        shutil.rmtree(files)


@contextmanager
def _whole_tracebacks() -> Iterator[None]:
    """Keras hides its own frames, and with them the layer that raised."""
    was_filtering = keras.config.is_traceback_filtering_enabled()
    keras.config.disable_traceback_filtering()
    try:
        yield
    finally:
        if was_filtering:
            keras.config.enable_traceback_filtering()


class _Verification:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._styles = styles_in(task.folder)
        self._outcome = CaseOutcome("equivalent", self._styles)
        self._layers: Mapping[str, Any] = {}

    def compare(
        self, data: Arrays | None, files: Path, on_saved: Callable[[Path], None]
    ) -> CaseOutcome:
        """`on_saved` is called as soon as `files` holds what `reload` checks."""
        return self._guarded(partial(self._compare, data, files, on_saved))

    def reload(self, data: Arrays | None, files: Path) -> CaseOutcome:
        return self._guarded(
            lambda package: check_reloads(package, self._task, data, files)
        )

    def _guarded(self, checks: Callable[[ModuleType], None]) -> CaseOutcome:
        try:
            with (
                warnings.catch_warnings(action="ignore"),
                _whole_tracebacks(),
                loaded_package(self._task.folder) as package,
            ):
                checks(package)
        except MismatchError as error:
            finding = Finding(error.message, error.place, error.help, error.notes)
            self._update(
                finding, status="failed", layer=error.layer, is_shared_fault=False
            )
        except UnrunnableError as error:
            self._report_shared(error)
        return self._outcome

    def _update(self, *findings: Finding, **fields: Any) -> None:
        findings = (*findings, *self._outcome.findings)
        self._outcome = self._outcome._replace(findings=findings, **fields)

    def _report_shared(self, error: UnrunnableError) -> None:
        """Report a step at which every style fails."""
        cause, is_broken = error.cause, is_code_fault(error.cause)
        notes = (*describe(cause), *error.notes)
        where = f" in the entry point `{error.entry_point}`" * bool(error.entry_point)
        message = f"every style fails {error.doing}{where}"
        finding = Finding(message, error.place, notes=notes)
        status: Status = "failed"
        # An entry point builds over layers that exist, so only its code can be at fault.
        blameless = ("when called",) if error.entry_point else _BEFORE_COMPARING
        if is_unsupported(cause):
            message = "this backend cannot run it on a CPU"
            status, finding = "skipped", finding._replace(
                message=message, severity="warning"
            )
        elif error.doing in blameless and not is_broken:
            status = "inconclusive"
            if error.doing == "when called" and not isinstance(cause, MemoryError):
                help = "if it needs particular inputs, give some with `--data FILE.npz`"
                finding = finding._replace(help=help)
        layer = layer_that_raised(cause, self._layers)
        self._update(finding, status=status, layer=layer, is_shared_fault=not is_broken)

    def _compare(
        self,
        data: Arrays | None,
        files: Path,
        on_saved: Callable[[Path], None],
        package: ModuleType,
    ) -> None:
        _, params, level, facts = self._task
        if level == "refused":
            check_refused(
                package, self._styles, params, entry_point_names(package, None)
            )
            return
        try:
            subjects = build_styles(package, self._styles, params)
        except UnrunnableError as error:
            if level != "edge" or is_unsupported(error.cause):
                raise
            check_same_refusal(error)
            return
        self._layers = subjects[0].layers
        self._update(params=subjects[0].model.count_params())
        check_weights(subjects)
        # They come first, so that the model is checked and saved as they leave it.
        entries = build_entry_points(package, subjects, facts)
        comparison = Comparison(subjects, Inputs(subjects[0].model, data))
        share_weights(package, subjects)
        is_full = level in ("full", "thorough")
        outputs = comparison.check_inference()
        if is_full:
            save_styles(subjects, comparison.probes.second, outputs, files)
            on_saved(files)
        # Some layers, such as `RandomCrop`, give their declared shape only in training.
        shapes = RealShapes(subjects[0], facts) if facts else None
        with shapes.recording() if shapes else nullcontext():
            comparison.check_training()
        self._update(difference=comparison.passes.difference)
        if is_full:
            comparison.check_raw_inputs()
        if level == "thorough":
            check_input_forms(subjects, comparison.probes.second, outputs)
        check_training_rules(subjects)
        comparison.note_blind_spots()
        comparison.note_padding_leak()
        if facts and facts.state:
            each(
                subjects,
                "in training",
                partial(check_state, batch=comparison.probes.first, facts=facts.state),
            )
        if is_full:
            _compare_in_use(package, comparison)
        check_settings(subjects)
        if shapes:
            shapes.check()
        if is_full and (compile_model := getattr(package, "compile_model", None)):
            # This comes last, since Keras keeps a model's metrics when it is compiled again.
            self._check_own_compile(package, compile_model, comparison)
        self._conclude(comparison.findings(), comparison.passes.difference)
        share = partial(share_weights, package, subjects)
        for entry in entries:
            part = check_entry_point(entry, comparison, data, share, is_full=is_full)
            self._conclude(part.warnings, part.passes.difference)

    def _check_own_compile(
        self, package: ModuleType, compile_model: Any, comparison: Comparison
    ) -> None:
        subjects, facts = comparison.subjects, self._task.facts
        share_weights(package, subjects)
        batch, places = comparison.probes.first, facts.compile if facts else {}
        if warning := check_own_compile(
            subjects, compile_model, comparison.inputs, batch, places
        ):
            comparison.warnings.append(warning)

    def _conclude(self, findings: list[Finding], difference: float) -> None:
        difference = max(difference, self._outcome.difference or 0)
        self._update(*findings, difference=difference)
        if has_errors(findings):
            self._update(status="inconclusive", is_shared_fault=True)


def _compare_in_use(package: ModuleType, comparison: Comparison) -> None:
    """Trace and train."""
    first, *others = comparison.subjects
    for name in unregistered(first):
        comparison.warn(
            f"its .keras file loads only with `custom_objects` for `{name}`",
            help="decorate the class with `keras.saving.register_keras_serializable()`",
        )
    comparison.check_traced()
    comparison.check_fit()
    for other in others:
        forget_weights(first)
        copy_weights(package, other, first)
