"""Conditions and loops that depend on parameters, on shapes and on each other."""

from . import _support as _support  # First, since it checks the version of Keras.
from . import functional, subclass
from .params import ControlFlowParams, Stage
from .weights import copy_weights, named_layers, named_weights

__all__ = [
    "ControlFlowParams",
    "Stage",
    "copy_weights",
    "functional",
    "named_layers",
    "named_weights",
    "subclass",
]
