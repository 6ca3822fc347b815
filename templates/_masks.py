"""Added to the `_support.py` of packages that handle masks, from the first comment on."""

import keras
from keras import KerasTensor
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from ._support import Tensor, _registered

# ---- Masks


def mask_of(x: Tensor) -> Tensor:
    """Return the mask of `x`, or one that hides nothing if it has none."""
    mask = get_keras_mask(x)
    return keras.ops.ones_like(x[..., 0], "bool") if mask is None else mask


def with_mask(x: Tensor, mask: Tensor | None) -> Tensor:
    """Return a copy of `x` that carries this mask, or none."""
    if mask is None:
        return keras.ops.copy(x)
    return WithMask()(x, keras.ops.cast(mask, "bool"))


def with_mask_of(x: Tensor, source: Tensor) -> Tensor:
    """Return a copy of `x` that carries the mask of `source`, or none if that has none."""
    return WithMaskOf()(x, source)


def _drop_masks_quietly(layer: keras.Layer) -> None:
    if not layer.supports_masking:
        layer.supports_masking, layer.compute_mask = True, lambda *_: None


@_registered
class WithMask(keras.Operation):
    """As an op, it is a part of a functional model's graph, and of its saved file."""

    def mask_from(self, source: Tensor) -> Tensor:
        return source

    def call(self, x: Tensor, source: Tensor) -> Tensor:
        return self._masked(keras.ops.copy(x), source)

    def compute_output_spec(self, x: KerasTensor, source: Tensor) -> Tensor:
        return self._masked(KerasTensor(x.shape, x.dtype), source)

    def _masked(self, result: Tensor, source: Tensor) -> Tensor:
        set_keras_mask(result, self.mask_from(source))
        return result


@_registered
class WithMaskOf(WithMask):
    def mask_from(self, source: Tensor) -> Tensor:
        return get_keras_mask(source)
