"""Applies the table of differences to the arguments of a saved layer or object."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.signature import Family, Signature
from codegen.importer.config import differences
from codegen.importer.config.differences import UpgradeRule
from codegen.importer.graph import Layer
from codegen.importer.readers.json_values import Array

_KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow", "builtins")


class InexpressibleError(Exception):
    """A spec cannot express this. The message is a clause that says why."""


@dataclass(slots=True)
class Upgraded:
    name: str
    arguments: dict[str, Any]
    call: dict[str, Any] = field(default_factory=dict)
    cautions: list[str] = field(default_factory=list)
    # Arguments at a value that has no equivalent.
    lost: list[str] = field(default_factory=list)


def upgrade(
    name: str,
    config: dict[str, Any],
    changes: Iterable[UpgradeRule],
    version: tuple[int, int],
) -> Upgraded:
    upgraded = Upgraded(name, dict(config))
    for change in changes:
        if version <= change.until and _matches(upgraded.name, change.classes):
            _apply(change, upgraded)
    return upgraded


@cache
def _matches(name: str, globs: str) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs.split())


def _apply(change: UpgradeRule, upgraded: Upgraded) -> None:
    upgraded.name = change.becomes or upgraded.name
    arguments = {change.renamed.get(k, k): v for k, v in upgraded.arguments.items()}
    for new, parts in change.joined.items():
        arguments[new] = [arguments.pop(part) for part in parts]
    for key, spellings in change.respelled.items():
        if isinstance(old := arguments.get(key), str):
            arguments[key] = spellings.get(old, old)
    if change.caution:
        key, harmless, text = change.caution
        if arguments.get(key, harmless) != harmless:
            upgraded.cautions.append(f"`{key}={arguments[key]!r}` {text}")
    for key in change.dropped:
        arguments.pop(key, None)
    for key, harmless in change.only.items():
        if (value := arguments.pop(key, None)) not in (None, harmless):
            upgraded.lost.append(f"{key}={value!r}")
    for old, new in change.to_call.items():
        if value := arguments.pop(old, None):
            upgraded.call[new] = value
    upgraded.arguments = {**change.absent, **arguments}


def is_foreign(entry: dict[str, Any]) -> bool:
    """Whether the file says that a class or function is not Keras' own."""
    module = entry.get("module")
    if isinstance(module, str):
        return module.partition(".")[0] not in _KERAS_PACKAGES
    return ">" in str(entry.get("registered_name"))


def find_exactly(family: Family, name: str) -> Signature | None:
    """Look a name up in its own letter case: a user's `RELU` is not Keras' `ReLU`."""
    signature = lookup.find(family, name)
    if signature and name in (signature.name, *signature.aliases):
        return signature
    return None


def plain(value: Any) -> Any:
    """Return a plain value as a spec holds it. Keras objects are refused."""
    if isinstance(value, Array):
        return plain(value.value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        if "class_name" in value:
            raise InexpressibleError(f"it takes a `{value['class_name']}` object")
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, float) and math.isnan(value):
        raise InexpressibleError("it takes NaN")
    if value is None or isinstance(value, bool | int | float | str):
        return value
    raise InexpressibleError(f"it takes a `{type(value).__name__}`")


def keras_object(family: Family, saved: Any, version: tuple[int, int]) -> Any:
    """Return an initializer, activation, loss or the like, in its shortest form."""
    if isinstance(saved, list):
        return [keras_object(family, item, version) for item in saved]
    if isinstance(saved, str):
        return _named(family, saved, version)
    if not isinstance(saved, dict):
        return plain(saved)
    if "class_name" not in saved:  # Keras 1 has no `config`, and the class as `name`.
        saved = {"class_name": saved.get("name"), "config": saved}
    name, config = str(saved["class_name"]), saved.get("config")
    if is_foreign(saved):
        shown = config if name == "function" else name
        raise InexpressibleError(f"its {family} `{shown}` is not one of Keras'")
    if name == "function":
        return _named(family, str(config), version)
    if family == "optimizer":  # Keras 2.11 to 2.15 registered their own.
        name = name.removeprefix("Custom>")
    if name == "MeanMetricWrapper" and isinstance(config, dict):
        return keras_object(family, config.get("fn"), version)
    upgraded = upgrade(name, config or {}, differences.OBJECT_CHANGES, version)
    signature = find_exactly(family, upgraded.name)
    if signature is None:
        raise InexpressibleError(f"its {family} `{name}` is not one of Keras 3's")
    arguments = {}
    for key, value in upgraded.arguments.items():
        if argument := signature.arguments.get(key):
            nested = argument.family and isinstance(value, dict)
            if argument.family and nested:
                arguments[key] = keras_object(argument.family, value, version)
            elif argument.required or plain(value) != plain(argument.default):
                arguments[key] = plain(value)
        elif value is not None:
            upgraded.lost.append(f"{key}={value!r}")
    if upgraded.lost:
        raise InexpressibleError(f"Keras 3's {name} has no `{upgraded.lost[0]}`")
    return _briefest(signature, arguments)


def _named(family: Family, name: str, version: tuple[int, int]) -> Any:
    until, meaning = differences.OLD_MEANINGS.get((family, name), ((0, 0), None))
    if version <= until:
        return Layer(meaning) if isinstance(meaning, str) else meaning
    if not lookup.is_string_name(family, name):
        raise InexpressibleError(f"its {family} `{name}` is not one of Keras 3's")
    if family == "initializer":
        return differences.INITIALIZER_ALIASES.get(name, name)
    return name


def _briefest(signature: Signature, arguments: dict[str, Any]) -> Any:
    name = signature.name
    if name == "VarianceScaling" and arguments.keys() <= {
        "scale",
        "mode",
        "distribution",
    }:
        scaling = (
            arguments.get("scale", 1),
            arguments.get("mode", "fan_in"),
            arguments.get("distribution", "truncated_normal"),
        )
        if scaling in differences.NAMED_SCALINGS:
            return differences.NAMED_SCALINGS[scaling]
    if name == "L1L2" and len(arguments) < 2:
        return {key.upper(): value for key, value in arguments.items()} or None
    if name in ("L1", "L2", "Constant"):
        (key, argument), *_ = signature.arguments.items()
        value = arguments.get(key, argument.default)
        return {name: value}
    if not arguments:
        for text in lookup.string_names(signature.family):
            is_class = signature.family not in ("loss", "metric")
            if is_class and text.replace("_", "") == name.lower():
                return text
    return {name: arguments}
