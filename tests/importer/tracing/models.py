"""Subclasses and custom layers of the common kinds, written as people write them.

Each function in `MODELS` returns a small, built model.
"""

import math

import keras
import numpy as np
from keras import layers, ops

MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


def called(model, *shape, dtype="float32"):
    model(np.ones((2, *shape), dtype))
    return model


def around(layer, *shape):
    inputs = keras.Input(shape)
    return keras.Model(inputs, layers.Dense(2, name="head")(layer(inputs)))


class TransformerBlock(layers.Layer):
    def __init__(self, embed_dim, num_heads, ff_dim, rate=0.1):
        super().__init__()
        self.att = layers.MultiHeadAttention(
            num_heads=num_heads, key_dim=embed_dim // num_heads
        )
        self.ffn = keras.Sequential(
            [layers.Dense(ff_dim, activation="relu"), layers.Dense(embed_dim)]
        )
        self.layernorm1 = layers.LayerNormalization(epsilon=1e-6)
        self.layernorm2 = layers.LayerNormalization(epsilon=1e-6)
        self.dropout1 = layers.Dropout(rate)
        self.dropout2 = layers.Dropout(rate)

    def call(self, inputs, training=False):
        attended = self.dropout1(self.att(inputs, inputs), training=training)
        out1 = self.layernorm1(inputs + attended)
        mixed = self.dropout2(self.ffn(out1), training=training)
        return self.layernorm2(out1 + mixed)


class TokenAndPositionEmbedding(layers.Layer):
    def __init__(self, maxlen, vocab_size, embed_dim, mask_zero=False):
        super().__init__()
        self.token_emb = layers.Embedding(vocab_size, embed_dim)
        self.pos_emb = layers.Embedding(maxlen, embed_dim)
        self.mask_zero = mask_zero

    def call(self, x):
        length = ops.shape(x)[-1]
        positions = self.pos_emb(ops.arange(0, length, 1))
        return self.token_emb(x) + positions

    def compute_mask(self, inputs, mask=None):
        return ops.not_equal(inputs, 0) if self.mask_zero else None


