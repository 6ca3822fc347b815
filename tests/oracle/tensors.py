"""The interpreter's tensors: eager values that know their mask, shape and origin."""

from dataclasses import dataclass
from functools import partial

import keras
from keras import ops, tree
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask


@dataclass(frozen=True, eq=False)
class Tensor:
    value: object
    # The same tensor for an input that is longer on every axis of any length.
    longer: object
    mask: object = None
    # The layers that it was computed from.
    sources: frozenset = frozenset()

    @property
    def shape(self):
        """The shape at build time: an axis whose length follows the data is None."""
        pairs = zip(self.value.shape, self.longer.shape, strict=True)
        return tuple(one if one == other else None for one, other in pairs)

    def __getitem__(self, index):
        return apply_op(lambda x, index: x[index], self, index)

    def __bool__(self):
        raise TypeError("A tensor cannot be a condition.")


def tensors_in(structure):
    return [x for x in tree.flatten(structure) if isinstance(x, Tensor)]


def sources_of(structure):
    return frozenset().union(*(x.sources for x in tensors_in(structure)))


def apply_op(function, /, *args, **kwargs):
    """Call a function of backend tensors. Its result has no mask."""
    values = _call(function, args, kwargs, lambda x: x.value)
    longer = _call_on_longer(function, args, kwargs)
    sources = sources_of([args, kwargs])
    return tree.map_structure(partial(Tensor, sources=sources), values, longer)


def apply_layer(layer, /, *args, **kwargs):
    """Call a layer, and return its results and the losses that this call added."""
    values = _call(layer, args, kwargs, _masked_copy)
    # Keras lists the penalties on weights last.
    losses = layer.losses[: len(layer.losses) - len(penalties(layer.weights))]
    longer = _call_on_longer(layer, args, kwargs)
    sources = sources_of([args, kwargs]) | {layer}

    def result(value, longer):
        return Tensor(value, longer, get_keras_mask(value), sources)

    results = tree.map_structure(result, values, longer)
    return results, [Tensor(loss, loss, sources=sources) for loss in losses]


def penalties(weights):
    return [w.regularizer(w) for w in weights if w.trainable and w.regularizer]


def _masked_copy(x):
    """Each reader gets its own copy, so that none can take the mask from another."""
    copy = ops.copy(x.value)
    set_keras_mask(copy, x.mask)
    return copy


def _call(function, args, kwargs, unwrap):
    args, kwargs = tree.map_structure(
        lambda x: unwrap(x) if isinstance(x, Tensor) else x, (args, kwargs)
    )
    return function(*args, **kwargs)


def _call_on_longer(function, args, kwargs):
    # Only the shapes matter, so this must not move statistics or random seeds.
    with keras.StatelessScope():
        return _call(function, args, kwargs, lambda x: ops.copy(x.longer))
