"""Runs a model under test with fixed seeds, and records its layers' calls."""

import random
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import keras
import numpy as np
from keras.src.backend.common import global_state
from keras.src.backend.common.masking import get_keras_mask

from codegen.templates._support import _own_weights  # type: ignore[import-not-found]
from codegen.verify.checks.arrays import Array, is_float, tolerance
from codegen.verify.errors import describe
from codegen.verify.results import MismatchError, UnrunnableError

T = TypeVar("T")

# The weights of a layer, without those of the layers inside it.
own_weights = _own_weights


class Visit(NamedTuple):
    """One call of a layer, in the backend's own tensors."""

    inputs: Any
    outputs: Any


class ForwardPass(NamedTuple):
    """One forward pass."""

    outputs: dict[str, Array]
    visits: dict[str, list[Visit]]
    # The name of the layer of each call.
    order: list[str]
    # The sum of what each layer adds to the loss, and under "" the whole model's.
    losses: dict[str, Array]
    # The new values of the weights that the pass changed, such as moving statistics.
    moved: Mapping[str, Array] = {}
    # The outputs as the model arranges them.
    returned: Any = None
    # By an output's path, the positions that its mask hides, if it hides any.
    hidden: Mapping[str, Array] = {}


def all_layers(layer: Any) -> list[Any]:
    """Return a layer and all those inside it, each once."""
    return list(layer._flatten_layers())


def is_keras_layer(layer: Any) -> bool:
    """Whether it is a layer of Keras, or a subclass that stands in under the same name."""
    kinds = type(layer).__mro__
    names = (kind.__name__ for kind in kinds if kind.__module__.startswith("keras."))
    return kinds[0].__name__ in names and not isinstance(layer, keras.Model)


def is_subclass_style(model: Any) -> bool:
    return not isinstance(model, keras.Function | keras.Sequential)


def to_array(tensor: Any) -> Array:
    return np.asarray(keras.ops.convert_to_numpy(tensor))


def to_arrays(structure: Any) -> dict[str, Array]:
    """Flatten tensors into arrays by their path; a bare tensor's is ""."""
    return {
        "".join(f"[{step!r}]" for step in path): to_array(tensor)
        for path, tensor in keras.tree.flatten_with_path(structure)
        if keras.ops.is_tensor(tensor) or isinstance(tensor, np.ndarray)
    }


def tensors_in(structure: Any) -> list[Any]:
    return list(filter(keras.ops.is_tensor, keras.tree.flatten(structure)))


def to_tensors(structure: Any) -> Any:
    return keras.tree.map_structure(keras.ops.convert_to_tensor, structure)


def fix_seeds() -> None:
    """Like `set_random_seed`, but without importing TensorFlow or emptying its caches."""
    random.seed(0)
    np.random.seed(0)
    global_state.set_global_attribute("global_seed_generator", None)


@contextmanager
def intercepted(
    owner: Any, around: Callable[..., Any], method: str = "call"
) -> Iterator[None]:
    """Replace a layer's `call`, or another method, by `around(call, *args, **kwargs)`."""
    attributes = vars(owner)
    earlier = attributes.get(method)
    attributes[method] = partial(around, getattr(owner, method))
    try:
        yield
    finally:
        del attributes[method]
        if earlier is not None:
            attributes[method] = earlier


