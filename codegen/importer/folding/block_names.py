"""Names a block that folding made, after what it does, and its calls and conditions."""

import re
from collections.abc import Sequence
from itertools import takewhile

from codegen.importer.graph import (
    Graph,
    GraphNode,
    Layer,
    Operation,
    all_graphs,
    layers_of,
)
from codegen.spec.default_names import camel_case, snake_case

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
_VAGUE = ("", "block", "conv", "dense", "layer", "stage", "unit")
_VERBS = ("downsample", "expand", "project", "reduce", "upsample")
# These read best after what they belong to, so a block should not start with one.
_FOLLOWERS = ("Activation", "BatchNormalization", "Dropout", "LeakyReLU", "ReLU")


def describe(body: Graph) -> str:
    kinds = " ".join(x.type for g in all_graphs(body) for x in layers_of(g.nodes))
    sums = [node for node in body.nodes if is_sum(node)]
    joins = [n for n in body.nodes if getattr(n.action, "type", "") == "Concatenate"]
    if "Attention" in kinds:
        return "TransformerBlock" if "Dense" in kinds else "AttentionBlock"
    is_gated = "Multiply" in kinds and "GlobalAveragePooling" in kinds
    if "Depthwise" in kinds and is_gated:
        return "MBConv"
    if "Depthwise" in kinds and kinds.count("Conv") > 2 and sums:
        return "InvertedResidual"
    if sums and not any(set(node.inputs) & set(body.inputs) for node in sums):
        return "ProjectedResidual"
    if sums:
        return "DepthwiseResidual" if "Depthwise" in kinds else "Residual"
    if is_gated:
        return "Bottleneck" if "Normalization" in kinds else "SqueezeExcite"
    if joins and len(body.inputs) > 1:
        return "Join"
    if joins:
        return "DenseBlock" if body.inputs[0] in joins[-1].inputs else "Branches"
    if "Depthwise" in kinds and kinds.count("Conv") > 2:
        return "Bottleneck"
    words = [word for word in dict.fromkeys(map(_word, layers_of(body.nodes))) if word]
    return "".join(words[:_MOST_WORDS]) + ("" if len(words) > 1 else "Block")


def describe_part(nodes: list[GraphNode]) -> str:
    """Name the flag that turns these steps on."""
    layers = list(layers_of(nodes))
    kinds = " ".join(layer.type for layer in layers)
    if any(map(is_sum, nodes)):
        return "residual"
    if "Multiply" in kinds and "GlobalAveragePooling" in kinds:
        return "squeeze_excite"
    if "Padding" in kinds and len(nodes) == 1:
        return "pad"
    word = re.sub("[^a-z].*", "", str(layers[0].name or "")) if layers else ""
    return (
        word
        if word in _VERBS
        else f"use_{snake_case(_word(layers[0]) if layers else '') or 'op'}"
    )


def is_follower(node: GraphNode) -> bool:
    return isinstance(node.action, Layer) and node.action.type.endswith(_FOLLOWERS)


def shared_prefix(
    names: Sequence[str | None],
) -> tuple[str | None, tuple[str | None, ...]]:
    """Return the words that all the names start with, if any, and the rest of each."""
    words = zip(*(name[:-1].split("_")[:-1] for name in names if name), strict=False)
    shared = takewhile(lambda column: len(set(column)) == 1, words)
    prefix = "_".join(column[0] for column in shared)
    start = len(prefix) + 1 if prefix else 0
    return prefix or None, tuple(name[start:] if name else None for name in names)


def named_after(calls: Sequence[str | None]) -> str | None:
    """Return `LocBlock` for calls named `loc_0` and `loc_1`."""
    stems = {re.sub("[^A-Za-z].*", "", call or "") for call in calls}
    stem = stems.pop()
    return (
        f"{camel_case(stem)}Block" if not stems and stem.lower() not in _VAGUE else None
    )


def is_sum(node: GraphNode) -> bool:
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
