"""Added to the `_support.py` of packages with entry points, from the first comment on."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import keras

from ._find_layer import find_layer
from ._support import (
    GeneratedFunctional,
    Pinned,
    _coerced,
    _coercion,
    _is_a,
    _listed,
    _require_model,
    default_policy,
    eagerly,
    named_layers,
    named_weights,
    rename_ops,
)

# ---- Entry points: other graphs over a model's layers


class ModelLayers:
    """A model's layers, under the names that every style shares."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        blocks = {x.name: x for x in model.layers if _is_a(x, "InlineLayer")}
        self.by_name = dict(named_layers(model)) | blocks
        # The layers that `reuse_block` has chosen from, and those that it has added.
        self.originals: Any = None
        # One wrapper for each layer, since it takes the layer's name.
        self.pins: dict[int, Pinned] = {}

    def __getitem__(self, name: str) -> Any:
        return find_layer(self.by_name, name)

    def pinned(self, name: str) -> Pinned:
        """Return the layer in a form that can be called with a `mode` of its own."""
        return self.pins.setdefault(id(self[name]), Pinned(self[name]))

    def as_model(self, inputs: Any, outputs: Any, *, name: str) -> keras.Model:
        model = GeneratedFunctional(inputs, rename_ops(outputs), name=name)
        own = set(map(id, self._model.weights))
        if new := [k for k, w in named_weights(model).items() if id(w) not in own]:
            raise ValueError(f"An entry point makes no weights, got {_listed(new)}.")
        return model


@contextmanager
def layers_of(
    model: keras.Model, fingerprint: str, params: Any = None
) -> Iterator[ModelLayers]:
    """Yield a model's layers. New layers get the dtype policy that it was built with."""
    _require_model(model)
    inputs_of(model)
    if getattr(model, "_fingerprint", None) not in (None, fingerprint):
        raise ValueError(
            f"{model.name!r} was built before the spec's steps were changed, so an entry "
            "point would not compute what it does. Call `build_model`, and load the old "
            "weights into that."
        )
    own = getattr(model, "params", None)
    if params and own and params != params.model_validate(own.model_dump()):
        raise ValueError(f"{model.name!r} was built with other parameters: {own}.")
    with default_policy(model.dtype_policy):
        yield ModelLayers(model)


def inputs_of(model: Any, *keys: str | int) -> Any:
    """Return the `keras.Input`s that a model was built on: all, or those at `keys`."""
    if hasattr(model, "_graph"):
        inputs = model._graph.coercion and model._graph.declared
    else:
        inputs = getattr(model, "_functional", model).input
    if inputs is None:
        raise ValueError(f"{model.name!r} has no weights yet. Use `build_model`.")
    if isinstance(inputs, list) and len(inputs) == 1:  # As Keras 3.10 reloads one.
        return inputs[0]
    if len(keys) < 2:
        return inputs[keys[0]] if keys else inputs
    chosen = {key: inputs[key] for key in keys}
    return chosen if isinstance(inputs, dict) else list(chosen.values())


def entry_point(
    make_inputs: Callable[..., Any] | None = None, keys: Sequence[str | int] = ()
) -> Callable[[Any], Any]:
    """Have a method check and coerce its inputs, as `call` does.

    `make_inputs` declares them, and may take the parameters. Without it they are the model's.
    """

    def decorate(method: Callable[..., Any]) -> Any:
        def prepare(model: Any) -> keras.Model:
            if make_inputs is None:
                inputs = inputs_of(model, *keys)
            elif inspect.signature(make_inputs).parameters:
                inputs = make_inputs(model.params)
            else:
                inputs = make_inputs()
            method(model, inputs)  # Shows the blocks which axes may have any length.
            return _coercion(inputs, method.__name__)

        @functools.wraps(method)
        def conformed(*args: Any, **kwargs: Any) -> Any:
            model, inputs, *rest = inspect.signature(method).bind(*args, **kwargs).args
            coercion = _prepared(model, method.__name__, prepare)
            return method(model, _coerced(coercion, inputs), *rest)

        return conformed

    return decorate


def entry_model(model: keras.Model, make: Callable[..., keras.Model]) -> keras.Model:
    """Return the model that `make` builds over this one's layers. It is built once."""

    def prepare(model: keras.Model) -> keras.Model:
        entry, known = make(model), set(map(id, model._flatten_layers()))
        for _, layer in named_layers(entry):
            # In a user's `call`, Keras finds seeds and losses only in the model's layers.
            adds_loss = layer.activity_regularizer or _is_a(layer, "GeneratedLayer")
            if id(layer) not in known and (layer.variables or adds_loss):
                model._layers.append(layer)
        return entry

    return _prepared(model, make.__name__, prepare)


def _prepared(
    model: Any, name: str, prepare: Callable[..., keras.Model]
) -> keras.Model:
    graph = model._graph
    if name not in graph.entry_points:
        with eagerly():
            if model._has_own_call:
                model._build_generated(model._declared())
            elif not model.built:
                model.build_from_inputs()
            graph.entry_points[name] = prepare(model)
    return graph.entry_points[name]
