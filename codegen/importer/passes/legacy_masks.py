"""Passes a mask explicitly wherever Keras 1 and 2 did it unasked and Keras 3 does not.

Today a recurrent layer or a wrapper does not pass its mask on, and a recurrent layer
that is given states does not look for one.
"""

import re
from typing import Any, NamedTuple

from codegen.importer.config import differences
from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    InputRef,
    Layer,
    Operation,
    in_order,
)
from codegen.importer.passes.nested_models import inlined


class _Mask(NamedTuple):
    tensor: GraphTensor
    # Whether Keras 3 still has it attached here.
    is_attached: bool


def with_old_masks(root: Graph) -> Graph | None:
    """Return the model with its nested ones opened, or None if no mask would be lost."""
    graph = inlined(root, lambda node: True)
    masks: dict[GraphTensor, _Mask] = {}
    added: list[GraphNode] = []

    def computed(source: str, inputs: list[GraphTensor]) -> GraphTensor:
        added.append(GraphNode(Operation(source), inputs, [GraphTensor(dtype="bool")]))
        return added[-1].outputs[0]

    for node in graph.nodes:
        layer = node.action
        if not isinstance(layer, Layer) or layer.todo:
            continue
        found = [masks[tensor] for tensor in node.inputs if tensor in masks]
        first = masks.get(node.inputs[0])
        if source := _mask_source(layer):
            masks[node.outputs[0]] = _Mask(computed(source, node.inputs[:1]), True)
        elif found and _merges(layer):
            tensor, *others = dict.fromkeys(mask.tensor for mask in found)
            for other in others:
                tensor = computed("ops.logical_and(_0, _1)", [tensor, other])
            masks[node.outputs[0]] = _Mask(tensor, False)
        elif found:
            _give_masks(node, layer, masks)
            if first and re.fullmatch(differences.KEEP_MASKS, layer.type):
                masks[node.outputs[0]] = first
            elif first and _kept_masks(layer):
                masks[node.outputs[0]] = first._replace(is_attached=False)
    nodes = in_order([*graph.nodes, *added], graph.outputs)
    if len(nodes) == len(graph.nodes):
        return None
    graph.nodes = nodes
    return graph


def _mask_source(layer: Layer) -> str | None:
    if layer.type == "Masking":
        return f"ops.any(ops.not_equal(_0, {layer.arguments['mask_value']!r}), axis=-1)"
    is_masking = layer.type == "Embedding" and layer.arguments["mask_zero"]
    return "ops.not_equal(_0, 0)" if is_masking else None


def _merges(layer: Layer) -> bool:
    if layer.type == "Concatenate":
        return layer.arguments["axis"] in (-1, 2)
    return layer.type in differences.MERGE_MASKS


def _kept_masks(layer: Layer) -> bool:
    inner = layer.arguments["layer"] if layer.type == "Bidirectional" else layer
    is_sequence = bool(inner.arguments.get("return_sequences"))
    return is_sequence or layer.type.endswith(("TimeDistributed", "Attention"))


def _give_masks(node: GraphNode, layer: Layer, masks: dict[GraphTensor, _Mask]) -> None:
    call = node.call = dict(node.call)

    def mask_of(slot: InputRef | None) -> _Mask | None:
        return masks.get(node.inputs[slot.index]) if slot else None

    def is_lost(slot: InputRef | None) -> bool:
        mask = mask_of(slot)
        return mask is not None and (not mask.is_attached or "initial_state" in call)

    def passed(slot: InputRef) -> Any:
        if mask := mask_of(slot):
            node.inputs.append(mask.tensor)
        return mask and InputRef(len(node.inputs) - 1)

    if layer.type in ("Attention", "AdditiveAttention"):
        if any(map(is_lost, call["inputs"][:2])) and "mask" not in call:
            call["mask"] = [passed(slot) for slot in call["inputs"][:2]]
        return
    keys = {"sequences": "mask"} | {
        key: f"{key}_mask" for key in ("query", "value", "key")
    }
    if layer.type == "GlobalAveragePooling1D":
        keys = {"inputs": "mask"}
    for key, mask_key in keys.items():
        if is_lost(call.get(key)) and mask_key not in call:
            call[mask_key] = passed(call[key])
