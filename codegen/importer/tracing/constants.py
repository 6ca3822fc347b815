"""Writes an array that the model made outside `call` as an expression."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from codegen.importer.tracing.trace import UntraceableError

# A spec holds 100,000 values in all.
MOST_VALUES = 20_000


def constant_source(array: Any) -> tuple[str, str]:
    """Return a formula that gives the array; or a template, and the list that it reads."""
    if array.dtype.kind not in "biuf":
        array = array.astype("float32") if "float" in array.dtype.name else None
    if array is None:
        raise UntraceableError("uses a constant that does not hold real numbers")
    # Keras computes with 32 bits where NumPy has 64.
    dtype = array.dtype.name.replace("64", "32")
    core = np.squeeze(array)
    for source, values in _formulas(core, dtype) if core.size > 2 else ():
        if np.allclose(values, core, rtol=0, atol=1e-5 * ("sin" in source)):
            index = ", ".join("None" if n == 1 else ":" for n in array.shape)
            index = f"[{index}]" * (core.ndim < array.ndim)
            return f"({source}){index}", ""
    if array.size > MOST_VALUES:
        raise UntraceableError(
            f"uses a constant of {array.size:,} values, too many to write out; "
            "compute it with `keras.ops` in `call`, or make it a weight"
        )
    return f"ops.convert_to_tensor(_0, dtype={dtype!r})", str(plain_values(array))


def plain_values(array: Any) -> Any:
    """Return nested lists, with the shortest digits that give the same float32."""
    if array.dtype.kind != "f":
        return array.tolist()
    return array.astype("float32").astype(str).astype(float).tolist()


def _formulas(array: Any, dtype: str) -> Iterator[tuple[str, Any]]:
    shape, first = array.shape, array.flat[0].item()
    typed = "" if dtype == "float32" else f", dtype={dtype!r}"
    if first in (0, 1):
        yield f"ops.{'ones' if first else 'zeros'}({shape}{typed})", first
    elif np.isfinite(first):
        yield f"ops.full({shape}, {first}{typed})", first
    if array.ndim == 1 and np.isfinite(first) and first == int(first):
        start, stop = int(first), int(first) + len(array)
        bounds = f"{start}, {stop}" if start else stop
        kind = "" if dtype == "int32" else f", dtype={dtype!r}"
        yield f"ops.arange({bounds}{kind})", np.arange(start, stop)
    if array.ndim != 2:
        return
    rows, columns = shape
    yield f"ops.eye({rows}, {columns}{typed})", np.eye(rows, columns)
    for name in ("tril", "triu"):
        for k in (0, 1, -1):
            source = f"ops.{name}(ops.ones({shape}{typed}){f', k={k}' * bool(k)})"
            yield source, getattr(np, name)(np.ones(shape), k)
    if dtype == "float32" and columns % 2 == 0:
        yield from _position_encodings(rows, columns)


def _position_encodings(rows: int, columns: int) -> Iterator[tuple[str, Any]]:
    """Yield the sinusoidal table in its two layouts: alternating, and in halves."""
    position, column = np.arange(rows)[:, None], np.arange(columns)
    counted = f"ops.arange({rows}, dtype='float32')[:, None]"
    index, half = f"ops.arange({columns}, dtype='float32')", columns // 2
    for pair, is_cosine, pair_source, is_cosine_source in (
        (column // 2, column % 2, f"{index} // 2", f"{index} % 2"),
        (column % half, column // half, f"{index} % {half}", f"{index} // {half}"),
    ):
        angle = f"{counted} / 10000.0 ** ({pair_source} / {half})"
        yield (
            f"ops.sin({angle} + {is_cosine_source} * pi / 2)",
            np.sin(position / 10000 ** (pair / half) + is_cosine * np.pi / 2),
        )
