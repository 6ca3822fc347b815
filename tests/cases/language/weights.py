"""Finds and copies weights by name, since each style has them in another order."""

from collections.abc import Iterator
from os import PathLike

import keras

from . import _support


def named_layers(model: keras.Model) -> Iterator[tuple[str, keras.Layer]]:
    """Yield the layers, those in blocks too, under names that every style shares."""
    return _support.named_layers(model)


def named_weights(model: keras.Model) -> dict[str, keras.Variable]:
    """Return the weights under keys that every style shares."""
    return _support.named_weights(model)


def copy_weights(
    source: keras.Model | str | PathLike[str],
    target: keras.Model,
    skip_mismatch: bool = False,
) -> _support.CopyReport:
    """Give `target` the weights of a model, or of a `.weights.h5` or `.keras` file.

    Raises `ValueError`, and changes nothing, if keys or shapes differ. With
    `skip_mismatch` it copies what fits, and the report lists the rest.
    """
    if isinstance(source, keras.Model):
        return _support.copy_from_model(source, target, skip_mismatch)
    return _support.copy_from_file(source, target, skip_mismatch)
