"""Compares the settings of two layers that were written apart, or saved by an old Keras.

Both are put in the importer's terms, in which equal settings are spelled alike.
"""

import math
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import Any

import keras

from codegen.catalog import lookup
from codegen.importer.config.differences import BLOCKS
from codegen.importer.config.generated_helpers import without_helpers
from codegen.importer.config.layers import Translator, default_of
from codegen.importer.graph import Graph, Layer
from codegen.importer.readers.source import as_source
from codegen.importer.writer.arguments import stated_arguments
from codegen.verify.results import MismatchError
from codegen.verify.subject import all_layers, is_keras_layer
from codegen.wording import cut

# One result has several spellings of these, or they do not change it.
_IGNORED = (
    "attention_axes",
    "bias_axes",
    "dtype",
    "equation",
    "output_shape",
    "seed",
    "target_shape",
)
# The step on that side of a layer can do the work of these, as an Activation after it
# does that of `activation`.
_MOVABLE = {
    **dict.fromkeys(("axis", "data_format", "padding"), "before"),
    **dict.fromkeys(
        ("keepdims", "mask_zero", "return_sequences", "return_state"), "after"
    ),
}


def settings_of(layer: Any) -> Layer:
    """Return a Keras layer as the importer would read it."""
    try:
        entry = without_helpers(keras.saving.serialize_keras_object(layer))
    except (NotImplementedError, TypeError):  # It has no config.
        return Layer(type(layer).__name__)
    source = as_source(
        Path(layer.name), "live", entry, {"keras_version": keras.version()}
    )
    kinds = (
        type(x)
        for x in all_layers(layer)
        if not is_keras_layer(x) and not isinstance(x, keras.Model)
    )
    custom = {kind.__name__: f"{kind.__module__}.{kind.__name__}" for kind in kinds}
    read = Translator(source, custom, lambda _: Graph([], [], [])).layer(source.entry)
    # The user's own initializers and the like, which a spec cannot name.
    for key, value in source.entry["config"].items():
        if key.endswith(("_initializer", "_constraint")) and isinstance(value, dict):
            read.arguments.setdefault(key, {value["class_name"]: value["config"]})
    return read


def check_same_settings(
    name: str, layers: Mapping[str, Layer], plain_sides: Container[str] = ()
) -> None:
    """Raise `MismatchError` if the layer `name` has other settings in two models.

    `layers` has it by the model's name. `plain_sides` has "before" or "after" if no step
    on that side can make up for a setting.
    """
    (first, one), (second, other) = layers.items()
    for key, ours, theirs in _differences(one, other, plain_sides):
        raise MismatchError(
            f"{first} and {second} differ at layer `{name}`",
            f"its {one.type} has {key}={_brief(ours)} in {first}"
            f" and {key}={_brief(theirs)} in {second}",
            layer=name,
        )


def _differences(
    one: Layer, other: Layer, plain_sides: Container[str]
) -> Iterator[tuple[str, Any, Any]]:
    if one.type != other.type or one.graph or other.graph:
        return
    ours, theirs = _values(one), _values(other)
    for key in filter(theirs.__contains__, ours):
        a, b = ours[key], theirs[key]
        if key in _IGNORED or _is_equal(a, b):
            continue
        if pairs := _wrapped_pairs(a, b):
            for inner in pairs:
                found = _differences(*inner, plain_sides)
                yield from ((f"{key}.{part}", x, y) for part, x, y in found)
        elif _can_tell(key, a, b, plain_sides) and not _is_equal(
            _as_constructed(one, key), _as_constructed(other, key)
        ):
            yield key, a, b


def _values(layer: Layer) -> dict[str, Any]:
    signature, stated = lookup.find("layer", layer.type), stated_arguments(layer)
    if signature is None:
        return stated
    return {
        key: stated[key] if key in stated else default_of(key, signature.arguments[key])
        for key in layer.arguments
    }


def _wrapped_pairs(one: Any, other: Any) -> list[tuple[Layer, Layer]]:
    sides = (value if isinstance(value, list) else [value] for value in (one, other))
    pairs = zip(*sides, strict=False)
    return [(a, b) for a, b in pairs if isinstance(a, Layer) and isinstance(b, Layer)]


def _can_tell(key: str, one: Any, other: Any, plain_sides: Container[str]) -> bool:
    """Whether two unequal values of a setting make two layers differ."""
    if layers := [value for value in (one, other) if isinstance(value, Layer)]:
        return layers[0].type in BLOCKS and "linear" not in (one, other)
    if key == "axis":  # One may count from the front, and the other from the end.
        axes = [axis for axis in keras.tree.flatten([one, other]) if axis is not None]
        if len({axis < 0 for axis in axes}) > 1:
            return False
    if key == "activation" and "linear" in (one, other):
        return "after" in plain_sides
    return key not in _MOVABLE or _MOVABLE[key] in plain_sides


def _as_constructed(layer: Layer, key: str) -> Any:
    """Return a setting as Keras keeps it, which is `[-0.1, 0.1]` for a factor of 0.1."""
    plain = {
        k: v for k, v in layer.arguments.items() if not isinstance(v, Layer | dict)
    }
    try:
        again = _values(
            settings_of(getattr(keras.layers, layer.type)(**plain, name="layer"))
        )
    except (AttributeError, TypeError, ValueError):  # A wrapper, or not Keras' own.
        again = {}
    return again[key] if key in plain and key in again else _values(layer)[key]


def _is_equal(one: Any, other: Any) -> bool:
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(
            _is_equal(one[k], other[k]) for k in one
        )
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_equal, one, other))
    if {type(one), type(other)} in ({float}, {float, int}):
        return math.isclose(one, other, rel_tol=1e-6)  # Keras keeps some as float32.
    return bool(one == other)


def _brief(value: Any) -> str:
    return cut(value.type if isinstance(value, Layer) else str(value), 80)
