"""Moves an original's weights into the model of a spec."""

from typing import Any

import keras

from codegen.importer.graph import Graph, Layer, all_graphs, layers_of
from codegen.verify.against.graphs import refuse_unpaired
from codegen.verify.against.weight_files import StoredWeight, Weights, inner_graph
from codegen.verify.against.weight_layouts import Layout, assign
from codegen.verify.subject import all_layers, to_array


def keras_layers(graph: Graph, model: Any) -> dict[Layer, Any]:
    """Return the layer of a Keras model for each one in the graph of its config."""
    found = {}
    for layer in layers_of(graph.nodes):
        found[layer] = holder = model.get_layer(layer.saved_name)
        if inner := inner_graph(layer):
            nested = next(x for x in all_layers(holder) if isinstance(x, keras.Model))
            found |= keras_layers(inner, nested)
    return found


def current_weights(layers: dict[Layer, Any], *, copy: bool) -> Weights:
    """Without `copy` they are the variables themselves, which spares a model's memory."""
    return {
        saved: [StoredWeight(v.name, to_array(v) if copy else v) for v in layer.weights]
        for saved, layer in layers.items()
        if layer.weights and not inner_graph(saved)
    }


def restore(layers: dict[Layer, Any], weights: Weights, layout: Layout) -> None:
    """Give the original's own layers these weights."""
    for saved, layer in layers.items():
        if layer.weights and not inner_graph(saved):
            stored = weights.get(saved, [])
            assign(saved.saved_name, stored, [layer], layout, is_checked=True)


def holders(root: Graph, weights: Weights) -> set[Layer]:
    """Return the layers that have weights, or hold a model that has."""
    found = set(weights)
    for graph in all_graphs(root):
        for layer in layers_of(graph.nodes):
            if (inner := inner_graph(layer)) and found & set(layers_of(inner.nodes)):
                found.add(layer)
    return found


def move(
    pairs: dict[Layer, list[Any]], weights: Weights, layout: Layout, *, is_checked: bool
) -> None:
    for saved, layers in pairs.items():
        if inner := inner_graph(saved):
            move(
                _inside(inner, layers[0], weights),
                weights,
                layout,
                is_checked=is_checked,
            )
        else:
            assign(
                saved.saved_name, weights[saved], layers, layout, is_checked=is_checked
            )


def _inside(graph: Graph, holder: Any, weights: Weights) -> dict[Layer, list[Any]]:
    """Pair the layers of a model that the spec has as one layer: by name, else in order."""
    weighted = holders(graph, weights)
    ours = [
        layer for layer in dict.fromkeys(layers_of(graph.nodes)) if layer in weighted
    ]
    while not isinstance(holder, keras.Model) and hasattr(holder, "layer"):
        holder = holder.layer
    theirs = [layer for layer in holder._flatten_layers(False, False) if layer.weights]
    named = {layer.name: layer for layer in theirs}
    if len(ours) == len(theirs):
        if {layer.saved_name for layer in ours} == named.keys():
            return {layer: [named[layer.saved_name]] for layer in ours}
        if (
            all(len(node.inputs) == 1 for node in graph.nodes)
            and len(graph.outputs) == 1
        ):
            return {one: [other] for one, other in zip(ours, theirs, strict=True)}
    pairs = {
        layer: [named.pop(layer.saved_name)]
        for layer in ours
        if layer.saved_name in named
    }
    refuse_unpaired(
        [layer.saved_name for layer in ours if layer not in pairs], [*named]
    )
    return pairs


def layout_of(
    version: str | int, backend: str | None, weights: list[StoredWeight]
) -> Layout:
    """Keras 1 did not save its backend, but TensorFlow's names end in `:0`."""
    is_keras_1 = str(version).startswith("1")
    is_unnumbered = bool(weights) and not weights[0].name.endswith(":0")
    return Layout(
        is_keras_1,
        backend == "theano" or (is_keras_1 and not backend and is_unnumbered),
    )
