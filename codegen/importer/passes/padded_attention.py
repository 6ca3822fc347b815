"""Restores what attention with dropout used to give at padded steps.

A padded step may attend to nothing. It used to get the mean of all values, and now gets
zeros. That shows only where a later layer, or the caller, ignores the mask.
"""

from collections.abc import Mapping

from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    InputRef,
    Layer,
    Operation,
)
from codegen.importer.passes.mask_rules import Mask, is_recurrent


def exposed_attention(
    graph: Graph, masks: Mapping[GraphTensor, Mask]
) -> set[GraphNode]:
    """Return such calls of attention whose padded steps reach an output."""
    exposed, found = set(graph.outputs), set()
    for node in reversed(graph.nodes):
        layer, result = node.action, node.outputs[0]
        is_masked = bool(masks.get(result))
        if isinstance(layer, Layer):
            if is_recurrent(layer) or layer.type == "GlobalAveragePooling1D":
                continue  # They skip padded steps.
            # Otherwise Keras uses a fused operation, which still gives the mean.
            is_unfused = layer.arguments.get("dropout") or node.call.get(
                "return_attention_scores"
            )
            if (
                layer.type == "MultiHeadAttention"
                and is_unfused
                and is_masked
                and result in exposed
            ):
                found.add(node)
        if result in exposed or not is_masked:
            exposed.update(node.inputs)
    return found


def average_padded_steps(node: GraphNode, mask: GraphTensor) -> list[GraphNode]:
    """Return the nodes to add: the same layer gives the mean for equal keys and no mask."""
    query, value = (node.inputs[node.call[key].index] for key in ("query", "value"))
    key = node.inputs[node.call.get("key", node.call["value"]).index]
    result, node.outputs[0] = node.outputs[0], GraphTensor(3)
    plain = [GraphTensor(3) for _ in range(3)]
    sources = "ops.zeros_like(_0)", "ops.copy(_0)", "ops.zeros_like(_0)"
    nodes = [
        GraphNode(Operation(source), [tensor], [copy])
        for source, tensor, copy in zip(
            sources, (query, value, key), plain, strict=True
        )
    ]
    call = {"query": InputRef(0), "value": InputRef(1), "key": InputRef(2)}
    average = GraphNode(node.action, plain, [GraphTensor(3)], call)
    choice = Operation("ops.where(_0[:, :, None], _1, _2)")
    return [
        *nodes,
        average,
        GraphNode(choice, [mask, node.outputs[0], *average.outputs], [result]),
    ]
