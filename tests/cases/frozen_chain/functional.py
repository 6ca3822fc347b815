"""frozen_chain in the functional style."""

from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor, layers

from ._support import GeneratedFunctional, Pinned, as_model
from .params import FrozenChainParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "0f3653b0"


def unit(factor: int = 1, *, name: str) -> Callable[[KerasTensor], KerasTensor]:
    def apply(inputs: KerasTensor) -> KerasTensor:
        x = layers.Dense(inputs.shape[-1] * factor, name=f"{name}_dense")(inputs)
        x = layers.BatchNormalization(name=f"{name}_batch_normalization")(x)
        return layers.Dropout(0.25, name=f"{name}_dropout")(x)

    return apply


def frozen_chain_layer(
    params: FrozenChainParams | dict[str, Any] | None = None,
) -> Callable[[KerasTensor], KerasTensor]:
    """The whole network, for use inside a larger functional model."""
    params = FrozenChainParams.model_validate(params or {})

    def apply(features: KerasTensor) -> KerasTensor:
        base = Pinned(as_model(unit(name="base"), features, name="base"), mode=False)
        x = base(features)
        if not params.tune:
            base.trainable = False
        for i in range(params.depth):
            x = unit(factor=i + 1, name=f"stage{i + 1}")(x)
        return layers.Dense(2, name="dense", trainable=False)(x)

    return apply


def build_model(
    params: FrozenChainParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> keras.Model:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    params = FrozenChainParams.model_validate(params or {})
    if inputs is None:
        inputs = keras.Input((6,), name="features")
    outputs = frozen_chain_layer(params)(inputs)
    return GeneratedFunctional(
        inputs, outputs, name="frozen_chain", params=params, fingerprint=_FINGERPRINT
    )
