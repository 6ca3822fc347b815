"""custom_layers as a `keras.Model` subclass."""

from typing import Any

import keras
from keras import KerasTensor, layers, ops

from ._support import GeneratedModel, Tensor, defaults_from
from .custom_layers import Gate, PerFrame
from .params import CustomLayersParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "07e947c2"


@keras.saving.register_keras_serializable(package="custom_layers")
class CustomLayers(GeneratedModel):
    """Blocks with weights, losses, randomness and run-time sizes."""

    _fingerprint = _FINGERPRINT

    def __init__(
        self, params: CustomLayersParams | dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.params = params = CustomLayersParams.model_validate(params or {})
        with defaults_from(self):
            self.time_distributed = layers.TimeDistributed(
                PerFrame(), name="time_distributed"
            )
            self.gate = Gate(params.scale, name="gate")
            self.lstm = layers.LSTM(3, return_state=True, name="lstm")

    def make_inputs(self) -> list[KerasTensor]:
        return [
            keras.Input((None, 4), name="frames"),
            keras.Input((None,), dtype="int32", name="ids"),
        ]

    def call(self, inputs: list[Tensor], training: bool | None = None) -> list[Tensor]:
        frames, ids = self.conform(inputs)
        x = self.time_distributed(frames, training=training)
        sequence = self.gate(x, ops.not_equal(ids, 0))
        last, state, carry = self.lstm(sequence, training=training)
        summary = last + state * carry
        return [sequence, summary]


def build_model(
    params: CustomLayersParams | dict[str, Any] | None = None,
    inputs: list[KerasTensor] | None = None,
) -> CustomLayers:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    return CustomLayers(params, name="custom_layers").build_from_inputs(inputs)
