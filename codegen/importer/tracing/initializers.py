"""Finds out how the weights of a live layer started, by making a second layer."""

import inspect
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import keras
import numpy as np
from keras.src.backend import Variable

from codegen.catalog.signature import Family
from codegen.importer.config.upgrade import InexpressibleError, keras_object
from codegen.importer.tracing import hooks
from codegen.importer.tracing.configs import (
    constructor_arguments,
    source_for,
    unnoticed,
)
from codegen.importer.tracing.constants import MOST_VALUES, plain_values
from codegen.importer.tracing.layer_kinds import (
    own_weights,
)
from codegen.importer.tracing.names import paths_from


def initializers_of(layer: Any) -> dict[int, Any]:
    """Return the initializer of each of a layer's own weights, by id, where it is found.

    Keras forgets them, so a second layer is made, and watched.
    """
    made: dict[int, Any] = {}

    def noting(
        original: Any, weight: Any, initializer: Any, *args: Any, **kwargs: Any
    ) -> None:
        made[id(weight)] = initializer
        original(weight, initializer, *args, **kwargs)

    try:
        with unnoticed(), hooks.diverted_method(Variable, "__init__", noting):
            twin = _twin(layer, own_weights)
    except Exception:
        return {}
    found = _for_original(made, twin, layer)
    return {id(w): found[id(w)] for w in own_weights(layer) if id(w) in found}


def assigned_at_start(layer: Any) -> dict[int, Any]:
    """Return the values that a layer's `__init__` and `build` assign, by the weight's id."""
    methods = (inspect.unwrap(getattr(type(layer), x)) for x in ("__init__", "build"))
    names = (name for method in methods for name in method.__code__.co_names)
    if not any(name.startswith(("assign", "set_weights")) for name in names):
        return {}
    assigned: dict[int, Any] = {}

    def noting(original: Any, weight: Any, value: Any) -> Any:
        result = original(weight, value)
        assigned[id(weight)] = keras.ops.convert_to_numpy(weight)
        return result

    try:
        with unnoticed(), hooks.diverted_method(Variable, "assign", noting):
            twin = _twin(layer, attrgetter("weights"))
    except Exception:
        return {}
    return _for_original(assigned, twin, layer)


def _for_original(values: dict[int, Any], twin: Any, layer: Any) -> dict[int, Any]:
    """`values` are by the ids of the twin's weights. Return them by those of the layer's."""
    by_path = {
        path: values[key] for key, path in paths_from(twin).items() if key in values
    }
    paths = paths_from(layer).items()
    return {key: by_path[path] for key, path in paths if path and path in by_path}


def _twin(layer: Any, weights_of: Callable[[Any], list[Any]]) -> Any:
    """It is built if it would otherwise lack some of those weights."""
    arguments = constructor_arguments(layer)
    parameters = inspect.signature(type(layer).__init__).parameters
    if any("init" in name and name not in arguments for name in parameters):
        raise LookupError("the layer did not keep the initializer that it was given")
    try:
        twin = type(layer)(**arguments)
    except Exception:
        twin = type(layer).from_config(layer.get_config())
    if len(weights_of(twin)) < len(weights_of(layer)):
        twin.build(**layer._build_shapes_dict)
    return twin


def weight_object(family: Family, thing: Any) -> Any:
    """Return an initializer, regularizer or constraint as a spec writes it."""
    if family == "initializer":
        if isinstance(thing, keras.initializers.Constant):
            return constant_initializer(thing.value)
        if not callable(thing) and not isinstance(thing, str):
            return constant_initializer(thing)
        thing = keras.initializers.get(thing)
    try:
        saved = keras.saving.serialize_keras_object(thing)
    except (NotImplementedError, TypeError) as error:
        raise InexpressibleError(f"its {family} is not one of Keras'") from error
    source = source_for(family, saved)
    return keras_object(family, source.entry, source.version)


def constant_initializer(value: Any) -> Any:
    array = np.asarray(keras.ops.convert_to_numpy(value))
    if (array == array.flat[0]).all():
        number = plain_values(array.flat[0])
        return {0: "zeros", 1: "ones"}.get(number) or {"Constant": {"value": number}}
    if array.size > MOST_VALUES // 5:
        raise InexpressibleError("it starts from an array")
    return {"Constant": {"value": plain_values(array)}}
