"""tensor as a `keras.Model` subclass."""

from typing import Any

import keras
from keras import KerasTensor, layers

from ._support import GeneratedModel, InlineLayer, defaults_from
from ._support import Tensor as AnyTensor
from .params import TensorParams

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "b60ba5e1"


@keras.saving.register_keras_serializable(package="tensor")
class If(InlineLayer):
    def __init__(self, self_: int = 3, dtype_: str = "relu", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.self = self_
        self.dtype_ = dtype_
        with defaults_from(self):
            self.layer_1st_layer = layers.Dense(
                self_, activation=dtype_, name="1st-layer"
            )

    def call(self, mask_: AnyTensor) -> AnyTensor:
        return self.layer_1st_layer(mask_)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "self_": self.self, "dtype_": self.dtype_}


@keras.saving.register_keras_serializable(package="tensor")
class Tensor(GeneratedModel):
    """Text with \"\"\"quotes\"\"\", a \\ and {{ braces }}: größe."""

    _fingerprint = _FINGERPRINT

    def __init__(
        self, params: TensorParams | dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.params = params = TensorParams.model_validate(params or {})
        with defaults_from(self):
            self.if_blocks = [If(name=f"if_{i}") for i in range(params.layers)]
            self.output_layer = layers.Dense(4, name="output")
            self.add = layers.Add(name="add")

    def make_inputs(self) -> KerasTensor:
        return keras.Input((4,), name="x")

    def call(self, x: AnyTensor, training: bool | None = None) -> AnyTensor:
        y = x = self.conform(x)
        for if_block in self.if_blocks:
            y = if_block(y)
        params_ = self.output_layer(y)
        return self.add([params_ + 1, x])


def build_model(
    params: TensorParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> Tensor:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    return Tensor(params, name="tensor").build_from_inputs(inputs)
