"""Imports a live model: traces it, writes a spec, and checks that spec against the model."""

import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, Place
from codegen.importer.config.model import check_custom_names
from codegen.importer.document import Document
from codegen.importer.labels import label_for
from codegen.importer.readers.frozen_weights import set_apart, warning_for
from codegen.importer.readers.source import Source
from codegen.importer.tracing import configs
from codegen.importer.tracing.applications import application_of
from codegen.importer.tracing.blocks import Data, Ends
from codegen.importer.tracing.call_sites import defined_at
from codegen.importer.tracing.inlining import (
    drop_idle_steps,
    flattened,
    layers_to_inline,
)
from codegen.importer.tracing.inputs import (
    Input,
    declared_input,
)
from codegen.importer.tracing.layer_kinds import (
    code_of,
    differs_in_training,
    is_container,
)
from codegen.importer.tracing.lowering import (
    Lowering,
    Options,
    UnwritableError,
    description_of,
)
from codegen.importer.tracing.model_block import with_blocks
from codegen.importer.tracing.parameters import UnequalCallsError
from codegen.importer.tracing.proxies import is_tensor, leaves
from codegen.importer.tracing.runs import Runs
from codegen.importer.tracing.spec_check import SpecCheck, UnbuildableError
from codegen.importer.tracing.trace import frames_in
from codegen.importer.writer.compile_section import compile_section
from codegen.importer.writer.conventions import (
    input_entry,
    renamed_keys,
)
from codegen.namespace import Namespace


class Request(NamedTuple):
    # What messages call the model.
    name: str
    # Inputs by label, written as in a spec.
    inputs: Mapping[str, Any]
    # Dotted paths for the classes and layers that the spec is to name, and not trace.
    custom: Mapping[str, str]
    flat: bool
    # Makes the package of a spec, given its text and the `modules` that it may name.
    load: Callable[..., ModuleType]


def trace_document(
    model: Any, request: Request, saved: Source | None = None
) -> Document:
    """`saved` is the model's file, which says what it was compiled with."""
    # A `call` may count in a plain attribute, or keep a tensor there.
    built = [layer for layer in model._flatten_layers() if layer.built]
    plain = [
        {k: v for k, v in vars(x).items() if type(v) in (int, float) or is_tensor(v)}
        for x in built
    ]
    try:
        return _Import(model, request, saved).document()
    finally:
        for layer, attributes in zip(built, plain, strict=True):
            vars(layer).update(attributes)


