"""Writes SavedModels with tf-keras: `python -m tests.importer.saved_models.write FOLDER`.

Beside each goes an .npz file with inputs, and the outputs that the model gave for them.
"""

import os
import sys
from pathlib import Path

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype("float32")


class Gate(layers.Layer):
    def __init__(self, units):
        super().__init__()
        self.value, self.gate = layers.Dense(units), layers.Dense(units, "sigmoid")
        self.gain = self.add_weight("gain", (units,))

    def call(self, inputs):
        self.add_loss(tf.reduce_mean(inputs**2))
        return self.value(inputs) * self.gate(inputs) * self.gain


class Towers(keras.Model):
    def __init__(self):
        super().__init__()
        self.left, self.right = layers.Dense(2), layers.Dense(2)
        self.tracker = keras.metrics.Mean()

    def call(self, inputs):
        left, right = self.left(inputs["a"]), self.right(inputs["b"])
        return {"product": left * right, "difference": left - right}


def nested():
    """Shares a layer with a nested model, and has frozen, adapted and penalised weights."""
    shared = layers.Dense(3, kernel_regularizer="l2", name="shared")
    frozen = layers.Dense(3, kernel_regularizer="l1", trainable=False)
    deep = keras.Sequential([layers.Dense(3, bias_regularizer="l2")])
    parts = [shared, layers.BatchNormalization(), frozen, deep]
    inner = keras.Sequential(parts, "inner")
    scale = layers.Normalization()
    scale.adapt(floats(9, 3) * 5 + 100)
    a, b = keras.Input((3,), name="a"), keras.Input((3,), name="b")
    last = layers.Dense(2, "sigmoid", activity_regularizer="l2")
    outputs = {
        "z": last(inner(scale(a))),
        "y": layers.GaussianNoise(0.5)(shared(b)) * 2,
    }
    model = keras.Model({"b": b, "a": a}, outputs)
    model.compile("adam", "mse")
    return model, {"a": floats(4, 3) + 100, "b": floats(4, 3)}


def recurrent():
    words = keras.Input((None,), dtype="string", name="words")
    lookup = layers.StringLookup(mask_token="")
    lookup.adapt(["a", "b", "b", "é", "é", "é"])
    x = layers.Embedding(5, 2, mask_zero=True)(lookup(words))
    # The functions that are saved for single layers lose the mask here.
    x = layers.Add()([x, x])
    x = layers.Bidirectional(layers.SimpleRNN(2))(x)
    return keras.Model(words, x), np.array([["a", "é", ""], ["b", "x", "a"]])


def stateful():
    parts = [keras.Input((3, 2), batch_size=2), layers.LSTM(2, stateful=True)]
    return keras.Sequential(parts), floats(2, 3, 2)


def lookups():
    text, number = keras.Input((1,), dtype="string"), keras.Input((1,), dtype="int64")
    vectorize = layers.TextVectorization(output_sequence_length=2)
    vectorize.adapt(["the cat", "the dog"])
    lookup = layers.IntegerLookup(output_mode="one_hot")
    lookup.adapt([-7, 2**40, -7])
    given = layers.IntegerLookup(vocabulary=[5], output_mode="one_hot")
    words = layers.Flatten()(layers.Embedding(5, 1)(vectorize(text)))
    bins = layers.Discretization(num_bins=2, output_mode="one_hot")
    bins.adapt([-7.0, 1.0, 9.0])
    joined = layers.Concatenate()([words, lookup(number), given(number), bins(number)])
    rows = [np.array([["the cat"], ["dog"], ["a"]]), np.array([[-7], [2**40], [5]])]
    return keras.Model([text, number], layers.Dense(2)(joined)), rows


def tf_idf():
    text, numbers = keras.Input((), dtype="string"), keras.Input((2,), dtype="int64")
    words = layers.TextVectorization(9, output_mode="tf_idf", pad_to_max_tokens=True)
    words.adapt(["the cat", "the dog", "a dog the"])
    lookup = layers.IntegerLookup(num_oov_indices=2, output_mode="tf_idf")
    lookup.adapt([[1, 2], [2, 3], [2, 3]])
    joined = layers.Concatenate()([words(text), lookup(numbers)])
    rows = [np.array(["the the cat", "a fox"]), np.array([[1, 8], [2, 2]])]
    return keras.Model([text, numbers], layers.Dense(2)(joined)), rows


def custom():
    parts = [keras.Input((3,)), Gate(2), layers.Lambda(lambda x: x / 2, name="halve")]
    return keras.Sequential(parts), floats(4, 3)


def subclass():
    return Towers(), {"a": floats(4, 3), "b": floats(4, 3)}


def untraced():
    parts = [keras.Input((4, 2)), layers.GRU(2), layers.BatchNormalization()]
    return keras.Sequential(parts), floats(4, 4, 2)


def writing():
    """Writes the file `written`, from a function that its forward pass calls."""

    class Writer(layers.Layer):
        @tf.function
        def write(self, x):
            tf.io.write_file("written", "")
            return x

        def call(self, x):
            return tf.cond(tf.size(x) > 0, lambda: self.write(x), lambda: x)

    return keras.Sequential([keras.Input((3,)), Writer()]), None


def from_file():
    Path("words.txt").write_text("a\nb\n")
    lookup = layers.StringLookup(vocabulary="words.txt")
    return keras.Sequential([keras.Input((1,), dtype="string"), lookup]), None


MODELS = (
    nested,
    recurrent,
    stateful,
    lookups,
    tf_idf,
    custom,
    subclass,
    untraced,
    writing,
    from_file,
)


def main():
    os.chdir(sys.argv[1])
    for make in MODELS:
        keras.backend.clear_session()
        model, inputs = make()
        if inputs is not None:
            tensors = tf.nest.map_structure(tf.constant, inputs)
            model(tensors)
            for weight in model.trainable_weights:
                weight.assign(floats(*weight.shape))
            model.reset_states()
            arrays = {f"x{n}": x for n, x in enumerate(tf.nest.flatten(inputs))}
            outputs = tf.nest.flatten(model(tensors))
            arrays |= {f"y{n}": y.numpy() for n, y in enumerate(outputs)}
            np.savez(f"{make.__name__}.npz", **arrays)
        model.save(make.__name__, save_traces=make is not untraced)


if __name__ == "__main__":
    main()
