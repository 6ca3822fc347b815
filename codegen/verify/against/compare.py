"""Gives generated code the weights of the model that it came from, and compares them."""

import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import keras

from codegen.findings import Finding, FindingsError, Place
from codegen.importer.config.differences import KERAS_2
from codegen.importer.config.model import read_model
from codegen.importer.graph import Graph, Layer, Model
from codegen.importer.labels import label_for
from codegen.importer.passes.legacy_masks import with_old_masks
from codegen.importer.readers.live_model import source_of
from codegen.importer.readers.model_file import Source, WeightsOnlyError, refusal
from codegen.program.compiler import compile_spec
from codegen.program.interpret.walk import walk
from codegen.project.atomic_files import write_file
from codegen.spec.loader import load_spec
from codegen.spec.steps import LayerStep, all_steps
from codegen.verify.against import transfer
from codegen.verify.against.graphs import SpecModel, pair_layers
from codegen.verify.against.original import UnopenedError, open_original
from codegen.verify.against.weight_files import (
    Weights,
    check_weights_file,
    stored_weights,
)
from codegen.verify.against.weight_layouts import Layout
from codegen.verify.against.weights_only import move_weights_only
from codegen.verify.checks.outputs import Passes
from codegen.verify.errors import describe
from codegen.verify.package_loader import loaded_package, styles_in
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.search import find_probes
from codegen.verify.results import MismatchError, Outcome, UnrunnableError
from codegen.verify.style_models import build_styles
from codegen.verify.subject import Subject, all_layers


def compare(
    spec: Path,
    modules: Sequence[str],
    folder: Path,
    params: dict[str, Any],
    model: str | Path,
    save_weights: Path | None,
    is_current: bool = True,
) -> Outcome:
    """Run in this process. Raises `FindingsError` if the weights cannot be moved.

    `is_current` says that the code is what the spec gives now.
    """
    with warnings.catch_warnings(action="ignore"), loaded_package(folder) as package:
        styles = styles_in(folder)
        outcome = Outcome("equivalent", styles)
        try:
            subjects = build_styles(package, styles, params)
            outcome = outcome._replace(params=subjects[0].model.count_params())
            comparison = _Comparison(package, subjects, spec, modules, params)
            comparison.run(model, is_saving=save_weights is not None)
            if comparison.difference is None and not is_current:
                # Layers were paired by the spec, and no output shows if the code agrees.
                message = "the generated code is not what the spec gives now"
                raise _UnprovenError(
                    Finding(message, Place(spec), "run `generate` first")
                )
            if save_weights:
                _save(subjects[0].model, save_weights)
        except MismatchError as error:
            finding = Finding(error.message, Place(spec), notes=error.notes)
            return outcome._replace(
                status="failed", findings=(finding,), layer=error.layer
            )
        except UnrunnableError as error:
            message, notes = f"every model fails {error.doing}", describe(error.cause)
            finding = Finding(message, Place(spec), notes=tuple(notes))
            return outcome._replace(status="inconclusive", findings=(finding,))
        except _UnprovenError as error:
            return outcome._replace(status="inconclusive", findings=error.findings)
    return outcome._replace(
        difference=comparison.difference, findings=(*comparison.warnings,)
    )


