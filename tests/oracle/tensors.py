"""The interpreter's tensors: eager values that know their mask, shape and origin."""

from dataclasses import dataclass, field, replace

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
    # The same as its operand's, if a layer or an op returned that unchanged.
    identity: object = field(default_factory=object)
    # The identities whose masks a call that it was computed from has deleted.
    unmasked: frozenset = frozenset()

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
    """Call a function of backend tensors."""
    return _apply(function, args, kwargs)[0]


def mask_of(x):
    """Return a tensor's mask as a tensor, which is all true if it has none."""
    everywhere = apply_op(lambda value: ops.ones(value.shape[:-1], "bool"), x)
    return everywhere if x.mask is None else replace(everywhere, value=x.mask)


def with_mask(tensor, mask, source):
    """Return a new tensor with that mask, which was computed from `source`."""
    sources = tensor.sources | source.sources
    return replace(tensor, mask=mask, sources=sources, identity=object())


def autocast(x, policy):
    """Cast a float tensor as a layer with that dtype policy would, mask and all."""
    if not isinstance(x, Tensor) or not keras.backend.is_float_dtype(x.value.dtype):
        return x
    cast = apply_op(ops.cast, x, keras.DTypePolicy(policy).compute_dtype)
    return replace(cast, mask=None if x.identity in x.unmasked else x.mask)


def apply_layer(layer, /, *args, **kwargs):
    """Call a layer, and return its results and the losses that this call added."""
    return _apply(layer, args, kwargs)


def penalties(weights):
    return [w.regularizer(w) for w in weights if w.trainable and w.regularizer]


def _apply(function, args, kwargs):
    is_layer = isinstance(function, keras.Layer)
    given = tensors_in([args, kwargs])
    sources = sources_of(given) | ({function} if is_layer else set())
    unmasked = frozenset().union(*(x.unmasked for x in given))
    # Each reader gets its own copies, so that the order of the calls does not matter.
    copies = {x.identity: ops.copy(x.value) for x in given}
    for x in given:
        set_keras_mask(copies[x.identity], None if x.identity in unmasked else x.mask)
    values = _call(function, args, kwargs, lambda x: copies[x.identity])
    masked = {x.identity for x in given if x.mask is not None}
    unmasked |= {key for key in masked if get_keras_mask(copies[key]) is None}
    losses = _added_losses(function) if is_layer else []
    longer = _call_on_longer(function, args, kwargs)

    def result(value, longer):
        if isinstance(value, str):  # From `ops.dtype`.
            return value
        identity = next((key for key in copies if copies[key] is value), object())
        return Tensor(value, longer, get_keras_mask(value), sources, identity, unmasked)

    results = tree.map_structure(result, values, longer)
    return results, [Tensor(loss, loss, sources=sources) for loss in losses]


def _added_losses(layer):
    # Keras lists the penalties on weights last.
    return layer.losses[: len(layer.losses) - len(penalties(layer.weights))]


def _call(function, args, kwargs, unwrap):
    args, kwargs = tree.map_structure(
        lambda x: unwrap(x) if isinstance(x, Tensor) else x, (args, kwargs)
    )
    return function(*args, **kwargs)


def _call_on_longer(function, args, kwargs):
    # Only the shapes matter, so this must not move statistics or random seeds.
    with keras.StatelessScope():
        return _call(function, args, kwargs, lambda x: ops.copy(x.longer))
