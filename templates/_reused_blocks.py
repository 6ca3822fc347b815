"""Added to the `_support.py` of packages whose entry points call a block, from the first comment on."""

import inspect
from collections.abc import Callable
from typing import Any

import keras

from ._entry_points import ModelLayers
from ._shared_blocks import (
    SharedBlock,
    _in_order,
    _needs,
    _Originals,
    _plain,
    _require_same_weights,
)
from ._support import as_model

# ---- Calling a model's block again, in an entry point


def reuse_block(layers: ModelLayers, block: Callable[..., Any], **options: bool) -> Any:
    """Return the model's block of the name that `block` was made with."""
    name = inspect.getclosurevars(inspect.unwrap(block)).nonlocals.get("name", "")
    if name in layers.by_name:  # Only a subclass has an object for it.
        return layers.pinned(name) if options.get("pinned") else layers[name]
    return _ReusedBlock(layers, block, name, **options)


class _ReusedBlock(SharedBlock):
    """Calls a block's function, and puts the model's layers in place of the new ones."""

    def __init__(
        self, layers: ModelLayers, block: Callable[..., Any], name: str, **options: bool
    ) -> None:
        super().__init__(block, name, **options)
        self._layers, self._pins = layers.by_name, layers.pins
        layers.originals = layers.originals or _Originals(self._layers.values())
        self._originals = layers.originals

    def __call__(self, *args: Any, mode: bool | None = None, **kwargs: Any) -> Any:
        given = _in_order(self._block, *args, **kwargs)
        fresh = as_model(self._reading_all, *given, name=self._name)
        later, first = _needs(fresh), {}
        for name in later.keys() & self._layers.keys():
            layer, need = self._layers[name], later[name]
            if self._reads_shapes and not hasattr(layer, "adapt"):
                later[name] = need._replace(arguments=_lasting(need.arguments))
                need = need._replace(arguments=_lasting(_plain(layer)))
            first[name] = need
        _require_same_weights(self._name, first, later)
        tensors = [x for x in given if x is not None]
        return self._unnest(fresh, self._pinned, tensors, mode)

    def _reading_all(self, *inputs: Any) -> Any:
        """Before Keras 3.14, a model refuses an input that no layer is called on."""
        for x in inputs:
            if x is not None:
                keras.layers.Identity()(x)
        return self._block(*inputs)

    def _original_of(self, fresh: keras.Layer) -> keras.Layer:
        if self._reads_shapes or fresh.name not in self._layers:
            return super()._original_of(fresh)
        return self._layers[fresh.name]


def _lasting(arguments: Any) -> Any:
    """Leave out what freezing, LoRA and quantizing change after a layer is made."""
    if not isinstance(arguments, dict):
        return arguments
    changing = ("trainable", "dtype", "lora_", "quantization_")
    return {k: _lasting(v) for k, v in arguments.items() if not k.startswith(changing)}
