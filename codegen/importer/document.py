"""Turns a source into the data of a whole spec."""

import re
from collections.abc import Container, Mapping
from types import GenericAlias
from typing import Any, NamedTuple

from codegen.catalog import lookup
from codegen.expr.annotations import is_type
from codegen.findings import Finding, Place
from codegen.importer.config.differences import BLOCKS
from codegen.importer.config.model import read_model
from codegen.importer.folding.blocks import fold_blocks
from codegen.importer.folding.loops import fold_loops
from codegen.importer.folding.variant_blocks import fold_variants
from codegen.importer.graph import (
    Graph,
    GraphInput,
    GraphParameter,
    Layer,
    Model,
    all_graphs,
    layers_of,
)
from codegen.importer.labels import authors_name, label_for
from codegen.importer.passes.join_operations import join_operations
from codegen.importer.passes.last_axis import tidy_axes
from codegen.importer.passes.nested_models import settle_nested_models
from codegen.importer.passes.old_behaviour import with_old_behaviour
from codegen.importer.passes.runtime_shapes import resolve_shapes
from codegen.importer.passes.shared_settings import lift_dtype, lift_frozen
from codegen.importer.readers.source import Source, refusal
from codegen.importer.writer.arguments import ArgumentWriter
from codegen.importer.writer.compile_section import compile_section
from codegen.importer.writer.conventions import (
    block_name,
    input_entry,
    input_word,
    renamed_keys,
)
from codegen.importer.writer.steps import Steps, block_inputs
from codegen.namespace import Namespace
from codegen.spec.default_names import camel_case

_UNKNOWN_SHAPE = "the file does not give the input's shape; write it, as in [28, 28, 1]"


class Document(NamedTuple):
    data: dict[str, Any]
    # What each TODO in it says.
    todos: list[str]
    warnings: list[Finding]
    # How many layers and operations the model has.
    size: int


def make_document(source: Source, custom: Mapping[str, str], *, flat: bool) -> Document:
    model, warnings, _ = read_model(source, custom)
    try:
        model.graph = with_old_behaviour(model.graph, source, warnings).graph
        settle_nested_models(model.graph)
        for graph in all_graphs(model.graph):
            resolve_shapes(graph)
    except ValueError as error:
        raise refusal(source.path, f"the model cannot be imported: {error}") from error
    graphs = all_graphs(model.graph)
    size = sum(not getattr(n.action, "graph", None) for g in graphs for n in g.nodes)
    for graph in graphs:
        tidy_axes(graph)
        join_operations(graph)
    writer = _Writer(source, model, warnings)
    for message in source.left_out:
        writer.warn(message)
    dtype = lift_dtype(model.graph)
    if not flat:
        if renamed := fold_variants(model.graph):
            old, new = next(iter(renamed.items()))
            writer.warn(
                f"{len(renamed)} layers have new names, to make a block of them: `{old}` is `{new}` now",
                "--flat keeps every name",
            )
        fold_blocks(model.graph)
        fold_loops(model.graph)
    lift_frozen(model.graph)
    data = writer.spec(dtype)
    blocks = [*data.get("blocks", {}).values(), data]
    parts = [*data["inputs"].values(), *(step for b in blocks for step in b["layers"])]
    todos = [
        part["TODO"] for part in parts if isinstance(part, dict) and "TODO" in part
    ]
    return Document(data, todos, warnings, size)


