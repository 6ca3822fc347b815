"""Imports a live model: traces it, writes a spec, and checks that spec against the model."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import keras

from codegen.findings import Finding, FindingsError, Place, did_you_mean, shortened
from codegen.importer.document import Document
from codegen.importer.labels import label_for
from codegen.importer.readers.source import Source
from codegen.importer.tracing import configs, hooks, random_sources, stand_ins
from codegen.importer.tracing.applications import application_of
from codegen.importer.tracing.blocks import Data, Ends
from codegen.importer.tracing.call_sites import defined_at
from codegen.importer.tracing.inlining import (
    drop_idle_steps,
    flattened,
    layers_to_inline,
    layers_to_open,
)
from codegen.importer.tracing.inputs import (
    Input,
    declared_input,
    is_index,
    possible_inputs,
)
from codegen.importer.tracing.layer_kinds import code_of, is_container
from codegen.importer.tracing.lowering import (
    Lowering,
    Options,
    UnwritableError,
    description_of,
)
from codegen.importer.tracing.model_block import with_blocks
from codegen.importer.tracing.parameters import UnequalCallsError
from codegen.importer.tracing.proxies import is_tensor, leaves
from codegen.importer.tracing.recorder import Plan, Recorder
from codegen.importer.tracing.self_check import Comparison, Difference, other_weights
from codegen.importer.tracing.trace import Frame, frames_in
from codegen.importer.writer.compile_section import compile_section
from codegen.namespace import Namespace
from codegen.spec.text.yaml_writer import dump_spec

# The batch sizes of the survey, the trace and the check.
_BATCHES = (2, 3, 2)


class UnbuildableError(UnwritableError):
    """The generator refuses a block, or Keras cannot work out its shapes."""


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
        self.model, self.name, self.load, self.saved = (
            model,
            request.name,
            request.load,
            saved,
        )
        self.options = Options(request.custom, request.flat)
        declared = {
            label: declared_input(label, value)
            for label, value in request.inputs.items()
        }
        self.warnings: list[str] = []
        # Why a layer is left to the user, by its id.
        self.causes = self._kept_classes()
        layers = model._flatten_layers(include_self=False)
        found = {} if request.flat else {id(x): application_of(x) for x in layers}
        self.applications = {key: step for key, step in found.items() if step}
        self.options = self.options._replace(applications=self.applications)
        self._trace_first(declared)
        drop_idle_steps(self.traces)
        self._refuse_changing_results()
        self.inlined = layers_to_inline(self.traces)

    def _kept_classes(self) -> dict[int, str]:
        layers = list(self.model._flatten_layers(include_self=False))
        known = {word for x in layers for word in (x.name, type(x).__name__)}
        for key in sorted(self.options.custom.keys() - known):
            message = (
                f"--custom names `{key}`, and the model has no such class or layer"
            )
            raise FindingsError(
                Finding(message, Place(Path(self.name)), did_you_mean(key, known))
            )
        return {
            id(x): "kept"
            for x in layers
            if self.options.custom.keys() & {x.name, type(x).__name__}
        }

    # ---- Tracing

    def _trace_first(self, declared: Mapping[str, Input]) -> None:
        failure: Exception | None = None
        self.mode = False
        for inputs in possible_inputs(self.model, declared):
            self.inputs = inputs = deepcopy(inputs)  # Guesses must not reach the next.
            unknown = [each for each in inputs.flat if each.dtype is None]
            for guess in (None, "int32")[: 1 + bool(unknown)]:
                for each in unknown:
                    each.dtype = guess
                try:
                    self._trace()
                    if inputs.is_guessed:
                        self.warnings.append(
                            "the model does not know its inputs, so those of its first layer are taken; if they are wrong, declare them with --input"
                        )
                    return
                except Exception as error:
                    failure = failure or error
        assert failure
        reason = re.sub(r"\x1b\[\d+m|\s+", " ", str(failure)).strip()
        shapes = ", ".join(str(list(each.shape)) for each in self.inputs.flat)
        message = f"`{self.name}` cannot be called on {shapes}{' in training' * self.mode}: {type(failure).__name__}: {reason[:400]}"
        help = (
            "declare its inputs, as in `--input 'tokens={shape: [null], dtype: int32}'`"
        )
        raise FindingsError(Finding(message, help=help)) from failure

    def _run(self, recorder: Recorder, batch: int, length: int, mode: bool) -> Frame:
        arguments = self.inputs.packed(self.inputs.sample(self.model, batch, length))
        if not all(layer.built for layer in self.model._flatten_layers()):
            with hooks.without_side_effects():  # Layers must not be made from proxies.
                self.model(*arguments[0], **arguments[1], training=mode)
        self.mode = mode
        return recorder.run(self.model, *arguments, mode)

    def _first_that_runs(self, lengths: list[int], run: Callable[[int], Any]) -> int:
        """Return the first length that `run` takes, and move it to the end of `lengths`."""
        errors = []
        for length in list(lengths):
            lengths.remove(length)
            try:
                run(length)
            except Exception as error:
                errors.append(error)
            else:
                lengths.append(length)
                return length
        raise errors[0]

    def _trace(self, opened: frozenset[int] = frozenset()) -> None:
        """Run each mode twice: the first run shows the second which sizes vary."""
        self.lengths = list(self.inputs.lengths())
        plan = Plan(opened, self.applications, random_sources.generators())
        surveys: dict[bool, Recorder] = {}
        traces: dict[bool, Frame] = {}

        def survey(length: int, mode: bool = False) -> None:
            surveys[mode] = Recorder(None, plan)
            traces[mode] = self._run(surveys[mode], _BATCHES[0], length, mode)

        def trace(length: int, mode: bool = False) -> None:
            recorder = Recorder(surveys[mode].observations, plan)
            traces[mode] = self._run(recorder, _BATCHES[1], length, mode)
            self.warnings += recorder.notes

        first = self._first_that_runs(self.lengths, survey)
        for each, value in zip(
            self.inputs.flat, traces[False].inputs.values(), strict=True
        ):
            each.dtype = each.dtype or (
                "int32" if is_index(value, traces[False]) else "float32"
            )
        second = self._first_that_runs(self.lengths, trace)
        survey(first, True)
        trace(second, True)
        self.traces = [traces[False], traces[True]]
        if more := layers_to_open(self.traces) - opened:
            self._trace(opened | more)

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

    # ---- Writing

    def document(self) -> Document:
        while True:
            try:
                lowering, data = self._written(self.options._replace(is_for_check=True))
                if (
                    not any(root.cause for root in self.traces)
                    and id(self.model) not in self.causes
                ):
                    self._check(lowering, data)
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
        frames = [frame for root in self.roots for frame in frames_in(root)]
        whole = [
            n.layer
            for f in frames
            for n in f.nodes
            if n.layer and (not n.frame or n.frame.cause)
        ]
        used = {id(w) for layer in whole for w in layer.weights}
        used |= {
            id(w) for labels in lowering.weight_labels.values() for w in labels.values()
        }
        if unused := [w.path for w in self.model.weights if id(w) not in used]:
            listed = ", ".join(unused[:3]) + ", ..." * (len(unused) > 3)
            yield f"weights that `call` does not read are left out: {listed}"

    # ---- Checking

    def _check(self, lowering: Lowering, data: Data) -> None:
        try:
            generated = self._generated(lowering, data)
        except UnbuildableError as error:
            # A stand-in's shapes may be at fault, which no spec of the user's will have.
            is_refused = isinstance(error.__cause__, FindingsError)
            if not lowering.has_stand_ins or is_refused:
                raise
            self.warnings.append(
                "the steps around the layers that are left to you could not be checked"
            )
            return
        weights = other_weights(self.model)
        self.twins: dict[int, Any] = {}
        for root in self.roots:
            comparison, arrays = self._original_run(root, weights, lowering)
            is_mapping = len(arrays) > 1 and "structure" not in data
            inputs = (
                dict(zip(data["inputs"], arrays, strict=True))
                if is_mapping
                else arrays if arrays[1:] else arrays[0]
            )
            try:
                comparison.run_generated(generated, inputs, data.get("outputs", []))
            except Difference as found:
                mode = "training" if root.mode else "inference"
                cause = f"its traced steps give {found.what} in {mode}"
                raise UnwritableError(
                    found.layer, cause + defined_at(code_of(found.layer))
                ) from found

    def _original_run(
        self, root: Frame, weights: Any, lowering: Lowering
    ) -> tuple[Comparison, list[Any]]:
        """Run the model on another size, with other weights if its outputs stay finite."""
        last = None
        for values in (weights, weights[:0]):
            for length in self.lengths:
                comparison = Comparison(
                    root, values, lowering.weight_labels, self.twins
                )
                # Attention takes masks off its inputs, so each model gets its own.
                arrays = [
                    self.inputs.sample(self.model, _BATCHES[2], length)
                    for _ in range(2)
                ]
                try:
                    is_finite = comparison.run_original(*self.inputs.packed(arrays[0]))
                except Exception:
                    continue
                last = comparison, arrays[1]
                if is_finite:
                    self.lengths = [length]
                    return last
        if last is None:
            raise UnwritableError(
                self.model,
                f"it fails on a batch of {_BATCHES[2]}, so it cannot be checked{defined_at(code_of(self.model))}",
            )
        self.warnings.append(
            "the model's outputs are not finite on random inputs, so the check shows little"
        )
        return last

    def _generated(self, lowering: Lowering, data: Data) -> Any:
        text = dump_spec(data | {"name": "import_check"})

        def owner(block: str | None) -> Any:
            return lowering.layers[block][0] if block in lowering.layers else self.model

        try:
            package = self.load(text, modules=[stand_ins.__name__])
        except FindingsError as error:
            finding = next(each for each in error.findings if each.severity == "error")
            above = text.split("\n")[: finding.place.line if finding.place else 0]
            heads = [line for line in above if re.fullmatch(r"(  )?\w+:", line)]
            layer = owner(heads[-1].strip(" :") if heads else None)
            raise UnbuildableError(
                layer,
                f"a spec cannot say its steps ({finding.message}){defined_at(code_of(layer))}",
            ) from error
        try:
            with _plain_building():
                return package.subclass.build_model()
        except Exception as error:
            selves = (
                frame.f_locals.get("self")
                for frame, _ in traceback.walk_tb(error.__traceback__)
            )
            blocks = [
                name for x in selves if (name := type(x).__name__) in lowering.layers
            ]
            layer = owner(blocks[-1] if blocks else None)
            reason = shortened(" ".join(str(error).split()))
            raise UnbuildableError(
                layer,
                f"its traced steps cannot be built ({reason}){defined_at(code_of(layer))}",
            ) from error


@contextmanager
def _plain_building() -> Iterator[None]:
    """Build under the default dtype policy, whatever the user's code has set."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        with configs.unnoticed():
            yield
    finally:
        keras.config.set_dtype_policy(policy)


def _input(label: str, given: Input, layer_names: set[str]) -> Any:
    details = {
        "dtype": given.dtype if given.dtype != "float32" else None,
        "name": f"{label}_input" if label in layer_names else None,
        "batch_size": given.batch_size,
    }
    details = {key: value for key, value in details.items() if value is not None}
    return {"shape": list(given.shape), **details} if details else list(given.shape)


def _todos(data: Any) -> Iterator[str]:
    """Yield what each TODO says, in the order of the text."""
    for path, text in leaves(data):
        if path.endswith("[TODO]"):
            yield text
