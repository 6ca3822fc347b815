"""Finds the objects that Keras would make in loading a config."""

from collections.abc import Container, Iterator
from typing import Any

# An object in a config, with its `class_name` and its own `config`.
Entry = dict[str, Any]

# Loading one of these runs code from the file, or opens another file.
UNSAFE = ("__lambda__", "FlaxLayer", "JaxLayer", "TFSMLayer", "TorchModuleWrapper")


def objects_in(
    value: Any, skipped: Container[str] = ("compile_config",)
) -> Iterator[Entry]:
    """Yield everything in a config that has a class, apart from what is under those keys."""
    if isinstance(value, dict):
        if isinstance(value.get("class_name"), str):
            yield value
        value = [item for key, item in value.items() if key not in skipped]
    for item in value if isinstance(value, list) else ():
        yield from objects_in(item, skipped)


def class_of(entry: Entry) -> str:
    """Return the class's name without the package under which it was registered."""
    return str(entry["class_name"]).rpartition(">")[2]


def names_vocabulary_file(entry: Entry) -> bool:
    config = entry.get("config")
    return isinstance(config, dict) and isinstance(config.get("vocabulary"), str)
