"""Builds a hand-written transformer and calls it once. The argument names its size."""

import sys
from typing import Any

import keras
import numpy as np
from keras import layers, ops


class Block(layers.Layer):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = layers.MultiHeadAttention(4, width // 4, dropout=0.1)
        self.up, self.down = layers.Dense(4 * width), layers.Dense(width)
        self.norms = [layers.LayerNormalization() for _ in range(2)]

    def call(self, x: Any) -> Any:
        y = self.norms[0](x)
        x = x + self.attention(y, y, use_causal_mask=True)
        return x + self.down(ops.gelu(self.up(self.norms[1](x))))


class Transformer(keras.Model):  # type: ignore[misc]
    def __init__(self, width: int, depth: int) -> None:
        super().__init__()
        self.tokens = layers.Embedding(8 * width, width)
        self.positions = layers.Embedding(128, width)
        self.blocks = [Block(width) for _ in range(depth)]
        self.head = layers.Dense(8 * width)

    def call(self, tokens: Any) -> Any:
        x = self.tokens(tokens) + self.positions(ops.arange(ops.shape(tokens)[1]))
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def _called(model: Transformer) -> Transformer:
    model(np.ones((2, 64), "int32"))
    return model


def small() -> Transformer:
    return _called(Transformer(64, 4))


def large() -> Transformer:
    return _called(Transformer(384, 12))


if __name__ == "__main__":
    print({"small": small, "large": large}[sys.argv[1]]().count_params())
