"""Gives generated code the weights of the model that it came from, and compares them."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from codegen.findings import Finding, Place
from codegen.importer.config.model import has_graph
from codegen.importer.readers.h5_file import WeightsOnlyError
from codegen.importer.readers.live_model import (
    is_live,
    live_source,
    model_of,
    source_of,
)
from codegen.importer.tracing.layer_kinds import needs_tracing
from codegen.project.atomic_files import write_file
from codegen.project.paths import shown
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.comparison import Comparison
from codegen.verify.against.long_sequences import loops_as_graphs
from codegen.verify.against.transfer import Transfer
from codegen.verify.against.weights_only import transfer_weights_only
from codegen.verify.against.with_config import compare_with_config
from codegen.verify.against.without_config import (
    compare_with_live,
    compare_with_rebuilt,
    compare_with_saved_subclass,
)
from codegen.verify.errors import describe
from codegen.verify.package_loader import loaded_package, styles_in
from codegen.verify.results import CaseOutcome, MismatchError, UnrunnableError
from codegen.verify.style_models import build_styles

_RECORD = (
    "record its outputs where it still runs, and give them with `--data FILE.npz`: "
    "`numpy.savez(FILE, x0=x, y0=model.predict(x))`"
)
_RECORD_WITH_WEIGHTS = f"give --against the file that has its weights, {_RECORD}"


def compare(
    spec: Path,
    modules: Sequence[str],
    folder: Path,
    params: dict[str, Any],
    model: str | Path,
    save_weights: Path | None,
    is_current: bool = True,
    data: Path | None = None,
    class_modules: Sequence[str] = (),
) -> CaseOutcome:
    """Run in this process. Raises `FindingsError` if the weights cannot be moved.

    `is_current` says that the code is what the spec gives now. `class_modules`
    define the custom classes of the model's file.
    """
    with warnings.catch_warnings(action="ignore"), loaded_package(folder) as package:
        outcome = CaseOutcome("inconclusive", styles_in(folder))
        try:
            styles = build_styles(package, outcome.styles, params)
        except MismatchError as error:
            return _failed(outcome, error, Place(spec))
        except UnrunnableError as error:
            notes = tuple(describe(error.cause))
            finding = Finding("every style fails to build", Place(spec), notes=notes)
            return outcome._replace(findings=(finding,))
        outcome = outcome._replace(params=styles[0].model.count_params())
        comparison = Comparison(package, styles, spec, modules, params)
        try:
            with loops_as_graphs(style.model for style in styles):
                transfer = _run(
                    comparison, model, class_modules, data, bool(save_weights)
                )
        except MismatchError as error:
            return _failed(
                outcome, error, comparison.place_of(error.layer) or Place(spec)
            )
        is_proven = comparison.difference is not None
        if not is_proven and not is_current:
            # Layers were paired by the spec, and no output shows that the code agrees.
            message = "the generated code is not what the spec gives now"
            return outcome._replace(
                findings=(Finding(message, Place(spec), "run `generate` first"),)
            )
        if save_weights and transfer:
            transfer.assign_own()
            _save(styles[0].model, save_weights)
    if is_proven:
        return outcome._replace(
            status="equivalent",
            difference=comparison.difference,
            findings=(*comparison.warnings,),
        )
    return outcome._replace(
        findings=(_unproven(comparison.obstacles, model, transfer, save_weights),)
    )


def _failed(outcome: CaseOutcome, error: MismatchError, place: Place) -> CaseOutcome:
    finding = Finding(error.message, place, error.help, error.notes)
    return outcome._replace(status="failed", findings=(finding,), layer=error.layer)


def _unproven(
    obstacles: list[CannotRunError],
    model: str | Path,
    transfer: Transfer | None,
    saved: Path | None,
) -> Finding:
    notes = [
        f"the file does not name the weights of `{name}`, so those of one shape went in the order of the block's `weights`"
        for name in (transfer.guessed if transfer else ())
    ]
    if saved:
        notes.append(f"the weights were written to {shown(saved)} all the same")
    helps = [help for one in obstacles for help in one.helps]
    if all(one.can_record for one in obstacles):
        helps.append(_RECORD if transfer else _RECORD_WITH_WEIGHTS)
    message = f"outputs were not compared: {', and '.join(dict.fromkeys(map(str, obstacles)))}"
    return Finding(
        message, Place(Path(model)), "; or ".join(helps) or None, tuple(notes)
    )


def _save(model: Any, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model.save_weights(file := Path(folder, "model.weights.h5"))
        write_file(path, file.read_bytes())


def _run(
    comparison: Comparison,
    model: str | Path,
    class_modules: Sequence[str],
    data: Path | None,
    is_saving: bool,
) -> Transfer | None:
    """Return what moves the original's weights, or None if it has none."""
    path, live = Path(model), model_of(model) if is_live(model) else None
    if live is not None and needs_tracing(live, comparison.users_classes()):
        return compare_with_live(comparison, live, path, data, is_saving)
    try:
        source = source_of(model)[0] if live is None else live_source(live, str(model))
    except WeightsOnlyError:
        transfer = transfer_weights_only(path, comparison.model, comparison.target)
        comparison.obstacles.append(CannotRunError("the file holds weights only"))
        comparison.check_recorded(transfer, comparison.read(data), path)
        return transfer
    if source.form == "saved_model" and not has_graph(source.entry):
        return compare_with_saved_subclass(comparison, source, data)
    # A SavedModel has its custom layers' own graphs.
    if class_modules and live is None and source.form != "saved_model":
        rebuilt = model_of(model, class_modules)
        if needs_tracing(rebuilt):
            return compare_with_rebuilt(comparison, rebuilt, source, data, is_saving)
    return compare_with_config(comparison, source, live, data, is_saving)
