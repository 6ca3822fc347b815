"""Builds each of `keras.applications`, and records its size and its inner layers.

Run it as `python -m codegen.catalog.measure`, after `update`. It takes a few minutes.
"""

import gzip
import json
from collections.abc import Iterator
from math import prod
from typing import Any

import keras
import numpy as np

from codegen.catalog import lookup
from codegen.catalog.rules.layers.taps import STRIDE, numbered
from codegen.catalog.tensor import Shape

# The widths for which Keras offers trained weights.
_ALPHAS = {
    "MobileNet": (0.25, 0.5, 0.75, 1),
    "MobileNetV2": (0.35, 0.5, 0.75, 1, 1.3, 1.4),
    "MobileNetV3Large": (0.75, 1),
    "MobileNetV3Small": (0.75, 1),
}
_SIDE = 224


def backbones() -> str:
    """Return the text of the data file."""
    lines = [
        f' "{lookup.backbone_key(*each)}": {json.dumps(measure(*each))}'
        for each in _variants()
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


def all_inner_layers() -> dict[str, Any]:
    return {lookup.backbone_key(*each): inner_layers(*each) for each in _variants()}


def _variants() -> Iterator[tuple[str, float | None]]:
    for each in lookup.signatures("application"):
        if not each.refusal:
            yield from ((each.name, alpha) for alpha in _ALPHAS.get(each.name, [None]))


def measure(name: str, alpha: float | None) -> dict[str, int]:
    model = _build(name, alpha, _SIDE)
    _, side, _, channels = model.output.shape
    measured = {
        "params": model.count_params(),
        "trainable": sum(prod(each.shape) for each in model.trainable_weights),
        "bytes": sum(
            prod(each.shape) * np.dtype(each.dtype).itemsize for each in model.weights
        ),
        "channels": channels,
    }
    # Some pad differently when they are built for images of any size.
    try:
        free = _build(name, alpha, None).compute_output_shape(model.input.shape)
    except ValueError:
        return measured
    return measured | ({"border": _SIDE // STRIDE - side} if free[1] == side else {})


def inner_layers(name: str, alpha: float | None) -> dict[str, Any]:
    """Return a row of `lookup.InnerLayer` for each layer, and the classifier's names."""
    model, whole = _build(name, alpha, _SIDE), _build(name, alpha, _SIDE, top=True)
    # A name that differs between two models is one that Keras has numbered.
    fixed = {layer.name for layer in whole.layers}
    positions = {each: n for n, each in enumerate(model.operations)}
    growths = _growths(name, alpha, model)
    rows = []
    for position, each in enumerate(model.operations):
        inputs = keras.tree.flatten(each.input) if position else []
        weights = getattr(each, "weights", [])
        is_named = each.name in fixed
        rows.append(
            lookup.InnerLayer(
                each.name if is_named else numbered(each.name),
                [position - positions[x._keras_history.operation] for x in inputs],
                growths[position],
                each.output.shape[-1],
                sum(prod(w.shape) for w in weights),
                sum(prod(w.shape) for w in weights if w.trainable),
                sum(prod(w.shape) * np.dtype(w.dtype).itemsize for w in weights),
                sum(prod(w.shape) for w in weights if "kernel" in w.name),
            )
        )
    own = {layer.name for layer in model.layers}
    again = {layer.name for layer in _build(name, alpha, _SIDE, top=True).layers}
    return {"layers": rows, "classifier": sorted(fixed.intersection(again) - own)}


def _growths(name: str, alpha: float | None, model: Any) -> list[Any]:
    """Return how each layer's height and width follow those of the image."""
    shapes = [each.output.shape for each in model.operations]
    try:
        free = _build(name, alpha, None)
        every = keras.Function(free.input, [each.output for each in free.operations])
        small = every.compute_output_shape((None, _SIDE, _SIDE, 3))
        large = every.compute_output_shape((None, 2 * _SIDE, 2 * _SIDE, 3))
    except ValueError:
        return [None] * len(shapes)
    if list(small) != shapes:  # It pads differently for images of any size.
        return [None] * len(shapes)
    return [*map(_growth, small, large)]


def _growth(small: Shape, large: Shape) -> list[int]:
    if len(small) != 4:
        return []
    assert small[1] and large[1]
    cells = (large[1] - small[1]) * STRIDE // _SIDE
    return [cells, small[1] - cells * _SIDE // STRIDE]


def _build(name: str, alpha: float | None, side: int | None, top: bool = False) -> Any:
    options = {} if alpha is None else {"alpha": alpha}
    # The largest have gigabytes of weights, whose values do not matter here.
    with keras.StatelessScope(initialize_variables=False):
        return getattr(keras.applications, name)(
            include_top=top, weights=None, input_shape=(side, side, 3), **options
        )


if __name__ == "__main__":
    path = lookup.DATA / "backbones.json"
    path.write_text(backbones(), encoding="utf-8", newline="\n")
    packed = gzip.compress(json.dumps(all_inner_layers()).encode(), mtime=0)
    lookup.INNER_LAYERS.write_bytes(packed)
