"""Describes an original and a spec's model in the same terms, and pairs their layers."""

import ast
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from codegen.catalog import lookup
from codegen.findings import Finding, FindingsError
from codegen.importer.config.differences import BLOCKS
from codegen.importer.config.inbound_nodes import flattened
from codegen.importer.graph import (
    Graph,
    GraphNode,
    InputRef,
    Layer,
    Operation,
    all_graphs,
    layers_of,
)
from codegen.importer.labels import authors_name
from codegen.importer.passes.join_operations import join_operations
from codegen.importer.passes.nested_models import inlined
from codegen.importer.writer.arguments import stated_arguments
from codegen.program.interpret import trace as traced
from codegen.verify.against.graph_match import LayerGraph, Vertex, pair_by_place

_COMMUTATIVE = ("Add", "Average", "Maximum", "Minimum", "Multiply")
_MOST_LISTED = 5


class SpecModel(NamedTuple):
    """The model of a spec."""

    trace: traced.Trace
    # The Keras layers that have weights, by flat name.
    layers: Mapping[str, Any]
    # The names that the spec's steps state.
    stated: Collection[str]


def pair_layers(
    root: Graph,
    weighted: Collection[Layer],
    target: SpecModel,
    ends: tuple[list[str], list[str]],
) -> dict[Layer, list[str]]:
    """Return the flat names of the layers that stand for each weighted one of `root`.

    `ends` are the spec's labels for the original's inputs and outputs.
    """

    def is_opened(node: GraphNode) -> bool:
        """A model that the spec has as one layer, such as an application, stays one."""
        return getattr(node.action, "name", None) not in target.layers

    graph = inlined(root, is_opened)
    join_operations(graph)
    ours = [
        layer for layer in dict.fromkeys(layers_of(graph.nodes)) if layer in weighted
    ]
    # A custom layer may have been written as a block of that name.
    blocks = {layer.name for layer in ours if _kind(layer.type) == "custom"}
    theirs, members = _spec_sketch(target, blocks, ends)
    pairs = _by_name(_flat_names(root, ours, target.stated), members)
    pair_by_place(_saved_sketch(graph, set(ours)), theirs, pairs)
    left = [layer for layer in ours if layer not in pairs]
    spare = [name for name in members if name not in set(pairs.values())]
    if len(left) == len(spare) == 1:
        pairs[left.pop()] = spare.pop()
    refuse_unpaired([layer.saved_name for layer in left], spare)
    return {layer: members[pairs[layer]] for layer in ours}


def refuse_unpaired(saved: list[str], spare: list[str]) -> None:
    if saved or spare:
        sides = {"the original": saved, "the spec": spare}
        raise FindingsError(
            Finding(
                "some layers with weights have no certain partner in the other model",
                help="give each such step the `name` that its layer has in the original",
                notes=tuple(
                    f"in {side}: {_listed(names)}"
                    for side, names in sides.items()
                    if names
                ),
            )
        )


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if names[_MOST_LISTED:] else ""
    return ", ".join(f"`{name}`" for name in names[:_MOST_LISTED]) + more


def is_meant(name: str, saved_class: str, stated: Collection[str]) -> bool:
    """Whether two layers of this name are the same: `dense_1` may be so by chance."""
    return name in stated or authors_name(name, saved_class) is not None


def _flat_names(
    root: Graph, ours: list[Layer], stated: Collection[str]
) -> dict[Layer, set[str]]:
    """Return what each layer may be called in a spec."""
    prefixes: dict[Layer, set[str]] = {layer: {""} for layer in layers_of(root.nodes)}
    for graph in reversed(all_graphs(root)):
        for outer in layers_of(graph.nodes):
            above = prefixes.get(outer, set())
            below = above | {f"{prefix}{outer.saved_name}_" for prefix in above}
            for inner in layers_of(outer.graph.nodes) if outer.graph else ():
                prefixes.setdefault(inner, set()).update(below)
    return {
        layer: {
            prefix + layer.saved_name.replace("/", "_") for prefix in prefixes[layer]
        }
        for layer in ours
        if is_meant(layer.saved_name, layer.saved_class, stated)
    }


