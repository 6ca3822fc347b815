"""Conditions and loops that depend on parameters, on shapes and on each other."""

from . import _support, functional, subclass  # noqa: F401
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
