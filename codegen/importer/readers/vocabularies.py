"""Puts the vocabulary that a layer learned with `adapt` into its config."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from codegen.spec.default_names import snake_case

_LOOKUPS = ("IntegerLookup", "StringLookup", "TextVectorization")


def lacks_vocabulary(entry: Any) -> bool:
    match entry:
        case {"class_name": str(kind), "config": dict(config)} if kind in _LOOKUPS:
            # With `tf_idf` the layer would need its weights too.
            return (
                not config.get("vocabulary") and config.get("output_mode") != "tf_idf"
            )
    return False


def _adapted(
    entry: Any, folder: str = "assets"
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each such layer, after the file that a .keras archive has for it."""
    match entry:
        case {"config": {"layers": list(layers)}}:
            counts: Counter[str] = Counter()
            for layer in layers:
                stem = snake_case(
                    str(isinstance(layer, dict) and layer.get("class_name"))
                )
                suffix = f"_{counts[stem]}" if counts[stem] else ""
                counts[stem] += 1
                yield from _adapted(layer, f"{folder}/layers/{stem}{suffix}")
        case _ if lacks_vocabulary(entry):
            yield f"{folder}/vocabulary.txt", entry


def fill_from_files(entry: Any, files: Mapping[str, bytes]) -> None:
    for name, layer in _adapted(entry):
        config, kind = layer["config"], layer["class_name"]
        words = files.get(name, b"").decode(errors="replace").splitlines()
        if kind == "TextVectorization":
            special = {"", "[UNK]"}
        else:
            special = {str(config.get("mask_token")), str(config.get("oov_token"))}
            special -= {"None"} if config.get("mask_token") is None else set()
        words = [word for word in words if word not in special]
        if kind != "IntegerLookup":
            config["vocabulary"] = words or None
        elif all(word.removeprefix("-").isdecimal() for word in words):
            config["vocabulary"] = [int(word) for word in words] or None


def fill_from_model(entry: Any, model: Any) -> None:
    layers = list(model._flatten_layers())
    for _, layer in _adapted(entry):
        found = [one for one in layers if one.name == layer["config"]["name"]]
        if len(found) == 1 and found[0].vocabulary_size():
            words = found[0].get_vocabulary(include_special_tokens=False)
            convert = int if layer["class_name"] == "IntegerLookup" else str
            layer["config"]["vocabulary"] = [convert(word) for word in words] or None
