"""A chain with blocks, frozen parts and a pinned mode, in all three styles."""

from . import _support as _support  # First, since it checks the version of Keras.
from . import functional, sequential, subclass
from .params import FrozenChainParams
from .weights import copy_weights, named_layers, named_weights

__all__ = [
    "FrozenChainParams",
    "copy_weights",
    "functional",
    "named_layers",
    "named_weights",
    "sequential",
    "subclass",
]
