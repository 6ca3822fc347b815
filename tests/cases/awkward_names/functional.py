"""tensor in the functional style."""

from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor, layers

from ._support import GeneratedFunctional, rename_ops
from .params import TensorParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "b60ba5e1"


def if_block(
    self_: int = 3, dtype_: str = "relu", *, name: str
) -> Callable[[KerasTensor], KerasTensor]:
    def apply(mask_: KerasTensor) -> KerasTensor:
        return layers.Dense(self_, activation=dtype_, name=f"{name}_1st-layer")(mask_)

    return apply


def tensor_layer(
    params: TensorParams | dict[str, Any] | None = None,
) -> Callable[[KerasTensor], KerasTensor]:
    """The whole network, for use inside a larger functional model."""
    params = TensorParams.model_validate(params or {})

    def apply(x: KerasTensor) -> KerasTensor:
        y = x
        for i in range(params.layers):
            y = if_block(name=f"if_{i}")(y)
        params_ = layers.Dense(4, name="output")(y)
        y = layers.Add(name="add")([params_ + 1, x])
        return rename_ops(y)

    return apply


def build_model(
    params: TensorParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> keras.Model:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    params = TensorParams.model_validate(params or {})
    if inputs is None:
        inputs = keras.Input((4,), name="x")
    outputs = tensor_layer(params)(inputs)
    return GeneratedFunctional(
        inputs, outputs, name="tensor", params=params, fingerprint=_FINGERPRINT
    )
