"""Notices random numbers that do not come from `keras.random`.

A trace would keep one draw for ever, or the branch that it chose.
"""

import gc
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from codegen.importer.tracing import call_sites
from codegen.importer.tracing.trace import UntraceableError

REASON = "draws random numbers, and not through `keras.random`"
# Calls of these are caught at their line. Other draws show in a generator's state.
_FUNCTIONS = {
    "numpy.random": "beta binomial choice default_rng normal permutation rand randint randn random uniform",
    "random": "choice gauss randint random randrange uniform",
    "tensorflow.random": "categorical normal uniform",
    "torch": "bernoulli rand randint randn",
}
_GENERATORS = (random.Random, np.random.BitGenerator)


def functions() -> Iterator[tuple[Any, str]]:
    """Yield the modules that are loaded, each with the name of a function that draws."""
    for path, names in _FUNCTIONS.items():
        package, _, inner = path.partition(".")
        if module := sys.modules.get(package):
            yield from (
                (getattr(module, inner, module), name) for name in names.split()
            )


def refuse(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_seeded = original.__name__ == "default_rng" and (args or kwargs)
    if call_sites.is_users(next(call_sites.callers(None))) and not is_seeded:
        raise UntraceableError(REASON)
    return original(*args, **kwargs)


def generators() -> list[Any]:
    """Return all the generators of Python and NumPy that exist."""
    kinds = {kind for base in _GENERATORS for kind in (base, *base.__subclasses__())}
    kinds.discard(random.SystemRandom)  # It has no state.
    return [x for x in gc.get_objects() if type(x) in kinds]


def _state(generator: Any) -> Any:
    return (
        generator.getstate()
        if isinstance(generator, random.Random)
        else generator.state
    )


def _is_same(one: Any, other: Any) -> bool:
    if isinstance(one, dict):
        return all(_is_same(one[key], other[key]) for key in one)
    return bool(
        np.array_equal(one, other) if isinstance(one, np.ndarray) else one == other
    )


@contextmanager
def rewound(watched: list[Any]) -> Iterator[list[Any]]:
    """Put the generators back afterwards. The list that is yielded gets those that moved."""
    states, moved = [_state(generator) for generator in watched], list[Any]()
    try:
        yield moved
    finally:
        for generator, state in zip(watched, states, strict=True):
            if not _is_same(state, _state(generator)):
                moved.append(generator)
                if isinstance(generator, random.Random):
                    generator.setstate(state)
                else:
                    generator.state = state
