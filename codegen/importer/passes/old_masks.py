"""Gives each layer, and the loss, the mask that it had in the Keras that saved it.

Two masks are followed through the graph: the one that a tensor had in the old Keras,
and the one that it will have in generated code. Where a reader would get another mask
than it did, the old one is passed explicitly or attached, or the new one is removed.
"""

import re
from collections import defaultdict
from functools import reduce
from typing import Any

from codegen.importer.config import differences
from codegen.importer.config.differences import ANY, KERAS_2, Version
from codegen.importer.config.inbound_nodes import flattened
from codegen.importer.config.layers import mask_attached
from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    InputRef,
    Layer,
    Operation,
    all_graphs,
    in_order,
)
from codegen.importer.passes.mask_rules import (
    DOT_ATTENTION,
    Mask,
    MaskRules,
    is_recurrent,
)
from codegen.importer.passes.nested_models import inlined
from codegen.importer.passes.padded_attention import (
    average_padded_steps,
    exposed_attention,
)
from codegen.importer.passes.ranks import infer_ranks

# The result of an operation has no mask.
WITHOUT_MASK = Operation("ops.copy(_0)")
# In inference these return the very tensor that they were given.
PASS_THROUGH = re.compile(
    r"Activation|ActivityRegularization|GaussianNoise|\w*Dropout\w*"
)
# How the masks that Keras' own layers make are computed.
_IMPLIED = re.compile(r"ops\.(all|any|logical_or|not_equal)\(")
# Today these merges replace masked values.
_PLAIN_MERGES = {
    "Maximum": "ops.maximum({}, {})",
    "Minimum": "ops.minimum({}, {})",
    "Multiply": "{} * {}",
}


def with_old_masks(root: Graph, version: Version) -> Graph | None:
    """Return the model with its nested ones opened, or None if no mask would differ."""
    graph = inlined(root, lambda node: True)
    infer_ranks(graph)
    masks = _Masks(graph, version)
    for node in graph.nodes:
        masks.follow(node)
    outputs = [masks.with_old_mask(tensor) for tensor in graph.outputs]
    if not masks.has_changed:
        return None
    for before, after in zip(graph.outputs, outputs, strict=True):
        graph.labels[after] = graph.labels.get(before, "")
    nodes = [*graph.nodes, *masks.added, *masks.rules.nodes.values()]
    graph.nodes, graph.outputs = in_order(nodes, outputs), outputs
    return graph


def with_lost_masks(root: Graph) -> Graph | None:
    """The same for Keras 3.16.0, whose recurrent layers and wrappers drop their mask."""
    graph = inlined(root, lambda node: True)
    rules, added = MaskRules(), []
    masks: dict[GraphTensor, Mask] = {}
    for node in graph.nodes:
        layer = node.action
        follow_mask(node, masks, rules, ANY)
        if not isinstance(layer, Layer) or layer.passes_mask:
            continue
        is_dropping = is_recurrent(layer) or layer.type == "TimeDistributed"
        for number, result in enumerate(node.outputs):
            if is_dropping and masks.pop(result, None):
                node.outputs[number] = raw = GraphTensor(result.rank, result.dtype)
                added.append(GraphNode(WITHOUT_MASK, [raw], [result]))
    graph.nodes = in_order([*graph.nodes, *added], graph.outputs)
    return graph if added else None


def with_ignored_masks(
    root: Graph, version: Version, *, passes_on: bool
) -> Graph | None:
    """The same for recurrent layers with an `initial_state`, which get no mask in Keras 3.

    `passes_on` says that their result had the mask all the same.
    """
    graph = inlined(root, lambda node: True)
    infer_ranks(graph)
    rules, added = MaskRules(), []
    masks: dict[GraphTensor, Mask] = {}
    for node in graph.nodes:
        layer, result = node.action, node.outputs[0]
        follow_mask(node, masks, rules, version)
        if not isinstance(layer, Layer) or layer.passes_mask or not is_recurrent(layer):
            continue
        sequence = _first_argument(node)[0]
        if (
            "initial_state" in node.call
            and "mask" not in node.call
            and masks.get(sequence)
        ):
            bare = GraphTensor(sequence.rank, sequence.dtype)
            added.append(GraphNode(WITHOUT_MASK, [sequence], [bare]))
            node.inputs[node.inputs.index(sequence)] = bare
            if passes_on and (mask := masks.get(result)):
                node.outputs[0] = GraphTensor(result.rank, result.dtype)
                added.append(mask_attached(node.outputs[0], mask))
                added[-1].outputs = [result]
            else:
                masks.pop(result, None)
    graph.nodes = in_order([*graph.nodes, *added, *rules.nodes.values()], graph.outputs)
    return graph if added else None


def masked_custom_layers(root: Graph, version: Version) -> set[Layer]:
    """Return the layers that the user has to fill in, and that were given a mask."""
    rules, found = MaskRules(), set()
    masks: dict[GraphTensor, Mask] = {}
    for node in inlined(root, lambda node: True).nodes:
        follow_mask(node, masks, rules, version)
        layer = node.action
        if isinstance(layer, Layer) and layer.todo and any(map(masks.get, node.inputs)):
            found.add(layer)
    return found


