"""language in the functional style."""

from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor, layers, ops

from ._support import RNN, GeneratedFunctional, with_mask
from .custom_layers import Cell, Scale
from .functions import first, layers_
from .params import LanguageParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "f8cc4efd"


def unit(units: int, *, name: str) -> Callable[..., KerasTensor]:
    def apply(x: KerasTensor, bias: KerasTensor | None = None) -> KerasTensor:
        y = layers.Dense(units, name=f"{name}_dense")(x)
        if bias is not None:
            y = layers.Add(name=f"{name}_add")([y, bias])
        return y

    return apply


def language_layer(
    params: LanguageParams | dict[str, Any] | None = None,
) -> Callable[[KerasTensor], KerasTensor]:
    """The whole network, for use inside a larger functional model."""
    params = LanguageParams.model_validate(params or {})

    def apply(shared: KerasTensor) -> KerasTensor:
        if params.depth > 8:
            raise ValueError("expected `depth <= 8`")
        x = layers.Embedding(5, first(params.size), name="embedding")(shared)
        x = with_mask(x, ops.not_equal(shared, 0))
        x = Scale(params.rates.get("drop", 0.0), name="encode", dtype="float32")(x)
        for i in range(params.depth):
            x = unit(x.shape[-1], name=f"unit_{i}")(x)
        x = RNN(Cell(layers_(10.0, range_=1)), name="rnn")(x)
        return ops.minimum(x, params.limit)

    return apply


def build_model(
    params: LanguageParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> keras.Model:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    params = LanguageParams.model_validate(params or {})
    if inputs is None:
        inputs = keras.Input((None,), dtype="int32", name="shared")
    outputs = language_layer(params)(inputs)
    return GeneratedFunctional(
        inputs, outputs, name="language", params=params, fingerprint=_FINGERPRINT
    )
