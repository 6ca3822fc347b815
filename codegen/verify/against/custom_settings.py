"""Compares the saved arguments of custom layers with those of the user's classes."""

import inspect
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from codegen.importer.config.upgrade import InexpressibleError, plain
from codegen.importer.graph import Layer
from codegen.importer.readers.config_objects import Entry, class_of, objects_in
from codegen.importer.readers.source import Source
from codegen.verify.against.original import Original
from codegen.verify.against.pairing import Pairing
from codegen.verify.against.spec_model import SpecModel
from codegen.verify.checks.layer_settings import check_same_settings
from codegen.verify.subject import all_layers

_OF_EVERY_LAYER = {"name", "trainable", "dtype", "batch_input_shape", "input_dtype"}


def check_custom_layers(
    source: Source, pairing: Pairing, target: SpecModel, classes: Mapping[str, type]
) -> set[Layer]:
    """Return the layers of which every argument was compared. `classes` are the user's."""
    entries: dict[tuple[str, Any], list[Entry]] = {}
    for entry in objects_in(source.entry):
        if isinstance(config := entry.get("config"), dict):
            name = entry.get("name") or config.get("name")
            entries.setdefault((entry["class_name"], str(name)), []).append(entry)
    written = {node.name: node.arguments for node in target.trace.nodes}
    compared = set()
    for saved, name in pairing.names.items():
        found = entries.get((saved.saved_class, saved.saved_name))
        if not saved.todo or not found or name not in target.all_layers:
            continue
        # Nested models may each have a layer of this name; they are read in order.
        namesakes = [x for x in pairing.layers if x.saved_name == saved.saved_name]
        entry = found[namesakes.index(saved) if len(found) == len(namesakes) else 0]
        is_whole = [
            _check(name, part, layer, written.get(name, {}))
            for part, layer in _parts(entry, target.all_layers[name], classes)
        ]
        if is_whole and all(is_whole):
            compared.add(saved)
    return compared


def _parts(
    entry: Entry, layer: Any, classes: Mapping[str, type]
) -> Iterator[tuple[Entry, Any]]:
    """Pair the layer with its config, or else the custom layers that it wraps."""
    if type(layer) in classes.values():
        yield entry, layer
        return
    for name, kind in classes.items():
        saved = (x for x in objects_in(entry["config"]) if class_of(x) == name)
        made = (x for x in all_layers(layer) if type(x) is kind)
        yield from zip(saved, made, strict=False)


def _check(name: str, entry: Entry, layer: Any, written: Mapping[str, Any]) -> bool:
    is_lambda = class_of(entry) == "Lambda"
    config = entry["config"].get("arguments") or {} if is_lambda else entry["config"]
    saved = Layer(type(layer).__name__, _plain_settings(config))
    # A config may leave out what was not passed.
    parameters = inspect.signature(type(layer).__init__).parameters.values()
    made = {x.name: x.default for x in parameters if isinstance(x.default, int | float)}
    made |= written
    with suppress(NotImplementedError):
        made |= layer.get_config()
    ours = _plain_settings(made)
    # The class may save a value in another spelling than it was given.
    ours |= {
        key: value
        for key, value in _plain_settings(written).items()
        if saved.arguments.get(key) == value
    }
    layers = {Original.NAME: saved, "the spec": replace(saved, arguments=ours)}
    check_same_settings(name, layers)
    shared = saved.arguments.keys() & ours.keys()
    return not is_lambda and config.keys() - _OF_EVERY_LAYER <= shared


def _plain_settings(config: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out Keras objects, which each version saves in its own way."""
    settings = {}
    for key, value in config.items():
        with suppress(InexpressibleError):
            if key not in _OF_EVERY_LAYER:
                settings[key] = plain(value)
    return settings
