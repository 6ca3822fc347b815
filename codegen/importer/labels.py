"""Tells the names that an author chose from those that Keras made up, and makes labels."""

import keyword
import re
from collections.abc import Container

from codegen.expr.functions import FUNCTIONS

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


def identifier(text: str) -> str:
    """Return the nearest ASCII identifier that a spec allows as a label."""
    word = re.sub(r"[^A-Za-z\d_]+", "_", text).strip("_") or "x"
    if word[0].isdigit():
        return f"x{word}"
    return f"{word}_" if keyword.iskeyword(word) or word in _RESERVED else word


def unused(name: str, taken: Container[str], separator: str = "_") -> str:
    """Return the name, numbered from 2 if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}{separator}{number}"
    return candidate
