"""Finds out what a live model takes, and makes data of that kind."""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np

from codegen.catalog import lookup
from codegen.findings import Finding, FindingsError, did_you_mean, format_value
from codegen.importer.labels import authors_name, label_for
from codegen.importer.tracing import first_calls
from codegen.importer.tracing.layer_kinds import is_container
from codegen.importer.tracing.proxies import leaves, mapped
from codegen.importer.tracing.trace import Frame, Node, Value
from codegen.importer.writer.conventions import (
    input_word,
)

# What to try for an axis of any length. A model may need a multiple, or have a longest.
_LENGTHS = (12, 7, 40, 8, 5, 4, 3, 2, 32, 64, 96, 128, 256, 512, 1024)
_SIDES = (32, 64, 96, 16, 8, 128, 256, 224, 384, 512)
# How the templates of some ops start: those whose indices follow the table, those that
# only move values, and those that are as usual on indices as on other numbers.
_INDEXED_BY_LATER = ("_0[", "ops.take", "ops.segment_")
_MOVES = ("_0[", "ops.reshape(", "ops.squeeze(", "ops.expand_dims(")
_NEUTRAL = ("_0 == ", "_0 != ", "_0.", "ops.equal(", "ops.not_equal(", "ops.shape(")
_OTHER_USE = "other"
_DECLARE = "declare its inputs, as in `--input 'image=[28, 28, 1]'`"


@dataclass(slots=True)
class Input:
    # Without the batch axis.
    shape: tuple[int | None, ...]
    # None if the model does not say.
    dtype: str | None = None
    label: str | None = None
    batch_size: int | None = None


