"""control_flow as a `keras.Model` subclass."""

import math
from typing import Any

import keras
from keras import KerasTensor, layers, ops
from pydantic_core import to_jsonable_python

from ._support import (
    GeneratedModel,
    InlineLayer,
    Shape,
    Tensor,
    defaults_from,
    reads_each_shape,
)
from .params import ControlFlowParams, Stage

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "b0e6c46f"


@keras.saving.register_keras_serializable(package="control_flow")
@reads_each_shape
class Tower(InlineLayer):
    """A conditional layer inside a loop inside a shared block.

    Args:
        stages: What each round makes.
    """

    def __init__(self, stages: list[Stage], sizes: list[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        stages = [Stage.model_validate(each) for each in stages]
        self.stages = stages
        self.sizes = sizes

    def build(self, input_shape: Shape) -> None:
        inputs = KerasTensor(input_shape)
        with defaults_from(self):
            self.x_shapes = []
            self.projection_layers = []
            self.norm_layers = []
            self.conv_layers = []
            x = inputs
            for i, stage in enumerate(self.stages):
                self.x_shapes.append(x.shape)
                if x.shape[-1] != stage.units:
                    self.projection_layers.append(
                        layers.Dense(stage.units, name=f"projection_{i}")
                    )
                    x = self.projection_layers[-1](x)
                if stage.norm == "batch":
                    self.norm_layers.append(layers.BatchNormalization(name=f"norm_{i}"))
                    x = self.norm_layers[-1](x)
                else:
                    self.norm_layers.append(layers.LayerNormalization(name=f"norm_{i}"))
                    x = self.norm_layers[-1](x)
                for size_index, size in enumerate(self.sizes):
                    self.conv_layers.append(
                        layers.Conv1D(
                            stage.units,
                            size,
                            padding="same",
                            name=f"conv1d_{i}_{size_index}",
                        )
                    )
                    x = self.conv_layers[-1](x)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        projection_layers = iter(self.projection_layers)
        conv_layers = iter(self.conv_layers)
        x = inputs
        for i, stage in enumerate(self.stages):
            if self.x_shapes[i][-1] != stage.units:
                x = next(projection_layers)(x)
            if stage.norm == "batch":
                x = self.norm_layers[i](x, training=training)
            else:
                x = self.norm_layers[i](x)
            for _ in self.sizes:
                x = next(conv_layers)(x)
        return x

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "stages": to_jsonable_python(self.stages),
            "sizes": self.sizes,
        }


@keras.saving.register_keras_serializable(package="control_flow")
class ControlFlow(GeneratedModel):
    """Conditions and loops that depend on parameters, on shapes and on each other."""

    _fingerprint = _FINGERPRINT

    def __init__(
        self, params: ControlFlowParams | dict[str, Any] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.params = ControlFlowParams.model_validate(params or {})

    def make_inputs(self) -> KerasTensor:
        return keras.Input((None, 3), name="signal")

    def make_layers(self, signal: KerasTensor) -> None:
        with defaults_from(self):
            width = self.params.width
            self.tower = Tower(self.params.stages, sizes=[2, 3], name="tower")
            self.tower(signal)
            x = self.tower(ops.flip(signal, 1))
            self.first_dense_layers = []
            self.x_shapes = []
            scales = []
            for i in range(2):
                width = width * 2
                self.first_dense_layers.append(layers.Dense(width, name=f"dense_{i}"))
                x = self.first_dense_layers[-1](x)
                self.x_shapes.append(x.shape)
                x = x / math.sqrt(x.shape[-1])
                scales.append(x)
            self.concatenate_layers = []
            self.second_dense_layers = []
            for i in range(len(scales)):
                self.concatenate_layers.append(
                    layers.Concatenate(name=f"concatenate_{i}")
                )
                self.second_dense_layers.append(
                    layers.Dense(
                        math.ceil(width / 3), activation="tanh", name=f"dense_1_{i}"
                    )
                )

    def call(self, signal: Tensor, training: bool | None = None) -> Tensor:
        signal = self.conform(signal)
        first = self.tower(signal, training=training)
        x = self.tower(ops.flip(signal, 1), training=training)
        scales = []
        for i in range(2):
            x = self.first_dense_layers[i](x)
            x = x / math.sqrt(self.x_shapes[i][-1])
            scales.append(x)
        x = first
        for i, scale in enumerate(reversed(scales)):
            x = self.concatenate_layers[i]([x, scale])
            x = self.second_dense_layers[i](x)
        return x


def build_model(
    params: ControlFlowParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> ControlFlow:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    return ControlFlow(params, name="control_flow").build_from_inputs(inputs)
