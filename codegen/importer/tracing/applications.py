"""Recognises a model of `keras.applications`, which a spec names in one step."""

import inspect
import re
from functools import lru_cache
from typing import Any

import keras

from codegen.catalog import lookup
from codegen.importer.tracing.configs import unnoticed
from codegen.importer.tracing.layer_kinds import is_container

_FEWEST_LAYERS = 15
_NAMES = [name for name in lookup.names("application") if "." not in name]
_POOLINGS = {
    keras.layers.GlobalAveragePooling2D: "avg",
    keras.layers.GlobalMaxPooling2D: "max",
}


def application_of(model: Any) -> tuple[str, dict[str, Any]] | None:
    """Return the path and the arguments that give the same layers, if there are any."""
    if not (is_container(model) and isinstance(model, keras.Function)):
        return None
    is_uniform = len({layer.trainable for layer in model.layers if layer.weights}) == 1
    if len(model.layers) < _FEWEST_LAYERS or not is_uniform or len(model.inputs) > 1:
        return None
    stem = re.sub(r"[^a-z\d]", "", model.name.lower())
    names = [name for name in _NAMES if stem.startswith(name.lower())]
    names = sorted(names, key=len)[-1:] or _by_size(model)
    for name in names:
        function = getattr(keras.applications, name, None)
        arguments = function and _arguments(
            model, inspect.signature(function).parameters
        )
        if arguments and _built_outline(function, tuple(arguments.items())) == _outline(
            model
        ):
            shape = list(arguments["input_shape"])
            return f"keras.applications.{name}", arguments | {"input_shape": shape}
    return None


def _by_size(model: Any) -> list[str]:
    """Return the applications whose backbone has as many parameters as the model."""
    count = model.count_params()
    alphas = (1.0, _alpha(model))
    return [
        name
        for name in _NAMES
        if any((lookup.backbone(name, x) or {}).get("params") == count for x in alphas)
    ]


def _alpha(model: Any) -> float:
    if found := re.search(r"_(\d\.\d+)_", model.name):
        return float(found[1])
    first = next((x for x in model.layers if isinstance(x, keras.layers.Conv2D)), None)
    return float(first.filters / 32) if first else 1.0


def _arguments(model: Any, parameters: Any) -> dict[str, Any]:
    last = model.layers[-1]
    has_top = len(model.output_shape) == 2 and type(last) not in _POOLINGS
    guesses = {
        "alpha": 1.0 if "minimalistic" in parameters else _alpha(model),
        "include_top": has_top,
        "pooling": _POOLINGS.get(type(last)),
        "classes": model.output_shape[-1] if has_top else 1000,
    }
    changed = {
        k: v
        for k, v in guesses.items()
        if k in parameters and v != parameters[k].default
    }
    return {"input_shape": tuple(model.input_shape[1:]), **changed, "weights": None}


@lru_cache(maxsize=4)
def _built_outline(function: Any, arguments: tuple[tuple[str, Any], ...]) -> Any:
    try:
        with unnoticed():
            return _outline(function(**dict(arguments)))
    except ValueError:  # It does not take these arguments.
        return None


def _outline(model: Any) -> list[Any]:
    """Return each operation's class and settings, without what differs between two builds."""
    ignored = ("name", "trainable")
    return [
        (type(op), repr({k: v for k, v in op.get_config().items() if k not in ignored}))
        for op in model.operations
        if not isinstance(op, keras.Model)
    ]
