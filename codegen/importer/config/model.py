"""Reads a Sequential or functional config into a graph."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from codegen.catalog import lookup
from codegen.findings import Finding, did_you_mean
from codegen.importer.config import inbound_nodes, operations
from codegen.importer.config.differences import KERAS_2, LAST_TO_SAVE_DEFAULT_TRAINING
from codegen.importer.config.layers import Translator, is_model, mask_attached
from codegen.importer.config.tensor_lookup import Results, grow
from codegen.importer.config.upgrade import InexpressibleError
from codegen.importer.graph import (
    Graph,
    GraphInput,
    GraphNode,
    GraphTensor,
    InputRef,
    Layer,
    Model,
    Operation,
    in_order,
)
from codegen.importer.labels import authors_name
from codegen.importer.passes.nested_models import set_trainable
from codegen.importer.readers.config_objects import Entry
from codegen.importer.readers.source import Source, refusal

# These say which layers several models hold.
_FORMS_WITH_SHARING = ("keras", "live", "saved_model")


class ParsedModel(NamedTuple):
    model: Model
    warnings: list[Finding]
    # Each model's layers in saved order, by which a .keras file numbers them.
    saved_layers: dict[Graph, list[Layer]]


def read_model(source: Source, custom: Mapping[str, str]) -> ParsedModel:
    entry = source.entry
    try:
        if not has_graph(entry):
            raise refusal(
                source.path,
                f"`{entry['class_name']}` is a subclassed model or a single layer: "
                "its graph is Python code, which a config does not hold",
                "import the code that builds it, as in `import my_module:build_model`",
            )
        reader = _Reader(source, custom)
        return ParsedModel(
            reader.model(), reader.translator.findings, reader.saved_layers
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        reason = f"`{error.args[0]}` is missing" if type(error) is KeyError else error
        raise refusal(source.path, f"the config is damaged: {reason}") from error


def has_graph(entry: Entry) -> bool:
    """Whether it is a Sequential or a functional model, also of the author's own class."""
    config = entry["config"]
    if not isinstance(config, dict | list):
        return False
    return is_model(entry) or all(key in config for key in ("layers", "output_layers"))


def check_custom_names(
    path: Path, unknown: Iterable[str], known: Iterable[str]
) -> None:
    """Refuse the names given to --custom that are `unknown` to the model."""
    for key in sorted(unknown):
        message = f"--custom names `{key}`, and the model has no such class or layer"
        raise refusal(path, message, did_you_mean(key, known))


