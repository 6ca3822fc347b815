"""Puts the original layer where a spec has a TODO, so that the rest can be checked."""

from typing import Any

import keras

from codegen.importer.tracing.proxies import leaves
from codegen.importer.tracing.trace import Node

PATH = f"{__name__}.StandIn"

_nodes: dict[int, Node] = {}


def register(node: Node) -> int:
    """Return the `key` of the stand-in for a layer's call."""
    key = next(
        (
            k
            for k, other in _nodes.items()
            if (other.layer is node.layer and other.layer.weights)
            or other.path == node.path
        ),
        len(_nodes),
    )
    _nodes.setdefault(key, node)
    return key


def forget() -> None:
    _nodes.clear()


class StandIn(keras.Layer):  # type: ignore[misc]
    def __init__(self, key: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.key = key

    def build(self, input_shape: Any) -> None:
        """The original is built."""

    def compute_mask(self, inputs: Any, mask: Any) -> None:
        """Keep the masks that the original gave."""

    def compute_output_spec(self, inputs: Any, training: bool | None = None) -> Any:
        return _bare(
            [keras.KerasTensor(*result) for result in _nodes[self.key].results]
        )

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        node = _nodes[self.key]
        args, kwargs = node.repack(inputs)
        results = node.layer(*args, **kwargs | {"training": training})
        return _bare([x for _, x in leaves(results) if keras.ops.is_tensor(x)])


def _bare(results: list[Any]) -> Any:
    return results if results[1:] else results[0]
