"""The objects of a Keras 2 SavedModel: layers, variables and tables, each with a number.

`saved_model.pb` says which object holds which, and `keras_metadata.pb` describes the
layers among them. Field numbers are those of TensorFlow's and tf-keras' .proto files.
"""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from codegen import limits
from codegen.importer.readers.protobuf import Message
from codegen.importer.readers.source import (
    check_size,
    parse_json,
    read_config_bytes,
    refusal,
)
from codegen.importer.readers.vocabularies import LOOKUPS

GRAPH_FILE = "saved_model.pb"
METADATA_FILE = "keras_metadata.pb"
ROOT = 0
T = TypeVar("T")

_FLOAT, _STRING, _INT64 = 1, 7, 9
# What Keras and TensorFlow keep on a layer for their own use.
_BOOKKEEPING = (
    "_random_generator",
    "keras_api",
    "optimizer",
    "regularization_losses",
    "signatures",
    "states",
    "trainable_variables",
    "variables",
)


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Report what goes wrong inside as damage to this file."""
    try:
        yield
    except OSError as error:
        raise refusal(file, f"the file cannot be read: {error.strerror}") from None
    except (AttributeError, LookupError, TypeError, ValueError, struct.error) as error:
        is_gap = isinstance(error, LookupError)
        reason = "a part that it refers to is missing" if is_gap else error
        raise refusal(file, f"the file is damaged or cut short ({reason})") from None


class SavedObjects:
    def __init__(self, folder: Path) -> None:
        with reading(file := folder / METADATA_FILE):
            content = read_config_bytes(file)
            check_size(file, len(content))
            # What Keras says of each layer, such as its name. The root's has the config.
            self.metadata: dict[int, dict[str, Any]] = {
                node.number(2): {**parse_json(file, node.text(5))}
                for node in Message(content).messages(1)
            }
            if ROOT not in self.metadata:
                raise ValueError("it describes no model")
        with reading(file := folder / GRAPH_FILE):
            self._meta_graph = Message(file.read_bytes()).message(2)
            self._object_graph = self._meta_graph.message(7)
            self._nodes = self._object_graph.messages(1)
            self.children = [
                {child.text(2): child.number(1) for child in node.messages(1)}
                for node in self._nodes
            ]
            held = (child for some in self.children for child in some.values())
            if not all(0 <= n < len(self._nodes) for n in (*held, *self.metadata)):
                raise ValueError(f"it lacks objects that {METADATA_FILE} describes")

    def name(self, node: int) -> str:
        return str(self.metadata.get(node, {}).get("name", ""))

    def layers(self, node: int) -> list[int]:
        """Return the layers of a model, or of the model in a wrapper, in order."""
        for _ in range(limits.MAX_CONFIG_DEPTH):
            node = self.children[node].get("layer", node)
        children = self.children[node].items()
        return [child for key, child in children if key.startswith("layer-")]

    def variables(self, layer: int) -> dict[int, tuple[str, int]]:
        """Return each one's path of attributes and its holder, in the order of `weights`."""
        found: dict[int, tuple[str, int]] = {}
        seen, pending = set(), [(layer, "", layer)]
        while pending:
            node, path, holder = pending.pop()
            if node in seen or self._has_no_weights(node):
                continue
            seen.add(node)
            if self._nodes[node].chunks(7):
                found[node] = path.removeprefix("/"), holder
            for key, child in reversed(self.children[node].items()):
                if key not in _BOOKKEEPING:
                    is_numbered = key.startswith(("layer-", "layer_with_weights-"))
                    part = self.name(child) if is_numbered else key.lstrip("_")
                    pending.append((child, f"{path}/{part}", node))
        listed = self.items(layer, "variables")
        return {node: found[node] for node in (*listed, *found) if node in found}

    def _has_no_weights(self, node: int) -> bool:
        """Whether its variables serve only `fit` or `adapt`, or are arguments in a spec."""
        if self.metadata.get(node, {}).get("class_name") in (
            "Discretization",
            *LOOKUPS,
        ):
            return True
        identifier = self._nodes[node].message(4).text(1)
        return identifier.endswith(("_metric", "optimizer"))

    def items(self, node: int, attribute: str) -> list[int]:
        """Return the objects in a list that the node may have."""
        children = self.children[node]
        return (
            [*self.children[children[attribute]].values()]
            if attribute in children
            else []
        )

    def vocabulary(self, layer: int) -> list[Any]:
        """Return the tokens of a lookup layer, without the special ones."""
        layer = self.children[layer].get("_lookup_layer", layer)
        table = self.children[layer].get("lookup_table")
        if table is None or "_initializer" not in self.children[table]:
            return []
        (function,) = (
            self._nodes[self.children[table]["_initialize"]].message(6).chunks(1)
        )
        # It is called with the table, its keys and its values; or with a file.
        _, *given = self._functions[str(function, "utf-8")].numbers(2)
        if len(given) != 2:
            return []
        keys, values = map(self._constant, given)
        if self.metadata.get(layer, {}).get("config", {}).get("invert"):
            keys, values = values, keys
        return [key for _, key in sorted(zip(values, keys, strict=True))]

    def idf_weights(self, layer: int) -> list[float]:
        """Return the constant by which the graph multiplies a lookup layer's counts."""
        found = set()
        for function, node in self._ops(layer, "Mul"):
            signature = function.message(1)
            arguments = [argument.text(1) for argument in signature.messages(2)]
            trace = self._functions.get(signature.text(1), Message())
            # The objects that a function captures are its last arguments.
            captured = dict(zip(arguments[::-1], trace.numbers(2)[::-1], strict=False))
            if (factor := captured.get(node.text(3))) is not None:
                found.add(tuple(self._constant(factor)))
        return list(_only(found, ()))

    def boundaries(self, layer: int) -> list[float] | None:
        """Return those that a Discretization learned, which only its op in the graph has."""
        found = {
            b"".join(node.mapping(5)["boundaries"].message(1).chunks(4))
            for _, node in self._ops(layer, "Bucketize")
        }
        return _unpacked("<f", _only(found, b"")) or None

    def _ops(self, layer: int, op: str) -> Iterator[tuple[Message, Message]]:
        """Yield each such op that a layer of this one's name made, after its function."""
        for function in self._meta_graph.message(2).message(2).messages(1):
            for node in function.messages(3):
                if node.text(2) == op and self.name(layer) in node.text(1).split("/"):
                    yield function, node

    def _constant(self, node: int) -> list[Any]:
        operation = self._operations[self._nodes[node].message(9).text(1)]
        tensor = operation.mapping(5)["value"].message(8)
        if tensor.number(1) == _STRING:
            return [str(word, "utf-8") for word in tensor.chunks(8)]
        content = b"".join(tensor.chunks(4))
        if tensor.number(1) == _FLOAT:
            return _unpacked("<f", content)
        is_wide = tensor.number(1) == _INT64
        numbers = _unpacked("<q" if is_wide else "<i", content)
        return numbers or tensor.numbers(10 if is_wide else 7)

    @cached_property
    def _functions(self) -> dict[str, Message]:
        return self._object_graph.mapping(2)

    @cached_property
    def _operations(self) -> dict[str, Message]:
        return {node.text(1): node for node in self._meta_graph.message(2).messages(1)}


def _only(found: set[T], default: T) -> T:
    """Two nested models may each have a layer of one name, and then neither is certain."""
    return found.pop() if len(found) == 1 else default


def _unpacked(layout: str, content: bytes) -> list[Any]:
    return [number for (number,) in struct.iter_unpack(layout, content)]