class _Reader:
    def __init__(self, source: Source, custom: Mapping[str, str]) -> None:
        self.source = source
        self.translator = Translator(source, custom, self.graph)
        self.translator.data_format = _first_data_format(source.entry["config"])
        self.inputs: dict[GraphTensor, GraphInput] = {}
        self.saved_layers: dict[Graph, list[Layer]] = {}
        self.seen: dict[tuple[str, str], list[tuple[Layer, Any]]] = {}
        # Nodes that attach the `mask` that a nested model was called with.
        self.attaching: list[GraphNode] = []
        self.shared = set(_marked_as_shared(source.entry))

    def model(self) -> Model:
        entry, translator = self.source.entry, self.translator
        graph = self.graph(entry)
        if not graph.nodes:
            raise refusal(self.source.path, "the model has no layers")
        if not is_model(entry):
            translator.warn(
                f"only the graph of `{entry['class_name']}` is imported",
                "methods that the class overrides, such as `train_step`, are not",
            )
        saved = {layer.saved_class for ls in self.saved_layers.values() for layer in ls}
        check_custom_names(
            self.source.path, translator.custom.keys() - translator.used_custom, saved
        )
        config = entry["config"] if isinstance(entry["config"], dict) else {}
        inputs, outputs = config.get("input_layers"), config.get("output_layers")
        return Model(
            authors_name(str(config.get("name") or ""), "Model"),
            graph,
            [self.inputs[tensor] for tensor in graph.inputs],
            _keys(inputs),
            _keys(outputs),
            [end.layer for _, end in inbound_nodes.read_ends(outputs or [])],
        )

    def graph(self, entry: Entry) -> Graph:
        config = entry["config"]
        if isinstance(config, list):
            return self._sequential(entry)
        is_functional = "input_layers" in config
        graph = self._functional(config) if is_functional else self._sequential(entry)
        # In Keras 3 each layer's own flag decides; before, a frozen model overruled it.
        if self.source.version <= KERAS_2 and config.get("trainable") is False:
            set_trainable(graph, False)
        return graph

    def _layer(self, entry: Entry) -> Layer:
        """Return one object for a layer that several models hold."""
        layer = self.translator.layer(entry)
        key = layer.saved_class, layer.saved_name
        earlier = self.seen.setdefault(key, [])
        for other, config in earlier:
            if key in self.shared and _alike(config, entry["config"]):
                return other
        is_telling = layer.name is None and "kernel_initializer" in layer.arguments
        if earlier and is_telling and self.source.form not in _FORMS_WITH_SHARING:
            self.translator.warn(
                "nested models have layers of the same name, which are separate in the spec",
                "this form of file does not say if they were shared; a .keras file does",
            )
        earlier.append((layer, entry["config"]))
        return layer

    def _input(self, config: Entry, name: str, fallback: Any = None) -> GraphTensor:
        shape = config.get("batch_shape") or config.get("batch_input_shape") or fallback
        dtype = config.get("input_dtype") or config.get("dtype")
        if isinstance(dtype, dict):
            dtype = dtype["config"]["name"]
        dtype = str(dtype) if dtype in lookup.dtypes() else "float32"
        if shape is not None and not all(n is None or type(n) is int for n in shape):
            raise ValueError(f"the shape of the input `{name}` is not a list of sizes")
        for flag in ("sparse", "ragged", "optional"):
            if config.get(flag) is True and name:
                self.translator.warn(f"the input `{name}` was {flag}, and is no longer")
        tensor = GraphTensor(None if shape is None else len(shape), dtype)
        self.inputs[tensor] = GraphInput(shape, dtype, name)
        return tensor

    def _sequential(self, entry: Entry) -> Graph:
        config = entry["config"]
        config = {"layers": config} if isinstance(config, list) else config
        entries = list(config["layers"])
        first: Entry = entries[0] if entries else {"class_name": "", "config": {}}
        graph, saved = Graph([], [], []), []
        if first["class_name"] == "Merge":
            # Keras 1 kept the branches, each a model, inside the layer that joins them.
            for branch in map(self.graph, first["config"]["layers"]):
                graph.inputs += branch.inputs
                graph.nodes += branch.nodes
                graph.outputs += branch.outputs
                saved += self.saved_layers[branch]
        elif not is_model(first):
            is_input = first["class_name"] == "InputLayer"
            name = str(entries.pop(0)["config"].get("name", "")) if is_input else ""
            built = config.get("build_input_shape")
            built = built or (entry.get("build_config") or {}).get("input_shape")
            graph.inputs = graph.outputs = [self._input(first["config"], name, built)]
        for item in entries:
            layer = self._layer(item)
            if layer.graph and not graph.inputs:
                graph.inputs = graph.outputs = [
                    GraphTensor() for _ in layer.graph.inputs
                ]
                for outer, inner in zip(graph.inputs, layer.graph.inputs, strict=True):
                    self.inputs[outer] = self.inputs[inner]
            slots = [InputRef(number) for number in range(len(graph.outputs))]
            node = GraphNode(layer, graph.outputs, [])
            self._call(node, layer, [slots if len(slots) > 1 else slots[0]], {})
            graph.nodes.append(node)
            graph.outputs = node.outputs
            saved.append(layer)
        self.saved_layers[graph] = saved
        return graph

    def _functional(self, config: Entry) -> Graph:
        entries = {e.get("name") or e["config"]["name"]: e for e in config["layers"]}
        if len(entries) < len(config["layers"]):
            raise ValueError("two layers have one name")
        results = Results(entries, config["output_layers"], self.source.version)
        nodes, saved = [], []
        has_modules = any("module" in entry for entry in entries.values())
        for name, entry in entries.items():
            if entry["class_name"] == "InputLayer":
                results.made[name, 0] = [self._input(entry["config"], name)]
        for name, entry in entries.items():
            if entry["class_name"] == "InputLayer":
                continue
            if entry["class_name"] in ("AddLoss", "AddMetric"):
                self.translator.warn(
                    f"`{name}` added a loss or metric to the model, and is left out",
                    "a `loss` step in a block adds a loss",
                )
                continue
            is_operation = operations.is_operation(entry, has_modules=has_modules)
            layer = None if is_operation else self._layer(entry)
            saved += [layer] if layer else []
            for number, saved_call in enumerate(results.saved_calls[name]):
                node = GraphNode(
                    Operation(""), [], results.made.setdefault((name, number), [])
                )
                args, kwargs = results.slotted(saved_call, node.inputs)
                if layer:
                    self._call(node, layer, args, kwargs)
                else:
                    self._operation(node, entry, args, kwargs, results)
                nodes += [*self.attaching, node]
                self.attaching.clear()
        inputs = inbound_nodes.read_ends(config["input_layers"])
        outputs = inbound_nodes.read_ends(config["output_layers"])
        graph = Graph(
            [results.tensor(end) for _, end in inputs],
            [],
            [results.tensor(end, is_output=True) for _, end in outputs],
        )
        for (key, end), tensor in zip(
            inputs + outputs, graph.inputs + graph.outputs, strict=True
        ):
            graph.labels.setdefault(tensor, key or end.layer)
        graph.nodes = in_order(results.picking(nodes), graph.outputs)
        if not all(node.inputs for node in graph.nodes):
            raise ValueError("one of its layers reads no tensor")
        known = {*graph.inputs, *(t for node in graph.nodes for t in node.outputs)}
        read = [t for node in graph.nodes for t in node.inputs] + graph.outputs
        if not outputs or not known.issuperset(read):
            raise ValueError("its outputs do not follow from its inputs")
        self.saved_layers[graph] = saved
        return graph

    def _call(
        self, node: GraphNode, layer: Layer, args: list[Any], kwargs: Entry
    ) -> None:
        node.action = layer
        kwargs = self.translator.call_arguments.get(layer, {}) | kwargs
        if layer.saved_class == "Pinned" and kwargs.get("mode") is not None:
            kwargs["training"] = kwargs.pop("mode")
        node.call = inbound_nodes.by_name(layer, args, kwargs)
        signature = (
            None if layer.graph or layer.todo else lookup.find("layer", layer.type)
        )
        for key, argument in signature.call.items() if signature else ():
            default = argument.default
            is_default = isinstance(default, bool) and node.call.get(key) is default
            if is_default and (
                key != "training" or self._saved_default_training(layer, default)
            ):
                del node.call[key]
        if signature and "training" not in signature.call:
            node.call.pop("training", None)
        if "." in layer.type and not layer.todo:
            self._call_custom(node, layer, len(args))
        if layer.graph and not layer.todo:
            given = inbound_nodes.flattened(node.call.pop("inputs"))
            if len(given) != len(layer.graph.inputs):
                raise ValueError(
                    f"`{layer.saved_name}` gets the wrong number of inputs"
                )
            masks = inbound_nodes.flattened(node.call.pop("mask", [None] * len(given)))
            tensors, node.inputs = node.inputs, []
            for slot, mask in zip(given, masks, strict=True):
                node.inputs.append(tensors[slot.index])
                if mask is not None:  # A block takes no `mask`.
                    attaching = mask_attached(tensors[slot.index], tensors[mask.index])
                    self.attaching.append(attaching)
                    node.inputs[-1] = attaching.outputs[0]
        grow(node.outputs, inbound_nodes.count_results(layer, node.call))

    def _call_custom(self, node: GraphNode, layer: Layer, positional: int) -> None:
        if node.call.get("training") is False and self._saved_default_training(
            layer, False
        ):
            del node.call["training"]
        if positional > 1:
            layer.todo = (
                f"{layer.type} `{layer.saved_name}` took several arguments by position; "
                "write this step with their names in `from`"
            )

    def _saved_default_training(self, layer: Layer, default: bool) -> bool:
        version = self.source.version
        if version == LAST_TO_SAVE_DEFAULT_TRAINING and self.source.form == "json":
            self.translator.warn(
                f"`training={default}` in the call of `{layer.saved_name}` is left out: "
                "Keras saved it without being asked to, until version 3.15",
                f"if it was meant, write `from: {{inputs: _, training: {str(default).lower()}}}`",
            )
        return KERAS_2 < version <= LAST_TO_SAVE_DEFAULT_TRAINING

    def _operation(
        self,
        node: GraphNode,
        entry: Entry,
        args: list[Any],
        kwargs: Entry,
        results: Results,
    ) -> None:
        try:
            source, count = operations.expression(entry, args, kwargs, node.inputs)
        except InexpressibleError as reason:
            todo = (
                f"{entry['class_name']} `{entry['name']}`: {reason}; write an `op` step"
            )
            node.action = Layer(entry["class_name"], todo=todo)
            return
        node.action = Operation(source)
        if count is None:
            results.uncounted.add(node)
        grow(node.outputs, count or 1)


def _marked_as_shared(model: Entry) -> Iterator[tuple[str, str]]:
    """Yield classes and names. Keras may mark only one of a shared layer's entries."""
    config = model["config"]
    for entry in config if isinstance(config, list) else config["layers"]:
        if "shared_object_id" in entry:
            yield entry["class_name"], entry["config"].get("name")
        if is_model(entry):
            yield from _marked_as_shared(entry)


def _alike(one: Entry, other: Entry) -> bool:
    """Compare two configs without their nested objects, whose sharing marks differ."""
    return all(isinstance(v, dict | list) or v == other.get(k) for k, v in one.items())


def _keys(saved: Any) -> list[str] | None:
    if not isinstance(saved, dict):
        return None
    return [str(key) for key, _ in inbound_nodes.read_ends(saved)]


def _first_data_format(config: Any) -> str | None:
    layers = config if isinstance(config, list) else config["layers"]
    orderings = (e["config"].get("dim_ordering") for e in layers if not is_model(e))
    return "channels_first" if "th" in orderings else None
