"""Pairs the layers of an original with those of a spec's model."""

from collections import Counter, defaultdict
from collections.abc import Collection, Container
from typing import Any, NamedTuple

from codegen.importer.graph import (
    Graph,
    GraphNode,
    Layer,
    all_graphs,
    layers_of,
)
from codegen.importer.labels import is_meant
from codegen.importer.passes.join_operations import join_operations
from codegen.importer.passes.nested_models import inlined
from codegen.verify.against.ends import Ends
from codegen.verify.against.graph_match import LayerGraph, pair_by_place
from codegen.verify.against.layer_graphs import kind_of, original_graph, spec_graph
from codegen.verify.against.spec_model import SpecModel
from codegen.verify.against.unpaired import refuse_unpaired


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
    custom = [layer for layer in layers if kind_of(layer.type) == "custom"]
    ours, (theirs, members) = original_graph(graph), spec_graph(target, custom, ends)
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
