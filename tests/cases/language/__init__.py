"""State, masks, cells, functions and entry points, under names that clash."""

from . import _support as _support  # First, since it checks the version of Keras.
from . import functional, subclass
from .custom_layers import Cell, Scale
from .entry_points import encode_model, shift_model
from .params import LanguageParams
from .weights import copy_weights, named_layers, named_weights

__all__ = [
    "Cell",
    "LanguageParams",
    "Scale",
    "copy_weights",
    "encode_model",
    "functional",
    "named_layers",
    "named_weights",
    "shift_model",
    "subclass",
]
