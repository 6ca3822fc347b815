"""Tells the names that an author chose from those that Keras made up, and makes labels."""

import keyword
import re
from collections.abc import Container

from codegen.expr.functions import FUNCTIONS
from codegen.namespace import identifier

_MODEL_NAMES = ("functional", "model", "sequential")
_RESERVED = {*FUNCTIONS, "_", "keras", "old", "ops", "random", "training"}


def authors_name(name: str, saved_class: str) -> str | None:
    """Return a layer's name as Keras 3 allows it, or None if it was made up."""
    kind = saved_class.rpartition(">")[2].replace("_", "").lower()
    stem = re.sub(r"(_\d+)*$", "", name)
    if stem in _MODEL_NAMES or stem.replace("_", "") in ("", kind):
        return None
    # TensorFlow.js makes up `dense_Dense1`.
    if re.fullmatch(rf"[a-z\d_]+_{re.escape(saved_class)}\d+", name):
        return None
    return name.replace("/", "_")


def is_meant(name: str, saved_class: str, stated: Container[str]) -> bool:
    """Whether a person chose the name. Two layers may both be `dense_1` by chance."""
    return name in stated or authors_name(name, saved_class) is not None


def label_for(text: str) -> str:
    """Return the nearest ASCII identifier that a spec allows as a label."""
    word = identifier(text.encode("ascii", "replace").decode(), "x").rstrip("_")
    return f"{word}_" if keyword.iskeyword(word) or word in _RESERVED else word
