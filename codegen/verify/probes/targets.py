"""Makes targets that suit the losses and metrics which a model is compiled with."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any, NamedTuple

import keras
import numpy as np
from keras.src.trainers.compile_utils import get_loss, get_metric

from codegen.verify.checks.arrays import Array
from codegen.verify.subject import to_array, to_tensors


class Refusal(NamedTuple):
    """A loss or a metric that raises on the most suitable targets."""

    # The key under `compile`.
    key: str
    name: str
    # Whether it is the user's own, which may need targets that we cannot guess.
    is_custom: bool
    cause: Exception
    target_shape: tuple[int, ...]
    output_shape: tuple[int, ...]


class _Measure(NamedTuple):
    key: str
    # As `compile` was given it.
    given: Any

    @property
    def is_custom(self) -> bool:
        module = getattr(self.given, "__module__", "keras.")
        return not module.startswith("keras.")

    def refusal(self, target: Array, output: Any) -> Refusal | None:
        given, y_true = self.given, to_tensors(target)
        try:
            if self.key == "loss":
                get_loss(given, y_true, output)(y_true, output)
            else:
                # A metric keeps the shapes of its first call, so each try takes a copy.
                fresh = deepcopy(given) if isinstance(given, keras.Metric) else given
                get_metric(fresh, y_true, output)(y_true, output)
        except Exception as error:
            name = (
                given
                if isinstance(given, str)
                else getattr(given, "__name__", type(given).__name__)
            )
            return Refusal(
                self.key, name, self.is_custom, error, target.shape, tuple(output.shape)
            )
        return None


def find_targets(model: Any, outputs: Any) -> tuple[Any, list[Refusal]]:
    """Return targets arranged like `outputs`, and what still refuses them."""
    config = model._compile_config.config
    targets, refusals = [], []
    for path, output in keras.tree.flatten_with_path(outputs):
        measures = [
            _Measure(key, given)
            for key in ("loss", "metrics")
            for given in keras.tree.flatten(_for_output(config[key], path, model))
            if given is not None
        ]
        tries = []
        for target in _candidates(to_array(output).shape):
            found = [one for m in measures if (one := m.refusal(target, output))]
            tries.append((target, found))
            if not found:
                break
        target, found = min(tries, key=lambda each: _rank(each[1]))
        targets.append(target)
        refusals += found
    return keras.tree.pack_sequence_as(outputs, targets), refusals


def _rank(refusals: list[Refusal]) -> tuple[bool, int, int]:
    """Keras' own loss says best what the targets are, and then its own metrics."""
    stock = [one.key for one in refusals if not one.is_custom]
    return "loss" in stock, len(stock), len(refusals)


def _for_output(given: Any, path: tuple[Any, ...], model: Any) -> Any:
    """Return one output's share of an argument of `compile`."""
    if path and isinstance(given, dict):
        by_name = isinstance(path[0], int)
        return given.get(model.output_names[path[0]] if by_name else path[0])
    if path and isinstance(path[0], int) and isinstance(given, list | tuple):
        return given[path[0] : path[0] + 1]
    return given


def _candidates(shape: tuple[int, ...]) -> Iterator[Array]:
    """Yield one-hot or 0/1 targets, class numbers, and a shorter sequence of labels."""
    rng = np.random.default_rng(0)
    if len(shape) < 2 or shape[-1] < 2:
        yield rng.integers(0, 2, shape).astype("float32")
    if len(shape) < 2 or not shape[-1]:
        return
    classes = rng.integers(0, shape[-1], shape[:-1], "int32")
    if shape[-1] > 1:
        yield (classes[..., None] == np.arange(shape[-1])).astype("float32")
    yield classes
    yield classes[..., None]
    if len(shape) == 3:  # For CTC, where 0 is the blank.
        yield np.maximum(classes[:, : (shape[1] + 1) // 2], 1)
