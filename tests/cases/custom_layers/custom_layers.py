"""The layers that are one class in every style."""

from typing import Any

import keras
from keras import KerasTensor, layers, ops

from ._support import GeneratedLayer, Shape, Tensor, defaults_from, infer


@keras.saving.register_keras_serializable(package="custom_layers")
class PerFrame(GeneratedLayer):
    def build(self, input_shape: Shape) -> None:
        with defaults_from(self):
            self.dense = layers.Dense(4, name="dense")
            self.dropout = layers.Dropout(0.1, name="dropout")

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        x = self.dense(inputs)
        return self.dropout(x, training=training)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return infer(self.call, KerasTensor(input_shape)).shape


@keras.saving.register_keras_serializable(package="custom_layers")
class Gate(GeneratedLayer):
    def __init__(self, scale: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        scale = float(scale)
        if not scale > 0:
            raise ValueError(f"`scale` must be above 0, got {scale}")
        self.scale = scale
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, values_shape: Shape, valid_shape: Shape) -> None:
        values = KerasTensor(values_shape)
        valid = KerasTensor(valid_shape, "bool")
        self.gain = self.add_weight(
            name="gain", shape=(values.shape[-1],), initializer="ones"
        )
        with defaults_from(self):
            x = infer(
                lambda values: ops.add(
                    ops.multiply(values, self.gain),
                    self.scale
                    * keras.random.normal(
                        ops.shape(values),
                        dtype=self.compute_dtype,
                        seed=self.seed_generator,
                    ),
                ),
                values,
            )
            x = infer(
                lambda valid, values, x: ops.reshape(
                    ops.multiply(x, valid[..., None]), (ops.shape(values)[0], -1, 2)
                ),
                valid,
                values,
                x,
            )
            self.dense = layers.Dense(x.shape[-1] * 2, name="dense")

    def call(self, values: Tensor, valid: Tensor) -> Tensor:
        x = ops.add(
            ops.multiply(values, self.gain),
            self.scale
            * keras.random.normal(
                ops.shape(values), dtype=self.compute_dtype, seed=self.seed_generator
            ),
        )
        loss = ops.multiply(self.scale, ops.mean(ops.power(x, 2)))
        self.add_loss(ops.cast(loss, keras.config.floatx()))
        x = ops.reshape(
            ops.multiply(x, valid[..., None]), (ops.shape(values)[0], -1, 2)
        )
        return self.dense(x)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale}
