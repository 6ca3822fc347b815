"""Added to the `_support.py` of packages that look layers up, from the first comment on."""

from typing import Any

import keras

from ._support import _listed

# ---- Finding a layer by a computed name


def find_layer(layers: list[keras.Layer] | dict[str, Any], name: str) -> Any:
    """Return the layer of this name, from a list or from a dict by name."""
    known = layers if isinstance(layers, dict) else {x.name: x for x in layers}
    if name not in known:
        names = _listed([f"`{each}`" for each in known]) or "none"
        raise ValueError(f"No layer is named `{name}`. To choose from: {names}.")
    return known[name]
