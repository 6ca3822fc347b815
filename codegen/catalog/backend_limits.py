"""Arguments that Keras accepts, but that TensorFlow cannot run."""

from collections.abc import Iterator, Mapping
from typing import Any

from codegen.catalog.tensor import Instance

_DEPTHWISE = ("DepthwiseConv2D", "SeparableConv2D")
_TRANSPOSED = ("Conv1DTranspose", "Conv2DTranspose", "Conv3DTranspose")


def tensorflow_limits(
    name: str, arguments: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    """Yield each argument of a layer that TensorFlow fails on, with a message."""
    if name in _DEPTHWISE and len(_sizes(arguments.get("strides"))) > 1:
        yield "strides", f"TensorFlow cannot run {name} with unequal `strides`"
    if name in _TRANSPOSED and _sizes(arguments.get("dilation_rate")) - {1}:
        message = (
            f"on a CPU, TensorFlow cannot run {name} with a `dilation_rate` above 1"
        )
        yield "dilation_rate", message
    for argument, value in arguments.items():
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, Instance):
                for _, message in tensorflow_limits(inner.name, inner.arguments):
                    yield argument, message


def _sizes(value: Any) -> set[int]:
    sizes = value if isinstance(value, list | tuple) else [value]
    return {size for size in sizes if isinstance(size, int)}
