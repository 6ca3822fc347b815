"""Text with \"\"\"quotes\"\"\", a \\ and {{ braces }}: größe."""

from . import _support as _support  # First, since it checks the version of Keras.
from . import functional, subclass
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
