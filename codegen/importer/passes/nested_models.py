"""Decides which nested models stay blocks, and puts the others' layers in their place."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from codegen import limits
from codegen.catalog import lookup
from codegen.importer.config.layers import may_have_weights
from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    Layer,
    all_graphs,
    in_order,
    layers_of,
    wrapped,
)
from codegen.importer.labels import authors_name
from codegen.namespace import Namespace

# A nested model of fewer layers than this is not worth a block, unless it is shared.
_FEWEST_NODES = 3


def inlined(
    graph: Graph,
    is_chosen: Callable[[GraphNode], bool],
    order: Callable[[Graph], list[GraphNode]] | None = None,
) -> Graph:
    """Return the graph with the nodes of the chosen nested models in their calls' place.

    `order` puts the nodes of each model in the order that the result then has.
    """
    nodes: list[GraphNode] = []

    def expand(
        body: Graph, inputs: list[GraphTensor], pinned: dict[str, Any]
    ) -> list[GraphTensor]:
        new = dict(zip(body.inputs, inputs, strict=True))
        for node in order(body) if order else body.nodes:
            given = [new[tensor] for tensor in node.inputs]
            if isinstance(node.action, Layer) and node.action.graph and is_chosen(node):
                results = expand(node.action.graph, given, pinned | node.call)
            else:
                results = [replace(tensor) for tensor in node.outputs]
                nodes.append(
                    GraphNode(node.action, given, results, _pinned(node, pinned))
                )
            if len(nodes) > limits.MAX_LAYER_CALLS:
                raise ValueError(
                    f"it has over {limits.MAX_LAYER_CALLS:,} calls of layers"
                )
            new |= zip(node.outputs, results, strict=True)
        return [new[tensor] for tensor in body.outputs]

    outputs = expand(graph, graph.inputs, {})
    labels = {tensor: graph.labels.get(tensor, "") for tensor in graph.inputs}
    for old, tensor in zip(graph.outputs, outputs, strict=True):
        labels.setdefault(tensor, graph.labels.get(old, ""))
    return Graph(
        graph.inputs, nodes if order else in_order(nodes, outputs), outputs, labels
    )


def _pinned(node: GraphNode, pinned: dict[str, Any]) -> dict[str, Any]:
    """Return a node's call with the `training` that the model around it was given."""
    layer = node.action
    if "training" not in pinned or not isinstance(layer, Layer):
        return node.call
    signature = lookup.find("layer", layer.type)
    if layer.graph or (signature and "training" in signature.call):
        return node.call | {"training": node.call.get("training", pinned["training"])}
    return node.call


def settle_nested_models(root: Graph) -> None:
    graphs = all_graphs(root)
    homes = Counter(layer for g in graphs for layer in set(layers_of(g.nodes)))
    calls = Counter(layer for g in graphs for layer in layers_of(g.nodes))
    # A block cannot share a layer with what is outside it.
    leaking: set[Graph] = set()
    for graph in graphs:
        if any(homes[x] > 1 or x.graph in leaking for x in layers_of(graph.nodes)):
            leaking.add(graph)

    def is_chosen(node: GraphNode) -> bool:
        layer = node.action
        assert isinstance(layer, Layer) and layer.graph
        if layer.graph in leaking or not layer.graph.nodes:
            return True
        is_slight = layer.name is None or len(layer.graph.nodes) < _FEWEST_NODES
        return is_slight and calls[layer] == 1 and not node.call

    for graph in graphs:
        flat = inlined(graph, is_chosen)
        graph.nodes, graph.outputs, graph.labels = flat.nodes, flat.outputs, flat.labels
    for graph in all_graphs(root):
        for layer in dict.fromkeys(layers_of(graph.nodes)):
            _freeze_as_a_whole(layer)
            _drop_prefix(layer)
    for graph in all_graphs(root):
        _make_names_unique(graph)
        for layer in layers_of(graph.nodes):
            for inner in wrapped(layer):
                _keep_every_name(inner)


def _learners(graph: Graph) -> list[Layer]:
    return list(filter(may_have_weights, layers_of(graph.nodes)))


def set_trainable(root: Graph, trainable: bool) -> None:
    for graph in all_graphs(root):
        for layer in _learners(graph):
            layer.trainable = trainable


def _freeze_as_a_whole(layer: Layer) -> None:
    learners = _learners(layer.graph) if layer.graph else []
    if layer.graph and learners and not any(inner.trainable for inner in learners):
        set_trainable(layer.graph, True)
        layer.trainable = False


def _drop_prefix(layer: Layer) -> None:
    """A block's name is put before its steps' names, so it need not be written there."""
    inner = set(layers_of(layer.graph.nodes)) if layer.graph else set()
    named, prefix = [step for step in inner if step.name], f"{layer.name}_"
    if all(str(step.name).startswith(prefix) and step.name != prefix for step in named):
        for step in named:
            step.name = authors_name(str(step.name).removeprefix(prefix), step.type)


def _keep_every_name(layer: Layer) -> None:
    """Inside a wrapper, weights can be told apart by their layers' names alone."""
    for graph in all_graphs(layer.graph) if layer.graph else ():
        for step in _learners(graph):
            step.name = step.name or step.saved_name
        _make_names_unique(graph)


def _make_names_unique(graph: Graph) -> None:
    names = Namespace(first_number=2, allows_keywords=True)
    for layer, calls in Counter(layers_of(graph.nodes)).items():
        if calls > 1:  # `use` needs a name.
            layer.name = layer.name or layer.saved_name
        if isinstance(layer.name, str):
            layer.name = names.claim(layer.name)
