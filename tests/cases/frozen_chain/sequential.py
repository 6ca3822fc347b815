"""frozen_chain as a `keras.Sequential` model."""

from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor, layers

from ._support import GeneratedSequential, Pinned, as_model
from .params import FrozenChainParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "0f3653b0"


def unit(factor: int = 1, *, name: str) -> Callable[[KerasTensor], KerasTensor]:
    def apply(inputs: KerasTensor) -> KerasTensor:
        x = layers.Dense(inputs.shape[-1] * factor, name=f"{name}_dense")(inputs)
        x = layers.BatchNormalization(name=f"{name}_batch_normalization")(x)
        return layers.Dropout(0.25, name=f"{name}_dropout")(x)

    return apply


def add_unit(
    model: keras.Sequential, inputs: KerasTensor, factor: int = 1, *, name: str
) -> None:
    model.add(layers.Dense(inputs.shape[-1] * factor, name=f"{name}_dense"))
    model.add(layers.BatchNormalization(name=f"{name}_batch_normalization"))
    model.add(layers.Dropout(0.25, name=f"{name}_dropout"))


def build_model(
    params: FrozenChainParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> keras.Sequential:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    params = FrozenChainParams.model_validate(params or {})
    if inputs is None:
        inputs = keras.Input((6,), name="features")
    model = GeneratedSequential(
        [inputs], name="frozen_chain", params=params, fingerprint=_FINGERPRINT
    )
    base = Pinned(as_model(unit(name="base"), inputs, name="base"), mode=False)
    model.add(base)
    x = model.outputs[0]
    if not params.tune:
        base.trainable = False
    for i in range(params.depth):
        add_unit(model, x, factor=i + 1, name=f"stage{i + 1}")
        x = model.outputs[0]
    model.add(layers.Dense(2, name="dense", trainable=False))
    return model
