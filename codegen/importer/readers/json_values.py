"""Undoes the ways in which each Keras wrote tuples, arrays and slices as JSON."""

import struct
from dataclasses import dataclass
from typing import Any

from codegen import limits


@dataclass(frozen=True, slots=True)
class Array:
    """A constant tensor."""

    value: Any
    dtype: str


def decoded(data: Any) -> Any:
    """Return plain data with lists for tuples. Raises `ValueError` past the limits."""
    count = 0

    def visit(value: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if count > limits.MAX_CONFIG_VALUES:
            raise ValueError(f"its config has over {limits.MAX_CONFIG_VALUES:,} values")
        if isinstance(value, float):
            return _as_written(value)
        if not isinstance(value, list | tuple | dict):
            return value
        if depth > limits.MAX_CONFIG_DEPTH:
            raise ValueError(
                f"its config is nested over {limits.MAX_CONFIG_DEPTH} levels deep"
            )
        if isinstance(value, dict):
            return _untagged({str(k): visit(v, depth + 1) for k, v in value.items()})
        return [visit(item, depth + 1) for item in value]

    return visit(data, 0)


def with_lists(value: Any) -> Any:
    """Return lists for tuples, as a saved config has."""
    if isinstance(value, dict):
        return {key: with_lists(item) for key, item in value.items()}
    return [*map(with_lists, value)] if isinstance(value, list | tuple) else value


def _untagged(value: dict[str, Any]) -> Any:
    tag, config = value.get("class_name"), value.get("config")
    if tag is None:
        return value["value"] if value.keys() == {"type", "value"} else value
    if tag in ("__tuple__", "TensorShape") and "items" in value:
        return value["items"]
    if tag == "__ellipsis__":
        return ...
    if isinstance(config, dict):
        if tag == "__slice__":
            return slice(config.get("start"), config.get("stop"), config.get("step"))
        if tag in ("__numpy__", "__tensor__"):
            return Array(config.get("value"), str(config.get("dtype")))
        if tag in ("__tuple__", "__bytes__"):
            return config.get("value")
    return value


def _as_written(number: float) -> float:
    """Return 0.1 for 0.10000000149011612, which is what float32 made of it."""
    if not 1e-30 < abs(number) < 1e30:
        return number
    short = float(f"{number:.6g}")
    (widened,) = struct.unpack("f", struct.pack("f", short))
    return short if widened == number else number