def drop_implied_masks(root: Graph) -> None:
    """Leave out each mask of a nested model that its input will bring along anyway.

    Keras 3 saves the mask in every such call, whether the author passed it or not.
    """

    def is_attaching(node: GraphNode) -> bool:
        layer = node.action
        return isinstance(layer, Layer) and layer.passes_mask and not layer.saved_name

    if not any(is_attaching(x) for graph in all_graphs(root) for x in graph.nodes):
        return
    graph = inlined(root, lambda node: True)
    masks, needed = _Masks(graph, ANY), set()
    makers = {node.outputs[0]: node.action for node in graph.nodes}
    for node in graph.nodes:
        if is_attaching(node):
            tensor, mask = node.inputs
            is_implied = _IMPLIED.match(getattr(makers.get(mask), "source", ""))
            if not (
                is_implied and masks.new.get(tensor) and masks.is_reliable(tensor, node)
            ):
                needed.add(node.action)
        masks.follow_unchanged(node)
    for graph in all_graphs(root):
        plain = {
            node.outputs[0]: node.inputs[0]
            for node in graph.nodes
            if is_attaching(node) and node.action not in needed
        }
        for node in graph.nodes:
            node.inputs = [plain.get(tensor, tensor) for tensor in node.inputs]
        graph.nodes = in_order(graph.nodes, graph.outputs)


def follow_mask(
    node: GraphNode, masks: dict[GraphTensor, Mask], rules: MaskRules, version: Version
) -> None:
    """Add the masks of the node's results to `masks`."""
    layer = node.action
    if isinstance(layer, Layer) and _is_keras_own(layer):
        inputs = _first_argument(node)
        given = [_explicit_mask(node) or masks.get(tensor) for tensor in inputs]
        # A Bidirectional that does not merge gives two sequences.
        count = 2 if layer.arguments.get("merge_mode", "") is None else 1
        masks |= dict.fromkeys(
            node.outputs[:count], rules.after(layer, inputs, given, version)
        )


def _is_keras_own(layer: Layer) -> bool:
    return not layer.todo and "." not in layer.type


def _tensors(node: GraphNode, argument: Any) -> list[GraphTensor]:
    return [
        node.inputs[x.index] for x in flattened(argument) if isinstance(x, InputRef)
    ]


def _first_argument(node: GraphNode) -> list[GraphTensor]:
    return _tensors(node, next(iter(node.call.values()), None)) or node.inputs


def _explicit_mask(node: GraphNode) -> Mask:
    return next(iter(_tensors(node, node.call.get("mask"))), None)


