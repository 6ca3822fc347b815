"""Compares arrays, and finds those too uniform to show a difference."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = Mapping[str, Array]

NOT_FINITE = "NaN or infinite"


class Difference(NamedTuple):
    """The largest difference between two arrays, and a message if it is too large."""

    size: float = 0.0
    problem: str | None = None


def is_float(dtype: Any) -> bool:
    return "float" in str(dtype)


def tolerance(dtype: Any) -> float:
    """Return the relative difference that rounding explains: a third of the digits."""
    return float(ml_dtypes.finfo(dtype).eps.item() ** (2 / 3))  # type: ignore[no-untyped-call]


def largest(array: Array) -> float:
    """Return the largest finite magnitude."""
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def compare(
    expected: Array, actual: Array, rtol: float = 0, atol: float = 0
) -> Difference:
    """Measure how far `actual` is from `expected`.

    Floats may differ by their dtype's `tolerance` (or `rtol`, if more) of their own
    size plus the array's median size, and by `atol`. Anything else must be equal.
    """
    if expected.shape != actual.shape:
        return Difference(np.inf, f"shape {expected.shape} against {actual.shape}")
    if expected.dtype != actual.dtype:
        return Difference(np.inf, f"dtype {expected.dtype} against {actual.dtype}")
    unequal = np.asarray(expected != actual)
    if not unequal.any():
        return Difference()
    if expected.dtype.kind in "OSUb":
        return Difference(1, f"{unequal.sum()} of {unequal.size} values differ")
    if expected.dtype.kind in "iu":
        size = np.abs(expected.astype(object) - actual.astype(object))
        return Difference(float(np.max(size)), f"a difference of {np.max(size)}")
    rtol = max(rtol, tolerance(expected.dtype))
    wide = np.complex128 if expected.dtype.kind == "c" else np.float64
    first, second = expected.astype(wide).ravel(), actual.astype(wide).ravel()
    finite = np.isfinite(first) & np.isfinite(second)
    if not np.array_equal(first[~finite], second[~finite], equal_nan=True):
        return Difference(np.inf, "NaN or infinity in different places")
    sizes, gaps = np.abs(first[finite]), np.abs(first[finite] - second[finite])
    typical = np.median(sizes[sizes > 0]) if sizes.any() else 0
    allowed = rtol * (sizes + typical) + atol
    if (gaps <= allowed).all():
        return Difference(largest(gaps))
    worst = np.argmax(np.where(gaps > allowed, gaps, 0))
    problem = (
        f"a difference of {gaps[worst]:.3g}, where {allowed[worst]:.2g} is allowed"
    )
    return Difference(largest(gaps), problem)


def emptiness(first: Array, second: Array) -> str | None:
    """Say why an output proves nothing, given its values for two different inputs."""
    if first.size == 0:
        return "empty"
    if not is_float(first.dtype) or first.shape != second.shape:
        return "constant" if np.array_equal(first, second) else None
    finite = np.isfinite(first) & np.isfinite(second)
    if not finite.any():
        return NOT_FINITE
    # To tell two models apart, an output must move by far more than the tolerance.
    margin = min(20 * tolerance(first.dtype), 0.05)
    return (
        None if compare(first[finite], second[finite], margin).problem else "constant"
    )


def weakness(output: Array) -> str | None:
    """Say why an output that varies could still hide a difference."""
    if not is_float(output.dtype):
        return None
    if not np.isfinite(output).all():
        return "partly NaN or infinite"
    sizes = np.abs(output.astype(np.float64))
    pinned = (sizes < 1e-6) | (np.abs(sizes - 1) < 1e-6)
    return "saturated" if pinned.mean() > 0.95 else None
