"""Models with code of their own, for `--against live_models:NAME`."""

import keras
import numpy as np
from keras import layers, ops


class Mixer(keras.Layer):
    """Has three layers of one shape that read the same values, and two such weights."""

    def __init__(self, rate=0.3, **kwargs):
        super().__init__(**kwargs)
        self.rate = rate
        self.value, self.key, self.query = (layers.Dense(4) for _ in range(3))
        self.drop = layers.Dropout(rate)

    def build(self, shape):
        self.gain = self.add_weight((4,), "random_normal")
        self.shift = self.add_weight((4,), "random_normal")
        for layer in (self.value, self.key, self.query):
            layer.build(shape)

    def call(self, x):
        query, key, value = self.query(x), self.key(x), self.value(x)
        return self.drop(ops.tanh(query - 2 * key) * value * self.gain + self.shift)

    def get_config(self):
        return super().get_config() | {"rate": self.rate}


class Net(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.head = keras.Sequential([layers.BatchNormalization(), layers.Dense(2)])
        self.blocks = [Mixer(), Mixer()]
        self.halve = layers.Lambda(lambda x: x / 2)

    def call(self, x):
        for block in self.blocks:
            x = block(x)
        return self.head(self.halve(x))


class Tied(keras.Model):
    """Takes and gives dicts, ties its embeddings, and has a weight that it never reads."""

    def __init__(self):
        super().__init__()
        self.table = layers.Embedding(7, 3)
        self.offset = self.add_weight((7,), "zeros")
        self.spare = self.add_weight((5,), "zeros")

    def call(self, inputs):
        x = self.table(inputs["ids"]) * inputs["scale"][:, None]
        self.add_loss(ops.mean(x**2))
        logits = ops.matmul(x, ops.transpose(self.table.embeddings)) + self.offset
        return {"logits": logits, "code": x}


class Pair(keras.Model):
    def __init__(self):
        super().__init__()
        self.recurrent = layers.GRU(2, stateful=True)

    def call(self, steps, bias):
        return self.recurrent(steps) - bias, bias


def net():
    keras.utils.set_random_seed(0)
    model = Net()
    model(np.linspace(-1, 1, 12).reshape(3, 4), training=True)
    return model


def tied():
    model = Tied()
    model({"ids": np.zeros((1, 2), "int32"), "scale": np.ones((1, 1), "float32")})
    return model


def functional():
    return keras.Sequential([keras.Input((4,)), Mixer(), layers.Dense(2)])
