"""Reads the config of a Keras 2 SavedModel folder."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PureWindowsPath

from codegen.importer.readers.config_objects import (
    Entry,
    names_vocabulary_file,
)
from codegen.importer.readers.saved_objects import (
    GRAPH_FILE,
    METADATA_FILE,
    ROOT,
    SavedObjects,
    reading,
)
from codegen.importer.readers.source import Source, as_source, check_size, refusal
from codegen.importer.readers.vocabularies import fill, lacks_vocabulary


def folder_of(path: Path) -> Path | None:
    """Return the SavedModel that `path` is, or is a file of."""
    if path.name in (GRAPH_FILE, METADATA_FILE) and path.is_file():
        return path.parent
    has_part = any((path / name).exists() for name in (GRAPH_FILE, METADATA_FILE))
    return path if has_part else None


def read_config(folder: Path) -> Source:
    if not (folder / METADATA_FILE).exists():
        raise refusal(
            folder,
            f"this SavedModel has no {METADATA_FILE}, so it has no Keras layers to read",
            "`model.export` and `tf.saved_model.save` write none, nor did TensorFlow "
            "before 2.5; save the Keras model itself, with `model.save('model.keras')`",
        )
    objects = SavedObjects(folder)
    about = objects.metadata[ROOT]
    model = {"class_name": about.get("class_name"), "config": about.get("config", {})}
    said = {key: about.get(key) for key in ("keras_version", "training_config")}
    source = as_source(folder, "saved_model", model, said)
    with reading(folder / GRAPH_FILE):
        layers = list(_with_objects(source.entry, ROOT, objects))
        holders = Counter(node for _, node in layers)
        for entry, node in layers:
            # A custom layer's config may lack its name, by which its weights are found.
            entry["config"].setdefault("name", objects.name(node))
            entry.pop("shared_object_id", None)
            if holders[node] > 1:
                entry["shared_object_id"] = node
            if lacks_vocabulary(entry):
                fill(
                    entry, objects.vocabulary(node), partial(objects.idf_weights, node)
                )
            elif names_vocabulary_file(entry):
                _fill_from_asset(entry, folder)
            elif entry["class_name"] == "Discretization":
                given = entry["config"].get("bin_boundaries")
                entry["config"]["bin_boundaries"] = given or objects.boundaries(node)
    return source


def _fill_from_asset(entry: Entry, folder: Path) -> None:
    """The config names the file where it was; the folder has a copy."""
    name = PureWindowsPath(entry["config"]["vocabulary"]).name
    if (file := folder / "assets" / name).is_file() and not file.is_symlink():
        with reading(file):
            check_size(file, file.stat().st_size)
            words = file.read_bytes().splitlines()
            convert = int if entry["class_name"] == "IntegerLookup" else bytes.decode
            entry["config"]["vocabulary"] = [convert(word) for word in words]


def _with_objects(
    model: Entry, node: int, objects: SavedObjects
) -> Iterator[tuple[Entry, int]]:
    """Yield the layers of a model and of the models in it, each with its object."""
    match model:
        case {"config": {"layer": dict(wrapped)}}:
            yield from _with_objects(wrapped, node, objects)
        case {"class_name": kind, "config": {"layers": [dict(), *_] as entries}}:
            entries = [x for x in entries if x["class_name"] != "InputLayer"]
            nodes = [
                child
                for child in objects.layers(node)
                if objects.metadata[child].get("class_name") != "InputLayer"
            ]
            if kind != "Sequential":
                if "input_layers" not in model["config"]:  # A subclass's own argument.
                    return
                by_name = {objects.name(child): child for child in nodes}
                nodes = [by_name[entry["name"]] for entry in entries]
            if len(nodes) != len(entries):
                raise ValueError(f"its layers are not those of {METADATA_FILE}")
            for entry, child in zip(entries, nodes, strict=True):
                yield entry, child
                yield from _with_objects(entry, child, objects)
