"""Rebuilds a saved model with classes from the modules that the user names, and no others."""

import inspect
import re
import textwrap
from types import ModuleType
from typing import Any

import keras

from codegen.catalog import lookup
from codegen.findings import shortened
from codegen.importer.readers import hdf5, keras_file
from codegen.importer.readers.config_objects import (
    UNSAFE,
    names_vocabulary_file,
    objects_in,
)
from codegen.importer.readers.keras_errors import root_cause
from codegen.importer.readers.source import Source, refusal

# Other modules of Keras hold functions such as `get_file`.
_KERAS_MODULES = re.compile(
    r"builtins|keras|keras(\.src)?\.(activations|applications|backend|constraints"
    r"|dtype_policies|initializers|layers|losses|metrics|models|ops|optimizers"
    r"|regularizers)(\.\w+)*"
)


def defined_in(modules: list[ModuleType]) -> dict[str, Any]:
    """Return the modules' classes, and their own functions, by name and registered name."""
    found = {}
    for module in reversed(modules):
        for name, thing in vars(module).items():
            home = str(getattr(thing, "__module__", ""))
            is_own_function = inspect.isfunction(thing) and home == module.__name__
            is_saveable = inspect.isclass(thing) and hasattr(thing, "get_config")
            if is_own_function or (is_saveable and not home.startswith("keras.")):
                found[name] = found[keras.saving.get_registered_name(thing)] = thing
    return found


def own_layers(source: Source, modules: list[ModuleType]) -> dict[str, str]:
    """Return a dotted path for each class of layer that the file has and a module defines."""
    names = {_name(entry) for entry in objects_in(source.entry["config"])}
    return {
        name: f"{module.__name__}.{name}"
        for module in reversed(modules)
        for name, thing in defined_in([module]).items()
        if name in names and inspect.isclass(thing) and issubclass(thing, keras.Layer)
    }


def rebuilt(source: Source, modules: list[ModuleType]) -> Any:
    """Return the model that a file holds, with its weights if it has any."""
    objects = defined_in(modules)
    # Keras compiles a nested model again, though not the outer one.
    top = {key: value for key, value in source.entry.items() if key != "compile_config"}
    for entry in objects_in(top, skipped=()):
        _check(entry, objects, source)
    # Opening them refuses links to other files, and data that unpacks to a huge size.
    if opener := {"h5": hdf5.open_checked, "keras": keras_file.open_weights}.get(
        source.form
    ):
        with opener(source.path):
            pass
    try:
        if source.form in ("h5", "keras"):
            return keras.saving.load_model(source.path, objects, compile=False)
        config = source.encoded | {"compile_config": None}
        return keras.saving.deserialize_keras_object(config, objects)
    except Exception as error:
        reason = root_cause(error)
        said = textwrap.shorten(str(reason), 300)
        message = f"Keras cannot rebuild the model: {type(reason).__name__}: {said}"
        raise refusal(source.path, message) from error


def _name(entry: dict[str, Any]) -> str:
    is_function = entry["class_name"] == "function"
    return str(entry.get("config") if is_function else entry["class_name"]).rpartition(
        ">"
    )[2]


def _check(entry: dict[str, Any], objects: dict[str, Any], source: Source) -> None:
    """Refuse what Keras would import, run or open to rebuild this entry."""
    name, module, config = _name(entry), entry.get("module"), entry.get("config")
    config = config if isinstance(config, dict) else {}
    has_bytecode = name == "Lambda" and not isinstance(config.get("function"), dict)
    if name in UNSAFE or has_bytecode or names_vocabulary_file(entry):
        what = "Lambda" if name == "__lambda__" else name
        help = (
            "import the code that builds the model, or import the file without --module"
        )
        raise refusal(
            source.path,
            f"rebuilding its {what} would run code or open a file that it names",
            help,
        )
    is_function = entry["class_name"] == "function"
    registered = entry.get("config" if is_function else "registered_name")
    if str(registered or entry["class_name"]) in objects:
        return
    is_known = (
        not is_function
        or lookup.is_string_name("activation", name)
        or lookup.find("op", name)
    )
    if not is_known or not _KERAS_MODULES.fullmatch(str(module or "keras")):
        origin = f"; the file says that it was in `{shortened(str(module))}`" * (
            module not in (None, "builtins")
        )
        help = f"name the module that defines it with --module{origin}"
        raise refusal(
            source.path, f"none of the modules defines `{shortened(name)}`", help
        )
