"""Finds why the weights of a shared step's first call cannot serve a later call."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from codegen.catalog.tensor import UNKNOWN, Instance, WrappedBlock
from codegen.findings import format_value, quote
from codegen.program.param_types import RecordValue


class Need(NamedTuple):
    """A layer, or a block's own weight, as one call would make it."""

    kind: str
    # None if unknown.
    params: int | None
    arguments: dict[str, Any]


# By flat name.
Weights = dict[str, Need]


def count_params(weights: Weights) -> int | None:
    counts = [need.params for need in weights.values()]
    return None if None in counts else sum(filter(None, counts))


def conflict(
    step: str, first: Weights, later: Weights, shapes: tuple[str, str]
) -> str | None:
    """Say what the later call needs and the first has not made. `shapes` are their inputs."""
    for name, need in later.items():
        made = first.get(name)
        if made is None:
            if need.params and count_params(first) is not None:
                return f"this call of {quote(step)} needs the layer {quote(name)}, which has weights and which its first call does not make"
        elif made.params or need.params:
            if made.kind != need.kind:
                return f"this call of {quote(step)} needs {quote(name)} to be {need.kind}, but its first call makes it {made.kind}"
            for path, old, new in _differences(made.arguments, need.arguments):
                return f"this call of {quote(step)} needs {quote(name)} with {quote('.'.join(path))} set to {_shown(new)}, but its first call sets {_shown(old)}"
            if None not in (made.params, need.params) and made.params != need.params:
                return f"{quote(step)} has weights for {shapes[0]}, so it cannot be used on {shapes[1]}"
    return None


def _differences(
    old: Any, new: Any, *path: str
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """Yield where two values are known to differ, and what each holds there."""
    (old_kind, old_parts), (new_kind, new_parts) = _parts(old), _parts(new)
    if old_kind and old_kind == new_kind:
        for key in old_parts | new_parts:
            pair = old_parts.get(key), new_parts.get(key)
            yield from _differences(*pair, *path, str(key))
    elif old is not UNKNOWN and new is not UNKNOWN and old is not new and old != new:
        yield path, old, new


def _parts(value: Any) -> tuple[str | None, dict[Any, Any]]:
    """Return a kind, and the parts by which values of that kind are compared."""
    match value:
        case Instance() | WrappedBlock():
            return value.name, value.arguments
        case RecordValue():
            return "a record", {k: v for k, v in vars(value).items() if k != "_record"}
        case dict():
            return "a mapping", value
        case list() | tuple():
            return f"{len(value)} items", dict(enumerate(value))
    return None, {}


def _shown(value: Any) -> str:
    return value.name if isinstance(value, WrappedBlock) else format_value(value)
