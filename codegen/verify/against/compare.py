"""Gives generated code the weights of the model that it came from, and compares them."""

import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import keras

from codegen.findings import Finding, Place
from codegen.importer.config.differences import KERAS_1, KERAS_2
from codegen.importer.config.model import ParsedModel, has_graph, read_model
from codegen.importer.graph import Graph, Layer, Model
from codegen.importer.layer_weights import Weights, stored_weights
from codegen.importer.passes.old_behaviour import with_old_behaviour
from codegen.importer.readers.h5_file import WeightsOnlyError
from codegen.importer.readers.live_model import source_of
from codegen.importer.readers.source import Source, refusal
from codegen.program.compiler import compile_spec
from codegen.program.interpret.walk import walk
from codegen.project.atomic_files import write_file
from codegen.project.paths import shown
from codegen.spec.loader import load_spec
from codegen.spec.steps import LayerStep, all_steps
from codegen.verify.against.config_check import check_inputs, check_layers
from codegen.verify.against.custom_settings import check_custom_layers
from codegen.verify.against.ends import Ends
from codegen.verify.against.keras2_original import Keras2Original
from codegen.verify.against.keras3_original import Keras3Original
from codegen.verify.against.original import Original
from codegen.verify.against.outputs_check import OutputsCheck, random_inputs
from codegen.verify.against.pairing import SpecModel, pair_layers, refuse_unpaired
from codegen.verify.against.pinned_modes import check_pinned_modes
from codegen.verify.against.recorded import Data, read_recorded
from codegen.verify.against.recorded_padding import require_padding
from codegen.verify.against.replaced_layers import (
    check_ceilings,
    replaced_layers,
    require_settings,
)
from codegen.verify.against.safe_config import CannotRunError, objects_in
from codegen.verify.against.saved_model_original import SavedModel, SavedModelOriginal
from codegen.verify.against.transfer import Transfer, holders
from codegen.verify.against.weight_layouts import Layout
from codegen.verify.against.weights_only import transfer_weights_only
from codegen.verify.errors import describe
from codegen.verify.package_loader import loaded_package, styles_in
from codegen.verify.results import CaseOutcome, MismatchError, UnrunnableError
from codegen.verify.style_models import build_styles
from codegen.verify.subject import Subject, all_layers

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

    `is_current` says that the code is what the spec gives now.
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
        comparison = _Comparison(package, styles, spec, modules, params)
        try:
            transfer = comparison.run(model, data, is_saving=save_weights is not None)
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


