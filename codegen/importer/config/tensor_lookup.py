"""Resolves a functional config's references: a layer's name, a call and a result."""

from typing import Any

from codegen import limits
from codegen.importer.config import inbound_nodes
from codegen.importer.config.differences import KERAS_2
from codegen.importer.config.inbound_nodes import Reference
from codegen.importer.config.layers import is_model
from codegen.importer.graph import GraphNode, GraphTensor, InputRef, Operation
from codegen.importer.readers.config_objects import Entry


class Results:
    """The tensors that each call gives. A file may name one before its call."""

    def __init__(
        self,
        entries: dict[str, Entry],
        saved_outputs: Any,
        version: tuple[int, int],
    ) -> None:
        self.entries, self.version = entries, version
        self.saved_calls = {
            name: [
                inbound_nodes.read_call(node, entries)
                for node in e.get("inbound_nodes", [])
            ]
            for name, e in entries.items()
        }
        self.made: dict[tuple[str, int], list[GraphTensor]] = {}
        self.uncounted: set[GraphNode] = set()
        read = [end for _, end in inbound_nodes.read_ends(saved_outputs)]
        read += inbound_nodes.flattened(
            [list(c) for cs in self.saved_calls.values() for c in cs]
        )
        self.counted_from_zero = {
            r.layer for r in read if isinstance(r, Reference) and r.call == 0
        }

    def tensor(self, reference: Reference, *, is_output: bool = False) -> GraphTensor:
        if reference.layer not in self.entries:
            raise ValueError(f"`{reference.layer}` is read, and there is no such layer")
        if reference.result < 0:
            raise ValueError(f"a result of `{reference.layer}` has a negative number")
        key = reference.layer, self._call_number(reference, is_output)
        made = grow(self.made.setdefault(key, []), reference.result + 1)
        tensor = made[reference.result]
        tensor.rank = tensor.rank or reference.rank
        tensor.dtype = tensor.dtype or reference.dtype
        return tensor

    def _call_number(self, reference: Reference, is_output: bool) -> int:
        """A nested model may count its own construction as its first call."""
        entry, count = self.entries[reference.layer], len(
            self.saved_calls[reference.layer]
        )
        if count <= 1:
            return 0
        if not is_model(entry):
            return reference.call
        if self.version > KERAS_2:
            return reference.call - (is_output and entry["class_name"] != "Sequential")
        return reference.call - (reference.layer not in self.counted_from_zero)

    def slotted(self, saved_call: Any, inputs: list[GraphTensor]) -> Any:
        """Return the call with an `InputRef` for each tensor, which is added to `inputs`."""

        def slot(reference: Reference) -> InputRef:
            inputs.append(self.tensor(reference))
            return InputRef(len(inputs) - 1)

        return inbound_nodes.with_references(list(saved_call), slot)

    def picking(self, nodes: list[GraphNode]) -> list[GraphNode]:
        """Replace each operation whose results cannot be counted with one per result."""
        picked = []
        for node in nodes:
            if node in self.uncounted and isinstance(node.action, Operation):
                picked += [
                    GraphNode(
                        Operation(f"{node.action.source}[{number}]"),
                        node.inputs,
                        [tensor],
                    )
                    for number, tensor in enumerate(node.outputs)
                ]
            else:
                picked.append(node)
        return picked


def grow(tensors: list[GraphTensor], count: int) -> list[GraphTensor]:
    if count > limits.MAX_LAYER_RESULTS:
        raise ValueError(f"a layer has over {limits.MAX_LAYER_RESULTS:,} results")
    tensors += [GraphTensor() for _ in range(len(tensors), count)]
    return tensors
