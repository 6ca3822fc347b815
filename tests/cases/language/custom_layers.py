"""The layers that are one class in every style."""

from typing import Any

import keras
from keras import layers, ops

from ._support import (
    GeneratedCell,
    GeneratedLayer,
    Shape,
    Tensor,
    defaults_from,
    with_mask_of,
)


@keras.saving.register_keras_serializable(package="language")
class Scale(GeneratedLayer):
    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate

    def build(
        self,
        x_shape: Shape,
        x_mask__shape: Shape | None = None,
        mode__shape: Shape | None = None,
    ) -> None:
        self.peak = self.add_weight(
            name="peak", shape=(), initializer="ones", trainable=False, autocast=False
        )
        with defaults_from(self):
            if self.rate > 0:
                self.dropout = layers.Dropout(self.rate, name="dropout")

    def call(
        self,
        x: Tensor,
        x_mask_: Tensor | None = None,
        mode_: Tensor | None = None,
        training: bool | None = None,
    ) -> Tensor:
        y = x if x_mask_ is None else x * x_mask_
        if training and self.rate > 0:
            if self.trainable:
                new_peak = ops.maximum(self.peak, ops.max(x))
                self.peak.assign(ops.stop_gradient(new_peak))
            y = self.dropout(y, training=training)
        masked = y
        peak = ops.copy(self.peak)
        y = y / peak if mode_ is None else y + mode_
        return with_mask_of(y, masked)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor) -> None:
        """Leave the masks to the steps that set them."""

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "rate": self.rate}


@keras.saving.register_keras_serializable(package="language")
class Cell(GeneratedCell):
    def __init__(self, state_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.state_size_ = state_size
        self.state_size = state_size

    def build(self, input_shape: Shape) -> None:
        with defaults_from(self):
            self.dense = layers.Dense(self.state_size_, name="dense")

    def call(self, inputs: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        states_ = states[0]
        x = self.dense(ops.concatenate([inputs, states_], axis=-1))
        states_ = ops.tanh(x)
        return states_, [states_]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "state_size": self.state_size_}
