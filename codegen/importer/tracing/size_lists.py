"""Sees through a tensor that only lists sizes, so that a spec can write them as a tuple.

Keras cannot work out the shape of `ops.tile(x, ops.concatenate([...]))`.
"""

from typing import Any

from codegen.importer.tracing.proxies import Tensor

# The second argument of these is a list of sizes.
_TAKE_SIZES = ("broadcast_to", "reshape", "tile")


def sizes_made(op: str, first: Any, result: Any) -> tuple[Any, ...] | None:
    """Return the sizes that an op's result lists, given its first argument."""
    if (
        not isinstance(result, Tensor)
        or result.ndim != 1
        or "int" not in str(result.dtype)
    ):
        return None
    if op == "expand_dims":
        return _listed([first])
    if op == "concatenate":
        parts = [_listed(part) for part in first]
        return None if None in parts else tuple(x for part in parts for x in part or ())
    return _listed(first) if op in ("array", "convert_to_tensor", "stack") else None


def with_plain_sizes(op: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
    if op in _TAKE_SIZES and args[1:] and isinstance(args[1], Tensor):
        return (args[0], args[1].listed_sizes or args[1], *args[2:])
    return args


def _listed(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, Tensor):
        return value.listed_sizes
    is_list = isinstance(value, list | tuple)
    return tuple(value) if is_list and all(map(_is_size, value)) else None


def _is_size(value: Any) -> bool:
    return isinstance(value.actual if isinstance(value, Tensor) else value, int)
