"""Converts weights that an older Keras saved in another layout."""

from typing import Any, NamedTuple

import keras
import numpy as np

from codegen.findings import Finding, FindingsError
from codegen.verify.checks.arrays import Array

# Keras 1 kept three arrays per gate. By their count: its gates, in today's order.
_GATES = {9: (0, 1, 2), 12: (0, 2, 1, 3)}


class Layout(NamedTuple):
    is_keras_1: bool = False
    # Theano's convolutions flip their kernels.
    is_theano: bool = False


def converted(
    name: str, layer: Any, values: list[Array], layout: Layout
) -> list[Array]:
    if isinstance(layer, keras.layers.Bidirectional):
        half = len(values) // 2
        sides = (layer.forward_layer, values[:half]), (
            layer.backward_layer,
            values[half:],
        )
        return [v for side, part in sides for v in converted(name, side, part, layout)]
    if isinstance(layer, keras.layers.TimeDistributed):
        return converted(name, layer.layer, values, layout)
    kind = type(layer).__name__
    if "Conv" in kind:
        values = [_kernel(name, layer, v, layout) if v.ndim > 1 else v for v in values]
    if (
        layout.is_keras_1
        and len(values) in _GATES
        and isinstance(layer, keras.layers.RNN)
    ):
        gates = _GATES[len(values)]
        return [
            np.concatenate([values[3 * g + part] for g in gates], -1)
            for part in range(3)
        ]
    if kind in ("GRU", "LSTM") and len(values) == 3:
        return _from_cudnn(kind, *values)
    return values


def _kernel(name: str, layer: Any, kernel: Array, layout: Layout) -> Array:
    kind = type(layer).__name__
    is_theano_order = layout.is_keras_1 and layer.data_format == "channels_first"
    if kind.startswith(("Separable", "Depthwise")) and (
        is_theano_order or layout.is_theano
    ):
        message = f"`{name}` is a {kind} in Theano's layout, which cannot be converted"
        raise FindingsError(Finding(message))
    if layout.is_keras_1 and kind == "Conv1D" and kernel.ndim == 4:
        is_early = (
            kernel.shape[:2] != (layer.kernel_size[0], 1)
            or kernel.shape[3] != layer.filters
        )
        kernel = (kernel.transpose(2, 3, 1, 0) if is_early else kernel)[:, 0]
    elif is_theano_order:
        kernel = kernel.transpose(*range(2, kernel.ndim), 1, 0)
    if layout.is_keras_1 and kind == "Conv2DTranspose":
        kernel = kernel.swapaxes(2, 3)
    return (
        np.flip(kernel, tuple(range(kernel.ndim - 2))) if layout.is_theano else kernel
    )


def _from_cudnn(kind: str, kernel: Array, recurrent: Array, bias: Array) -> list[Array]:
    """cuDNN has two biases for each gate, and each gate's matrix transposed."""
    gates = 4 if kind == "LSTM" else 3
    if bias.shape != (2 * recurrent.shape[-1],):
        return [kernel, recurrent, bias]
    biases = bias.reshape(2, -1)
    return [
        np.hstack([one.reshape(one.shape[::-1]).T for one in np.hsplit(kernel, gates)]),
        np.hstack([one.T for one in np.hsplit(recurrent, gates)]),
        biases.sum(0) if kind == "LSTM" else biases,
    ]
