"""Names a block that folding made, after what it does."""

from codegen.importer.graph import (
    Graph,
    GraphNode,
    Layer,
    Operation,
    all_graphs,
    layers_of,
)
from codegen.spec.default_names import camel_case

# The word for a layer whose class has this in its name.
_WORDS = {
    "Depthwise": "Depthwise",
    "Transpose": "Up",
    "UpSampling": "Up",
    "Conv": "Conv",
    "Normalization": "Norm",
    "Pooling": "Pool",
    "Dropout": "Dropout",
    "ReLU": "Relu",
    "Padding": "",
    "Reshape": "",
}
_MOST_WORDS = 3


def describe(body: Graph) -> str:
    kinds = " ".join(x.type for g in all_graphs(body) for x in layers_of(g.nodes))
    sums = [node for node in body.nodes if _is_sum(node)]
    joins = [n for n in body.nodes if getattr(n.action, "type", "") == "Concatenate"]
    if "Attention" in kinds:
        return "TransformerBlock" if "Dense" in kinds else "AttentionBlock"
    if sums and not any(set(node.inputs) & set(body.inputs) for node in sums):
        return "ProjectedResidual"
    if sums:
        return "DepthwiseResidual" if "Depthwise" in kinds else "Residual"
    if "Multiply" in kinds and "GlobalAveragePooling" in kinds:
        return "Bottleneck" if "Normalization" in kinds else "SqueezeExcite"
    if joins and len(body.inputs) > 1:
        return "Join"
    if joins:
        return "DenseBlock" if body.inputs[0] in joins[-1].inputs else "Branches"
    if "Depthwise" in kinds and kinds.count("Conv") > 2:
        return "Bottleneck"
    words = [word for word in dict.fromkeys(map(_word, layers_of(body.nodes))) if word]
    return "".join(words[:_MOST_WORDS]) + ("" if len(words) > 1 else "Block")


def _is_sum(node: GraphNode) -> bool:
    if isinstance(node.action, Operation):
        return "+" in node.action.source and len(set(node.inputs)) > 1
    return isinstance(node.action, Layer) and node.action.type in ("Add", "ScaledSum")


def _word(layer: Layer) -> str:
    if layer.type == "Activation" and isinstance(layer.arguments["activation"], str):
        return camel_case(layer.arguments["activation"])
    known = (word for part, word in _WORDS.items() if part in layer.type)
    return (
        camel_case(layer.type)
        if layer.graph
        else next(known, layer.type.rpartition(".")[2])
    )
