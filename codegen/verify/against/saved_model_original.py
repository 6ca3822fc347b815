"""An original that is a Keras 2 SavedModel: its checkpoint, and its own traced graph."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import keras
import numpy as np

from codegen.importer.config.layers import float_policy
from codegen.importer.graph import Graph, GraphInput, Layer, Model, inner_graph
from codegen.importer.layer_weights import Weights
from codegen.importer.readers.saved_objects import (
    GRAPH_FILE,
    ROOT,
    SavedObjects,
    reading,
)
from codegen.importer.readers.source import Source, StoredWeight, refusal
from codegen.namespace import Namespace
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.ends import Ends, without_graph
from codegen.verify.against.original import Original, layer_paths
from codegen.verify.checks.arrays import Array
from codegen.verify.subject import ForwardPass, Subject, to_arrays
from codegen.verify.workers.backends import FROM_CHECKOUT

# The model in inference, with its outputs by their layers' names.
_FORWARD = "_default_save_signature"
# It gives the outputs in the model's structure, and the losses that depend on the inputs.
# Unlike the model, it loses masks between some layers.
_WITH_LOSSES = "call_and_return_all_conditional_losses"


class SavedModel:
    """The folder's weights, by layer. `graph` is None for a subclass, which is one layer."""

    def __init__(self, source: Source, graph: Graph | None) -> None:
        if find_spec("tensorflow") is None:
            help = (
                f"install the `verify` extra: `pip install '.[verify]'` {FROM_CHECKOUT}"
            )
            message = "reading the weights of a SavedModel needs TensorFlow"
            raise refusal(source.path, message, help)
        from codegen.verify.against.saved_graph import SavedGraph, read_checkpoint

        self.objects = objects = SavedObjects(source.path)
        self.graph = SavedGraph(source.path)
        with reading(source.path / GRAPH_FILE):
            if graph:
                paths = layer_paths(graph).items()
                nodes = {x: self._node_at(at) for x, at in paths if not inner_graph(x)}
            else:
                kind = source.entry["class_name"]
                nodes = {Layer(kind, saved_name=objects.name(ROOT)): ROOT}
            self.variables = {
                layer: found
                for layer, node in nodes.items()
                if (found := objects.variables(node))
            }
        wanted = [node for some in self.variables.values() for node in some]
        self.checkpoint = read_checkpoint(source.path, wanted)
        self.weights: Weights = {
            layer: [
                StoredWeight(path, self.checkpoint.variables[n], objects.name(holder))
                for n, (path, holder) in some.items()
            ]
            for layer, some in self.variables.items()
        }

    @property
    def has_traces(self) -> bool:
        """It has none if it was saved with `save_traces=False`."""
        return _FORWARD in self.objects.children[ROOT]

    def policies(self) -> set[str]:
        """Return the dtype policies of the layers that hold weights."""
        holders = (
            holder for some in self.variables.values() for _, holder in some.values()
        )
        stated = (self.objects.metadata.get(node, {}).get("dtype") for node in holders)
        return set(filter(None, map(float_policy, stated)))

    def trace(self, name: str) -> Any:
        """Return the function's trace for inference that takes the most shapes."""
        function = self.objects.children[ROOT].get(name)
        traces = [
            trace
            for trace in ([] if function is None else self.graph.traces(function))
            if not any(x is True for x in keras.tree.flatten(trace.arguments))
        ]
        if not traces:
            raise CannotRunError("it was saved without a graph for inference")
        return max(traces, key=_count_open_axes)

    def signature(self) -> Model:
        """Return what the graph takes and gives."""
        forward = self.trace(_FORWARD)
        (given, *_), _ = forward.arguments
        return without_graph(
            _inputs(forward), given, self.trace(_WITH_LOSSES).results[0]
        )

    def _node_at(self, path: tuple[str, ...]) -> int:
        node = ROOT
        for name in path:
            node = {self.objects.name(x): x for x in self.objects.layers(node)}[name]
        return node


def _count_open_axes(trace: Any) -> int:
    return sum(size is None for given in _inputs(trace) for size in given.shape or ())


def _inputs(trace: Any) -> list[GraphInput]:
    specs = (x for x in keras.tree.flatten(trace.arguments) if hasattr(x, "dtype"))
    return [
        GraphInput(x.shape.as_list() if x.shape.rank else [], x.dtype.name, "")
        for x in specs
    ]


