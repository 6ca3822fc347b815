"""Sees through the helper classes that generated code puts around Keras' layers."""

from typing import Any

from codegen.importer.readers.config_objects import Entry


def without_helper(entry: Entry, model_name: object) -> tuple[Entry, dict[str, Any]]:
    """Return the entry of the plain layer, and what the helper adds to its call.

    A generated package registers its helpers under its model's name.
    """
    kind, config = entry["class_name"], entry["config"]
    is_helper = str(entry.get("module")).endswith(("._support", ".helpers"))
    if not is_helper or entry.get("registered_name") != f"{model_name}>{kind}":
        return entry, {}
    if kind != "Pinned":
        return entry | {"module": "keras.layers", "registered_name": None}, {}
    inner, _ = without_helper(config["layer"], model_name)
    return inner | {"name": config["name"]}, {"training": config["mode"]}


def without_helpers(value: Any) -> Any:
    """Return a config with a plain layer in place of every helper in it, of any package."""
    if isinstance(value, list):
        return [without_helpers(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "class_name" in value and "config" in value:
        package = str(value.get("registered_name")).partition(">")[0]
        value, _ = without_helper(value, package)
    return {key: without_helpers(item) for key, item in value.items()}
