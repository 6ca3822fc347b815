"""custom_layers in the functional style."""

from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor, layers, ops

from ._support import GeneratedFunctional
from .custom_layers import Gate, PerFrame
from .params import CustomLayersParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "07e947c2"


def custom_layers_layer(
    params: CustomLayersParams | dict[str, Any] | None = None,
) -> Callable[[list[KerasTensor]], list[KerasTensor]]:
    """The whole network, for use inside a larger functional model."""
    params = CustomLayersParams.model_validate(params or {})

    def apply(inputs: list[KerasTensor]) -> list[KerasTensor]:
        frames, ids = inputs
        x = layers.TimeDistributed(PerFrame(), name="time_distributed")(frames)
        sequence = Gate(params.scale, name="gate")(x, ops.not_equal(ids, 0))
        last, state, carry = layers.LSTM(3, return_state=True, name="lstm")(sequence)
        summary = last + state * carry
        return [sequence, summary]

    return apply


def build_model(
    params: CustomLayersParams | dict[str, Any] | None = None,
    inputs: list[KerasTensor] | None = None,
) -> keras.Model:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    params = CustomLayersParams.model_validate(params or {})
    if inputs is None:
        inputs = [
            keras.Input((None, 4), name="frames"),
            keras.Input((None,), dtype="int32", name="ids"),
        ]
    outputs = custom_layers_layer(params)(inputs)
    return GeneratedFunctional(
        inputs, outputs, name="custom_layers", params=params, fingerprint=_FINGERPRINT
    )
