"""Blocks with weights, losses, randomness and run-time sizes."""

from . import _support as _support  # First, since it checks the version of Keras.
from . import functional, subclass
from .custom_layers import Gate, PerFrame
from .params import CustomLayersParams
from .training import compile_model
from .weights import copy_weights, named_layers, named_weights

__all__ = [
    "CustomLayersParams",
    "Gate",
    "PerFrame",
    "compile_model",
    "copy_weights",
    "functional",
    "named_layers",
    "named_weights",
    "subclass",
]
