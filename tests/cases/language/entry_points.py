"""Other graphs over the layers of language. Each shares a model's weights."""

from typing import Any

import keras
from keras import KerasTensor, ops

from ._support import (
    find_layer,
    inputs_of,
    layers_of,
    params_of,
    reuse_block,
    with_mask,
)
from .functional import unit
from .functions import first
from .params import LanguageParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "f8cc4efd"


def encode_model(model: keras.Model) -> keras.Model:
    """Return `encode` as a model that shares the weights of `model`."""
    with layers_of(model, _FINGERPRINT) as model_layers:
        shared = inputs_of(model)
        x = model_layers["embedding"](shared)
        x = with_mask(x, ops.not_equal(shared, 0))
        scaled = model_layers["encode"](x)
        return model_layers.as_model(shared, scaled, name="language_encode")


def shift_inputs(params: LanguageParams) -> KerasTensor:
    return keras.Input((None, first(params.size)), name="model")


def shift_model(
    model: keras.Model, params: LanguageParams | dict[str, Any] | None = None
) -> keras.Model:
    """Return `shift` as a model that shares the weights of `model`."""
    params = LanguageParams.model_validate(
        params_of(model) if params is None else params
    )
    with layers_of(model, _FINGERPRINT, params) as model_layers:
        shared = inputs_of(model)
        x = model_layers["embedding"](shared)
        x = with_mask(x, ops.not_equal(shared, 0))
        x = model_layers["encode"](x)
        unit_blocks = {}
        for j in range(params.depth):
            unit_block = unit(x.shape[-1], name=f"unit_{j}")
            unit_block = reuse_block(model_layers, unit_block, reads_shapes=True)
            unit_blocks[f"unit_{j}"] = unit_block
            x = unit_block(x)
        model_ = shift_inputs(params)
        x = model_layers["encode"](model_, mode_=model_)
        for i in range(params.depth):
            x = find_layer(unit_blocks, f"unit_{i}")(x, bias=model_)
        return model_layers.as_model(model_, x, name="language_shift")
