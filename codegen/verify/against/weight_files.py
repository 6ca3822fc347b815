"""Reads the weights of each layer from a model file, with no help from Keras."""

import json
import math
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import h5py
import numpy as np
from keras.src.utils.naming import to_snake_case

from codegen.importer.config.model import ParsedModel
from codegen.importer.graph import Graph, Layer, all_graphs, layers_of, wrapped
from codegen.importer.readers.model_file import Source, as_text, refusal
from codegen.verify.checks.arrays import Array

# Weights hardly compress. A file may unpack to this many times its size, and 64 MB.
MAX_EXPANSION = 100
_ALLOWANCE = 64 * 2**20
_WEIGHTS_MEMBER = "model.weights.h5"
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


class StoredWeight(NamedTuple):
    name: str
    value: Array


Weights = dict[Layer, list[StoredWeight]]


def inner_graph(layer: Layer) -> Graph | None:
    """Return the graph of a nested model, or of the model in a wrapper."""
    return next((x.graph for x in (layer, *wrapped(layer)) if x.graph), None)


def check_weights_file(source: Source) -> None:
    """Refuse what is damaged or past the limits, before Keras is given it."""
    if source.form in ("h5", "keras"):
        with opened(source.path):
            pass


def stored_weights(source: Source, read: ParsedModel) -> Weights | None:
    """Return None if the file has no weights."""
    root = read.model.graph
    if source.form == "tfjs":
        shards = _tfjs_weights(source.path)
        return None if shards is None else _by_scope(source.path, root, shards)
    if source.form not in ("h5", "keras"):
        return None
    with opened(source.path) as file:
        if file is None:
            return None
        if source.form == "keras":
            return _numbered(_datasets(file), read, root)
        if "model_weights" not in file:
            return None
        return _named(source.path, root, layer_groups(file["model_weights"]))


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Open the HDF5 part of a file, if it has one that refers to no other file."""
    with ExitStack() as stack:
        content: Path | IO[bytes] = path / _WEIGHTS_MEMBER if path.is_dir() else path
        size = (
            content.stat().st_size
            if isinstance(content, Path) and content.is_file()
            else 0
        )
        limit = size * MAX_EXPANSION + _ALLOWANCE
        too_large = refusal(path, f"it unpacks to over {MAX_EXPANSION} times its size")
        try:
            if size and not h5py.is_hdf5(content):
                archive = stack.enter_context(zipfile.ZipFile(path))
                if sum(member.file_size for member in archive.infolist()) > limit:
                    raise too_large
                size = _WEIGHTS_MEMBER in archive.namelist()
                content = (
                    stack.enter_context(archive.open(_WEIGHTS_MEMBER))
                    if size
                    else content
                )
            file = stack.enter_context(h5py.File(content, "r")) if size else None
            if file and sum(one.nbytes for one in _own_datasets(path, file)) > limit:
                raise too_large
            yield file
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            raise refusal(path, f"its weights are damaged ({error})") from error


def _own_datasets(path: Path, file: Any) -> list[Any]:
    links: dict[str, Any] = {}
    file.visititems_links(links.__setitem__)
    if all(isinstance(link, h5py.HardLink) for link in links.values()):
        found = [file[name] for name in links if isinstance(file[name], h5py.Dataset)]
        if not any(one.external or one.is_virtual for one in found):
            return found
    raise refusal(path, "it links to data elsewhere, which Keras never writes")


def layer_groups(group: Any) -> dict[str, list[StoredWeight]]:
    """Read the layout of Keras 1 and 2: a group per layer, and names in attributes."""
    found = {
        layer: [
            StoredWeight(name, group[layer][name][()])
            for name in _names(group[layer], "weight_names")
        ]
        for layer in _names(group, "layer_names")
    }
    return {layer: weights for layer, weights in found.items() if weights}


def _names(group: Any, key: str) -> list[str]:
    chunks = (
        [key] if key in group.attrs else [f"{key}{n}" for n in range(len(group.attrs))]
    )
    return [as_text(name) for chunk in chunks for name in group.attrs.get(chunk, ())]


def _named(path: Path, graph: Graph, groups: dict[str, list[StoredWeight]]) -> Weights:
    weights: Weights = {}
    for layer in layers_of(graph.nodes):
        inner, group = inner_graph(layer), groups.get(layer.saved_name)
        if inner and group:
            weights |= _by_scope(path, inner, group)
        elif inner:  # Keras 1 saved the layers of a nested Sequential as its parent's.
            weights |= _named(path, inner, groups)
        elif group:
            weights[layer] = group
    return weights


def _by_scope(path: Path, graph: Graph, stored: Iterable[StoredWeight]) -> Weights:
    """Sort weights that are in one list by the layer's name in theirs."""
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


