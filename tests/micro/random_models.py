"""Random dense and convolutional specs, of the kinds that run on microcontrollers."""

from random import Random

WIDTHS = (4, 6, 8, 12, 16, 24, 32, 48, 64)
ACTIVATIONS = (
    *["relu"] * 8,
    *["relu6"] * 2,
    *("tanh", "sigmoid", "silu", "hard_silu", "leaky_relu", None),
)


def random_spec(seed):
    """Return a spec as plain data. Seeds take turns at dense, 1D and 2D models."""
    model = _Model(Random(seed), seed % 3)
    return {
        "name": model.rng.choice(["net", "detector", "keyword_spotter_small"]),
        "inputs": {"x": model.shape},
        "layers": model.draw(),
    }


class _Model:
    def __init__(self, rng, rank):
        self.rng, self.rank, self.steps = rng, rank, []
        self.size = rng.choice([[1], [32, 50, 128, 250, 512], [16, 28, 32, 48]][rank])
        self.width = rng.choice([1, 3, 6, 13] if rank else [3, 10, 40, 128, 400])
        self.shape = [*[self.size] * rank, self.width]
        self.last, self.is_named = "x", rng.random() < 0.4
        self.has_norm = rng.random() < 0.6

    def draw(self):
        rng = self.rng
        parts = [self.plain, self.plain, self.residual, self.branches, self.dense_skip]
        if self.rank:
            parts += [self.pool, self.pool, self.shrink, self.separable]
            parts += [self.inverted, self.gate, self.down_and_up]
        self.plain()
        for _ in range(rng.randint(1, 6)):
            rng.choice(parts)()
        if self.rank:
            is_small = self.size**self.rank * self.width < 3000
            heads = ["GlobalAveragePooling{}D"] * 2 + ["GlobalMaxPooling{}D"]
            self.add(rng.choice(heads + ["Flatten"] * 3 * is_small))
        if rng.random() < 0.4:
            self.add("Dropout", rate=0.2)
            self.add("Dense", units=rng.choice(WIDTHS), activation="relu")
        last = rng.choice(["softmax", "softmax", "sigmoid", None])
        self.add("Dense", units=rng.randint(2, 12), activation=last)
        return self.steps

    def add(self, layer, source=None, **arguments):
        label = f"t{len(self.steps)}"
        step = {layer.format(self.rank): arguments, "from": source or self.last}
        if self.is_named:
            stem = self.rng.choice(["a", "block", "encoder_stage", "unit"])
            step["name"] = f"{stem}_{len(self.steps)}"
        self.steps.append(step | {"as": label})
        self.last = label
        return label

    def unit(self, width, layer="Conv{}D", *, is_linear=False, **arguments):
        """Add a layer with weights, and its normalisation and activation."""
        rng = self.rng
        activation = None if is_linear else rng.choice(ACTIVATIONS)
        if not self.rank:
            layer, arguments = "Dense", {"source": arguments.get("source")}
        else:
            kernel = rng.choice([1, 3, 3, 3, 5])
            arguments = {"kernel_size": kernel, "padding": "same"} | arguments
        if "Depthwise" not in layer:
            arguments["filters" if self.rank else "units"] = self.width = width
        if rng.random() < (0.15 if self.has_norm else 0.7):
            arguments["activation"], activation = activation, None
        self.add(layer, use_bias=rng.random() < 0.7, **arguments)
        if self.has_norm:
            self.add("BatchNormalization")
        if activation:
            self.add("Activation", activation=activation)
        return self.last

    def any_width(self):
        return self.rng.choice(WIDTHS) * (1 if self.rank else self.rng.choice([1, 4]))

    def plain(self):
        rng = self.rng
        options = [{}, {}, {"dilation_rate": 2}]
        if self.rank == 1:
            options.append({"padding": "causal", "dilation_rate": rng.choice([1, 4])})
        if self.size > 8:
            options.append({"padding": "valid", "kernel_size": 3})
        chosen = rng.choice(options)
        self.size -= 2 * (chosen.get("padding") == "valid")
        self.unit(self.any_width(), **chosen)

    def separable(self):
        if self.rng.random() < 0.5:
            self.unit(self.any_width(), "SeparableConv{}D")
        else:
            self.unit(None, "DepthwiseConv{}D", kernel_size=3)
            self.unit(self.any_width(), kernel_size=1)

    def pool(self):
        if self.size >= 4:
            self.size //= 2
            layer = self.rng.choice(["MaxPooling{}D", "AveragePooling{}D"])
            self.add(layer, pool_size=2)

    def shrink(self):
        self.size = -(-self.size // 2)
        padding = self.rng.choice(["same", "valid"])
        if padding == "valid":
            self.add("ZeroPadding{}D", padding=1)
        self.unit(self.any_width(), kernel_size=3, strides=2, padding=padding)

    def residual(self):
        rng, shortcut, before = self.rng, self.last, self.width
        width = rng.choice([before, self.any_width()])
        strides = rng.choice([1, 1, 2]) if self.rank else 1
        self.size = -(-self.size // strides)
        self.unit(width, strides=strides)
        main = self.unit(width, is_linear=True)
        if width != before or strides > 1:
            shortcut = self.unit(
                width, is_linear=True, source=shortcut, kernel_size=1, strides=strides
            )
        self.add("Add", rng.sample([main, shortcut], 2))
        if rng.random() < 0.6:
            self.add("ReLU")

    def inverted(self):
        shortcut, width = self.last, self.width
        self.unit(min(width * self.rng.choice([2, 4]), 128), kernel_size=1)
        self.unit(None, "DepthwiseConv{}D", kernel_size=3)
        self.add("Add", [shortcut, self.unit(width, is_linear=True, kernel_size=1)])

    def gate(self):
        source = self.last
        self.add("GlobalAveragePooling{}D", keepdims=self.rng.random() < 0.5)
        self.add("Dense", units=max(self.width // 4, 2), activation="relu")
        self.add("Dense", units=self.width, activation="sigmoid")
        self.add("Reshape", target_shape=[*[1] * self.rank, self.width])
        self.add("Multiply", [source, self.last])

    def branches(self):
        source = self.last
        widths = [self.rng.choice(WIDTHS[:6]) for _ in range(self.rng.randint(2, 3))]
        self.add("Concatenate", [self.unit(width, source=source) for width in widths])
        self.width = sum(widths)

    def dense_skip(self):
        source, before = self.last, self.width
        self.add("Concatenate", [source, self.unit(self.rng.choice(WIDTHS[:5]))])
        self.width += before

    def down_and_up(self):
        if self.size % 2 == 0:
            skip, before = self.last, self.width
            self.add("MaxPooling{}D", pool_size=2)
            self.unit(self.any_width())
            self.unit(self.rng.choice(WIDTHS[:5]), "Conv{}DTranspose", strides=2)
            self.add("Concatenate", [self.last, skip])
            self.width += before