class _Writer:
    def __init__(self, source: Source, model: Model, warnings: list[Finding]) -> None:
        self.source, self.model, self.warnings = source, model, warnings
        self.blocks: dict[str, dict[str, Any]] = {}
        self.block_names: dict[Graph, str] = {}

    def warn(self, message: str, help: str | None = None) -> None:
        self.warnings.append(
            Finding(message, Place(self.source.path), help, severity="warning")
        )

    def spec(self, dtype: str | None) -> dict[str, Any]:
        model = self.model
        steps = Steps(model.graph, self._type_of)
        inputs = self._labels(steps, model.input_keys, self._input_words())
        outputs = self._labels(steps, model.output_keys, _output_words(model.graph))
        layers = steps.write(inputs, outputs)
        taken = {layer.name for layer in layers_of(model.graph.nodes)}
        names = model.output_keys or model.output_names
        sections = {
            "description": model.name and f"Imported from the model {model.name}.",
            "dtype": dtype,
            "inputs": {
                label: _input(label, given, taken)
                for label, given in zip(inputs, model.inputs, strict=True)
            },
            "blocks": self.blocks,
            "layers": layers,
            "outputs": outputs,
            "structure": self._structure(),
            "compile": compile_section(self.source, outputs, names, self.warn),
        }
        return {key: section for key, section in sections.items() if section}

    def _labels(
        self, steps: Steps, keys: list[str] | None, words: list[str]
    ) -> list[str]:
        if not keys or not words:
            return [steps.new_label(word) for word in words]
        labels = [steps.new_label(key) for key in keys]
        for message in renamed_keys(keys, labels):
            self.warn(message)
        return labels

    def _input_words(self) -> list[str]:
        graph, words = self.model.graph, []
        embedded = {
            n.inputs[0]
            for n in graph.nodes
            if getattr(n.action, "type", "") == "Embedding"
        }
        for tensor, given in zip(graph.inputs, self.model.inputs, strict=True):
            usual = input_word(len(given.shape or ()) - 1)
            words.append(
                _input_name(given) or ("tokens" if tensor in embedded else usual)
            )
        stems = ["inputs" if word == "features" else word for word in words]
        return [
            f"{stem}_{words[:at].count(word) + 1}" if words.count(word) > 1 else word
            for at, (word, stem) in enumerate(zip(words, stems, strict=True))
        ]

    def _structure(self) -> str | None:
        model = self.model
        sides = {
            "inputs": (model.graph.inputs, model.input_keys),
            "outputs": (model.graph.outputs, model.output_keys),
        }
        several = {side: keys for side, (ends, keys) in sides.items() if len(ends) > 1}
        listed = [side for side, keys in several.items() if keys is None]
        if listed and len(listed) < len(several):
            self.warn(f"the {listed[0]} were a list, and are a mapping by label now")
            return None
        return "list" if listed else None

    def _type_of(self, layer: Layer) -> str:
        """Return what a step calls the layer, and write its block if it is one."""
        if layer.graph is None:
            if layer.type in BLOCKS:
                self.blocks[layer.type] = BLOCKS[layer.type]
            return layer.type
        if layer.graph not in self.block_names:
            name = layer.type
            if layer.saved_class:
                name = camel_case(
                    label_for(authors_name(layer.saved_name, layer.type) or "Part")
                )
            taken = [*BLOCKS, *self.block_names.values()]
            name = Namespace(taken, first_number=2, separator="").claim(
                block_name(name)
            )
            self.block_names[layer.graph] = name
            self.blocks[name] = self._block(layer.graph)
        return self.block_names[layer.graph]

    def _block(self, graph: Graph) -> dict[str, Any]:
        steps = Steps(graph, self._type_of)
        inputs = [steps.new_label(label) for label in block_inputs(graph)]
        outputs = [steps.new_label(word) for word in _output_words(graph)]
        sections = {
            "params": {name: _parameter(p) for name, p in graph.parameters.items()},
            "inputs": inputs if inputs != ["inputs"] else None,
            "layers": steps.write(inputs, outputs),
            "outputs": outputs,
        }
        return {key: section for key, section in sections.items() if section}


def _input_name(given: GraphInput) -> str | None:
    # A Sequential names its input after its first layer, as in `conv2d_1_input`.
    first = re.fullmatch(r"(.+?)(_\d+)?_input", given.name)
    is_made_up = first and lookup.find("layer", first[1].replace("_", ""))
    if is_made_up or given.name.startswith("keras_tensor"):
        return None
    return authors_name(given.name, "Input") and authors_name(given.name, "InputLayer")


def _input(label: str, given: GraphInput, taken: Container[object]) -> Any:
    """`taken` has the layers' names, which an input may not have."""
    if given.shape is None:
        return {"TODO": _UNKNOWN_SHAPE}
    name = _input_name(given) or (f"{label}_input" if label in taken else None)
    name = name if name != label else None
    return input_entry(given.shape[1:], given.dtype, name, given.shape[0])


def _output_words(graph: Graph) -> list[str]:
    """Return what to label the outputs; nothing if the last step gives the only one."""
    if (
        graph.nodes
        and graph.outputs == graph.nodes[-1].outputs[:1] == graph.nodes[-1].outputs
    ):
        return []
    names = {
        tensor: node.action.name
        for node in graph.nodes
        if isinstance(node.action, Layer) and len(node.outputs) == 1
        for tensor in node.outputs
    }
    numbered = len(graph.outputs) > 1
    return [
        (
            name
            if isinstance(name := names.get(tensor), str)
            else "output" + f"_{n}" * numbered
        )
        for n, tensor in enumerate(graph.outputs, 1)
    ]


def _parameter(parameter: GraphParameter) -> Any:
    types = parameter.types - {int} if float in parameter.types else parameter.types
    names = sorted((_type_name(kind) for kind in types), reverse=True)
    declared = {"type": " | ".join(names)}
    if not parameter.default:
        return names[0] if len(names) == 1 else declared
    default = ArgumentWriter({}, str).value(parameter.default[0])
    is_evident = types == {type(default)} and not is_type(default)
    return default if is_evident else declared | {"default": default}


def _type_name(kind: Any) -> str:
    if kind is type(None):
        return "None"
    return str(kind if isinstance(kind, GenericAlias) else kind.__name__)
