"""Which mask a layer's result has, in each version of Keras."""

import re
from functools import reduce

from codegen.importer.config import differences
from codegen.importer.config.differences import KERAS_2, Version
from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    Layer,
    Operation,
    all_graphs,
    layers_of,
)

Mask = GraphTensor | None

DOT_ATTENTION = ("Attention", "AdditiveAttention")


def is_recurrent(layer: Layer) -> bool:
    return bool(
        re.fullmatch(r"Bidirectional|GRU|(Simple)?RNN|\w*LSTM(\dD)?", layer.type)
    )


def attention_beside_masks(root: Graph) -> list[Layer]:
    """Return a model's MultiHeadAttention layers, if anything in it makes a mask."""
    layers = [x for graph in all_graphs(root) for x in layers_of(graph.nodes)]
    has_mask = any(x.type == "Masking" or x.arguments.get("mask_zero") for x in layers)
    return [x for x in layers if has_mask and x.type == "MultiHeadAttention"]


class MaskRules:
    """Computes masks as nodes of a graph. Two equal masks are one tensor."""

    def __init__(self) -> None:
        self.nodes: dict[tuple[object, ...], GraphNode] = {}

    def computed(
        self, source: str, *inputs: GraphTensor, rank: int | None
    ) -> GraphTensor:
        node = GraphNode(Operation(source), [*inputs], [GraphTensor(rank, "bool")])
        return self.nodes.setdefault((source, *inputs), node).outputs[0]

    def combined(self, function: str, masks: list[GraphTensor]) -> GraphTensor:
        source = f"ops.logical_{function}(_0, _1)"
        return reduce(
            lambda a, b: self.computed(source, a, b, rank=a.rank), dict.fromkeys(masks)
        )

    def after(
        self,
        layer: Layer,
        inputs: list[GraphTensor],
        masks: list[Mask],
        version: Version,
    ) -> Mask:
        """Return the mask of the layer's first result. `masks` are those of `inputs`."""
        if made := self._made(layer, inputs[0]):
            return made
        if layer.type == "TimeDistributed" and version <= KERAS_2:
            return self._after_old_wrapper(layer.arguments["layer"], inputs, masks[0])
        if not any(masks):
            return None
        if layer.type == "Concatenate":
            return self._concatenated(layer.arguments["axis"], inputs, masks, version)
        if layer.type in differences.MERGE_MASKS:
            found = list(filter(None, masks))
            if version <= differences.LAST_TO_AND_MASKS:
                return self.combined("and", found)
            return self.combined("or", found) if all(masks) else None
        return masks[0] if _keeps_mask(layer, version) else None

    def _made(self, layer: Layer, x: GraphTensor) -> Mask:
        if layer.type == "Masking":
            value = layer.arguments["mask_value"]
            source = f"ops.any(ops.not_equal(_0, {value!r}), axis=-1)"
            return self.computed(source, x, rank=x.rank and x.rank - 1)
        if layer.type == "Embedding" and layer.arguments["mask_zero"]:
            return self.computed("ops.not_equal(_0, 0)", x, rank=x.rank)
        return None

    def _after_old_wrapper(
        self, inner: Layer, inputs: list[GraphTensor], mask: Mask
    ) -> Mask:
        """Keras 2 asked the wrapped layer, and else kept one flag for each step."""
        if made := self.after(inner, inputs, [mask], KERAS_2):
            return made
        if mask and mask.rank and mask.rank > 2:
            axes = list(range(2, mask.rank))
            return self.computed(f"ops.any(_0, axis={axes})", mask, rank=2)
        return mask

    def _concatenated(
        self, axis: int, inputs: list[GraphTensor], masks: list[Mask], version: Version
    ) -> GraphTensor:
        found = list(filter(None, masks))
        rank = found[0].rank or 2
        axis %= rank + 1
        if axis == rank and version <= differences.LAST_TO_AND_MASKS:
            return self.combined("and", found)
        whole = [
            mask
            or self.computed("ops.ones_like(_0[..., 0], dtype='bool')", x, rank=rank)
            for x, mask in zip(inputs, masks, strict=True)
        ]
        if axis == rank:
            return self.combined("or", whole)
        slots = ", ".join(f"_{number}" for number in range(len(whole)))
        return self.computed(
            f"ops.concatenate([{slots}], axis={axis})", *whole, rank=rank
        )


def _keeps_mask(layer: Layer, version: Version) -> bool:
    if is_recurrent(layer):
        inner = layer.arguments["layer"] if layer.type == "Bidirectional" else layer
        return bool(inner.arguments.get("return_sequences"))
    if layer.type in (*DOT_ATTENTION, "TimeDistributed"):
        return True
    if layer.type == "MultiHeadAttention":
        return version >= differences.FIRST_TO_READ_MASK[layer.type]
    if layer.type == "OldUnitNormalization":  # It was a layer, and is an operation.
        return version <= KERAS_2
    if version > KERAS_2 and layer.type in differences.KEEP_MASKS_IN_KERAS_3:
        return True
    return bool(re.fullmatch(differences.KEEP_MASKS, layer.type))
