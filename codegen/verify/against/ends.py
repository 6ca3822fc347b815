"""Matches the original's inputs and outputs with those of the spec."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import keras

from codegen.importer.graph import Graph, GraphInput, GraphTensor, Model
from codegen.importer.labels import label_for
from codegen.importer.readers.source import refusal
from codegen.verify.results import MismatchError


class Ends(NamedTuple):
    # The spec's labels, in the order of the original's inputs and outputs.
    inputs: list[str]
    outputs: list[str]
    # The same in the spec's own order.
    written_inputs: list[str]
    written_outputs: list[str]
    # Whether the spec's model takes and gives several of them as a dict.
    is_keyed: bool

    def matched(self, path: Path, model: Model) -> "Ends":
        """Go by name where the original has the spec's labels, and else by position.

        Raises `MismatchError` if both have a list, and its order differs.
        """
        graph, sides = model.graph, []
        for side, tensors, keys, labels in (
            ("inputs", graph.inputs, model.input_keys, self.written_inputs),
            ("outputs", graph.outputs, model.output_keys, self.written_outputs),
        ):
            if len(tensors) != len(labels):
                message = (
                    f"it has {len(tensors)} {side}, and the spec has {len(labels)}"
                )
                raise refusal(path, message)
            names = keys or [graph.labels.get(tensor, "") for tensor in tensors]
            names = [name if name in labels else label_for(name) for name in names]
            order = names if sorted(names) == sorted(labels) else labels
            if order != labels and not keys and not self.is_keyed:
                raise MismatchError(
                    f"the original and the spec list their {side} in different orders",
                    f"they are [{', '.join(order)}] in the original and [{', '.join(labels)}] in the spec",
                    help=f"write the spec's `{side}` in the original's order",
                )
            sides.append(order)
        return self._replace(inputs=sides[0], outputs=sides[1])

    def pack_inputs(self, values: Sequence[Any]) -> Any:
        """Arrange values that are in the original's order as the spec's model has them."""
        return self._packed(values, self.inputs, self.written_inputs)

    def pack_outputs(self, values: Sequence[Any]) -> Any:
        return self._packed(values, self.outputs, self.written_outputs)

    def unpack_inputs(self, batch: Any) -> list[Any]:
        if len(self.inputs) == 1:
            return [batch]
        by_label = (
            batch
            if self.is_keyed
            else dict(zip(self.written_inputs, batch, strict=True))
        )
        return [by_label[label] for label in self.inputs]

    def _packed(
        self, values: Sequence[Any], labels: list[str], order: list[str]
    ) -> Any:
        by_label = dict(zip(labels, values, strict=True))
        if len(values) == 1:
            return values[0]
        return by_label if self.is_keyed else [by_label[label] for label in order]


def without_graph(inputs: list[GraphInput], given: Any, results: Any) -> Model:
    """Describe a model whose graph is code, by the structures that it takes and gives."""

    def keys(structure: Any) -> list[str] | None:
        paths = (path for path, _ in keras.tree.flatten_with_path(structure))
        is_keyed = isinstance(structure, dict)
        return ["_".join(map(str, path)) for path in paths] if is_keyed else None

    sides = inputs, keras.tree.flatten(results)
    taken, made = ([GraphTensor() for _ in side] for side in sides)
    return Model(None, Graph(taken, [], made), inputs, keys(given), keys(results), [])
