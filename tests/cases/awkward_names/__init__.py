"""Text with \"\"\"quotes\"\"\", a \\ and {{ braces }}: größe."""

from . import _support, functional, subclass  # noqa: F401
from .params import TensorParams
from .weights import copy_weights, named_layers, named_weights

__all__ = [
    "TensorParams",
    "copy_weights",
    "functional",
    "named_layers",
    "named_weights",
    "subclass",
]