class _Import:
    def __init__(self, model: Any, request: Request, saved: Source | None) -> None:
        self.model, self.name, self.saved = model, request.name, saved
        self.options = Options(request.custom, request.flat)
        declared = {
            label: declared_input(label, value)
            for label, value in request.inputs.items()
        }
        # Why a layer is left to the user, by its id.
        self.causes = self._kept_classes()
        layers = model._flatten_layers(include_self=False)
        found = {} if request.flat else {id(x): application_of(x) for x in layers}
        applications = {key: step for key, step in found.items() if step}
        self.options = self.options._replace(applications=applications)
        runs = Runs(model, self.name, declared, applications)
        self.inputs, self.traces, self.warnings = (
            runs.inputs,
            runs.traces,
            runs.warnings,
        )
        self.training_unasked = runs.training_unasked()
        self.check = SpecCheck(runs, request.load, self.warnings)
        drop_idle_steps(self.traces)
        self._refuse_changing_results()
        self.inlined = layers_to_inline(self.traces)

    def _kept_classes(self) -> dict[int, str]:
        layers = list(self.model._flatten_layers(include_self=False))
        known = {word for x in layers for word in (x.name, type(x).__name__)}
        check_custom_names(Path(self.name), self.options.custom.keys() - known, known)
        return {
            id(x): "kept"
            for x in layers
            if self.options.custom.keys() & {x.name, type(x).__name__}
        }

    def _refuse_changing_results(self) -> None:
        """A block gives as many results in training as in inference."""
        calls = {frame.path: frame for frame in frames_in(self.traces[0])}
        for frame in frames_in(self.traces[1]):
            if (
                other := calls.get(frame.path)
            ) and other.output_count != frame.output_count:
                cause = f"it returns more or fewer tensors in training{defined_at(code_of(frame.layer))}"
                self.causes.setdefault(id(frame.layer), cause)
        self.traces[1].structure = self.traces[0].structure

    def document(self) -> Document:
        while True:
            try:
                lowering, data = self._written(self.options._replace(is_for_check=True))
                if (
                    not any(root.cause for root in self.traces)
                    and id(self.model) not in self.causes
                ):
                    self.check.run(lowering, data, self.roots)
                break
            except UnequalCallsError as error:
                if id(error.layer) in self.inlined or error.layer is self.model:
                    self._blame(
                        error.layer,
                        f"its calls differ in a way that a spec cannot say{defined_at(code_of(error.layer))}",
                    )
                self.inlined.add(id(error.layer))
            except UnwritableError as error:
                if not self._simplify(error):
                    self._blame(error.layer, error.cause)
        if lowering.has_stand_ins:
            lowering, data = self._written(self.options)
        data |= self._compile(data)
        self.warnings += [*lowering.warnings, *self._left_out(lowering)]
        place = Place(Path(self.name))
        warnings = [
            Finding(text, place, severity="warning")
            for text in dict.fromkeys(self.warnings)
        ]
        frames = list(frames_in(self.roots[0]))
        size = sum(
            not n.frame or bool(n.frame.cause)
            for f in frames
            for n in f.nodes
            if n.kind != "let"
        )
        return Document(data, list(_todos(data)), warnings, size)

    def _simplify(self, error: UnwritableError) -> bool:
        """Choose a plainer way to write the layer's class, if one is left to try."""
        options, kind = self.options, type(error.layer)
        is_refused = isinstance(error.__cause__, FindingsError)
        can_be_eager = isinstance(error, UnbuildableError) and kind not in options.eager
        if kind not in options.unmerged and (is_refused or not can_be_eager):
            self.options = options._replace(unmerged=options.unmerged | {kind})
        elif can_be_eager:
            self.options = options._replace(eager=options.eager | {kind})
        return self.options is not options

    def _blame(self, layer: Any, cause: str) -> None:
        """Make TODOs of a layer and the others of its class, which have the same code."""
        layer = self.model if id(layer) in self.causes else layer
        alike = [] if is_container(layer) else self.model._flatten_layers()
        self.causes |= {id(x): cause for x in (layer, *alike) if type(x) is type(layer)}

    def _written(self, options: Options) -> tuple[Lowering, Data]:
        causes = {
            id(f.layer): f.cause
            for root in self.traces
            for f in frames_in(root)
            if f.cause
        }
        flat = [
            flattened(root, self.inlined, causes | self.causes) for root in self.traces
        ]
        self.roots = with_blocks(flat, is_whole=type(self.model) in options.eager)
        taken = Namespace(first_number=2)
        inputs = [taken.claim(label) for label in self.inputs.name(self.traces[0])]
        outputs = [taken.claim(label_for(key)) for key in self._output_keys()]
        if not self.inputs.is_list:
            keys = [
                each.label or label
                for each, label in zip(self.inputs.flat, inputs, strict=True)
            ]
            self.warnings += renamed_keys(keys, inputs)
        if isinstance(structure := self.traces[0].structure, dict):
            keys = [path[1:-1] for path, is_tensor in leaves(structure) if is_tensor]
            if not any("[" in key for key in keys):  # Nesting has its own warning.
                self.warnings += renamed_keys(keys, outputs)
        lowering = Lowering(self.roots, Ends(inputs, outputs), options)
        names = {"".join(map(str, node.name or ())) for node in self.roots[0].nodes}
        policy = self.model.dtype_policy.name
        sections = {
            **description_of(self.model),
            "dtype": policy if policy != "float32" else None,
            "inputs": {
                label: _input(label, each, names)
                for label, each in zip(inputs, self.inputs.flat, strict=True)
            },
            "blocks": lowering.blocks,
            "layers": lowering.model["layers"],
            "outputs": lowering.model.get("outputs"),
            "structure": self._structure(),
        }
        return lowering, {key: section for key, section in sections.items() if section}

    def _output_keys(self) -> list[str]:
        structure = self.traces[0].structure
        if not isinstance(structure, dict):
            return []
        return [
            re.sub(r"\W+", "_", path).strip("_")
            for path, is_tensor in leaves(structure)
            if is_tensor
        ]

    def _structure(self) -> str | None:
        """Return "list" if the sides that have several tensors have them in lists."""
        given, structure = (
            next(iter(self.inputs.arguments.values())),
            self.traces[0].structure,
        )
        for side, nested in (("inputs", given), ("outputs", structure)):
            paths = [path for path, _ in leaves(nested)]
            if any(path.count("[") > 1 for path in paths):
                self.warnings.append(
                    f"the {side} were nested, and are flat now, in the same order"
                )
            elif len(paths) == 1 and paths[0]:
                self.warnings.append(
                    f"the {side} were a list or a mapping of one, which is passed bare now"
                )
        sides = {}
        if len(self.inputs.flat) > 1:
            sides["inputs"] = self.inputs.is_list
        if self.traces[0].output_count > 1:
            sides["outputs"] = not self._output_keys()
        if len(set(sides.values())) > 1:
            listed = next(side for side, is_list in sides.items() if is_list)
            self.warnings.append(
                f"the {listed} were a list, and are a mapping by label now"
            )
        return "list" if sides and all(sides.values()) else None

    def _compile(self, data: Data) -> Data:
        source = self.saved
        if source is None:
            compiled = (
                self.model.get_compile_config()
                if getattr(self.model, "compiled", False)
                else {}
            )
            entry = {"class_name": "Model", "config": {}, "compile_config": compiled}
            source = configs.source_for(self.name, entry)
        labels = data.get("outputs", [])
        names = self._output_keys() or getattr(self.model, "output_names", [])
        section = compile_section(source, labels, names or labels, self.warnings.append)
        return {"compile": section} if section else {}

    def _left_out(self, lowering: Lowering) -> Iterator[str]:
        kind = type(self.model)
        for method in ("train_step", "test_step", "predict_step", "compute_loss"):
            owner = getattr(getattr(kind, method, None), "__module__", "keras.")
            if not owner.startswith("keras.") and not owner.endswith("._support"):
                yield f"`{kind.__name__}.{method}` is not imported: a spec holds only what `call` does"
        if not self.model._call_has_training_arg and any(
            node.mode and differs_in_training(node.layer)
            for frame in frames_in(self.traces[1])
            for node in frame.nodes
        ):
            yield f"`{kind.__name__}.call` has no `training` argument, so `fit` runs its dropout and batch normalization as in inference; in the generated model they train"
        for layer in self.training_unasked:
            if id(layer) not in self.causes:
                yield f"`{type(layer).__name__}.call` has `training=True` as its default, and the spec has not: to train, call the model with `training=True`"
        frames = [frame for root in self.roots for frame in frames_in(root)]
        whole = [
            n.layer
            for f in frames
            for n in f.nodes
            if n.layer and (not n.frame or n.frame.cause)
        ]
        used = {id(w) for layer in whole for w in layer.weights}
        yield from (warning_for(w) for w in set_apart(self.model) if id(w) in used)
        used |= {
            id(w) for labels in lowering.weight_labels.values() for w in labels.values()
        }
        if unused := [w.path for w in self.model.weights if id(w) not in used]:
            listed = ", ".join(unused[:3]) + ", ..." * (len(unused) > 3)
            yield f"weights that `call` does not read are left out: {listed}"


def _input(label: str, given: Input, layer_names: set[str]) -> Any:
    name = f"{label}_input" if label in layer_names else None
    return input_entry(given.shape, given.dtype, name, given.batch_size)


def _todos(data: Any) -> Iterator[str]:
    """Yield what each TODO says, in the order of the text."""
    for path, text in leaves(data):
        if path.endswith("[TODO]"):
            yield text