def _output_order(keys: list[str], model: Model) -> list[int]:
    """Return where each of the model's outputs is among the graph's."""
    names = Namespace(allows_keywords=True)
    wanted = [names.claim(x) for x in model.output_names or model.output_keys or ()]
    if sorted(wanted) != keys:  # Keras numbered them.
        wanted = sorted(keys, key=lambda key: (len(key), key))
    return [keys.index(key) for key in wanted]


def _makes_mask(objects: SavedObjects) -> bool:
    return any(
        about.get("class_name") == "Masking" or about.get("config", {}).get("mask_zero")
        for about in objects.metadata.values()
    )


class SavedModelOriginal(Original):
    has_own_weights = True

    def __init__(self, saved: SavedModel, model: Model) -> None:
        from codegen.verify.against.saved_graph import Runner

        self._saved, forward = saved, saved.trace(_FORWARD)
        if "type_spec_value" in map(str, keras.tree.flatten(forward)):
            raise CannotRunError("its graph takes or gives ragged or sparse tensors")
        self._order = _output_order(sorted(forward.results), model)
        penalties = (saved.graph.traces(node) for node in self._penalties())
        traces = [forward, *(trace for some in penalties for trace in some)]
        with_losses = saved.trace(_WITH_LOSSES)
        # How many of the last trace's results are outputs, and no losses.
        self._skipped = 0
        if with_losses.results[1] and _makes_mask(saved.objects):
            self.hidden_losses = "its graph computes them without its masks"
        elif with_losses.results[1]:
            traces, self._skipped = [*traces, with_losses], len(self._order)
        self._runner = Runner(saved.graph, [x.name for x in traces], saved.checkpoint)
        objects, own = saved.objects, saved.checkpoint.variables
        states = {
            state
            for node in objects.metadata
            if "keras_api" in objects.children[node]
            for holder in (node, objects.children[node]["keras_api"])
            for state in objects.items(holder, "states")
        }
        if not own.keys() >= set(self._runner.variables):
            raise CannotRunError("its graph uses a variable that its checkpoint lacks")
        self._values = {
            node: np.zeros_like(own[node]) if node in states else own[node]
            for node in self._runner.variables
        }
        # The graph holds these as constants, as it does the mean of a Normalization.
        self.fixed = {
            layer: [node not in self._values for node in some]
            for layer, some in saved.variables.items()
        }

    def _penalties(self) -> set[int]:
        """Keras 3 leaves out the penalties on frozen weights, which are constant."""
        objects = self._saved.objects
        found: dict[bool, set[int]] = {True: set(), False: set()}
        for node, about in objects.metadata.items():
            is_frozen = about.get("trainable") is False
            found[is_frozen].update(objects.items(node, "regularization_losses"))
        return found[False] - found[True]

    def weights(self) -> Weights:
        return self._saved.weights

    def assign(self, values: Mapping[Layer, list[Array]]) -> None:
        for layer, some in values.items():
            self._values.update(zip(self._saved.variables[layer], some, strict=True))

    def run(self, inputs: list[Array]) -> tuple[list[Array], float]:
        """Return the outputs and the added loss."""
        outputs, *losses = self._runner.run(inputs, self._values)
        if self._skipped:
            losses[-1] = losses[-1][self._skipped :]
        total = sum(float(np.sum(loss)) for some in losses for loss in some)
        return [np.asarray(outputs[at]) for at in self._order], total

    def as_subject(
        self, names: Mapping[Layer, str], ends: Ends, rtol: float
    ) -> Subject:
        return _GraphSubject(self, ends, rtol)


class _GraphSubject(Subject):
    def __init__(self, original: SavedModelOriginal, ends: Ends, rtol: float) -> None:
        super().__init__(Original.NAME, None, {}, {})
        self._original, self._ends, self.rtol = original, ends, rtol

    def run(self, inputs: Any, **keywords: Any) -> ForwardPass:
        outputs, loss = self._original.run(self._ends.unpack_inputs(inputs))
        losses = {"": np.asarray(loss, np.float32)} if loss else {}
        return ForwardPass(to_arrays(self._ends.pack_outputs(outputs)), {}, [], losses)
