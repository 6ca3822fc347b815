"""Draws random models in an old Keras, and saves each with what that Keras computes.

    python -m tests.importer.old_versions.draw PACKAGE FOLDER COUNT

PACKAGE is `tf_keras` or `keras`. Beside each model file goes an .npz file with its
inputs (x0, ...), outputs (y0, ...), targets (t0, ...) and `loss`.
"""

import importlib
import itertools
import random
import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

ROWS, STEPS, WIDTH, WORDS = 3, 6, 4, 10


class NamedLayers:
    """Stands in for `keras.layers`, and gives each layer a name."""

    def __init__(self, layers):
        self.layers, self.numbers = layers, itertools.count()

    def __getattr__(self, kind):
        return partial(getattr(self.layers, kind), name=f"step{next(self.numbers)}")


class Drawing:
    """One model. Every sequence in it has WIDTH features, so any two can be merged."""

    def __init__(self, keras, seed, is_named):
        self.keras = keras
        self.layers = NamedLayers(keras.layers) if is_named else keras.layers
        self.is_keras_2 = keras.__name__ == "tf_keras"
        self.ops = importlib.import_module(
            "tensorflow" if self.is_keras_2 else "keras.ops"
        )
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.inputs, self.examples = [], []

    def pick(self, *options):
        return self.random.choice(options)

    def make(self, *makers):
        return self.random.choice(makers)()

    def chance(self, probability):
        return self.random.random() < probability

    def input(self, example, shape):
        self.examples.append(example)
        self.inputs.append(self.keras.Input(shape, dtype=str(example.dtype)))
        return self.inputs[-1]

    def floats(self, *shape):
        return self.numbers.normal(size=shape).astype("float32")

    def activation(self):
        return self.pick(None, "relu", "tanh", "sigmoid", "hard_sigmoid", "gelu", "elu")

    def dense(self):
        # Keras 2 added the constant penalty of a frozen layer to the loss.
        penalty, trainable = self.pick(
            *[(None, True)] * 5, ("l2", True), ("l1", True), (None, False)
        )
        return self.layers.Dense(
            WIDTH,
            self.activation(),
            use_bias=self.chance(0.8),
            kernel_initializer=self.pick("glorot_uniform", "he_normal", "orthogonal"),
            kernel_regularizer=penalty,
            trainable=trainable,
        )

    def recurrent(self, units=WIDTH, **options):
        layers = self.layers
        return self.make(
            lambda: layers.LSTM(units, **options),
            lambda: layers.GRU(units, reset_after=self.chance(0.5), **options),
            lambda: layers.SimpleRNN(units, go_backwards=self.chance(0.3), **options),
            lambda: layers.RNN(layers.GRUCell(units), **options),
        )

    def any_rank_layer(self):
        layers = self.layers
        return self.make(
            self.dense,
            self.dense,
            layers.BatchNormalization,
            layers.LayerNormalization,
            layers.UnitNormalization,
            layers.Normalization,
            layers.LeakyReLU,
            lambda: layers.Dropout(0.2),
            lambda: layers.GaussianNoise(0.1),
            lambda: layers.ReLU(max_value=1.5),
            lambda: layers.Rescaling(0.5, 0.1),
            lambda: layers.Activation(self.activation()),
        )

    def sequence_layer(self):
        layers = self.layers
        return self.make(
            self.any_rank_layer,
            self.any_rank_layer,
            lambda: self.recurrent(return_sequences=True),
            lambda: self.recurrent(return_sequences=True),
            lambda: layers.Bidirectional(self.recurrent(2, return_sequences=True)),
            lambda: layers.TimeDistributed(self.dense()),
            lambda: layers.Conv1D(WIDTH, 2, padding=self.pick("same", "causal")),
        )

    def image_layer(self):
        layers, size = self.layers, self.pick(1, 2, 3)
        return self.make(
            self.any_rank_layer,
            lambda: layers.Conv2D(WIDTH, size, padding="same", dilation_rate=2),
            lambda: layers.SeparableConv2D(WIDTH, size, padding="same"),
            lambda: layers.DepthwiseConv2D(size, padding="same"),
            lambda: layers.Conv2DTranspose(WIDTH, size, padding="same"),
            lambda: layers.AveragePooling2D(size, 1, "same"),
            lambda: layers.MaxPooling2D(size, 1, "same"),
            lambda: layers.GroupNormalization(2),
            lambda: layers.Softmax(axis=self.pick(1, -1, [1, 2])),
            lambda: layers.SpatialDropout2D(0.2),
        )

    def resizing_layer(self):
        layers, method = self.layers, self.pick("nearest", "bilinear")
        return self.make(
            lambda: layers.Resizing(6, 7, interpolation=method),
            lambda: layers.CenterCrop(6, 5),
            lambda: layers.RandomCrop(5, 6),
            layers.RandomFlip,
            lambda: layers.RandomRotation(0.1),
            lambda: layers.RandomZoom(0.1),
            lambda: layers.RandomTranslation(0.1, 0.1),
            lambda: layers.RandomContrast(0.1),
            lambda: layers.UpSampling2D(interpolation=method),
            lambda: layers.ZeroPadding2D(((1, 0), (2, 1))),
            lambda: layers.Cropping2D(((1, 0), (0, 1))),
            lambda: layers.Conv2D(3, self.pick(2, 3), 2, "same"),
            lambda: layers.Conv2DTranspose(3, 3, 2, self.pick("same", "valid")),
        )

    def operation(self, x, other):
        ops, tf = self.ops, self.is_keras_2
        return self.make(
            lambda: x + other,
            lambda: 1 - x * other,
            lambda: x / (ops.abs(other) + 1),
            lambda: x[..., ::-1],
            lambda: ops.maximum(x, 0.1) ** 2,
            lambda: ops.where(x > 0, x, other),
            lambda: ops.nn.softmax(x),
            lambda: ops.nn.leaky_relu(x),
            lambda: x - (ops.reduce_mean if tf else ops.mean)(x, 1, keepdims=True),
            lambda: (ops.concat if tf else ops.concatenate)(
                [x[..., :1], other[..., 1:]], -1
            ),
            lambda: ops.reshape(x * 2, ops.shape(other)) if tf else ops.square(x),
            lambda: ops.nn.bias_add(x, [1.0, 2, 3, 4]) if tf else ops.tanh(x),
        )

    def merge(self, x, other):
        layers = self.layers
        if self.chance(0.25):
            return self.dense()(layers.Concatenate()([x, other]))
        name = self.pick("Add", "Add", "Multiply", "Average", "Subtract", "Maximum")
        return getattr(layers, name)()([x, other])

    def attention(self, x, other):
        layers = self.layers
        return self.make(
            lambda: layers.MultiHeadAttention(2, 2)(x, other),
            lambda: layers.MultiHeadAttention(2, 2, dropout=0.1)(x, other),
            lambda: layers.Add()([x, layers.MultiHeadAttention(2, 2)(x, x)]),
            lambda: layers.Attention()([x, other]),
            lambda: layers.AdditiveAttention()([x, other]),
            lambda: layers.GRU(WIDTH, return_sequences=True)(
                x, initial_state=layers.GRU(WIDTH)(other)
            ),
        )

    def nested(self, x, new_layer):
        start = self.keras.Input(x.shape[1:])
        name = self.pick(None, f"part_{self.random.randrange(10**6)}")
        if self.chance(0.5):
            parts = [new_layer() for _ in range(self.pick(1, 3))]
            return self.keras.Sequential([start, *parts], name=name)
        end = self.merge(new_layer()(new_layer()(start)), start)
        return self.keras.Model(start, end, name=name)

    def body(self, tensors, new_layer, *joins):
        """Add layers that keep the shape; each reads the last tensor, and maybe another."""
        for _ in range(self.random.randint(2, 5)):
            x, other = tensors[-1], self.pick(*tensors)
            if self.chance(0.5):
                tensors.append(self.pick(self.merge, self.operation, *joins)(x, other))
                continue
            layer = self.nested(x, new_layer) if self.chance(0.25) else new_layer()
            is_shared = self.chance(0.25)
            tensors.append(
                self.merge(layer(x), layer(other)) if is_shared else layer(x)
            )
        return tensors[-1]

    def padded(self, example):
        for row in example[1:]:
            row[self.random.randint(2, STEPS - 1) :] = 0
        return example

    def sequence_input(self, steps):
        if self.chance(0.3):
            example = self.padded(self.floats(ROWS, STEPS, WIDTH))
            return self.input(example, (steps, WIDTH)), self.layers.Masking()
        example = self.padded(self.numbers.integers(1, WORDS, (ROWS, STEPS), "int32"))
        embedding = self.layers.Embedding(WORDS, WIDTH, mask_zero=self.chance(0.85))
        return self.input(example, (steps,)), embedding

    def summary_layer(self):
        return self.make(
            self.recurrent,
            self.layers.GlobalAveragePooling1D,
            self.layers.GlobalMaxPooling1D,
            lambda: self.layers.Bidirectional(self.recurrent(), merge_mode="sum"),
            self.dense,
        )

    def sequence_model(self):
        steps = self.pick(STEPS, STEPS, None)
        ends = [self.sequence_input(steps) for _ in range(self.pick(1, 1, 2))]
        starts = [layer(x) for x, layer in ends]
        x = self.body(list(starts), self.sequence_layer, self.merge, self.attention)
        if len(starts) > 1:
            along_time = self.layers.Concatenate(axis=1)
            x = self.pick(self.merge, lambda *xs: along_time(list(xs)))(x, starts[0])
        outputs = [self.summary_layer()(x) for _ in range(self.pick(1, 1, 2))]
        return self.keras.Model(self.inputs, outputs)

    def chain_model(self):
        parts = [self.sequence_layer() for _ in range(self.random.randint(1, 4))]
        start = self.sequence_input(self.pick(STEPS, None))
        return self.keras.Sequential([*start, *parts, self.summary_layer()])

    def image_model(self):
        x = self.input(self.floats(ROWS, 8, 9, 3), (8, 9, 3))
        for _ in range(self.pick(1, 2)):
            x = self.resizing_layer()(x)
        x = self.body([self.layers.Conv2D(WIDTH, 1)(x)], self.image_layer)
        x = self.layers.GlobalAveragePooling2D()(x)
        return self.keras.Model(self.inputs, self.dense()(x))

    def table_model(self):
        layers = self.layers
        ids = self.input(self.numbers.integers(0, 5, (ROWS, 1), "int64"), (1,))
        encoder = self.make(
            lambda: layers.CategoryEncoding(5, output_mode="multi_hot"),
            lambda: layers.IntegerLookup(vocabulary=[3, 1, 4], output_mode="multi_hot"),
            lambda: layers.Hashing(3, output_mode="multi_hot"),
        )
        values = self.input(self.floats(ROWS, WIDTH), (WIDTH,))
        scaler = self.make(
            lambda: layers.Normalization(axis=self.pick(-1, None)),
            lambda: layers.Normalization(mean=[1, 2, 3, 4], variance=[4, 3, 2, 1]),
            lambda: layers.Discretization([-0.5, 0.5], output_mode="count"),
        )
        x = self.dense()(layers.Concatenate()([encoder(ids), scaler(values)]))
        return self.keras.Model(self.inputs, self.body([x], self.any_rank_layer))

    def model(self):
        sequences = [self.sequence_model] * 4
        model = self.make(
            *sequences, self.chain_model, self.image_model, self.table_model
        )
        for weight in model.weights:
            if "float" in str(getattr(weight, "dtype", "")):
                values = 0.5 * self.floats(*weight.shape)
                weight.assign(0.5 + abs(values) if "var" in weight.name else values)
        for layer in model._flatten_layers():
            if isinstance(layer, self.keras.layers.Normalization):
                layer.finalize_state()
        return model


