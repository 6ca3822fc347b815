"""Puts the vocabulary that a layer learned with `adapt` into its config."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from codegen.importer.readers.keras_groups import group_names

LOOKUPS = ("IntegerLookup", "StringLookup", "TextVectorization")


def lacks_vocabulary(entry: Any) -> bool:
    match entry:
        case {"class_name": str(kind), "config": dict(config)} if kind in LOOKUPS:
            return not config.get("vocabulary")
    return False


def fill(
    entry: dict[str, Any],
    tokens: list[Any],
    idf_weights: Callable[[], Sequence[float]],
) -> None:
    """`tokens` are without the special ones. `idf_weights` gives one for each index.

    The config stays as it is unless all that the layer needs is there.
    """
    config = entry["config"]
    if tokens and config.get("output_mode") == "tf_idf":
        # The index of unknown tokens has a weight too.
        tokens = [*_special_tokens(entry), *tokens]
        weights = idf_weights()[: len(tokens)]
        if len(weights) < len(tokens):
            return
        config["idf_weights"] = [float(f"{weight:.8g}") for weight in weights]
    config["vocabulary"] = tokens or None


def _special_tokens(entry: dict[str, Any]) -> list[Any]:
    """Return the tokens that the layer puts before its vocabulary."""
    config = entry["config"]
    if entry["class_name"] == "TextVectorization":
        config = config | {"mask_token": "", "oov_token": "[UNK]"}
    has_mask = (
        config.get("mask_token") is not None and config.get("output_mode") == "int"
    )
    masks = [config["mask_token"]] if has_mask else []
    return masks + [config.get("oov_token")] * int(config.get("num_oov_indices", 1))


def _adapted(entry: Any, folder: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each layer that lacks its vocabulary, after its folder in a .keras file."""
    match entry:
        case {"config": {"layers": list(layers)}}:
            entries = [layer for layer in layers if isinstance(layer, dict)]
            names = group_names(str(layer.get("class_name")) for layer in entries)
            for name, layer in zip(names, entries, strict=True):
                yield from _adapted(layer, f"{folder}layers/{name}/")
        case _ if lacks_vocabulary(entry):
            yield folder, entry


def fill_from_files(
    entry: Any, files: Mapping[str, bytes], read_weight: Callable[[str], list[float]]
) -> None:
    """`files` are those of a .keras file. `read_weight` takes a path in its weights."""
    for folder, layer in _adapted(entry):
        text = files.get(f"assets/{folder}vocabulary.txt", b"").decode(errors="replace")
        # `splitlines` would also split at characters that a token may have.
        lines = re.split(r"\r?\n", text)
        # A token with a line break in it would shift all those after it.
        if len(lines) != (layer["config"].get("vocabulary_size") or len(lines)):
            continue
        tokens: list[Any] = lines[len(_special_tokens(layer)) :] if text else []
        if layer["class_name"] == "IntegerLookup":
            if not all(token.removeprefix("-").isdecimal() for token in tokens):
                continue
            tokens = [int(token) for token in tokens]
        fill(layer, tokens, partial(read_weight, f"{folder}vars/idf_weights"))


def fill_from_model(entry: Any, model: Any) -> None:
    layers = list(model._flatten_layers())
    for _, layer in _adapted(entry):
        found = [one for one in layers if one.name == layer["config"]["name"]]
        if len(found) == 1 and found[0].vocabulary_size():
            tokens = found[0].get_vocabulary(include_special_tokens=False)
            convert = int if layer["class_name"] == "IntegerLookup" else str
            fill(layer, [*map(convert, tokens)], partial(_idf_weights, found[0]))


def _idf_weights(layer: Any) -> list[float]:
    lookup = getattr(layer, "_lookup_layer", layer)
    return list(lookup.idf_weights_const.numpy().tolist())
