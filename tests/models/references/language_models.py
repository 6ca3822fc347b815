"""Llama and the original Transformer, written directly in Keras."""

import keras
import numpy as np
from keras import layers, ops

from tests.models.references.sequences import TiedEmbedding


def _rotate(x, theta):
    """Multiply feature i and feature i + size / 2, as one complex number, by a phase."""
    half = x.shape[-1] // 2
    frequencies = np.float32(theta ** (-np.arange(half) / half))
    angles = ops.arange(ops.shape(x)[1], dtype="float32")[:, None, None] * frequencies
    angles = ops.concatenate([angles, angles], axis=-1)
    times_i = ops.concatenate([-x[..., half:], x[..., :half]], axis=-1)
    return x * ops.cos(angles) + times_i * ops.sin(angles)


class _CausalAttention(keras.Layer):
    """Each group of query heads shares one head of keys and values."""

    def __init__(self, heads, kv_heads, theta):
        super().__init__()
        self.heads, self.kv_heads, self.theta = heads, kv_heads, theta

    def call(self, query, key, value):
        batch, length, _, size = ops.shape(query)
        query, key = _rotate(query, self.theta), _rotate(key, self.theta)
        groups = (batch, length, self.kv_heads, self.heads // self.kv_heads, size)
        scores = ops.einsum("bikgd,bjkd->bkgij", ops.reshape(query, groups), key)
        is_earlier = ops.arange(length)[:, None] >= ops.arange(length)
        weights = ops.softmax(ops.where(is_earlier, scores / size**0.5, -1e9))
        mixed = ops.einsum("bkgij,bjkd->bikgd", weights, value)
        return ops.reshape(mixed, (batch, length, self.heads, size))

    def compute_output_shape(self, query_shape, key_shape, value_shape):
        return query_shape


def llama(vocabulary=64, width=16, hidden=40, depth=2, heads=4, kv_heads=2, theta=1e4):
    def linear(units, x):
        return layers.Dense(units, use_bias=False)(x)

    def split_heads(count, x):
        return layers.EinsumDense("abc,cde->abde", (None, count, width // heads))(x)

    tokens = keras.Input((None,), dtype="int32")
    words = TiedEmbedding(vocabulary, width)
    x = words(tokens)
    for _ in range(depth):
        y = layers.RMSNormalization(epsilon=1e-5)(x)
        query, key, value = (split_heads(n, y) for n in (heads, kv_heads, kv_heads))
        y = _CausalAttention(heads, kv_heads, theta)(query, key, value)
        x += layers.EinsumDense("abcd,cde->abe", (None, width))(y)
        y = layers.RMSNormalization(epsilon=1e-5)(x)
        gate = layers.Dense(hidden, activation="silu", use_bias=False)(y)
        x += linear(width, gate * linear(hidden, y))
    x = layers.RMSNormalization(epsilon=1e-5)(x)
    return keras.Model(tokens, words(x, decode=True))


class _AddPositions(keras.Layer):
    """Sines fill the first half of the features, and cosines the second."""

    def call(self, x):
        width = x.shape[-1]
        periods = np.float32(10_000 ** (np.arange(0, width, 2) / width))
        angles = ops.arange(ops.shape(x)[1], dtype="float32")[:, None] / periods
        return x * width**0.5 + ops.concatenate([ops.sin(angles), ops.cos(angles)], -1)

    def compute_output_shape(self, input_shape):
        return input_shape


class _WithMask(keras.Layer):
    def call(self, inputs):
        return ops.copy(inputs[0])

    def compute_mask(self, inputs, previous_mask):
        return inputs[1]


def translator(vocabulary=40, width=16, hidden=32, depth=2, heads=2, dropout=0.1):
    """It passes every mask by hand, where the spec lets the tensors carry them."""

    def embed(tokens):
        x = _AddPositions()(layers.Embedding(vocabulary, width)(tokens))
        return layers.Dropout(dropout)(x)

    def add_and_norm(x, y):
        return layers.LayerNormalization()(x + layers.Dropout(dropout)(y))

    def attend(x, context, is_query, is_key, causal=False):
        allowed = ops.logical_and(is_query[:, :, None], is_key[:, None, :])
        attention = layers.MultiHeadAttention(heads, width // heads)
        y = attention(x, context, attention_mask=allowed, use_causal_mask=causal)
        return add_and_norm(x, y)

    def feed_forward(x):
        y = layers.Dense(hidden, activation="relu")(x)
        return add_and_norm(x, layers.Dense(width)(y))

    source = keras.Input((None,), dtype="int32", name="source")
    target = keras.Input((None,), dtype="int32", name="target")
    in_source, in_target = ops.not_equal(source, 0), ops.not_equal(target, 0)
    memory = embed(source)
    for _ in range(depth):
        memory = feed_forward(attend(memory, memory, in_source, in_source))
    x = embed(target)
    for _ in range(depth):
        x = attend(x, x, in_target, in_target, causal=True)
        x = feed_forward(attend(x, memory, in_target, in_source))
    logits = _WithMask()([layers.Dense(vocabulary)(x), in_target])
    return keras.Model({"source": source, "target": target}, logits)
