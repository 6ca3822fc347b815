"""Writes the last axis as -1, where Keras saved it counted from the front."""

from collections import Counter

from codegen.importer.graph import Graph, Layer, layers_of
from codegen.importer.passes.ranks import infer_ranks

_COUNTS_INPUT_AXES = ("Concatenate", "Normalization", "Softmax")


def tidy_axes(graph: Graph) -> None:
    infer_ranks(graph)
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
        rank, arguments = node.inputs[0].rank, layer.arguments
        last = [-1, rank - 1] if rank and calls[layer] == 1 else [-1]
        is_last = any(arguments.get("axis") in (axis, [axis]) for axis in last)
        if is_last and layer.type.endswith(_COUNTS_INPUT_AXES):
            arguments["axis"] = -1
        if last[1:] and arguments.get("attention_axes") == list(range(1, last[1])):
            arguments["attention_axes"] = None