def _by_name(names: dict[Layer, set[str]], known: Collection[str]) -> dict[Any, Any]:
    claims = Counter(name for some in names.values() for name in some)
    found = {
        layer: [name for name in some if name in known] for layer, some in names.items()
    }
    return {
        layer: some[0]
        for layer, some in found.items()
        if len(some) == 1 == claims[some[0]]
    }


def _kind(layer_type: str) -> str:
    signature = lookup.find("layer", layer_type.removeprefix("keras.layers."))
    return signature.name if signature else "custom"


def _layer_vertex(layer: Layer, inputs: Iterable[int], unit: Any) -> Vertex:
    kind = _kind(layer.type)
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


def _saved_sketch(graph: Graph, weighted: set[Layer]) -> LayerGraph:
    vertices = [Vertex(f"input {n}", (), ()) for n in range(len(graph.inputs))]
    positions = {tensor: at for at, tensor in enumerate(graph.inputs)}
    for node in graph.nodes:
        layer, inputs = node.action, [positions[tensor] for tensor in node.inputs]
        if isinstance(layer, Operation):
            vertices.append(_operation_vertex(layer.source, inputs))
        elif isinstance(layer, Layer):
            if signature := lookup.find("layer", layer.type):
                given = flattened([node.call.get(key) for key in signature.call])
                inputs = [
                    inputs[one.index] for one in given if isinstance(one, InputRef)
                ] or inputs
            vertices.append(
                _layer_vertex(layer, inputs, layer if layer in weighted else None)
            )
        positions |= dict.fromkeys(node.outputs, len(vertices) - 1)
    return LayerGraph(vertices, [positions[tensor] for tensor in graph.outputs])


def _spec_sketch(
    target: SpecModel, blocks: Collection[object], ends: tuple[list[str], list[str]]
) -> tuple[LayerGraph, dict[str, list[str]]]:
    """Return the sketch, and the flat names of the layers in each of its units."""
    inputs, outputs = ends
    given = [node for node in target.trace.nodes if node.role == "input"]
    vertices = [Vertex(f"input {inputs.index(node.name)}", (), ()) for node in given]
    positions = {node: at for at, node in enumerate(given)}
    wholes: dict[traced.Group, int] = {}
    members: dict[str, list[str]] = {}
    for node in target.trace.nodes:
        if node.role == "input":
            continue
        read = [positions[source] for source in node.sources()]
        lineage = node.group.lineage() if node.group else []
        whole = next(
            (g for g in lineage if g.name in target.layers or g.name in blocks), None
        )
        unit = whole.name if whole else node.name
        for name in (unit, node.name):
            if name in target.layers and name not in members.setdefault(unit, []):
                members[unit].append(name)
        if whole:
            at = wholes.setdefault(whole, len(vertices))
            if at == len(vertices):
                vertices.append(Vertex("custom", (), ()))
            read = [*vertices[at].inputs, *(source for source in read if source < at)]
            held = unit if unit in members else None
            vertices[at] = _layer_vertex(Layer(""), read, held)
            positions[node] = at
            continue
        if node.role == "op":
            vertex = _operation_vertex(node.name, read)
            if len(read) == 1 and node.name.isidentifier():
                positions[node] = read[0]
                continue
        else:
            arguments = {k: _listlike(value) for k, value in node.arguments.items()}
            vertex = _layer_vertex(
                Layer(node.type, arguments), read, unit if unit in members else None
            )
        positions[node] = len(vertices)
        vertices.append(vertex)
    results = [flow.node for label in outputs for flow in target.trace.outputs[label]]
    for name in target.layers.keys() - {
        name for names in members.values() for name in names
    }:
        members[name] = [name]
    return LayerGraph(vertices, [positions[node] for node in results if node]), members


def _listlike(value: Any) -> Any:
    return list(map(_listlike, value)) if isinstance(value, tuple | list) else value
