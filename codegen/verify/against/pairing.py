"""Describes an original and a spec's model in the same terms, and pairs their layers."""

import ast
from collections import Counter, defaultdict
from collections.abc import Collection, Container, Iterable, Mapping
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
from codegen.importer.labels import is_meant
from codegen.importer.passes.join_operations import join_operations
from codegen.importer.passes.nested_models import inlined
from codegen.importer.writer.arguments import stated_arguments
from codegen.program.interpret import trace as traced
from codegen.verify.against.ends import Ends
from codegen.verify.against.graph_match import LayerGraph, Vertex, pair_by_place

_COMMUTATIVE = ("Add", "Average", "Maximum", "Minimum", "Multiply")
_MOST_LISTED = 5


class SpecModel:
    """The model of a spec."""

    def __init__(
        self, trace: traced.Trace, layers: Mapping[str, Any], stated: Collection[str]
    ) -> None:
        self.trace = trace
        # The Keras layers by flat name, and those of them that have weights.
        self.all_layers = layers
        self.layers = {name: layer for name, layer in layers.items() if layer.weights}
        # The names that the spec's steps state.
        self.stated = stated


class Step(NamedTuple):
    """A layer or a call of a block in the spec."""

    name: str
    # The flat names of its layers that have weights.
    members: list[str]


class Pairing(NamedTuple):
    # The original's layers, with its nested models opened.
    layers: list[Layer]
    # The step that stands for each of them that has weights.
    steps: dict[Layer, Step]
    # The flat name of the one layer that stands for each, weights or not, if certain.
    names: dict[Layer, str]
    # "before" and "after", if both models have the same layers of Keras on that side.
    plain_sides: dict[Layer, set[str]]
    # The `training` of each one's calls: None where it follows the model's.
    modes: dict[Layer, set[bool | None]]


def pair_layers(
    root: Graph, weighted: Collection[Layer] | None, target: SpecModel, ends: Ends
) -> Pairing:
    """Pair by name, then by place. Raises `FindingsError` unless all `weighted` pair.

    `weighted` is None if there are no weights to move.
    """

    def is_opened(node: GraphNode) -> bool:
        """A model that the spec has as one layer, such as an application, stays one."""
        return getattr(node.action, "name", None) not in target.layers

    graph = inlined(root, is_opened)
    join_operations(graph)
    layers = list(dict.fromkeys(layers_of(graph.nodes)))
    custom = [layer for layer in layers if _kind(layer.type) == "custom"]
    ours, (theirs, members) = _saved_graph(graph), _spec_graph(target, custom, ends)
    units = {vertex.unit for vertex in theirs.vertices} | members.keys()
    named = _by_name(_flat_names(root, layers, target.stated), units)
    pairs: dict[Any, Any] = {}
    if weighted is not None:
        heavy = [layer for layer in layers if layer in weighted]
        pairs = {x: named[x] for x in heavy if named.get(x) in members}
        pair_by_place(_only(ours, set(heavy)), _only(theirs, members), pairs)
        left = [layer for layer in heavy if layer not in pairs]
        spare = [name for name in members if name not in set(pairs.values())]
        if len(left) == len(spare) == 1:
            pairs[left.pop()] = spare.pop()
        refuse_unpaired([layer.saved_name for layer in left], spare)
    steps = {x: Step(pairs[x], members[pairs[x]]) for x in layers if x in pairs}
    taken = set(pairs.values())
    pairs |= {
        x: name for x, name in named.items() if x not in pairs and name not in taken
    }
    certain = set(pairs)
    pair_by_place(ours, theirs, pairs)
    around, others = _neighbours(ours), _neighbours(theirs)
    same = {x for x, name in pairs.items() if around[x] == others[name]}
    names = {x: pairs[x] for x in layers if x in certain or x in same}
    plain_sides = {
        layer: {
            side
            for side, kinds in around[layer].items()
            if kinds == others[name][side] and "custom" not in kinds
        }
        for layer, name in names.items()
    }
    modes: dict[Layer, set[bool | None]] = {layer: set() for layer in layers}
    for node in graph.nodes:
        if isinstance(node.action, Layer):
            modes[node.action].add(node.call.get("training"))
    return Pairing(layers, steps, names, plain_sides, modes)


def _only(graph: LayerGraph, units: Container[Any]) -> LayerGraph:
    vertices = [x if x.unit in units else x._replace(unit=None) for x in graph.vertices]
    return graph._replace(vertices=vertices)


def _neighbours(graph: LayerGraph) -> dict[Any, dict[str, Counter[str]]]:
    """Count the kinds of what each unit reads, and of what reads it."""
    found: dict[Any, dict[str, Counter[str]]] = defaultdict(
        lambda: {"before": Counter(), "after": Counter()}
    )
    kinds = ["custom" if x.kind == "op" else x.kind for x in graph.vertices]
    for position, vertex in enumerate(graph.vertices):
        for at in vertex.inputs:
            found[vertex.unit]["before"][kinds[at]] += 1
            found[graph.vertices[at].unit]["after"][kinds[position]] += 1
    return found


def refuse_unpaired(saved: list[str], spare: list[str]) -> None:
    if saved or spare:
        sides = {"the original": saved, "the spec": spare}
        raise FindingsError(
            Finding(
                "some layers with weights have no certain partner in the other model",
                help="give each such step the `name` that its layer has in the original; write a custom layer as one block of that name",
                notes=tuple(
                    f"in {side}: {listed(names)}"
                    for side, names in sides.items()
                    if names
                ),
            )
        )


def listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED} more" if names[_MOST_LISTED:] else ""
    return ", ".join(f"`{name}`" for name in names[:_MOST_LISTED]) + more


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
        if layer in prefixes and is_meant(layer.saved_name, layer.saved_class, stated)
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


def _saved_graph(graph: Graph) -> LayerGraph:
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
            vertices.append(_layer_vertex(layer, inputs, layer))
        positions |= dict.fromkeys(node.outputs, len(vertices) - 1)
    return LayerGraph(vertices, [positions[tensor] for tensor in graph.outputs])


def _spec_graph(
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
        read = [positions[source] for source in node.sources()]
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
            vertices[at] = _layer_vertex(Layer(""), read, unit)
            positions[node] = at
            continue
        if node.role == "op":
            vertex = _operation_vertex(node.name, read)
            if len(read) == 1 and node.name.isidentifier():
                positions[node] = read[0]
                continue
        else:
            arguments = {k: _listlike(value) for k, value in node.arguments.items()}
            vertex = _layer_vertex(Layer(node.type, arguments), read, unit)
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
