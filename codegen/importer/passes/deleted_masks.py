"""Removes the masks that the original lost to a MultiHeadAttention.

From Keras 3.8 that layer deletes the masks of the tensors that it reads, so layers that
read them afterwards see padding. Generated code would keep the masks for those layers.
"""

from codegen.catalog import lookup
from codegen.importer.config.differences import ANY
from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    Layer,
    all_graphs,
    in_order,
    layers_of,
)
from codegen.importer.passes.mask_rules import Mask, MaskRules
from codegen.importer.passes.nested_models import inlined
from codegen.importer.passes.old_masks import PASS_THROUGH, WITHOUT_MASK, follow_mask


def with_deleted_masks(root: Graph) -> Graph | None:
    """Return the model with its nested ones opened, or None if no mask would differ."""
    kinds = (x.type for graph in all_graphs(root) for x in layers_of(graph.nodes))
    if "MultiHeadAttention" not in kinds:
        return None
    graph = inlined(root, lambda node: True, _as_keras_runs)
    rules, masks = MaskRules(), dict[GraphTensor, Mask]()
    # Some layers return the very tensor that they get.
    origins: dict[GraphTensor, GraphTensor] = {}
    # For each tensor that lost its mask: the attention, and the later readers.
    lost: dict[GraphTensor, tuple[GraphNode, list[GraphNode]]] = {}
    for node in graph.nodes:
        for tensor in node.inputs:
            if (origin := origins.get(tensor, tensor)) in lost:
                lost[origin][1].append(node)
                masks.pop(tensor, None)
        follow_mask(node, masks, rules, ANY)
        kind = getattr(node.action, "type", "")
        if PASS_THROUGH.fullmatch(kind):
            origins[node.outputs[0]] = origins.get(node.inputs[0], node.inputs[0])
        for tensor in filter(
            masks.get, node.inputs if kind == "MultiHeadAttention" else ()
        ):
            lost.setdefault(origins.get(tensor, tensor), (node, []))
    added: dict[GraphTensor, GraphNode] = {}
    for origin, (attention, readers) in lost.items():
        readers = [node for node in readers if isinstance(node.action, Layer)]
        later = _after(attention, graph) if readers else set()
        if all(node in later and not _uses_mask(node) for node in readers):
            continue  # Generated code loses it in the same way.
        for node in readers:
            for number, tensor in enumerate(node.inputs):
                if origins.get(tensor, tensor) is origin:
                    copy = GraphTensor(tensor.rank, tensor.dtype)
                    added.setdefault(tensor, GraphNode(WITHOUT_MASK, [tensor], [copy]))
                    node.inputs[number] = added[tensor].outputs[0]
    graph.nodes = in_order([*graph.nodes, *added.values()], graph.outputs)
    return graph if added else None


def _as_keras_runs(graph: Graph) -> list[GraphNode]:
    """Keras starts with the nodes that are furthest from the outputs."""
    makers = {tensor: node for node in graph.nodes for tensor in node.outputs}
    depths: dict[GraphNode, int] = {}
    for node in reversed(graph.nodes):
        depth = depths.setdefault(node, 0)
        for maker in filter(None, map(makers.get, node.inputs)):
            depths[maker] = max(depths.get(maker, 0), depth + 1)
    return sorted(depths, key=lambda node: -depths[node])


def _after(first: GraphNode, graph: Graph) -> set[GraphNode]:
    """Return the nodes that depend on this one."""
    tensors, found = set(first.outputs), set()
    for node in graph.nodes:
        if not tensors.isdisjoint(node.inputs):
            found.add(node)
            tensors.update(node.outputs)
    return found


def _uses_mask(node: GraphNode) -> bool:
    layer = node.action
    signature = lookup.find("layer", layer.type) if isinstance(layer, Layer) else None
    return signature is not None and "uses_mask" in signature.flags
