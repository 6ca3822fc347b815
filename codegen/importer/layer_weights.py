"""Finds the layer of a model's graph that each weight in its file belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator
from pathlib import Path

from codegen.importer.config.model import ParsedModel
from codegen.importer.graph import (
    Graph,
    Layer,
    all_graphs,
    inner_graph,
    layers_of,
    wrapped,
)
from codegen.importer.readers import h5_file, keras_file, tfjs_file
from codegen.importer.readers.keras_groups import group_names
from codegen.importer.readers.source import Source, StoredWeight, refusal

# The parts of Keras' own layers, in the order of their weights.
_PARTS = (
    "forward_layer",
    "backward_layer",
    "query_dense",
    "key_dense",
    "gate_dense",
    "value_dense",
    "output_dense",
)

Weights = dict[Layer, list[StoredWeight]]


def stored_weights(source: Source, parsed: ParsedModel) -> Weights | None:
    """Return None if the file has no weights."""
    path, root = source.path, parsed.model.graph
    if source.form == "tfjs" and (shards := tfjs_file.read_weights(path)):
        return _by_scope(path, root, shards)
    if source.form == "h5" and (groups := h5_file.read_weights(path)):
        return _by_name(path, root, groups.layers)
    if source.form == "keras" and (found := keras_file.read_weights(path)):
        return _by_class(found, parsed, root)
    return None


def _by_name(
    path: Path, graph: Graph, groups: dict[str, list[StoredWeight]]
) -> Weights:
    weights: Weights = {}
    for layer in layers_of(graph.nodes):
        inner, group = inner_graph(layer), groups.get(layer.saved_name)
        if inner and group:
            weights |= _by_scope(path, inner, group)
        elif inner:  # Keras 1 saved the layers of a nested Sequential as its parent's.
            weights |= _by_name(path, inner, groups)
        elif group:
            weights[layer] = group
    return weights


def _by_scope(path: Path, graph: Graph, stored: Iterable[StoredWeight]) -> Weights:
    """Split one list of weights by the layer's name, which is part of each weight's."""
    leaves = {
        x for g in all_graphs(graph) for x in layers_of(g.nodes) if not inner_graph(x)
    }
    counts = Counter(layer.saved_name for layer in leaves)
    layers = {
        layer.saved_name: layer for layer in leaves if counts[layer.saved_name] == 1
    }
    weights: Weights = {}
    for weight in stored:
        owner = next(filter(counts.__contains__, _owners(weight.name)), "")
        if owner not in layers:
            message = (
                f"the file does not tell which layer has the weight `{weight.name}`"
            )
            raise refusal(path, message, "save the model again with a later Keras")
        weights.setdefault(layers[owner], []).append(weight)
    return weights


def _owners(name: str) -> Iterator[str]:
    """Yield what the layer of a weight may be called, the likeliest first."""
    *scopes, last = name.split("/")
    spans = [(a, b) for b in range(len(scopes), 0, -1) for a in range(b)]
    yield from ("/".join(scopes[start:stop]) for start, stop in spans)
    # TensorFlow 1 numbered a scope that it had used before.
    yield from (re.sub(r"_\d+$", "", scope) for scope in reversed(scopes))
    if not scopes:  # Keras 1 has `dense_1_W`.
        yield from (last[: m.start()] for m in reversed(list(re.finditer("_", last))))


def _by_class(
    stored: keras_file.KerasWeights, parsed: ParsedModel, graph: Graph
) -> Weights:
    """Read the .keras layout, in which a layer goes by its class and a count."""
    groups: dict[str, list[StoredWeight]] = defaultdict(list)
    for weight in stored.weights:
        if found := re.search(r"(?:^|/)layers/([^/]+)/(.*)", weight.name):
            groups[found[1]].append(weight._replace(name=found[2]))
    twice = groups if stored.counts_twice else ()
    weights: Weights = {}
    for name, layer in _by_group(parsed.saved_layers[graph], twice).items():
        group = groups.get(name, [])
        if inner := inner_graph(layer):
            weights |= _by_class(stored._replace(weights=group), parsed, inner)
        elif group:
            weights[layer] = _in_order(layer, group)
    return weights


def _by_group(layers: list[Layer], twice: Container[str] = ()) -> dict[str, Layer]:
    names = group_names((layer.saved_class for layer in layers), twice)
    return dict(zip(names, layers, strict=True))


def _in_order(layer: Layer, weights: list[StoredWeight]) -> list[StoredWeight]:
    """Sort a layer's weights as its `weights` lists them; the file has them by name."""
    cells = _by_group([x for x in wrapped(layer) if x.type.endswith("Cell")])
    ranks = {part: rank for rank, part in enumerate(["vars", *_PARTS, *cells])}

    def position(weight: StoredWeight) -> list[tuple[int, int, str]]:
        return [(ranks.get(x, len(ranks)), len(x), x) for x in weight.name.split("/")]

    return sorted(weights, key=position)