class Subject:
    """A model, with its layers and weights under names that other models share."""

    def __init__(
        self,
        name: str,
        model: Any,
        layers: Mapping[str, Any],
        weights: Mapping[str, Any],
    ) -> None:
        self.name = name
        self.model = model
        self.layers = layers
        self.weights = weights

    @cached_property
    def rtol(self) -> float:
        """The tolerance of the least precise layer, whose rounding all others inherit."""
        dtypes = {layer.compute_dtype for layer in all_layers(self.model)}
        return max(map(tolerance, filter(is_float, dtypes)), default=0)

    @cached_property
    def _owners(self) -> dict[int, str]:
        layers = self.layers.items()
        return {id(weight): name for name, layer in layers for weight in layer.weights}

    def owner(self, key: str) -> str | None:
        """Return the name of the layer that holds a weight."""
        return self._owners.get(id(self.weights[key]))

    def values(self) -> dict[str, Array]:
        return {key: to_array(weight) for key, weight in self.weights.items()}

    @contextmanager
    def undone(self) -> Iterator[dict[str, Array]]:
        """Put back the weights that calls change. Their new values go in the dict."""
        state = {
            id(w) for x in all_layers(self.model) for w in x._non_trainable_variables
        }
        before = {k: to_array(w) for k, w in self.weights.items() if id(w) in state}
        moved: dict[str, Array] = {}
        try:
            yield moved
        finally:
            for key, old in before.items():
                if (new := to_array(self.weights[key])).tobytes() != old.tobytes():
                    moved[key] = new
                    self.weights[key].assign(old)

    @contextmanager
    def aligned(self, seeds: bool = True) -> Iterator[None]:
        """Seed each layer from its name, and reset the stateful ones.

        Each call starts from the same seed, since styles may order a shared layer's
        calls differently.
        """
        fix_seeds()
        with ExitStack() as stack:
            for name, layer in self.layers.items():
                parts = all_layers(layer)
                for part in parts:
                    if getattr(part, "stateful", False) and part.built:
                        part.reset_state()
                if seeds and any(part._seed_generators for part in parts):
                    stack.enter_context(intercepted(layer, self.seeded(name, name)))
            yield

    def seeded(self, layer: str, name: str) -> Callable[..., Any]:
        """Return a wrapper for a layer's `call`, which seeds it from `name`."""
        parts = all_layers(self.layers[layer])
        return partial(_reseed, name, [s for p in parts for s in p._seed_generators])

    @contextmanager
    def watched(self, around: Callable[..., Any]) -> Iterator[None]:
        """Replace each layer's `call` by `around(name, call, *args, **kwargs)`."""
        with ExitStack() as stack:
            for name, layer in self.layers.items():
                stack.enter_context(intercepted(layer, partial(around, name)))
            yield

    def run(self, inputs: Any, **keywords: Any) -> ForwardPass:
        """Call the model eagerly on arrays, record what it did, and restore its weights."""
        visits: dict[str, list[Visit]] = {}
        order: list[str] = []

        def record(name: str, call: Any, /, *args: Any, **kwargs: Any) -> Any:
            outputs = call(*args, **kwargs)
            visits.setdefault(name, []).append(Visit([args, kwargs], outputs))
            order.append(name)
            return outputs

        with self.undone() as moved, self.aligned(), self.watched(record):
            outputs = self.model(to_tensors(inputs), **keywords)
        sources = {**self.layers, "": self.model} if self.model.losses else {}
        losses = {
            name: np.asarray(sum(to_array(loss).sum() for loss in added), np.float32)
            for name, source in sources.items()
            if (added := source.losses)
        }
        masks = to_arrays(keras.tree.map_structure(get_keras_mask, outputs))
        hidden = {path: np.logical_not(x) for path, x in masks.items() if not x.all()}
        return ForwardPass(
            to_arrays(outputs), visits, order, losses, moved, outputs, hidden
        )


def _reseed(
    name: str, generators: list[Any], call: Any, /, *args: Any, **kwargs: Any
) -> Any:
    seed = zlib.crc32(name.encode()) >> 2
    for index, generator in enumerate(generators):
        generator.state.assign(
            np.array([seed + 9973 * index, 0], generator.state.dtype)
        )
    if keras.backend.backend() == "torch":
        import torch

        torch.default_generator.manual_seed(seed)  # Its dropout ignores Keras' seeds.
    return call(*args, **kwargs)


def attempt_each(doing: str, actions: Iterable[tuple[str, Callable[[], T]]]) -> list[T]:
    """Run each model's action. It is a mismatch if some raise and others do not."""
    results: dict[str, T] = {}
    errors: dict[str, Exception] = {}
    for name, action in actions:
        try:
            results[name] = action()
        except MismatchError:
            raise
        except UnrunnableError as error:
            errors[name] = error.cause
        except Exception as error:
            errors[name] = error
    for name, cause in errors.items():
        if not results:
            raise UnrunnableError(doing, cause, causes=errors)
        message = f"{name} fails {doing}, and {next(iter(results))} does not"
        raise MismatchError(message, *describe(cause)) from cause
    return list(results.values())


def each(
    subjects: Sequence[Subject], doing: str, action: Callable[[Subject], T]
) -> list[T]:
    return attempt_each(doing, [(one.name, partial(action, one)) for one in subjects])
