"""language as a `keras.Model` subclass."""

from typing import Any

import keras
from keras import KerasTensor, layers, ops

from ._support import (
    RNN,
    GeneratedModel,
    InlineLayer,
    Shape,
    Tensor,
    defaults_from,
    entry_point,
    reads_each_shape,
    with_mask,
)
from .custom_layers import Cell, Scale
from .entry_points import shift_inputs
from .functions import first, layers_
from .params import LanguageParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "f8cc4efd"


@keras.saving.register_keras_serializable(package="language")
@reads_each_shape
class Unit(InlineLayer):
    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units

    def build(self, x_shape: Shape, bias_shape: Shape | None = None) -> None:
        with defaults_from(self):
            self.dense = layers.Dense(self.units, name="dense")
            if bias_shape is not None:
                self.add = layers.Add(name="add")

    def call(self, x: Tensor, bias: Tensor | None = None) -> Tensor:
        y = self.dense(x)
        if bias is not None:
            y = self.add([y, bias])
        return y

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


@keras.saving.register_keras_serializable(package="language")
class Language(GeneratedModel):
    """State, masks, cells, functions and entry points, under names that clash."""

    _fingerprint = _FINGERPRINT

    def __init__(
        self, params: LanguageParams | dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.params = LanguageParams.model_validate(params or {})

    def make_inputs(self) -> KerasTensor:
        return keras.Input((None,), dtype="int32", name="shared")

    def make_layers(self, shared: KerasTensor) -> None:
        params = self.params
        if params.depth > 8:
            raise ValueError("expected `depth <= 8`")
        with defaults_from(self):
            self.embedding = layers.Embedding(5, first(params.size), name="embedding")
            x = self.embedding(shared)
            x = with_mask(x, ops.not_equal(shared, 0))
            self.encode_block = Scale(
                params.rates.get("drop", 0.0), name="encode", dtype="float32"
            )
            scaled = self.encode_block(x)
            self.unit_blocks = []
            x = scaled
            for i in range(params.depth):
                self.unit_blocks.append(Unit(x.shape[-1], name=f"unit_{i}"))
                x = self.unit_blocks[-1](x)
            self.rnn = RNN(Cell(layers_(10.0, range_=1)), name="rnn")

    def call(self, shared: Tensor, training: bool | None = None) -> Tensor:
        shared = self.conform(shared)
        x = self.embedding(shared)
        x = with_mask(x, ops.not_equal(shared, 0))
        x = self.encode_block(x, training=training)
        for unit in self.unit_blocks:
            x = unit(x)
        x = self.rnn(x, training=training)
        return ops.minimum(x, self.params.limit)

    @entry_point()
    def encode(self, shared: Tensor, training: bool | None = None) -> Tensor:
        x = self.embedding(shared)
        x = with_mask(x, ops.not_equal(shared, 0))
        return self.encode_block(x, training=training)

    @entry_point(shift_inputs)
    def shift(self, model_: Tensor, training: bool | None = None) -> Tensor:
        x = self.encode_block(model_, mode_=model_, training=training)
        for i in range(self.params.depth):
            x = self.get_layer(f"unit_{i}")(x, bias=model_)
        return x


def build_model(
    params: LanguageParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> Language:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    return Language(params, name="language").build_from_inputs(inputs)