def _save(model: Any, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        model.save_weights(file := Path(folder, "model.weights.h5"))
        write_file(path, file.read_bytes())


class _UnprovenError(FindingsError):
    """No difference was found, and none could have been."""


class _Comparison:
    def __init__(
        self,
        package: ModuleType,
        subjects: list[Subject],
        spec: Path,
        modules: Sequence[str],
        params: dict[str, Any],
    ) -> None:
        program = compile_spec(spec, modules=modules).program
        assert program
        self.package, self.subjects, self.first = package, subjects, subjects[0]
        self.inputs = [given.label for given in program.inputs]
        self.is_keyed = program.structure == "dict"
        weighted = {name: x for name, x in self.first.layers.items() if x.weights}
        self.target = SpecModel(walk(program, params), weighted, _stated_names(spec))
        self.difference: float | None = None
        self.warnings: list[Finding] = []

    def run(self, model: str | Path, *, is_saving: bool) -> None:
        try:
            source, original = source_of(model)
        except WeightsOnlyError:
            move_weights_only(Path(model), self.target)
            self._not_compared(Path(model), "it holds weights only")
        else:
            self._run_on(source, original, is_saving=is_saving)

    def _run_on(self, source: Source, original: Any, *, is_saving: bool) -> None:
        read = read_model(source, {})
        graph, ends = read.model.graph, self._ends(source, read.model)
        has_own, reason = original is not None, ""
        if source.version <= KERAS_2 and (masked := with_old_masks(graph)):
            graph, reason = masked, "Keras 3 would lose its masks on the way"
        elif original is None:
            check_weights_file(source)
            try:
                classes = self._users_classes()
                original, has_own = open_original(source, read.model.inputs, classes)
            except UnopenedError as error:
                reason = str(error)
        stored = None if has_own else stored_weights(source, read)
        if is_saving and not has_own and stored is None:
            help = "give --against the file that has them, such as an .h5 file"
            raise refusal(source.path, "this file has no weights to save", help)
        first = next(iter((stored or {}).values()), [])
        layout = transfer.layout_of(source.version[0], source.backend, first)
        if original is not None:
            layers = transfer.keras_layers(graph, original)
            if stored:
                transfer.restore(layers, stored, layout)
            self._compare(original, graph, layers, ends)
        elif stored is None:
            message = f"nothing was compared: the file has no weights, and {reason}"
            raise _UnprovenError(Finding(message, Place(source.path)))
        else:
            pairs = pair_layers(
                graph, transfer.holders(graph, stored), self.target, ends
            )
            transfer.move(self._layers(pairs), stored, layout, is_checked=False)
            self._not_compared(source.path, reason)

    def _compare(
        self,
        original: Any,
        graph: Graph,
        layers: dict[Layer, Any],
        ends: tuple[list[str], list[str]],
    ) -> None:
        weights = transfer.current_weights(layers, copy=True)
        pairs = pair_layers(graph, transfer.holders(graph, weights), self.target, ends)
        named = {
            names[0]: layers[saved] for saved, names in pairs.items() if len(names) == 1
        }
        subject = Subject("the original", self._called_alike(original, ends), named, {})
        passes = Passes([subject, *self.subjects], same_layers=False)
        # Fresh or trained weights can hide a mistake that random ones show.
        probes = find_probes(subject, Inputs(subject.model))
        self._share(pairs, transfer.current_weights(layers, copy=False))
        for batch in (probes.first, probes.second):
            passes.check("with random weights", batch)
        transfer.restore(layers, weights, Layout())
        self._share(pairs, weights)
        passes.check("with the original's weights", probes.first)
        if probes.proves_nothing:
            raise _UnprovenError(probes.complaint()._replace(help=None))
        self.difference = passes.difference

    def _layers(self, pairs: dict[Layer, list[str]]) -> dict[Layer, list[Any]]:
        return {
            saved: [self.target.layers[n] for n in names]
            for saved, names in pairs.items()
        }

    def _share(self, pairs: dict[Layer, list[str]], weights: Weights) -> None:
        transfer.move(self._layers(pairs), weights, Layout(), is_checked=True)
        for other in self.subjects[1:]:
            self.package.copy_weights(self.first.model, other.model)

    def _not_compared(self, path: Path, reason: str) -> None:
        message = f"the weights were moved, but outputs were not compared: {reason}"
        help = "compare on some inputs for which you have the original's outputs"
        self.warnings.append(Finding(message, Place(path), help, severity="warning"))

    def _users_classes(self) -> dict[str, type]:
        classes = {type(layer) for layer in all_layers(self.first.model)}
        ours = ("keras.", f"{self.package.__name__}.custom_layers")
        return {c.__name__: c for c in classes if not c.__module__.startswith(ours)}

    def _ends(self, source: Source, model: Model) -> tuple[list[str], list[str]]:
        """Return the spec's labels in the order of the original's inputs and outputs."""
        graph, ends = model.graph, []
        for side, tensors, labels in (
            ("inputs", graph.inputs, self.inputs),
            ("outputs", graph.outputs, list(self.target.trace.outputs)),
        ):
            if len(tensors) != len(labels):
                message = (
                    f"it has {len(tensors)} {side}, and the spec has {len(labels)}"
                )
                raise refusal(source.path, message)
            keys = model.input_keys if side == "inputs" else model.output_keys
            names = keys or [graph.labels.get(tensor, "") for tensor in tensors]
            names = [name if name in labels else label_for(name) for name in names]
            ends.append(names if sorted(names) == sorted(labels) else labels)
        return ends[0], ends[1]

    def _called_alike(self, original: Any, ends: tuple[list[str], list[str]]) -> Any:
        """Return the original with its inputs and outputs packed as the spec's are."""

        def packed(tensors: list[Any], labels: list[str], order: list[str]) -> Any:
            by_label = dict(zip(labels, tensors, strict=True))
            if len(tensors) == 1:
                return tensors[0]
            return by_label if self.is_keyed else [by_label[label] for label in order]

        inputs = packed(original.inputs, ends[0], self.inputs)
        outputs = packed(original.outputs, ends[1], list(self.target.trace.outputs))
        return keras.Model(inputs, outputs)


def _stated_names(spec: Path) -> set[str]:
    loaded = load_spec(spec).spec
    assert loaded
    bodies = [loaded.layers or [], *(block.layers for block in loaded.blocks.values())]
    steps = (step for body in bodies for step in all_steps(body))
    return {
        step.name.value for step in steps if isinstance(step, LayerStep) and step.name
    }
