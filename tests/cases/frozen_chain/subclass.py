"""frozen_chain as a `keras.Model` subclass."""

from typing import Any

import keras
from keras import KerasTensor, layers

from ._support import GeneratedModel, InlineLayer, Shape, Tensor, defaults_from
from .params import FrozenChainParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "0f3653b0"


@keras.saving.register_keras_serializable(package="frozen_chain")
class Unit(InlineLayer):
    def __init__(self, factor: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.factor = factor

    def build(self, input_shape: Shape) -> None:
        with defaults_from(self):
            self.dense = layers.Dense(input_shape[-1] * self.factor, name="dense")
            self.norm = layers.BatchNormalization(name="batch_normalization")
            self.dropout = layers.Dropout(0.25, name="dropout")

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = self.dense(inputs)
        x = self.norm(x, training=training)
        return self.dropout(x, training=training)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "factor": self.factor}


@keras.saving.register_keras_serializable(package="frozen_chain")
class FrozenChain(GeneratedModel):
    """A chain with blocks, frozen parts and a pinned mode, in all three styles."""

    _fingerprint = _FINGERPRINT

    def __init__(
        self, params: FrozenChainParams | dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.params = params = FrozenChainParams.model_validate(params or {})
        with defaults_from(self):
            self.base = Unit(name="base", trainable=params.tune)
            self.unit_blocks = [
                Unit(factor=i + 1, name=f"stage{i + 1}") for i in range(params.depth)
            ]
            self.dense = layers.Dense(2, name="dense", trainable=False)

    def make_inputs(self) -> KerasTensor:
        return keras.Input((6,), name="features")

    def call(self, features: Tensor, training: bool | None = None) -> Tensor:
        features = self.conform(features)
        x = self.base(features, training=False)
        for unit in self.unit_blocks:
            x = unit(x, training=training)
        return self.dense(x)


def build_model(
    params: FrozenChainParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> FrozenChain:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    return FrozenChain(params, name="frozen_chain").build_from_inputs(inputs)
