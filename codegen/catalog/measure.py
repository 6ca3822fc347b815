"""Builds each of `keras.applications` without its classifier, and records its size.

Run it as `python -m codegen.catalog.measure`, after `update`. It takes a minute or two.
"""

import json
from math import prod
from typing import Any

import keras
import numpy as np

from codegen.catalog import lookup
from codegen.catalog.rules.layers.applications import STRIDE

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
        f' "{lookup.backbone_key(each.name, alpha)}": {json.dumps(measure(each.name, alpha))}'
        for each in lookup.signatures("application")
        if not each.refusal
        for alpha in _ALPHAS.get(each.name, [None])
    ]
    return "{\n" + ",\n".join(lines) + "\n}\n"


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


def _build(name: str, alpha: float | None, side: int | None) -> Any:
    options = {} if alpha is None else {"alpha": alpha}
    # The largest have gigabytes of weights, whose values do not matter here.
    with keras.StatelessScope(initialize_variables=False):
        return getattr(keras.applications, name)(
            include_top=False, weights=None, input_shape=(side, side, 3), **options
        )


if __name__ == "__main__":
    path = lookup.DATA / "backbones.json"
    path.write_text(backbones(), encoding="utf-8", newline="\n")