class _Comparison:
    def __init__(
        self,
        package: ModuleType,
        styles: list[Subject],
        spec: Path,
        modules: Sequence[str],
        params: dict[str, Any],
    ) -> None:
        program = compile_spec(spec, modules=modules).program
        assert program
        self.package, self.styles, self.model = package, styles, styles[0].model
        self.program = program
        trace = walk(program, params)
        self.target = SpecModel(trace, styles[0].layers, _stated_names(spec))
        labels = [given.label for given in program.inputs], list(trace.outputs)
        self.ends = Ends(*labels, *labels, program.structure == "dict")
        # The largest between two outputs; None until some were compared.
        self.difference: float | None = None
        # Why outputs could not be compared.
        self.obstacles: list[CannotRunError] = []
        self.warnings: list[Finding] = []

    def place_of(self, layer: str | None) -> Place | None:
        nodes = (node for node in self.target.trace.nodes if node.role == "layer")
        return next((node.place for node in nodes if node.name == layer), None)

    def run(
        self, model: str | Path, data: Path | None, *, is_saving: bool
    ) -> Transfer | None:
        """Return what moves the original's weights, or None if it has none."""
        try:
            source, live = source_of(model)
        except WeightsOnlyError:
            transfer = transfer_weights_only(Path(model), self.model, self.target)
            self.obstacles.append(CannotRunError("the file holds weights only"))
            self._check_recorded(transfer, self._read(data), Path(model))
            return transfer
        if source.form == "saved_model" and not has_graph(source.entry):
            return self._run_on_saved_subclass(source, data)
        parsed = read_model(source, {})
        self._match_ends(source.path, parsed.model)
        return self._run_on(source, parsed, live, self._read(data), is_saving)

    def _match_ends(self, path: Path, original: Model) -> None:
        self.ends = self.ends.matched(path, original)
        check_inputs(original, self.target, self.ends)

    def _run_on_saved_subclass(self, source: Source, file: Path | None) -> Transfer:
        """Its layers have no graph, so they go as those of one custom layer do."""
        saved = SavedModel(source, None)
        transfer = Transfer(self.model, Layout(), self.target.stated)
        if not saved.weights or not self.target.layers:
            refuse_unpaired(
                [x.saved_name for x in saved.weights], [*self.target.layers]
            )
        for whole in saved.weights:
            transfer.add(whole, self.model.name, self.target.layers, saved.weights)
        try:
            self._match_ends(source.path, signature := saved.signature())
            original = SavedModelOriginal(saved)
        except CannotRunError as obstacle:
            self.obstacles.append(obstacle)
        else:
            self._check_original(signature, original, {}, transfer, self._read(file))
            self._warn(
                source.path,
                "only inference was compared, since the graph of a subclass has no settings",
                "check the spec's dropout rates, initializers and `trainable` yourself",
            )
        self._check_recorded(transfer, self._read(file), source.path)
        return transfer

    def _warn(self, path: Path, message: str, help: str | None = None) -> None:
        self.warnings.append(Finding(message, Place(path), help, severity="warning"))

    def _read(self, data: Path | None) -> Data | None:
        return read_recorded(data, self.model, self.ends) if data else None

    def _run_on(
        self,
        source: Source,
        parsed: ParsedModel,
        live: Any,
        data: Data | None,
        is_saving: bool,
    ) -> Transfer | None:
        is_folder = source.form == "saved_model"
        folder = SavedModel(source, parsed.model.graph) if is_folder else None
        stored = folder.weights if folder else stored_weights(source, parsed)
        graph, is_outdated = with_old_behaviour(parsed.model.graph, source, [])
        original = self._open(source, parsed.model.graph, live, folder, is_outdated)
        has_own = stored is not None or live is not None
        if not has_own and (is_saving or (data and data.outputs)):
            purpose = "to save" if is_saving else "that could give the recorded outputs"
            help = "give --against the file that has them, such as an .h5 file"
            raise refusal(source.path, f"this file has no weights {purpose}", help)
        weights: Weights | None = stored
        if original and (original.has_own_weights or stored is None):
            weights = original.weights()
        weighted = None if weights is None else holders(graph, weights)
        pairing = pair_layers(graph, weighted, self.target, self.ends)
        check_layers(pairing, self.target, is_strict=False)
        compared = check_custom_layers(
            source, pairing, self.target, self._users_classes()
        )
        check_pinned_modes(source, pairing, self.target, self.program)
        layout = Layout(source.version <= KERAS_1, source.backend == "theano")
        transfer = Transfer(self.model, layout, self.target.stated)
        if weights is not None:
            for saved, step in pairing.steps.items():
                layers = {name: self.target.layers[name] for name in step.members}
                transfer.add(saved, step.name, layers, weights)
        if original:
            classes = (entry["class_name"] for entry in objects_in(source.entry))
            if has_added := "AddLoss" in classes:
                message = (
                    "the losses were not compared, since the original used `add_loss`"
                )
                self._warn(source.path, message)
            self._check_original(
                parsed.model,
                original,
                pairing.names,
                transfer,
                data,
                losses=not has_added,
            )
        if self.difference is None:
            check_ceilings(pairing, self.target)
        unknown = [x for x in pairing.layers if x.todo and x not in compared]
        unknown += replaced_layers(pairing, self.target)
        self._check_recorded(transfer, data, source.path, pairing.layers, unknown)
        if self.difference is None:
            check_layers(pairing, self.target, is_strict=True)
        return transfer if has_own else None

    def _open(
        self,
        source: Source,
        graph: Graph,
        live: Any,
        folder: SavedModel | None,
        is_outdated: bool,
    ) -> Original | None:
        try:
            if folder and folder.has_traces:
                return SavedModelOriginal(folder)
            if source.version <= KERAS_1 or source.backend == "theano":
                old = "Theano" if source.backend == "theano" else "Keras 1"
                raise CannotRunError(f"nothing here can run a model of {old}")
            if source.version <= KERAS_2:
                return Keras2Original(source, graph)
            if is_outdated:
                raise CannotRunError(
                    f"Keras {keras.version()} does not mask or crop as {source.release} did"
                )
            return Keras3Original(source, graph, live, self._users_classes())
        except CannotRunError as obstacle:
            self.obstacles.append(obstacle)
            return None

    def _check_original(
        self,
        model: Model,
        original: Original,
        names: Mapping[Layer, str],
        transfer: Transfer,
        data: Data | None,
        *,
        losses: bool = True,
    ) -> None:
        subject = original.as_subject(names, self.ends, self.styles[0].rtol)
        candidates = [random_inputs(self.model, model, self.ends)]
        candidates += [data.inputs] if data else []
        check = OutputsCheck(self.package, self.styles, transfer)
        run = partial(
            check.check_original, original, subject, candidates, losses=losses
        )
        self._attempt(check, run)

    def _check_recorded(
        self,
        transfer: Transfer,
        data: Data | None,
        path: Path,
        layers: Sequence[Layer] = (),
        unknown: Sequence[Layer] = (),
    ) -> None:
        """`layers` are the original's, and the settings of `unknown` were not compared."""
        if not data or not data.outputs:
            return
        check = OutputsCheck(self.package, self.styles, transfer)
        is_alone = self.difference is None

        def run() -> None:
            check.check_recorded(data)
            if is_alone:
                require_padding(self.styles[0], data.inputs, layers)
                require_settings((x for x in unknown if not x.todo), self.target)

        self._attempt(check, run)
        if is_alone and self.difference is not None:
            names = [f"`{x.saved_name}`" for x in unknown] if layers else ["any layer"]
            notes = [f"the original was not run: {one}" for one in self.obstacles]
            notes += [f"settings were not compared for {', '.join(names)}"] * bool(
                names
            )
            rows = f"{data.row_count:,} row{'s' * (data.row_count != 1)}"
            message = f"this `ok` rests on recorded outputs alone, of {rows}"
            self.warnings.append(
                Finding(message, Place(path), notes=tuple(notes), severity="warning")
            )

    def _attempt(self, check: OutputsCheck, run: Callable[[], None]) -> None:
        try:
            run()
        except CannotRunError as obstacle:
            self.obstacles.append(obstacle)
        except UnrunnableError as error:
            reason = (
                f"the spec's model fails {error.doing} ({describe(error.cause)[0]})"
            )
            self.obstacles.append(CannotRunError(reason, can_record=False))
        else:
            self.difference = max(self.difference or 0.0, check.difference)

    def _users_classes(self) -> dict[str, type]:
        classes = {type(layer) for layer in all_layers(self.model)}
        ours = ("keras.", f"{self.package.__name__}.custom_layers")
        return {c.__name__: c for c in classes if not c.__module__.startswith(ours)}


def _stated_names(spec: Path) -> set[str]:
    loaded = load_spec(spec).spec
    assert loaded
    bodies = [loaded.layers or [], *(block.layers for block in loaded.blocks.values())]
    steps = (step for body in bodies for step in all_steps(body))
    return {
        step.name.value for step in steps if isinstance(step, LayerStep) and step.name
    }