@dataclass(slots=True)
class Inputs:
    # The arguments of `call` by name, with an `Input` for each tensor.
    arguments: dict[str, Any]
    is_guessed: bool = False
    # Integers are below this; if None, below the size of the smallest embedding.
    id_limit: int | None = None

    @property
    def flat(self) -> list[Input]:
        return [each for _, each in leaves(self.arguments)]

    @property
    def is_list(self) -> bool:
        first, *rest = self.arguments.values()
        return not rest and isinstance(first, list | tuple) and len(self.flat) > 1

    def packed(self, arrays: list[Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Return the positional and keyword arguments to call the model with."""
        rest = iter(arrays)
        named = mapped(lambda _: next(rest), self.arguments)
        return (named.pop(next(iter(named))),), named

    def lengths(self) -> tuple[int, ...]:
        most = max(each.shape.count(None) for each in self.flat)
        return _SIDES if most > 1 else _LENGTHS if most else (0,)

    def sample(self, model: Any, batch: int, length: int) -> list[Any]:
        """Return random data, in which the last row ends in padding."""
        random = np.random.default_rng(batch)
        layers = model._flatten_layers()
        limit = self.id_limit or min(
            (x.input_dim for x in layers if isinstance(x, keras.layers.Embedding)),
            default=2,
        )
        arrays = []
        for each in self.flat:
            shape = [
                each.batch_size or batch,
                *(length if n is None else n for n in each.shape),
            ]
            if each.dtype == "string":
                import tensorflow as tf  # No other backend has strings.

                arrays.append(tf.constant(random.choice(["a b", "the", "c"], shape)))
                continue
            if each.dtype and "float" in each.dtype:
                array: Any = random.normal(size=shape)
            else:
                array = random.integers(min(1, limit - 1), limit, shape)
            if len(shape) > 1 and shape[1] > 1:
                array[-1, -max(1, shape[1] // 3) :] = 0
            arrays.append(
                keras.ops.cast(
                    keras.ops.convert_to_tensor(array.astype("float32")),
                    each.dtype or "float32",
                )
            )
        return arrays

    def name(self, frame: Frame) -> list[str]:
        """Return the labels. Inputs without one are named as the model's code names them."""
        labels = []
        for each, value in zip(self.flat, frame.inputs.values(), strict=True):
            word = each.label or value.name
            if not each.label and word in (None, "x", "input", "inputs", "X"):
                word = (
                    "tokens" if each.dtype == "int32" else input_word(len(each.shape))
                )
            labels.append(label_for(str(word)))
        return labels


def declared_input(label: str, value: Any) -> Input:
    """Read an input that is written as in a spec."""
    given = dict(value) if isinstance(value, Mapping) else {"shape": value}
    shape, dtype = given.pop("shape", None), given.pop("dtype", None)
    batch_size = given.pop("batch_size", None)
    given.pop("name", None)
    if (
        given
        or not isinstance(shape, list | tuple)
        or not all(
            n is None or (type(n) is int and n > 0) for n in (*shape, batch_size)
        )
        or dtype not in (None, *lookup.dtypes())
    ):
        help = "write `[28, 28, 1]`, or `{shape: [null], dtype: int32}`"
        message = f"the input `{label}` must be a shape, or have a `shape` and a `dtype`; got {format_value(value)}"
        raise FindingsError(Finding(message, help=help))
    return Input(tuple(shape), dtype, label, batch_size)


def _parameters(model: Any) -> list[str]:
    return list(inspect.signature(type(model).call).parameters)[1:]


def possible_inputs(model: Any, declared: Mapping[str, Input]) -> Iterator[Inputs]:
    """Yield the ways in which the model may take its inputs, the likeliest first."""
    parameters = _parameters(model)
    known = _known(model, parameters)
    # Of a subclass's several arguments, Keras may have kept only the first one's shape.
    if known and (len(declared) <= len(known.flat) or is_container(model)):
        flat = known.flat
        labels = [each.label for each in flat]
        in_order = len(declared) == len(flat) and not declared.keys() & set(labels)
        for position, (label, given) in enumerate(declared.items()):
            if not in_order and label not in labels:
                help = (
                    did_you_mean(label, filter(None, labels))
                    or f"declare all {len(flat)}, in their order"
                )
                raise FindingsError(
                    Finding(f"the model has no input `{label}`", help=help)
                )
            each = flat[position if in_order else labels.index(label)]
            each.shape, each.dtype, each.batch_size, each.label = (
                given.shape,
                given.dtype or each.dtype,
                given.batch_size,
                label,
            )
        yield known
        return
    given_inputs = {
        label: replace(each, label=label) for label, each in declared.items()
    }
    # Keras keeps no shape if it could not trace `call`, but the first layer has one.
    inner = (_build_shapes(layer) for layer in model._flatten_layers() if model.built)
    if not given_inputs and (shapes := next(filter(None, inner), None)):
        guessed = _completed(model, {parameters[0]: next(iter(shapes.values()))})
        yield replace(guessed, is_guessed=True)
        return
    if not given_inputs:
        kind = "a model" if is_container(model) else "a subclassed model"
        message = f"`{model.name}` is {kind} that has not been called, so its inputs are not known"
        raise FindingsError(Finding(message, help=f"call it once, or {_DECLARE}"))
    listed = list(given_inputs.values())
    if len(listed) == 1:
        yield Inputs({parameters[0]: listed[0]})
    elif given_inputs.keys() <= set(parameters) and parameters[0] in given_inputs:
        yield Inputs(
            {key: given_inputs[key] for key in parameters if key in given_inputs}
        )
    yield Inputs({parameters[0]: given_inputs})
    yield Inputs({parameters[0]: listed})


def _known(model: Any, parameters: list[str]) -> Inputs | None:
    arguments = _declared_by(model, parameters[0]) or _called_with(model, parameters)
    return _completed(model, arguments) if arguments else None


def _completed(model: Any, arguments: dict[str, Any]) -> Inputs:
    """Label the inputs that have keys, and fix the batch size of a stateful model."""
    stateful = [
        x
        for x in model._flatten_layers()
        if getattr(x, "stateful", False) and getattr(x, "states", None)
    ]
    for path, each in leaves(arguments):
        key = path.rpartition("[")[2].rstrip("]")
        if (path.count("[") > 1 or len(arguments) > 1) and not key.isdecimal():
            each.label = key
        if stateful:
            each.batch_size = next(leaves(stateful[0].states))[1].shape[0]
    return Inputs(arguments)


def _declared_by(model: Any, parameter: str) -> dict[str, Any]:
    """Return the inputs of a model that has `keras.Input`s."""

    def of_tensor(tensor: Any) -> Input:
        is_named = not tensor.name.startswith("keras_tensor")
        name = authors_name(tensor.name, "InputLayer") if is_named else None
        # A Sequential takes the batch size of its first call for its own.
        batch_size = None if isinstance(model, keras.Sequential) else tensor.shape[0]
        return Input(tuple(tensor.shape[1:]), tensor.dtype, name, batch_size)

    if not (tensors := model.built and getattr(model, "inputs", None)):
        return {}
    structure = getattr(model, "_inputs_struct", None)
    if structure is None:
        structure = tensors[0] if len(tensors) == 1 else model.input
    return {parameter: mapped(of_tensor, structure)}


def _called_with(model: Any, parameters: list[str]) -> dict[str, Any]:
    """Return the inputs of a subclass's first call."""
    if noted := first_calls.ARGUMENTS.get(model):
        return dict(mapped(lambda x: Input(tuple(x.shape[1:]), x.dtype), noted))
    named = _build_shapes(model)
    if len(named) == 1:
        return {parameters[0]: next(iter(named.values()))}
    return {key: named[key] for key in parameters if key in named}


def _build_shapes(layer: Any) -> dict[str, Any]:
    def of_shape(shape: Any) -> Any:
        if isinstance(shape, dict):
            return {key: of_shape(item) for key, item in shape.items()}
        if any(isinstance(item, dict | list | tuple) for item in shape):
            return [of_shape(item) for item in shape]
        return Input(tuple(shape[1:]))

    shapes = getattr(layer, "_build_shapes_dict", None) or {}
    return {
        k.removesuffix("_shape"): of_shape(v)
        for k, v in shapes.items()
        if v is not None
    }


def index_dtype(value: Value, frame: Frame) -> str | None:
    """Return a dtype for a tensor that is only looked up in tables, as it is or reshaped."""
    uses = set(_uses(value, frame))
    return None if _OTHER_USE in uses else max(uses, default=None)


def _uses(value: Value, frame: Frame) -> Iterator[str]:
    """Yield the dtype that each use as an index asks for, or `_OTHER_USE`."""
    if value in frame.outputs:
        yield _OTHER_USE
    for node in frame.nodes:
        for position, operand in enumerate(node.operands):
            if operand is value:
                yield from _uses_at(node, position, frame)


def _uses_at(node: Node, position: int, frame: Frame) -> Iterator[str]:
    inner = list(node.frame.inputs.values()) if node.frame else []
    if isinstance(node.layer, keras.layers.IntegerLookup | keras.layers.Hashing):
        yield "int64"
    elif isinstance(
        node.layer, keras.layers.Embedding | keras.layers.CategoryEncoding
    ) or node.template.startswith(_INDEXED_BY_LATER if position else "ops.one_hot("):
        yield "int32"
    elif node.template.startswith(_MOVES):
        yield from _uses(node.outputs[0], frame)
    elif node.frame and position < len(inner):
        yield from _uses(inner[position], node.frame)
    elif not node.template.startswith(_NEUTRAL):
        yield _OTHER_USE
