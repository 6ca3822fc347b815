"""Writes the last axis as -1, where Keras saved it counted from the front."""

import re
from collections import Counter

from codegen.importer.graph import Graph, GraphNode, Layer, layers_of

# Layers whose result has the rank of their first input, whatever their arguments.
_KEEPS_RANK = re.compile(
    r"Activation|Concatenate|Dense|ELU|Softmax|Rescaling|\w*(Dropout|ReLU|Normalization)"
)
_SPATIAL = re.compile(r"(?!Global|ConvLSTM)\w+([123])D(Transpose)?")
_COUNTS_INPUT_AXES = ("Concatenate", "Normalization", "Softmax")


def tidy_axes(graph: Graph) -> None:
    calls = Counter(layers_of(graph.nodes))
    for node in graph.nodes:
        layer = node.action
        if (
            not isinstance(layer, Layer)
            or layer.graph
            or layer.todo
            or "." in layer.type
        ):
            continue
        node.outputs[0].rank = node.outputs[0].rank or _rank(node, layer)
        rank, arguments = node.inputs[0].rank, layer.arguments
        last = [-1, rank - 1] if rank and calls[layer] == 1 else [-1]
        is_last = any(arguments.get("axis") in (axis, [axis]) for axis in last)
        if is_last and layer.type.endswith(_COUNTS_INPUT_AXES):
            arguments["axis"] = -1
        if last[1:] and arguments.get("attention_axes") == list(range(1, last[1])):
            arguments["attention_axes"] = None


def _rank(node: GraphNode, layer: Layer) -> int | None:
    """Return the rank of a result where it is plain; Keras 2 saved no shapes."""
    ranks = {tensor.rank for tensor in node.inputs}
    if spatial := _SPATIAL.fullmatch(layer.type):
        return int(spatial[1]) + 2
    if layer.type == "Flatten":
        return 2
    if layer.type == "Reshape" and isinstance(layer.arguments["target_shape"], list):
        return 1 + len(layer.arguments["target_shape"])
    if layer.type == "SpectralNormalization":
        return None
    if _KEEPS_RANK.fullmatch(layer.type) or (layer.type == "Add" and len(ranks) == 1):
        return node.inputs[0].rank
    return None
