"""Writes out the padding of Theano's `same`, which differs from today's.

Theano pads both sides alike and cuts off the end. TensorFlow pads as little as it can,
and the end first.
"""

import re
from typing import Any

from codegen.importer.config.layers import with_defaults
from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    InputRef,
    Layer,
    Operation,
    all_graphs,
    layers_of,
)

_PADDED = re.compile(
    r"(Separable|Depthwise)?Conv(LSTM)?\dD(Transpose)?|(Max|Average)Pooling\dD"
)

# What is added before and after each spatial axis.
Sides = list[list[int]]


def differently_padded(root: Graph) -> dict[Layer, Sides]:
    """Return the layers that Theano would pad in another way, with its padding."""
    found = {}
    for graph in all_graphs(root):
        for layer in layers_of(graph.nodes):
            if not layer.todo and (sides := _sides(_unwrapped(layer))):
                found[layer] = sides
    return found


def pad_as_theano(root: Graph) -> None:
    padded = differently_padded(root)
    for graph in all_graphs(root):
        graph.nodes = [
            new
            for node in graph.nodes
            for new in (
                _with_padding(node, node.action, padded[node.action])
                if isinstance(node.action, Layer) and node.action in padded
                else [node]
            )
        ]
    for layer in padded:
        _unwrapped(layer).arguments["padding"] = "valid"


def _unwrapped(layer: Layer) -> Layer:
    is_wrapper = layer.type == "TimeDistributed"
    inner: Layer = layer.arguments["layer"] if is_wrapper else layer
    return inner


def _axes(layer: Layer) -> int:
    return int(layer.type.removesuffix("Transpose")[-2])


def _per_axis(layer: Layer, key: str) -> list[int]:
    value = layer.arguments.get(key) or layer.arguments.get("pool_size") or 1
    return value if isinstance(value, list) else [value] * _axes(layer)


def _sides(layer: Layer) -> Sides | None:
    if not _PADDED.fullmatch(layer.type) or layer.arguments["padding"] != "same":
        return None
    strides = _per_axis(layer, "strides")
    if "Pooling" in layer.type:
        sizes = _per_axis(layer, "pool_size")
        starts = [size - 2 if size > 2 and size % 2 else size - 1 for size in sizes]
    else:
        pairs = zip(
            _per_axis(layer, "kernel_size"),
            _per_axis(layer, "dilation_rate"),
            strict=True,
        )
        sizes = [(size - 1) * rate + 1 for size, rate in pairs]
        starts = [size // 2 for size in sizes]
    sides = [
        [start, size - 1 - start] for size, start in zip(sizes, starts, strict=True)
    ]
    is_as_today = all(
        before == after and (stride == 1 or before == 0)
        for (before, after), stride in zip(sides, strides, strict=True)
    )
    return None if is_as_today else sides


def _with_padding(node: GraphNode, outer: Layer, sides: Sides) -> list[GraphNode]:
    layer = _unwrapped(outer)
    (x,), (result,) = node.inputs, node.outputs
    padded, raw = GraphTensor(x.rank), GraphTensor(result.rank)

    def border(
        kind: str, key: str, sides: Sides, x: GraphTensor, y: GraphTensor
    ) -> GraphNode:
        arguments: dict[str, Any] = {key: sides if sides[1:] else sides[0]}
        if layer.arguments["data_format"] == "channels_first":
            arguments["data_format"] = "channels_first"
        new = with_defaults(f"{kind}{len(sides)}D", **arguments)
        new = new if outer is layer else with_defaults(outer.type, layer=new)
        return GraphNode(new, [x], [y], {"inputs": InputRef(0)})

    if layer.type.endswith("Transpose"):
        pairs = zip(sides, _per_axis(layer, "strides"), strict=True)
        cut = [[before, after + 1 - stride] for (before, after), stride in pairs]
        if any(after < 0 for _, after in cut):
            return _as_todo(node, outer)
        node.outputs = [raw]
        return [node, border("Cropping", "cropping", cut, raw, result)]
    is_first = layer.arguments["data_format"] == "channels_first"
    widths = [[0, 0], [0, 0], *sides] if is_first else [[0, 0], *sides, [0, 0]]
    if "LSTM" in layer.type or (
        layer.type.startswith("Average") and outer is not layer
    ):
        return _as_todo(node, outer)
    node.inputs = [padded]
    if layer.type.startswith("Max"):
        widths = [[0, 0]] * (outer is not layer) + widths
        source = f"ops.pad(_0, {widths}, constant_values=float('-inf'))"
        return [GraphNode(Operation(source), [x], [padded]), node]
    nodes = [border("ZeroPadding", "padding", sides, x, padded), node]
    if layer.type.startswith("Average"):  # The padding does not count in the average.
        window = f"{_per_axis(layer, 'pool_size')}, {_per_axis(layer, 'strides')}"
        window += ", data_format='channels_first'" * is_first
        source = (
            f"_0 / ops.average_pool(ops.pad(ops.ones_like(_1), {widths}), {window})"
        )
        node.outputs = [raw]
        nodes.append(GraphNode(Operation(source), [raw, x], [result]))
    return nodes


def _as_todo(node: GraphNode, layer: Layer) -> list[GraphNode]:
    layer.todo = (
        f"{layer.saved_class} `{layer.saved_name}`: Theano's `same` pads both sides "
        "alike, which this layer cannot; write steps that do the same"
    )
    return [node]
