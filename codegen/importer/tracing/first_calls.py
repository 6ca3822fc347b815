"""Notes what models are first called on while the user's code builds them.

Keras keeps the shape of only one argument, and no dtype.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import keras

from codegen.importer.tracing import hooks
from codegen.importer.tracing.layer_kinds import by_name
from codegen.importer.tracing.proxies import is_tensor, leaves, mapped

# Each model's tensor arguments by name, as `KerasTensor`s.
ARGUMENTS: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()


def _described(tensor: Any) -> Any:
    dtype = getattr(tensor.dtype, "name", str(tensor.dtype))
    dtype = (
        "string"
        if dtype.startswith(("str", "bytes", "object"))
        else keras.backend.standardize_dtype(tensor.dtype)
    )
    # NumPy's usual 64 bits were not a choice.
    return keras.KerasTensor(tuple(tensor.shape), dtype.replace("64", "32"))


def _note(original: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
    results = original(model, *args, **kwargs)
    if model not in ARGUMENTS:
        ARGUMENTS[model] = {
            key: mapped(_described, value)
            for key, value in by_name(model, args, kwargs).items()
            if (parts := [x for _, x in leaves(value)])
            and all(is_tensor(x) or isinstance(x, keras.KerasTensor) for x in parts)
        }
    return results


@contextmanager
def noting() -> Iterator[None]:
    with hooks.diverted_method(keras.Model, "__call__", _note):
        yield