class _Masks:
    def __init__(self, graph: Graph, version: Version) -> None:
        self.version = version
        self.rules = MaskRules()
        self.added: list[GraphNode] = []
        self.has_changed = False
        self.old: dict[GraphTensor, Mask] = {}
        for node in graph.nodes:
            follow_mask(node, self.old, self.rules, version)
        self.to_average = exposed_attention(graph, self.old)
        self.new: dict[GraphTensor, Mask] = {}
        # Tensors whose new mask may be missing, depending on which layer runs first.
        self.unreliable: set[GraphTensor] = set()
        # Today MultiHeadAttention deletes the masks of the tensors that it reads.
        self.origins: dict[GraphTensor, GraphTensor] = {}
        self.deleters: dict[GraphTensor, set[GraphNode]] = defaultdict(set)
        for node in graph.nodes:
            kind = getattr(node.action, "type", "")
            if PASS_THROUGH.fullmatch(kind):
                self.origins[node.outputs[0]] = self._origin(node.inputs[0])
            for tensor in node.inputs if kind == "MultiHeadAttention" else ():
                self.deleters[self._origin(tensor)].add(node)

    def follow(self, node: GraphNode) -> None:
        """Restore what the node computed, and note the new mask of its result."""
        layer, result = node.action, node.outputs[0]
        if isinstance(layer, Layer) and _is_keras_own(layer):
            node.call = dict(node.call)
            self._restore(node, layer)
        if node in self.to_average and (mask := self.old[result]):
            self.added += average_padded_steps(node, mask)
            self.has_changed = True
        else:
            self.follow_unchanged(node)

    def follow_unchanged(self, node: GraphNode) -> None:
        result = node.outputs[0]
        follow_mask(node, self.new, self.rules, ANY)
        if node.action == Operation("_0"):  # Keras 2 had `tf.identity` drop the mask.
            self.new[result] = self.new.get(node.inputs[0])
        inputs = _first_argument(node)
        if result in self.origins:
            is_kept = inputs[0] not in self.unreliable
        else:
            is_kept = all(self.is_reliable(tensor, node) for tensor in inputs)
        if not is_kept and not _explicit_mask(node):
            self.unreliable.update(node.outputs)

    def with_old_mask(
        self, tensor: GraphTensor, reader: GraphNode | None = None
    ) -> GraphTensor:
        """Return the tensor, or a copy of it, with the mask that it used to have."""
        if self._is_same(tensor, reader):
            return tensor
        if not (mask := self.old.get(tensor)):
            return self._without_mask(tensor)
        copy = self._add(mask_attached(tensor, mask))
        self.new[copy] = mask
        return copy

    def _restore(self, node: GraphNode, layer: Layer) -> None:
        """Change the node so that the layer computes what it did."""
        reads_mask = self.version >= differences.FIRST_TO_READ_MASK.get(
            layer.type, (0, 0)
        )
        if layer.type == "MultiHeadAttention":
            self._restore_attention(node, reads_mask)
        elif (
            layer.type in _PLAIN_MERGES
            and self.version <= differences.LAST_TO_AND_MASKS
        ):
            self._restore_merge(node, _PLAIN_MERGES[layer.type])
        elif "mask" in node.call:
            return
        elif layer.type in DOT_ATTENTION:
            for slot in node.call["inputs"][:2]:
                node.inputs[slot.index] = self.with_old_mask(
                    node.inputs[slot.index], node
                )
        elif is_recurrent(layer) or layer.type in differences.READ_MASKS:
            # A layer that is given several tensors does not look for a mask in Keras 3.
            is_hidden = "initial_state" in node.call
            if is_hidden and self.version > KERAS_2:
                return
            if reads_mask or layer.type != "BatchNormalization":
                self._pass_mask(node, reads_mask, is_hidden)

    def _pass_mask(self, node: GraphNode, reads_mask: bool, is_hidden: bool) -> None:
        tensor = _first_argument(node)[0]
        mask = self.old.get(tensor) if reads_mask else None
        if mask and (is_hidden or not self._is_same(tensor, node)):
            self._pass(node, "mask", mask)
        elif not mask:
            node.inputs[node.inputs.index(tensor)] = self._without_mask(tensor)

    def _restore_merge(self, node: GraphNode, formula: str) -> None:
        if not any(map(self.new.get, node.inputs)):
            return
        ranks = {tensor.rank for tensor in node.inputs}
        if len(ranks) == 1 and None not in ranks:
            slots = [f"_{number}" for number in range(len(node.inputs))]
            node.action, node.call = Operation(reduce(formula.format, slots)), {}
            self.has_changed = True
        else:  # The layer lines up axes in its own way.
            node.inputs = [self._without_mask(tensor) for tensor in node.inputs]

    def _restore_attention(self, node: GraphNode, reads_mask: bool) -> None:
        """Keras 3 ignores an explicit `query_mask`, so `attention_mask` carries them all."""
        slots = {
            k: node.call[k].index for k in ("query", "value", "key") if k in node.call
        }
        if reads_mask and all(
            self._is_same(node.inputs[at], node) for at in slots.values()
        ):
            return
        parts, copies = [], {}
        for key, at in slots.items():
            tensor = node.inputs[at]
            mask = self.old.get(tensor) if reads_mask else None
            if mask:
                source = "_0[:, :, None]" if key == "query" else "_0[:, None, :]"
                parts.append(self.rules.computed(source, mask, rank=3))
            if self.new.get(tensor) is not mask:
                if tensor not in copies:
                    copies[tensor] = self._without_mask(tensor)
                node.inputs[at] = copies[tensor]
        if parts:
            for given in _tensors(node, node.call.get("attention_mask")):
                parts.append(self.rules.computed("ops.cast(_0, 'bool')", given, rank=3))
            self._pass(node, "attention_mask", self.rules.combined("and", parts))

    def _pass(self, node: GraphNode, key: str, mask: GraphTensor) -> None:
        if isinstance(slot := node.call.get(key), InputRef):
            node.inputs[slot.index] = mask
        else:
            node.call[key] = InputRef(len(node.inputs))
            node.inputs.append(mask)
        self.has_changed = True

    def _without_mask(self, tensor: GraphTensor) -> GraphTensor:
        if not self.new.get(tensor):
            return tensor
        return self._add(GraphNode(WITHOUT_MASK, [tensor], []))

    def _add(self, node: GraphNode) -> GraphTensor:
        node.outputs = [GraphTensor(node.inputs[0].rank, node.inputs[0].dtype)]
        self.added.append(node)
        self.has_changed = True
        return node.outputs[0]

    def _is_same(self, tensor: GraphTensor, reader: GraphNode | None) -> bool:
        is_equal = self.new.get(tensor) is self.old.get(tensor)
        return is_equal and self.is_reliable(tensor, reader)

    def is_reliable(self, tensor: GraphTensor, reader: GraphNode | None) -> bool:
        others = self.deleters[self._origin(tensor)] - {reader}
        return not self.new.get(tensor) or not (others or tensor in self.unreliable)

    def _origin(self, tensor: GraphTensor) -> GraphTensor:
        return self.origins.get(tensor, tensor)
