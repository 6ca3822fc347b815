"""Works out how many axes each tensor has, where that is plain. Keras 2 saved no shapes."""

import re

from codegen.importer.config.differences import MERGE_MASKS
from codegen.importer.graph import Graph, GraphNode, Layer

# Layers whose result has the rank of their first input, whatever their arguments.
_KEEPS_RANK = re.compile(
    r"Activation|Concatenate|Dense|ELU|GaussianNoise|Masking|Softmax|Rescaling"
    r"|\w*(Attention|Dropout|ReLU)|(?!Spectral)\w*Normalization"
)
_SPATIAL = re.compile(r"(?!Global|ConvLSTM)\w+([123])D(Transpose)?")


def infer_ranks(graph: Graph) -> None:
    for node in graph.nodes:
        layer = node.action
        if isinstance(layer, Layer) and not (layer.graph or layer.todo):
            node.outputs[0].rank = node.outputs[0].rank or _rank(node, layer)


def _rank(node: GraphNode, layer: Layer) -> int | None:
    first, arguments = node.inputs[0].rank, layer.arguments
    if spatial := _SPATIAL.fullmatch(layer.type):
        return int(spatial[1]) + 2
    if layer.type == "Flatten":
        return 2
    if layer.type == "Reshape" and isinstance(arguments["target_shape"], list):
        return 1 + len(arguments["target_shape"])
    if layer.type == "Embedding":
        return first and first + 1
    if (
        layer.type in ("Bidirectional", "TimeDistributed")
        and not arguments["layer"].graph
    ):
        inner = arguments["layer"]
        is_known = layer.type == "Bidirectional" or _KEEPS_RANK.fullmatch(inner.type)
        return _rank(node, inner) if is_known else None
    if layer.type in ("GRU", "LSTM", "SimpleRNN"):
        return 3 if arguments["return_sequences"] else 2
    if layer.type in MERGE_MASKS:
        return first if all(tensor.rank == first for tensor in node.inputs) else None
    return first if _KEEPS_RANK.fullmatch(layer.type) else None
