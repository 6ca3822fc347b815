"""Small tasks that a spec's model can learn, and a way to train on them."""

from typing import Any, NamedTuple

import keras
import numpy as np

EXAMPLES = 32


class Task(NamedTuple):
    params: dict
    inputs: Any
    targets: Any
    # None where the spec has `compile`.
    loss: Any = None


def _classes():
    return keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def _tinted(rng, size):
    """Return images, and which of three channels is the brightest in each."""
    labels = np.arange(EXAMPLES) % 3
    images = rng.random((EXAMPLES, size, size, 3)) + np.eye(3)[labels, None, None]
    return images.astype("float32"), labels


def _small_resnet(rng):
    stages = [{"filters": 4, "depth": 1}, {"filters": 8, "depth": 1, "strides": 2}]
    params = {"stages": stages, "num_classes": 3}
    return Task(params, *_tinted(rng, size=32), _classes())


def _gpt(rng):
    return _counting(rng)._replace(loss=_classes())


def _ticket_router(rng):
    """The body's last word names the department; a tag sets the priority."""
    title, body = (rng.integers(0, 4, (EXAMPLES, size), "int32") for size in (3, 5))
    tags = rng.integers(0, 2, (EXAMPLES, 12)).astype("float32")
    return Task(
        {"vocabulary": 4},
        {"title": title, "body": body, "tags": tags},
        {"priority": tags[:, :1], "department": np.eye(4, dtype="f")[body[:, -1]]},
    )


def _vae(rng):
    """Reproduce one of two patterns."""
    pixels = rng.integers(0, 2, (2, 64)).astype("float32")[np.arange(EXAMPLES) % 2]
    return Task({"beta": 0.01}, pixels, pixels)


def _tsmixer(rng):
    """Continue sine waves that ride on a level too large for float16 to resolve."""
    phases = rng.uniform(0, 2 * np.pi, (EXAMPLES, 1, 3))
    waves = (5000 + np.sin(phases + np.arange(40)[:, None] / 2)).astype("float32")
    return Task({"depth": 1}, waves[:, :32], waves[:, 32:], "mse")


def _conformer(rng):
    """Which of three bands is the loudest."""
    labels = np.arange(EXAMPLES) % 3
    frames = rng.random((EXAMPLES, 12, 16)) + np.eye(16)[labels, None]
    targets = np.repeat(labels[:, None], 3, axis=1)
    params = {"depth": 1, "num_classes": 3}
    return Task(params, frames.astype("float32"), targets, _classes())


def _counting(rng):
    """Count on from any token."""
    tokens = ((rng.integers(0, 8, (EXAMPLES, 1)) + range(7)) % 8).astype("int32")
    return Task({"vocabulary": 8, "depth": 1}, tokens[:, :-1], tokens[:, 1:])


def _translator(rng):
    """Say three words backwards, after a word that starts every sentence."""
    words = rng.integers(2, 5, (EXAMPLES, 3), "int32")
    target = np.pad(words[:, ::-1], [(0, 0), (1, 0)], constant_values=1)
    source, target = (np.pad(x, [(0, 0), (0, 2)]) for x in (words, target))
    params = {"vocabulary": 5, "depth": 1, "dropout": 0.0}
    return Task(params, {"source": source, "target": target[:, :-1]}, target[:, 1:])


def _vq_vae(rng):
    """Reproduce an image that is all dark or all bright."""
    images = np.ones((EXAMPLES, 4, 4, 1), "float32")
    images[::2] = -1
    return Task({"size": 4, "widths": [8], "decay": 0.5}, images, images)


def _swin(rng):
    images, labels = _tinted(rng, size=16)
    return Task({"depths": [2], "num_classes": 3}, images, labels, _classes())


def _diffusion_unet(rng):
    """Find the noise in a blank image, when the time says how loud it is."""
    noise = rng.standard_normal((EXAMPLES, 4, 4, 3), "float32")
    time = rng.integers(1, 4, EXAMPLES, "int32")
    image = noise * time[:, None, None, None].astype("float32")
    return Task({"size": 4, "widths": [8]}, {"image": image, "time": time}, noise)


def _feature_pyramid(rng):
    """Name the brightest channel at each of the three levels' 84 places."""
    images, labels = _tinted(rng, size=32)
    return Task({"depth": 1}, images, np.tile(labels[:, None], 84), _classes())


def _custom_cell(rng):
    """Name the first word of a padded text."""
    tokens = np.pad(rng.integers(1, 4, (EXAMPLES, 4), "int32"), [(0, 0), (0, 2)])
    return Task({"vocabulary": 4}, tokens, tokens[:, 0] - 1, _classes())


_TASKS = {
    "small_resnet": _small_resnet,  # Blocks, batch norm and dropout.
    "gpt": _gpt,  # An int32 input, run-time shapes and a shared layer.
    "ticket_router": _ticket_router,  # Dicts in and out, and `compile`.
    "vae": _vae,  # `random` and `loss` in a custom layer.
    "tsmixer": _tsmixer,  # Ops between raw inputs and layers' outputs.
    "conformer": _conformer,  # Nested blocks around a custom layer with weights.
    "llama": _counting,  # Optional inputs that are left out.
    "translator": _translator,  # A mask that reaches the loss.
    "vq_vae": _vq_vae,  # `assign`.
    "swin": _swin,  # `training`, and constant tables.
    "mixture_of_experts": _counting,  # A block with its own dtype.
    "diffusion_unet": _diffusion_unet,  # A list of skips.
    "feature_pyramid": _feature_pyramid,  # Taps, and a block shared across sizes.
    "custom_cell": _custom_cell,  # Cells.
}
NAMES = tuple(_TASKS)


def task_for(name):
    return _TASKS[name](np.random.default_rng(0))


def prepared(package, style, task):
    """Build and compile a model as its user would."""
    model = getattr(package, style).build_model(task.params)
    if task.loss is None:
        package.compile_model(model)
        model.optimizer.learning_rate = 0.01
    else:
        model.compile(keras.optimizers.Adam(0.01), task.loss)
    return model


def losses(model, task, steps=30):
    """Fit on the whole task at each step, and return the loss before each."""
    options = {"batch_size": EXAMPLES, "epochs": steps, "shuffle": False, "verbose": 0}
    return model.fit(task.inputs, task.targets, **options).history["loss"]
