"""Swin, a feature pyramid and two generators of images, written directly in Keras."""

import keras
import numpy as np
from keras import layers, ops


class _DropPath(keras.Layer):
    def __init__(self, rate):
        super().__init__()
        self.rate, self.seeds = rate, keras.random.SeedGenerator()

    def call(self, x, training=False):
        if not training or not self.rate:
            return x
        draws = keras.random.uniform((ops.shape(x)[0], 1, 1, 1), seed=self.seeds)
        return ops.where(draws < self.rate, 0.0, x / (1 - self.rate))


class _WindowAttention(keras.Layer):
    """Attention over the whole image, in which pairs from two windows are masked.

    The spec rolls the image and cuts it into windows, which must come to the same.
    """

    def __init__(self, side, heads, window, shift):
        super().__init__()
        self.heads = heads
        self.table = self.add_weight(((2 * window - 1) ** 2, heads), "zeros")
        places = np.indices((side, side)).reshape(2, -1).T
        windows = (places - shift) // window
        self.is_together = (windows[:, None] == windows).all(axis=-1)
        offsets = places[:, None] - places + window - 1
        self.rows = offsets @ [2 * window - 1, 1] * self.is_together

    def call(self, qkv):
        _, side, _, channels = qkv.shape
        size = channels // 3 // self.heads
        qkv = ops.reshape(qkv, (-1, side * side, 3, self.heads, size))
        scores = ops.einsum("bihd,bjhd->bijh", qkv[:, :, 0], qkv[:, :, 1]) / size**0.5
        scores += ops.take(self.table, self.rows, axis=0)
        weights = ops.softmax(ops.where(self.is_together[..., None], scores, -1e9), 2)
        mixed = ops.einsum("bijh,bjhd->bihd", weights, qkv[:, :, 2])
        return ops.reshape(mixed, (-1, side, side, channels // 3))


def swin(size=16, patch=2, width=8, depths=(2, 2), window=4, drop_path=0.1):
    def norm(x):
        return layers.LayerNormalization(epsilon=1e-5)(x)

    image = keras.Input((size, size, 3))
    x = norm(layers.Conv2D(width, patch, strides=patch)(image))
    rates = iter(np.linspace(0, drop_path, sum(depths)).tolist())
    for stage, depth in enumerate(depths):
        if stage:
            corners = [x[:, i::2, j::2] for i, j in [(0, 0), (1, 0), (0, 1), (1, 1)]]
            width *= 2
            x = layers.Dense(width, use_bias=False)(norm(ops.concatenate(corners, -1)))
        side = x.shape[1]
        for i in range(depth):
            shift = window // 2 if i % 2 and side > window else 0
            attend = _WindowAttention(side, 2 * 2**stage, min(window, side), shift)
            rate = next(rates)
            y = layers.Dense(width)(attend(layers.Dense(3 * width)(norm(x))))
            x += _DropPath(rate)(y)
            y = layers.Dense(width)(layers.Dense(4 * width, activation="gelu")(norm(x)))
            x += _DropPath(rate)(y)
    return keras.Model(image, layers.Dense(10)(ops.mean(norm(x), axis=(1, 2))))


def feature_pyramid(size=32, width=8, depth=2, num_classes=3):
    mobilenet = keras.applications.MobileNet(
        (size, size, 3), alpha=0.25, include_top=False, weights=None
    )
    stages = [mobilenet.get_layer(f"conv_pw_{n}_relu").output for n in (3, 5, 11)]
    image = keras.Input((size, size, 3))
    c2, c3, c4 = keras.Model(mobilenet.input, stages)(image)
    p4 = layers.Conv2D(width, 1)(c4)
    p3 = layers.Conv2D(width, 1)(c3) + layers.UpSampling2D()(p4)
    p2 = layers.Conv2D(width, 1)(c2) + layers.UpSampling2D()(p3)
    head = [
        layers.Conv2D(width, 3, padding="same", activation="relu") for _ in range(depth)
    ]
    head.append(layers.Conv2D(num_classes, 3, padding="same"))
    scores = []
    for level in (p4, p3, p2):
        x = layers.Conv2D(width, 3, padding="same")(level)
        for layer in head:
            x = layer(x)
        scores.append(layers.Reshape((-1, num_classes))(x))
    return keras.Model(image, ops.concatenate(scores, axis=1))


class _Quantizer(keras.Layer):
    """With the moving averages of the paper's appendix; `m` there is N times e."""

    def __init__(self, codes, size, beta, decay):
        super().__init__()
        self.beta, self.decay = beta, decay
        self.codebook = self.add_weight((codes, size), "uniform", trainable=False)
        self.counts = self.add_weight((codes,), "ones", trainable=False)

    def call(self, z, training=False):
        distances = ops.sum((z[..., None, :] - self.codebook) ** 2, axis=-1)
        nearest = ops.argmin(distances, axis=-1)
        chosen = ops.stop_gradient(ops.take(self.codebook, nearest, axis=0))
        self.add_loss(self.beta * ops.mean((z - chosen) ** 2))
        if training:
            codes, size = self.codebook.shape
            nearest, vectors = ops.reshape(nearest, (-1,)), ops.reshape(z, (-1, size))
            n = ops.segment_sum(ops.ones_like(vectors[:, 0]), nearest, codes)
            m = self.decay * self.counts[:, None] * self.codebook
            m += (1 - self.decay) * ops.segment_sum(vectors, nearest, codes)
            counts = self.decay * self.counts + (1 - self.decay) * n
            self.counts.assign(counts)
            self.codebook.assign(m / counts[:, None])
        return z + ops.stop_gradient(chosen - z)

    def compute_output_shape(self, input_shape):
        return input_shape


def vq_vae(size=16, widths=(8, 16), codes=16, latent=4, beta=0.25, decay=0.99):
    x = image = keras.Input((size, size, 1))
    for width in widths:
        x = layers.Conv2D(width, 4, strides=2, padding="same", activation="relu")(x)
    x = _Quantizer(codes, latent, beta, decay)(layers.Conv2D(latent, 1)(x))
    for width in reversed(widths):
        x = layers.Conv2DTranspose(width, 4, 2, padding="same", activation="relu")(x)
    return keras.Model(image, layers.Conv2D(1, 3, padding="same")(x))


def diffusion_unet(size=8, widths=(8, 16), depth=1, attention_at=(1,), groups=4):
    def conv(x, width, kernel=3, **options):
        return layers.Conv2D(width, kernel, padding="same", **options)(x)

    def activated(x):
        return ops.silu(layers.GroupNormalization(groups)(x))

    def residual(x, width):
        y = conv(activated(x), width)
        y += layers.Dense(width)(embedding)[:, None, None]
        y = conv(activated(y), width, kernel_initializer="zeros")
        return y + (x if x.shape[-1] == width else conv(x, width, kernel=1))

    def attend(x):
        y = layers.Reshape((-1, x.shape[-1]))(layers.GroupNormalization(groups)(x))
        y = layers.MultiHeadAttention(1, x.shape[-1])(y, y)
        return x + layers.Reshape(x.shape[1:])(y)

    def stage(x, width):
        x = residual(x, width)
        return attend(x) if x.shape[1] in [size >> n for n in attention_at] else x

    image = keras.Input((size, size, 3), name="image")
    time = keras.Input((), dtype="int32", name="time")
    periods = np.float32(10_000 ** (np.arange(0, widths[0], 2) / widths[0]))
    angles = ops.cast(time, "float32")[:, None] / periods
    embedding = ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)
    embedding = layers.Dense(4 * widths[0], activation="silu")(embedding)
    embedding = layers.Dense(4 * widths[0], activation="silu")(embedding)

    skips = [conv(image, widths[0])]
    for level, width in enumerate(widths):
        if level:
            skips.append(conv(skips[-1], widths[level - 1], strides=2))
        for _ in range(depth):
            skips.append(stage(skips[-1], width))
    x = residual(attend(residual(skips[-1], widths[-1])), widths[-1])
    for width in reversed(widths):
        for _ in range(depth + 1):
            x = stage(layers.concatenate([x, skips.pop()]), width)
        if skips:
            x = conv(layers.UpSampling2D()(x), width)
    return keras.Model({"image": image, "time": time}, conv(activated(x), 3))
