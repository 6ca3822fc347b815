"""Finds the objects that Keras would make in loading a config."""

from collections.abc import Container, Iterator
from typing import Any

# Loading one of these runs code from the file, or opens another file.
UNSAFE = ("__lambda__", "FlaxLayer", "JaxLayer", "TFSMLayer", "TorchModuleWrapper")


def objects_in(
    value: Any, skipped: Container[str] = ("compile_config",)
) -> Iterator[dict[str, Any]]:
    """Yield everything in a config that has a class, apart from what is under those keys."""
    if isinstance(value, dict):
        if isinstance(value.get("class_name"), str):
            yield value
        value = [item for key, item in value.items() if key not in skipped]
    for item in value if isinstance(value, list) else ():
        yield from objects_in(item, skipped)
