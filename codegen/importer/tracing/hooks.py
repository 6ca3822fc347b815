"""Diverts Keras' functions and methods for the time of one run, in this thread only."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, reduce, wraps
from types import FunctionType
from typing import Any

import keras

from codegen.catalog import lookup
from codegen.catalog.signature import Signature

# Takes the original function, and then the arguments of the call.
Handler = Callable[..., Any]

_ABSENT = object()


@contextmanager
def replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Set an attribute for a while. On a layer this avoids Keras' tracking."""
    is_class = isinstance(owner, type)
    put = setattr if is_class else object.__setattr__
    old = vars(owner).get(name, _ABSENT)
    put(owner, name, value)
    try:
        yield
    finally:
        if old is _ABSENT:
            (delattr if is_class else object.__delattr__)(owner, name)
        else:
            put(owner, name, old)


def _in_this_thread(original: Any, handler: Handler) -> Callable[..., Any]:
    thread = threading.get_ident()

    @wraps(original)
    def diverted(*args: Any, **kwargs: Any) -> Any:
        if threading.get_ident() != thread:
            return original(*args, **kwargs)
        return handler(original, *args, **kwargs)

    return diverted


@contextmanager
def diverted_method(owner: type, name: str, handler: Handler) -> Iterator[None]:
    original = getattr(owner, name)
    if isinstance(original, property):
        method: Any = property(_in_this_thread(original.fget, handler))
    else:
        method = _in_this_thread(original, handler)
    with replaced(owner, name, method):
        yield


@contextmanager
def diverted_attribute(module: Any, name: str, handler: Handler) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, _in_this_thread(original, handler))
    try:
        yield
    finally:
        setattr(module, name, original)


@contextmanager
def added_globals(namespace: dict[str, Any], values: dict[str, Any]) -> Iterator[None]:
    """Shadow built-in names in one module."""
    added = values.keys() - namespace.keys()
    namespace.update({name: values[name] for name in added})
    try:
        yield
    finally:
        for name in added:
            del namespace[name]


def _trampoline(*args: Any, _diverted: Any, **kwargs: Any) -> Any:
    return _diverted(*args, **kwargs)


@contextmanager
def diverted_function(function: FunctionType, handler: Handler) -> Iterator[None]:
    """Swap the function's code, which also reaches those who imported it by name."""
    code, keyword_defaults = function.__code__, function.__kwdefaults__
    original = FunctionType(code, function.__globals__, None, function.__defaults__)
    original.__kwdefaults__ = keyword_defaults
    function.__code__ = _trampoline.__code__
    function.__kwdefaults__ = {"_diverted": _in_this_thread(original, handler)}
    try:
        yield
    finally:
        function.__code__, function.__kwdefaults__ = code, keyword_defaults


@cache
def spec_functions() -> dict[FunctionType, Signature]:
    """Return the functions of `keras.ops` and `keras.random` that this Keras has."""
    found: dict[FunctionType, Signature] = {}
    for signature in [*lookup.signatures("op"), *lookup.signatures("random")]:
        path = signature.path.split(".")
        function = reduce(lambda owner, name: getattr(owner, name, None), path, keras)
        if isinstance(function, FunctionType) and not function.__closure__:
            found.setdefault(function, signature)
    return found


@contextmanager
def without_side_effects() -> Iterator[Any]:
    """Keep assignments and losses in the scope that is yielded, and fix all random seeds."""

    def seed(_: Any, generator: Any, *args: Any, **kwargs: Any) -> Any:
        return generator.state.value * 0 + 7

    with (
        diverted_method(keras.random.SeedGenerator, "next", seed),
        keras.StatelessScope(collect_losses=True) as scope,
    ):
        yield scope
