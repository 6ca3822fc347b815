"""Recurrent models and transformers, written directly in Keras."""

import keras
from keras import layers, ops


def ticket_router():
    ticket = {
        "title": keras.Input((None,), dtype="int32", name="title"),
        "body": keras.Input((None,), dtype="int32", name="body"),
        "tags": keras.Input((12,), name="tags"),
    }
    title = layers.LSTM(128)(layers.Embedding(10_000, 64)(ticket["title"]))
    body = layers.LSTM(32)(layers.Embedding(10_000, 64)(ticket["body"]))
    features = layers.concatenate([title, body, ticket["tags"]])
    heads = {"priority": layers.Dense(1), "department": layers.Dense(4)}
    return keras.Model(ticket, {name: head(features) for name, head in heads.items()})


def transformer():
    tokens = keras.Input((None,), dtype="int32")
    is_word = ops.not_equal(tokens, 0)
    x = layers.Embedding(1000, 32)(tokens)
    for _ in range(2):
        attend = layers.MultiHeadAttention(num_heads=4, key_dim=8)
        x = layers.LayerNormalization()(
            x + attend(x, x, attention_mask=is_word[:, None, :])
        )
        hidden = layers.Dense(64, activation="gelu")(x)
        x = layers.LayerNormalization()(x + layers.Dense(32)(hidden))
    weights = ops.cast(is_word, "float32")[:, :, None]
    mean = ops.sum(x * weights, axis=1) / ops.sum(weights, axis=1)
    return keras.Model(tokens, layers.Dense(2)(mean))


def _pre_norm_block(x, hidden, causal):
    y = layers.LayerNormalization()(x)
    x += layers.MultiHeadAttention(num_heads=2, key_dim=8)(y, y, use_causal_mask=causal)
    y = layers.Dense(hidden, activation="gelu")(layers.LayerNormalization()(x))
    return x + layers.Dense(16)(y)


class TiedEmbedding(keras.Layer):
    def __init__(self, vocabulary, width):
        super().__init__()
        self.table = self.add_weight((vocabulary, width))

    def call(self, x, decode=False):
        return x @ ops.transpose(self.table) if decode else ops.take(self.table, x, 0)


def gpt():
    tokens = keras.Input((None,), dtype="int32")
    positions = ops.cumsum(ops.ones_like(tokens), axis=1) - 1
    words = TiedEmbedding(100, 16)
    x = words(tokens) + layers.Embedding(32, 16)(positions)
    for _ in range(2):
        x = _pre_norm_block(x, hidden=64, causal=True)
    return keras.Model(tokens, words(layers.LayerNormalization()(x), decode=True))


class _ClassToken(keras.Layer):
    def build(self):
        self.token = self.add_weight((1, 1, 16))
        self.positions = self.add_weight((17, 16))

    def call(self, patches):
        token = ops.zeros_like(patches[:, :1]) + self.token
        return ops.concatenate([token, patches], axis=1) + self.positions


def vit():
    image = keras.Input((16, 16, 3))
    patches = layers.Reshape((-1, 16))(layers.Conv2D(16, 4, strides=4)(image))
    x = _ClassToken()(patches)
    for _ in range(2):
        x = _pre_norm_block(x, hidden=32, causal=False)
    return keras.Model(image, layers.Dense(10)(layers.LayerNormalization()(x)[:, 0]))


@keras.saving.register_keras_serializable(package="references")
class _NormalizedLSTMCell(keras.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units, self.state_size, self.output_size = units, [units, units], units
        self.from_input = layers.Dense(4 * units, use_bias=False)
        self.input_norm = layers.LayerNormalization()
        self.from_hidden = layers.Dense(4 * units, use_bias=False)
        self.hidden_norm = layers.LayerNormalization(center=False)
        self.cell_norm = layers.LayerNormalization()

    def build(self, input_shape):
        self.from_input.build(input_shape)
        self.from_hidden.build((None, self.units))
        self.input_norm.build((None, 4 * self.units))
        self.hidden_norm.build((None, 4 * self.units))
        self.cell_norm.build((None, self.units))

    def call(self, x, states):
        hidden, cell = states
        gates = self.input_norm(self.from_input(x))
        gates += self.hidden_norm(self.from_hidden(hidden))
        forget, write, read, candidate = ops.split(gates, 4, axis=-1)
        cell = ops.sigmoid(forget) * cell + ops.sigmoid(write) * ops.tanh(candidate)
        hidden = ops.sigmoid(read) * ops.tanh(self.cell_norm(cell))
        return hidden, [hidden, cell]

    def get_config(self):
        return super().get_config() | {"units": self.units}


def custom_cell(vocabulary=50, units=8, num_classes=3):
    tokens = keras.Input((None,), dtype="int32")
    x = layers.Embedding(vocabulary, units, mask_zero=True)(tokens)
    one_way = layers.RNN(_NormalizedLSTMCell(units), return_sequences=True)
    # Keras 3.16.0 drops the mask after a recurrent layer, so it is passed by hand.
    x = layers.Bidirectional(one_way)(x)
    x = layers.RNN(_NormalizedLSTMCell(units))(x, mask=ops.not_equal(tokens, 0))
    return keras.Model(tokens, layers.Dense(num_classes)(x))


class _Gates(keras.Layer):
    """A softmax over the largest logits, and the Switch Transformer's balance loss."""

    def __init__(self, active, balance):
        super().__init__(dtype="float32")
        self.active, self.balance = active, balance

    def call(self, logits):
        experts = logits.shape[-1]
        is_chosen = logits >= ops.sort(logits)[..., -self.active, None]
        tokens = ops.mean(ops.cast(is_chosen, "float32"), axis=(0, 1)) / self.active
        probability = ops.mean(ops.softmax(logits), axis=(0, 1))
        self.add_loss(self.balance * experts * ops.dot(tokens, probability))
        return ops.softmax(ops.where(is_chosen, logits, -1e9))

    def compute_output_shape(self, input_shape):
        return input_shape


def mixture_of_experts(width=16, hidden=16, depth=1, experts=4, active=2, balance=0.01):
    tokens = keras.Input((None,), dtype="int32")
    x = layers.Embedding(50, width)(tokens)
    for _ in range(depth):
        y = layers.LayerNormalization()(x)
        x += layers.MultiHeadAttention(2, width // 2)(y, y, use_causal_mask=True)
        y = layers.LayerNormalization()(x)
        logits = layers.Dense(experts, use_bias=False, dtype="float32")(y)
        gates = ops.cast(_Gates(active, balance)(logits), x.dtype)
        for i in range(experts):
            expert = layers.Dense(width)(layers.Dense(hidden, activation="gelu")(y))
            x += gates[..., i, None] * expert
    return keras.Model(tokens, layers.Dense(50)(layers.LayerNormalization()(x)))