class TextClassifier(keras.Model):
    def __init__(self, depth):
        super().__init__()
        self.embedding = TokenAndPositionEmbedding(16, 20, 8)
        self.blocks = [TransformerBlock(8, 2, 16) for _ in range(depth)]
        self.pool = layers.GlobalAveragePooling1D()
        self.head = layers.Dense(2, activation="softmax")

    def call(self, tokens):
        x = self.embedding(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(self.pool(x))


@model
def transformer():
    return called(TextClassifier(3), 10, dtype="int32")


class AttentionPooling(layers.Layer):
    def build(self, input_shape):
        self.query = self.add_weight(
            shape=(input_shape[-1], 1),
            initializer="he_normal",
            regularizer=keras.regularizers.L2(1e-3),
        )
        self.bias = self.add_weight(shape=(1,), initializer="zeros")

    def call(self, x, mask=None):
        scores = ops.squeeze(ops.tanh(x @ self.query + self.bias), -1)
        if mask is not None:
            scores = ops.where(mask, scores, -1e9)
        weights = ops.softmax(scores)
        return ops.sum(x * weights[..., None], axis=1)

    def compute_mask(self, inputs, mask=None):
        return None


class GatedUnit(layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.supports_masking = True
        self.linear = layers.Dense(units)
        self.gate = layers.Dense(units, activation="sigmoid")

    def call(self, inputs):
        return self.linear(inputs) * self.gate(inputs)


@model
def masked_attention_pooling():
    tokens = keras.Input((None,), dtype="int32", name="tokens")
    x = TokenAndPositionEmbedding(16, 20, 8, mask_zero=True)(tokens)
    x = AttentionPooling()(GatedUnit(6)(x))
    return keras.Model(tokens, layers.Dense(1)(x))


class Patches(layers.Layer):
    def __init__(self, patch_size):
        super().__init__()
        self.patch_size = patch_size

    def call(self, images):
        batch_size, height, width, channels = ops.shape(images)
        patches = ops.image.extract_patches(images, size=self.patch_size)
        count = (height // self.patch_size) * (width // self.patch_size)
        return ops.reshape(patches, (batch_size, count, self.patch_size**2 * channels))


class PatchEncoder(layers.Layer):
    def __init__(self, num_patches, width):
        super().__init__()
        self.num_patches = num_patches
        self.projection = layers.Dense(width)
        self.position_embedding = layers.Embedding(num_patches, width)
        self.token = self.add_weight(
            name="cls", shape=(1, 1, width), initializer="zeros"
        )

    def call(self, patches):
        positions = ops.expand_dims(ops.arange(start=0, stop=self.num_patches), axis=0)
        encoded = self.projection(patches) + self.position_embedding(positions)
        token = ops.tile(self.token, [ops.shape(patches)[0], 1, 1])
        return ops.concatenate([token, encoded], axis=1)


@model
def vision_transformer():
    image = keras.Input((8, 8, 3))
    x = PatchEncoder(4, 8)(Patches(4)(image))
    for _ in range(2):
        x = TransformerBlock(8, 2, 16)(x)
    return keras.Model(image, layers.Dense(3)(x[:, 0] * 2))


class SqueezeExcite(layers.Layer):
    def __init__(self, ratio=4):
        super().__init__()
        self.ratio = ratio

    def build(self, input_shape):
        channels = input_shape[-1]
        self.squeeze = layers.GlobalAveragePooling2D(keepdims=True)
        self.reduce = layers.Dense(channels // self.ratio, activation="relu")
        self.expand = layers.Dense(channels, activation="sigmoid")

    def call(self, x):
        return x * self.expand(self.reduce(self.squeeze(x)))


class ResidualUnit(layers.Layer):
    def __init__(self, filters, strides=1, activation="relu", **kwargs):
        super().__init__(**kwargs)
        self.activation = keras.activations.get(activation)
        self.main = keras.Sequential(
            [
                layers.Conv2D(
                    filters, 3, strides=strides, padding="same", use_bias=False
                ),
                layers.BatchNormalization(),
                layers.Activation(activation),
                layers.Conv2D(filters, 3, padding="same"),
                SqueezeExcite(),
            ]
        )
        self.skip = None
        if strides > 1:
            self.skip = layers.Conv2D(filters, 1, strides=strides)

    def call(self, inputs):
        shortcut = inputs if self.skip is None else self.skip(inputs)
        return self.activation(self.main(inputs) + shortcut)


class Stage(layers.Layer):
    def __init__(self, filters, depth):
        super().__init__()
        self.units = [
            ResidualUnit(filters, strides=2 if i == 0 else 1) for i in range(depth)
        ]

    def call(self, x):
        for unit in self.units:
            x = unit(x)
        return x


class ResNet(keras.Model):
    def __init__(self):
        super().__init__()
        self.stem = layers.Conv2D(4, 3)
        self.stages = [Stage(8, 2), Stage(12, 1)]
        self.classifier = layers.Dense(3)

    def call(self, image):
        x = self.stem(image / 255)
        for stage in self.stages:
            x = stage(x)
        return self.classifier(ops.mean(x, axis=(1, 2)))


@model
def resnet():
    return called(ResNet(), 10, 10, 3)


class Sampling(layers.Layer):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.seed_generator = keras.random.SeedGenerator(1337)

    def call(self, inputs):
        z_mean, z_log_var = inputs
        batch = ops.shape(z_mean)[0]
        dim = ops.shape(z_mean)[1]
        epsilon = keras.random.normal(shape=(batch, dim), seed=self.seed_generator)
        return z_mean + ops.exp(0.5 * z_log_var) * epsilon


class Encoder(layers.Layer):
    def __init__(self):
        super().__init__()
        self.hidden = layers.Dense(8, activation="relu")
        self.mean = layers.Dense(2)
        self.log_var = layers.Dense(2)
        self.sampling = Sampling()

    def call(self, inputs):
        x = self.hidden(inputs)
        z_mean, z_log_var = self.mean(x), self.log_var(x)
        return z_mean, z_log_var, self.sampling((z_mean, z_log_var))


class VAE(keras.Model):
    def __init__(self):
        super().__init__()
        self.encoder = Encoder()
        self.decoder = keras.Sequential(
            [layers.Dense(8, activation="relu"), layers.Dense(6, activation="sigmoid")]
        )

    def call(self, inputs):
        z_mean, z_log_var, z = self.encoder(inputs)
        reconstructed = self.decoder(z)
        kl_loss = -0.5 * ops.mean(
            z_log_var - ops.square(z_mean) - ops.exp(z_log_var) + 1
        )
        self.add_loss(kl_loss)
        return reconstructed


@model
def vae():
    return called(VAE(), 6)


class DropPath(layers.Layer):
    def __init__(self, rate):
        super().__init__()
        self.rate = rate
        self.seed = keras.random.SeedGenerator(1)

    def call(self, x, training=None):
        if training and self.rate > 0:
            keep = 1 - self.rate
            shape = (ops.shape(x)[0],) + (1,) * (len(x.shape) - 1)
            kept = ops.floor(keep + keras.random.uniform(shape, seed=self.seed))
            return x / keep * kept
        return x


class ConvNeXtBlock(layers.Layer):
    def __init__(self, width, drop_path):
        super().__init__()
        self.depthwise = layers.DepthwiseConv2D(3, padding="same")
        self.norm = layers.LayerNormalization()
        self.up = layers.Dense(4 * width)
        self.down = layers.Dense(width)
        self.gamma = self.add_weight(
            shape=(width,), initializer=keras.initializers.Constant(1e-2)
        )
        self.drop_path = DropPath(drop_path)

    def call(self, inputs):
        x = self.up(self.norm(self.depthwise(inputs)))
        x = self.gamma * self.down(keras.activations.gelu(x))
        return inputs + self.drop_path(x)


@model
def stochastic_depth():
    blocks = [ConvNeXtBlock(4, rate) for rate in (0.0, 0.25, 0.5)]
    return keras.Sequential([keras.Input((None, None, 4)), *blocks])


class RunningCentre(layers.Layer):
    def build(self, input_shape):
        self.mean = self.add_weight(
            shape=input_shape[-1:], initializer="zeros", trainable=False
        )

    def call(self, x, training=False):
        mean = self.mean
        if training:
            mean = ops.mean(x, axis=0)
            self.mean.assign_sub(0.1 * (self.mean - mean))
        return x - mean


@model
def running_statistics():
    return around(RunningCentre(), 4)


class CausalSelfAttention(layers.Layer):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.size = heads, width // heads
        self.qkv = layers.Dense(3 * width)
        self.out = layers.Dense(width)

    def split_heads(self, x):
        x = ops.reshape(x, (ops.shape(x)[0], -1, self.heads, self.size))
        return ops.transpose(x, (0, 2, 1, 3))

    def call(self, x):
        batch, length, width = x.shape
        assert length <= 64
        q, k, v = ops.split(self.qkv(x), 3, axis=-1)
        q, k, v = self.split_heads(q), self.split_heads(k), self.split_heads(v)
        scores = q @ ops.swapaxes(k, -1, -2) / math.sqrt(self.size)
        scores = ops.where(
            ops.tril(ops.ones((length, length))) == 0, float("-inf"), scores
        )
        y = ops.transpose(ops.softmax(scores) @ v, (0, 2, 1, 3))
        return self.out(ops.reshape(y, (batch, length, width)))


class RMSNorm(layers.Layer):
    def build(self, shape):
        self.scale = self.add_weight(shape=(shape[-1],), initializer="ones")

    def call(self, x):
        return (
            x * ops.rsqrt(ops.mean(x**2, -1, keepdims=True) + 1e-6) * (1 + self.scale)
        )


class TiedLanguageModel(keras.Model):
    def __init__(self):
        super().__init__()
        self.embedding = layers.Embedding(20, 8)
        self.norms = [RMSNorm() for _ in range(2)]
        self.attentions = [CausalSelfAttention(8, heads) for heads in (2, 4)]

    def call(self, tokens):
        x = self.embedding(tokens)
        for norm, attention in zip(self.norms, self.attentions, strict=True):
            x = x + attention(norm(x))
        return x @ ops.transpose(self.embedding.embeddings)


@model
def tied_language_model():
    return called(TiedLanguageModel(), 6, dtype="int32")


class PositionalEncoding(layers.Layer):
    def __init__(self, length, width):
        super().__init__()
        angles = np.arange(length)[:, None] / 10000 ** (
            2 * (np.arange(width) // 2) / width
        )
        angles[:, 0::2], angles[:, 1::2] = np.sin(angles[:, 0::2]), np.cos(
            angles[:, 1::2]
        )
        self.table = ops.cast(angles[None], "float32")

    def call(self, x):
        return (
            x * ops.sqrt(ops.cast(x.shape[-1], "float32"))
            + self.table[:, : ops.shape(x)[1]]
        )


@model
def sinusoidal_positions():
    return around(PositionalEncoding(100, 8), None, 8)


class UNet(keras.Model):
    def __init__(self, widths=(2, 4, 6)):
        super().__init__()
        self.downs = [
            layers.Conv1D(w, 3, padding="same", activation="relu") for w in widths
        ]
        self.ups = [layers.Conv1DTranspose(w, 2, strides=2) for w in reversed(widths)]
        self.pool = layers.MaxPooling1D()

    def call(self, x):
        skips = []
        for down in self.downs:
            x = down(x)
            skips.append(x)
            x = self.pool(x)
        for up in self.ups:
            x = ops.concatenate([up(x), skips.pop()], axis=-1)
        return x


@model
def unet():
    return called(UNet(), 16, 1)


class MixtureOfExperts(layers.Layer):
    def __init__(self, count, units):
        super().__init__()
        self.experts = [layers.Dense(units, activation="relu") for _ in range(count)]
        self.router = layers.Dense(count, activation="softmax")

    def call(self, x):
        results = ops.stack([expert(x) for expert in self.experts], axis=-1)
        return ops.einsum("bue,be->bu", results, self.router(x))


@model
def experts():
    return around(MixtureOfExperts(4, 3), 5)


class Siamese(keras.Model):
    def __init__(self):
        super().__init__()
        self.tower = GatedUnit(4)
        self.distance = layers.Lambda(lambda pair: ops.abs(pair[0] - pair[1]))
        self.score = layers.Dense(1)

    def call(self, inputs):
        left, right = self.tower(inputs["left"]), self.tower(inputs["right"])
        return {"score": self.score(self.distance([left, right])), "code": left}


@model
def siamese():
    model = Siamese()
    model({"left": np.ones((2, 5)), "right": np.ones((2, 5))})
    return model


@keras.saving.register_keras_serializable()
class MinimalCell(layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = self.state_size = units

    def build(self, input_shape):
        self.kernel = self.add_weight(
            shape=(input_shape[-1], self.units), initializer="uniform"
        )
        self.recurrent = self.add_weight(
            shape=(self.units, self.units), initializer="orthogonal"
        )

    def call(self, inputs, states):
        output = ops.tanh(
            ops.matmul(inputs, self.kernel) + ops.matmul(states[0], self.recurrent)
        )
        return output, [output]


@model
def wrapped_layers():
    steps = [
        layers.TimeDistributed(GatedUnit(4)),
        layers.Bidirectional(layers.RNN(MinimalCell(3))),
    ]
    return keras.Sequential([keras.Input((5, 2)), *steps])


class VectorQuantizer(layers.Layer):
    def __init__(self, codes, width):
        super().__init__()
        self.codes, self.width = codes, width
        self.embeddings = self.add_weight(
            shape=(width, codes), initializer="random_uniform"
        )

    def call(self, x):
        flat = ops.reshape(x, [-1, self.width])
        distances = ops.sum(self.embeddings**2, axis=0) - 2 * flat @ self.embeddings
        chosen = ops.one_hot(ops.argmin(distances, axis=1), self.codes)
        quantized = ops.reshape(chosen @ ops.transpose(self.embeddings), ops.shape(x))
        self.add_loss(0.25 * ops.mean((ops.stop_gradient(quantized) - x) ** 2))
        return x + ops.stop_gradient(quantized - x)


@model
def vector_quantizer():
    return around(VectorQuantizer(5, 4), 3, 4)


class CausalConv(layers.Conv1D):
    def call(self, inputs):
        return super().call(
            ops.pad(inputs, [[0, 0], [self.kernel_size[0] - 1, 0], [0, 0]])
        )


def swish(x):
    return x * ops.sigmoid(1.5 * x)


class FineTuned(keras.Model):
    def __init__(self):
        super().__init__()
        signal = keras.Input((6, 2))
        x = layers.BatchNormalization()(CausalConv(3, 2)(signal))
        self.base = keras.Model(signal, layers.Flatten()(x), name="base")
        self.base.trainable = False
        self.dropout = layers.Dropout(0.5)
        self.head = layers.Dense(2, activation=swish)

    def call(self, signal):
        return self.head(self.dropout(self.base(signal, training=False), training=True))


@model
def fine_tuned():
    return called(FineTuned(), 6, 2)
