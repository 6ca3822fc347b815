"""Added to the `_support.py` of packages that need this check, from the first comment on."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import tree

from ._support import (
    GeneratedLayer,
    InlineLayer,
    Pinned,
    _is_nested_block,
    _listed,
    _sublayers,
    _variables_of,
    named_layers,
)

# ---- Layers that lead nowhere


def reads_every_layer(network: Callable[..., Any]) -> Any:
    """Refuse parameters at which a layer that matters reaches no output.

    A functional model would drop that layer, and a subclass would keep it.
    """

    @functools.wraps(network)
    def checked(*args: Any, **kwargs: Any) -> Any:
        inputs = [x for x in tree.flatten(args) if hasattr(x, "_keras_history")]
        sources = [x._keras_history[0] for x in inputs if x._keras_history[0]]
        earlier = {id(node) for each in sources for node in each._outbound_nodes}
        outputs = network(*args, **kwargs)
        # A saved subclass opens, even one with such a layer.
        if not sources or _variables_of(keras.saving.deserialize_keras_object):
            return outputs
        nodes = [n for x in sources for n in x._outbound_nodes if id(n) not in earlier]
        made, passed = _downstream(nodes)
        if isinstance(args[0], keras.Layer):
            made = list(named_layers(args[0]))
        read = _upstream(outputs, passed)
        idle = {name for name, x in made if id(x) not in read and _matters(x)}
        if idle:
            names = _listed([f"`{name}`" for name in sorted(idle)])
            raise ValueError(
                f"with these parameters nothing reads the result of {names}"
            )
        return outputs

    return checked


def _matters(layer: keras.Layer) -> bool:
    return bool(layer.weights) or any(
        each.activity_regularizer or isinstance(each, GeneratedLayer)
        for each in layer._flatten_layers()
    )


def _unpinned(operation: Any) -> Any:
    return operation.layer if isinstance(operation, Pinned) else operation


def _is_block_model(operation: Any) -> bool:
    is_model = isinstance(operation, keras.Model)
    return is_model and _is_nested_block(operation.name, _sublayers(operation))


def _downstream(nodes: list[Any]) -> tuple[list[tuple[str, Any]], dict[int, list[Any]]]:
    """Return the layers from these calls on, and what nested models' inputs are given."""
    layers, seen = {}, set()
    passed: dict[int, list[Any]] = {}
    while nodes:
        if id(node := nodes.pop()) in seen:
            continue
        seen.add(id(node))
        nodes += _readers(node)
        if _is_block_model(operation := _unpinned(node.operation)):
            for own, given in zip(operation.inputs, node.input_tensors, strict=False):
                passed.setdefault(id(own), []).append(given)
                nodes += own._keras_history[0]._outbound_nodes
        elif isinstance(operation, keras.Layer):
            layers[id(operation)] = operation.name, operation
    return list(layers.values()), passed


def _readers(node: Any) -> list[Any]:
    """Return the calls that read this call's results, and not another's of its layer."""
    results = set(map(id, node.outputs))
    readers = node.operation._outbound_nodes
    return [x for x in readers if not results.isdisjoint(map(id, x.input_tensors))]


def _upstream(outputs: Any, passed: dict[int, list[Any]]) -> set[int]:
    """Return the ids of the layers that the outputs are computed with, in blocks too."""
    pending, seen, layers = tree.flatten(outputs), set(), set()
    while pending:
        if id(tensor := pending.pop()) in seen:
            continue
        seen.add(id(tensor))
        pending += passed.get(id(tensor), ())
        operation, node, position = getattr(tensor, "_keras_history", (None, 0, 0))
        layers.add(id(layer := _unpinned(operation)))
        if _is_block_model(layer):
            pending.append(layer.outputs[position])
        elif isinstance(layer, InlineLayer):
            pending.append(tensor._traced)
        elif operation:
            pending += operation._inbound_nodes[node].input_tensors
    return layers