def save(keras, folder, seed):
    keras.backend.clear_session()
    suffix = (".h5", ".keras", ".json")[
        seed % (3 if keras.__name__ == "tf_keras" else 2)
    ]
    # A file of weights only has no graph, so its layers can be paired by name alone.
    drawing = Drawing(keras, seed, is_named=suffix == ".json" or seed % 5 == 0)
    model, examples = drawing.model(), drawing.examples
    x = examples if len(examples) > 1 else examples[0]
    outputs = model(x, training=False)
    outputs = [np.asarray(y) for y in (outputs if type(outputs) is list else [outputs])]
    if not all(np.ptp(y, axis=0).max() > 1e-2 for y in outputs):
        raise ValueError("an output is constant or NaN")
    targets = [drawing.floats(*y.shape) for y in outputs]
    model.compile("sgd", ["mean_squared_error"] * len(outputs), run_eagerly=True)
    logs = model.test_on_batch(x, targets if targets[1:] else targets[0])
    stem = folder / f"{keras.__name__}_{seed}"
    if suffix == ".json":
        stem.with_suffix(suffix).write_text(model.to_json())
        model.save_weights(stem.with_suffix(".hdf5"))
    else:
        model.save(stem.with_suffix(suffix))
    if drawing.is_keras_2 and suffix == ".h5":
        with suppress(
            Exception
        ):  # TensorFlow cannot trace every model that Keras runs.
            model.save(stem)
    arrays = {
        f"{letter}{number}": array
        for letter, some in {"x": examples, "y": outputs, "t": targets}.items()
        for number, array in enumerate(some)
    }
    np.savez(stem, loss=np.ravel(logs)[0], **arrays)


def main(package, folder, count):
    warnings.simplefilter("ignore")
    keras, folder = importlib.import_module(package), Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(2 * int(count)):
        if len([*folder.glob(f"{package}_*.npz")]) == int(count):
            return
        if (folder / f"{package}_{seed}.npz").exists():
            continue
        try:
            save(keras, folder, seed)
        except Exception as error:  # That Keras cannot run or save this model itself.
            print(f"{package} {seed}: {' '.join(str(error).split())[:200]}")
            for path in folder.glob(f"{package}_{seed}.*"):
                path.unlink()
    sys.exit(f"{package} failed on over half of the models")


if __name__ == "__main__":
    main(*sys.argv[1:])
