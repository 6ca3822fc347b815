"""Stands where a spec has a TODO, so that the rest of it can be built and checked.

The check gives the stand-in's caller what the original layer gave.
"""

from typing import Any

import keras

PATH = f"{__name__}.StandIn"


class StandIn(keras.Layer):  # type: ignore[misc]
    """`shapes` and `dtypes` are those of its results."""

    def __init__(self, shapes: list[Any], dtypes: list[str], **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.results = [
            (tuple(shape), dtype) for shape, dtype in zip(shapes, dtypes, strict=True)
        ]

    def build(self, input_shape: Any) -> None:
        """It has no weights."""

    def compute_output_spec(self, inputs: Any) -> Any:
        return bare([keras.KerasTensor(*result) for result in self.results])

    def call(self, inputs: Any) -> Any:
        """Only a custom layer that is being built gets here."""
        sizes = keras.ops.shape(inputs[0])
        return bare(
            [
                keras.ops.zeros(
                    [
                        sizes[min(axis, len(sizes) - 1)] if n is None else n
                        for axis, n in enumerate(shape)
                    ],
                    dtype,
                )
                for shape, dtype in self.results
            ]
        )


def bare(results: list[Any]) -> Any:
    return results if results[1:] else results[0]