def _datasets(file: Any) -> dict[tuple[str, ...], Array]:
    found = {}

    def visit(name: str, item: Any) -> None:
        # Keras 2 wrote backslashes on Windows, and for a time another name for `layers`.
        path = name.replace("\\", "/").replace(
            "_layer_checkpoint_dependencies", "layers"
        )
        if isinstance(item, h5py.Dataset) and path.startswith("layers/"):
            found[tuple(part.lstrip("_") for part in path.split("/"))] = item[()]

    file.visititems(visit)
    return found


def _numbered(
    datasets: dict[tuple[str, ...], Array], read: ParsedModel, graph: Graph
) -> Weights:
    """Read the .keras layout, in which layers go by their class and a count."""
    groups: dict[str, dict[tuple[str, ...], Array]] = {}
    for path, value in datasets.items():
        if "layers" in path:
            name, *rest = path[path.index("layers") + 1 :]
            groups.setdefault(name, {})[tuple(rest)] = value
    weights: Weights = {}
    for name, layer in _by_class(read.saved_layers[graph]).items():
        group = groups.get(name, {})
        if inner := inner_graph(layer):
            weights |= _numbered(group, read, inner)
        elif group:
            cells = _by_class(x for x in wrapped(layer) if x.type.endswith("Cell"))
            ranks = {part: rank for rank, part in enumerate(["vars", *_PARTS, *cells])}
            order = {
                p: [(ranks.get(x, len(ranks)), len(x), x) for x in p] for p in group
            }
            paths = sorted(group, key=order.__getitem__)
            weights[layer] = [
                StoredWeight("/".join(path), group[path]) for path in paths
            ]
    return weights


def _by_class(layers: Iterable[Layer]) -> dict[str, Layer]:
    found = {}
    counts: Counter[str] = Counter()
    for layer in layers:
        stem = to_snake_case(layer.saved_class.rpartition(">")[2])
        found[f"{stem}_{counts[stem]}" if counts[stem] else stem] = layer
        counts[stem] += 1
    return found


def _tfjs_weights(path: Path) -> list[StoredWeight] | None:
    """Return None unless the shards that the file lists are beside it."""
    weights = []
    for group in json.loads(path.read_bytes()).get("weightsManifest") or ():
        shards = [path.with_name(Path(name).name) for name in group["paths"]]
        if not all(shard.is_file() for shard in shards):
            return None
        content, offset = b"".join(shard.read_bytes() for shard in shards), 0
        for entry in group["weights"]:
            packing = entry.get("quantization") or {}
            dtype = np.dtype(packing.get("dtype", entry["dtype"])).newbyteorder("<")
            count = math.prod(entry["shape"])
            if offset + count * dtype.itemsize > len(content):
                raise refusal(shards[-1], "the file is damaged or cut short")
            value = np.frombuffer(content, dtype, count, offset).astype(entry["dtype"])
            offset += count * dtype.itemsize
            if "scale" in packing:
                value = value * packing["scale"] + packing["min"]
            weights.append(StoredWeight(entry["name"], value.reshape(entry["shape"])))
    return weights or None
