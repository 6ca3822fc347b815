"""control_flow in the functional style."""

import math
from collections.abc import Callable
from typing import Any

import keras
from keras import KerasTensor, layers, ops

from ._support import GeneratedFunctional, SharedBlock
from .params import ControlFlowParams, Stage

# A checksum of the spec's steps, which tells a model from before an edit of them.
_FINGERPRINT = "b0e6c46f"


def tower(
    stages: list[Stage], sizes: list[int], *, name: str
) -> Callable[[KerasTensor], KerasTensor]:
    """A conditional layer inside a loop inside a shared block.

    Args:
        stages: What each round makes.
    """
    stages = [Stage.model_validate(each) for each in stages]

    def apply(inputs: KerasTensor) -> KerasTensor:
        x = inputs
        for i, stage in enumerate(stages):
            if x.shape[-1] != stage.units:
                x = layers.Dense(stage.units, name=f"{name}_projection_{i}")(x)
            if stage.norm == "batch":
                x = layers.BatchNormalization(name=f"{name}_norm_{i}")(x)
            else:
                x = layers.LayerNormalization(name=f"{name}_norm_{i}")(x)
            for size_index, size in enumerate(sizes):
                x = layers.Conv1D(
                    stage.units,
                    size,
                    padding="same",
                    name=f"{name}_conv1d_{i}_{size_index}",
                )(x)
        return x

    return apply


def control_flow_layer(
    params: ControlFlowParams | dict[str, Any] | None = None,
) -> Callable[[KerasTensor], KerasTensor]:
    """The whole network, for use inside a larger functional model."""
    params = ControlFlowParams.model_validate(params or {})

    def apply(signal: KerasTensor) -> KerasTensor:
        width = params.width
        tower_model = SharedBlock(
            tower(params.stages, sizes=[2, 3], name="tower"),
            name="tower",
            reads_shapes=True,
        )
        first = tower_model(signal)
        x = tower_model(ops.flip(signal, 1))
        scales = []
        for i in range(2):
            width = width * 2
            x = layers.Dense(width, name=f"dense_{i}")(x)
            x = x / math.sqrt(x.shape[-1])
            scales.append(x)
        x = first
        for i, scale in enumerate(reversed(scales)):
            x = layers.Concatenate(name=f"concatenate_{i}")([x, scale])
            x = layers.Dense(
                math.ceil(width / 3), activation="tanh", name=f"dense_1_{i}"
            )(x)
        return x

    return apply


def build_model(
    params: ControlFlowParams | dict[str, Any] | None = None,
    inputs: KerasTensor | None = None,
) -> keras.Model:
    """Build the model; `inputs` replaces the default `keras.Input`."""
    params = ControlFlowParams.model_validate(params or {})
    if inputs is None:
        inputs = keras.Input((None, 3), name="signal")
    outputs = control_flow_layer(params)(inputs)
    return GeneratedFunctional(
        inputs, outputs, name="control_flow", params=params, fingerprint=_FINGERPRINT
    )
