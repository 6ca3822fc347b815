"""Describes an original and a spec's model as graphs of one kind, for `graph_match`."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from codegen.catalog import lookup
from codegen.importer.config.differences import BLOCKS
from codegen.importer.config.inbound_nodes import flattened
from codegen.importer.graph import (
    Graph,
    InputRef,
    Layer,
    Operation,
)
from codegen.importer.readers.json_values import with_lists
from codegen.importer.writer.arguments import stated_arguments
from codegen.program.interpret import trace as traced
from codegen.verify.against.ends import Ends
from codegen.verify.against.graph_match import LayerGraph, Vertex
from codegen.verify.against.spec_model import SpecModel

_COMMUTATIVE = ("Add", "Average", "Maximum", "Minimum", "Multiply")


def kind_of(layer_type: str) -> str:
    signature = lookup.find("layer", layer_type.removeprefix("keras.layers."))
    return signature.name if signature else "custom"


def _layer_vertex(layer: Layer, inputs: Iterable[int], unit: Any) -> Vertex:
    kind = kind_of(layer.type)
    stated = {} if kind == "custom" else stated_arguments(layer)
    settings = sorted(
        (key, value)
        for key, value in stated.items()
        if isinstance(value, str | int | float)
        and not key.endswith(
            ("axis", "name", "trainable", "_initializer", "_regularizer", "_constraint")
        )
    )
    is_ordered = kind not in _COMMUTATIVE and layer.type not in BLOCKS
    return Vertex(kind, tuple(settings), tuple(dict.fromkeys(inputs)), is_ordered, unit)


def _operation_vertex(source: str, inputs: Iterable[int]) -> Vertex:
    parts = tuple(
        getattr(part, "attr", type(part).__name__)
        for part in ast.walk(ast.parse(source.strip().lstrip("=").strip()))
        if isinstance(part, ast.Attribute | ast.operator)
    )
    return Vertex(
        "op", parts, tuple(dict.fromkeys(inputs)), is_ordered="concatenate" in parts
    )


def _in_order_of_use(tree: ast.AST) -> list[int]:
    """Return an operation's inputs as a spec's trace lists them: inner calls' first."""

    def operands(node: ast.AST) -> Iterator[ast.AST]:
        for child in ast.iter_child_nodes(node):
            is_grouping = isinstance(
                child, ast.List | ast.Tuple | ast.Slice | ast.keyword
            )
            yield from operands(child) if is_grouping else [child]

    parts = [tree] if isinstance(tree, ast.Name) else list(operands(tree))
    inner = [
        n for x in parts if not isinstance(x, ast.Name) for n in _in_order_of_use(x)
    ]
    names = (x.id for x in parts if isinstance(x, ast.Name))
    return inner + [int(name[1:]) for name in names if re.fullmatch(r"_\d+", name)]


def original_graph(graph: Graph) -> LayerGraph:
    vertices = [Vertex(f"input {n}", (), ()) for n in range(len(graph.inputs))]
    positions = {tensor: at for at, tensor in enumerate(graph.inputs)}
    for node in graph.nodes:
        layer, inputs = node.action, [positions[tensor] for tensor in node.inputs]
        if isinstance(layer, Operation):
            taken = _in_order_of_use(ast.parse(layer.source, mode="eval").body)
            vertices.append(_operation_vertex(layer.source, (inputs[n] for n in taken)))
        elif isinstance(layer, Layer):
            if signature := lookup.find("layer", layer.type):
                given = flattened([node.call.get(key) for key in signature.call])
                inputs = [
                    inputs[one.index] for one in given if isinstance(one, InputRef)
                ] or inputs
            vertices.append(_layer_vertex(layer, inputs, layer))
        positions |= dict.fromkeys(node.outputs, len(vertices) - 1)
    return LayerGraph(vertices, [positions[tensor] for tensor in graph.outputs])


def _sources(node: traced.TraceNode) -> list[traced.TraceNode]:
    """Those of a layer are in the order of its `call`, however its step lists them."""
    signature = lookup.find("layer", node.type) if node.role == "layer" else None
    given = [
        node.call_arguments.get(key) for key in (signature.call if signature else ())
    ]
    return [flow.node for flow in traced.flows_in(given) if flow.node] or node.sources()


def spec_graph(
    target: SpecModel, custom: list[Layer], ends: Ends
) -> tuple[LayerGraph, dict[str, list[str]]]:
    """Return the graph, and the flat names of the layers with weights in each unit.

    A block is one unit if it is a layer itself, or has the name or the class of one of
    the original's `custom` layers.
    """
    inputs, outputs = ends.inputs, ends.outputs
    plain = {node.name for node in target.trace.nodes if node.role == "layer"}
    names = {layer.saved_name.replace("/", "_") for layer in custom}
    classes = {layer.type for layer in custom}

    def is_unit(group: traced.Group) -> bool:
        is_layer = group.name in target.all_layers and group.name not in plain
        local = group.name.removeprefix(f"{group.parent.name}_" if group.parent else "")
        return is_layer or group.block in classes or bool({group.name, local} & names)

    given = [node for node in target.trace.nodes if node.role == "input"]
    vertices = [Vertex(f"input {inputs.index(node.name)}", (), ()) for node in given]
    positions = {node: at for at, node in enumerate(given)}
    wholes: dict[traced.Group, int] = {}
    members: dict[str, list[str]] = {}
    for node in target.trace.nodes:
        if node.role == "input":
            continue
        read = [positions[source] for source in _sources(node)]
        lineage = node.group.lineage() if node.group else []
        whole = next(filter(is_unit, lineage), None)
        unit = whole.name if whole else node.name
        for name in (unit, node.name):
            if name in target.layers and name not in members.setdefault(unit, []):
                members[unit].append(name)
        if whole:
            at = wholes.setdefault(whole, len(vertices))
            if at == len(vertices):
                vertices.append(Vertex("custom", (), ()))
            read = [*vertices[at].inputs, *(source for source in read if source < at)]
            vertices[at] = _layer_vertex(Layer(""), read, unit)._replace(
                is_order_known=False
            )
            positions[node] = at
            continue
        if node.role == "op":
            vertex = _operation_vertex(node.name, read)
            if len(read) == 1 and node.name.isidentifier():
                positions[node] = read[0]
                continue
        else:
            arguments = {k: with_lists(value) for k, value in node.arguments.items()}
            vertex = _layer_vertex(Layer(node.type, arguments), read, unit)
        positions[node] = len(vertices)
        vertices.append(vertex)
    results = [flow.node for label in outputs for flow in target.trace.outputs[label]]
    for name in target.layers.keys() - {
        name for names in members.values() for name in names
    }:
        members[name] = [name]
    return LayerGraph(vertices, [positions[node] for node in results if node]), members
