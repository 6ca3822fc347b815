"""Shapes, counts and sizes as people read them."""

from collections.abc import Iterable

from codegen.catalog.tensor import Tensor
from codegen.program.interpret.trace import Total

UNKNOWN_TEXT = "?"


def shapes_text(tensors: Iterable[Tensor]) -> str:
    return ", ".join(UNKNOWN_TEXT if t.shape is None else str(t.shape) for t in tensors)


def count_text(count: int | None) -> str:
    return UNKNOWN_TEXT if count is None else f"{count:,}"


def total_text(total: Total) -> str:
    if total.is_complete:
        return f"{total.known:,}"
    return f"at least {total.known:,}" if total.known else "unknown"


def bytes_text(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if count < 1024:
            return f"{count:.4g} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"
