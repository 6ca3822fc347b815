"""Reads how a live layer was made."""

import inspect
import random
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn

import keras
import numpy as np
from keras.src.backend import Variable
from keras.src.backend.common import global_state

from codegen.findings import shortened
from codegen.importer.config.generated_helpers import without_helpers
from codegen.importer.config.layers import Translator
from codegen.importer.config.upgrade import InexpressibleError
from codegen.importer.graph import Layer
from codegen.importer.readers.source import Source, as_source
from codegen.importer.readers.vocabularies import fill_from_model
from codegen.importer.tracing import hooks
from codegen.importer.tracing.layer_kinds import (
    extended_class,
    is_split_activation,
    stock_class,
    wrapped_code,
)
from codegen.importer.tracing.trace import Node
from codegen.importer.writer.arguments import stated_arguments


def source_for(name: str, entry: dict[str, Any]) -> Source:
    return as_source(Path(name), "live", entry, {"keras_version": keras.version()})


def _no_models(_: Any) -> NoReturn:
    raise InexpressibleError("it wraps a model")


def stock_layer(layer: Any, rank: int) -> Layer:
    """Return one of Keras' layers as the importer knows it, less the code that it wraps."""
    base = stock_class(layer) or extended_class(layer)
    assert base
    with ExitStack() as stack:
        if is_split_activation(layer):
            linear = keras.activations.linear
            stack.enter_context(hooks.replaced(layer, "activation", linear))
        for holder, key in wrapped_code(layer):
            placeholder = keras.layers.SimpleRNNCell(1, name="simple_rnn_cell")
            stack.enter_context(hooks.replaced(holder, key, placeholder))
        try:
            with warnings.catch_warnings(action="ignore"):
                config = keras.saving.serialize_keras_object(base.get_config(layer))
        except (NotImplementedError, TypeError, ValueError) as error:
            return Layer(
                base.__name__,
                todo=f"{layer.name}: it has no config ({shortened(str(error).strip())})",
            )
    entry = {"class_name": base.__name__, "config": without_helpers(config)}
    fill_from_model(entry, layer)
    source = source_for(layer.name, entry)
    stock = Translator(source, {}, _no_models).layer(source.entry)
    if not stock_class(layer) and "activity_regularizer" in stock.arguments:
        stock.arguments["activity_regularizer"] = (
            None  # It is for the subclass's result.
        )
    # Keras fills these in when it builds the layer.
    if stock.arguments.get("axis") in ([-1], [rank - 1]) and stock.type.endswith(
        ("Normalization", "Softmax")
    ):
        stock.arguments["axis"] = -1
    if stock.arguments.get("attention_axes") == list(range(1, rank - 1)):
        stock.arguments["attention_axes"] = None
    return stock


def spec_arguments(layer: Layer, wrapped: list[Node], policy: str) -> dict[str, Any]:
    """Return the arguments that are not at their default, with wrapped layers as mappings.

    `policy` is what those get if they state none.
    """

    def written(value: Any) -> Any:
        if isinstance(value, Layer) and value.type == "SimpleRNNCell" and wrapped:
            return {wrapped[0].type: wrapped[0].arguments}
        if isinstance(value, Layer):
            arguments = spec_arguments(value, wrapped, policy)
            if arguments.setdefault("dtype", "float32") == policy:
                del arguments["dtype"]
            frozen = {} if value.trainable else {"trainable": False}
            return {value.type: arguments | frozen}
        return list(map(written, value)) if isinstance(value, list) else value

    return {key: written(value) for key, value in stated_arguments(layer).items()}


def constructor_arguments(layer: Any) -> dict[str, Any]:
    """Return what the layer was made with, as far as Keras or the layer has kept it."""
    parameters = inspect.signature(type(layer).__init__).parameters
    known = {key: getattr(layer, key) for key in parameters if key in vars(layer)}
    if automatic := getattr(layer, "_auto_config", None):
        known |= automatic.config
    else:
        with suppress(Exception):  # Many layers have no config.
            config = type(layer).get_config(layer)
            known = config | known
    return {key: known[key] for key in parameters if key in known and key != "name"}


def plain_arguments(layer: Any) -> dict[str, Any]:
    """Return those of the constructor's arguments that a parameter could hold."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        name = getattr(value, "__name__", "")
        if name and getattr(keras.activations, name, None) is value:
            return name
        for kind in (bool, int, float, str):  # Not their subclasses, such as NumPy's.
            if isinstance(value, kind):
                return kind(value)
        if value is None:
            return None
        raise TypeError

    found = {}
    for key, value in constructor_arguments(layer).items():
        with suppress(TypeError):
            found[key] = plain(value)
    return found


@contextmanager
def unnoticed() -> Iterator[None]:
    """Make layers whose weights are zeros, and that use up no names or random numbers."""

    def zeros(_: Any, weight: Any, initializer: Any) -> None:
        weight._initialize(keras.ops.zeros(weight._shape, weight._dtype))

    names = global_state.get_global_attribute("object_name_uids")
    numbers, numpy_numbers = random.getstate(), np.random.get_state()
    global_state.set_global_attribute("object_name_uids", None)
    try:
        with hooks.diverted_method(Variable, "_initialize_with_initializer", zeros):
            yield
    finally:
        random.setstate(numbers)
        np.random.set_state(numpy_numbers)
        global_state.set_global_attribute("object_name_uids", names)
