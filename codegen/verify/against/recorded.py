"""Reads `--data` for `--against`: inputs, and maybe the outputs that the original gave."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np

from codegen.findings import Finding, FindingsError, Place
from codegen.verify.against.ends import Ends
from codegen.verify.checks.arrays import NOT_FINITE, Array, Arrays, emptiness, is_float
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.user_data import read_data
from codegen.verify.subject import ForwardPass, Subject, to_arrays


class Data(NamedTuple):
    inputs: Inputs
    # By their path among the spec's outputs; empty if none were recorded.
    outputs: dict[str, Array]

    @property
    def row_count(self) -> int:
        assert self.inputs.rows
        return len(self.inputs.rows[0])

    @property
    def proves_nothing(self) -> bool:
        """Whether one of the outputs is NaN, or all of them are constant."""
        flaws = [emptiness(y, _other_rows(y)) for y in self.outputs.values()]
        return all(flaws) or NOT_FINITE in flaws

    def recorded(self, rows: Array, like: Arrays, rtol: float) -> Subject:
        """Return a stand-in for the original that gives these rows, in the dtypes of `like`."""
        count = self.row_count
        outputs = {
            path: _cast(y[rows] if y.ndim and len(y) == count else y, like.get(path, y))
            for path, y in self.outputs.items()
        }
        return _Recording(outputs, rtol)


class _Recording(Subject):
    def __init__(self, outputs: dict[str, Array], rtol: float) -> None:
        super().__init__("the recorded outputs", None, {}, {})
        self._outputs, self.rtol = outputs, rtol

    def run(self, inputs: Any, **keywords: Any) -> ForwardPass:
        return ForwardPass(self._outputs, {}, [], {})


def _other_rows(array: Array) -> Array:
    has_rows = array.ndim and len(array) > 1
    return np.roll(array, 1, axis=0) if has_rows else np.zeros_like(array)


def _cast(array: Array, like: Array) -> Array:
    """Theano, and NumPy on the way, may have widened a result."""
    if like.dtype.kind in "OS" and array.dtype.kind in "SU":
        return np.asarray(
            np.char.encode(array) if array.dtype.kind == "U" else array, object
        )
    is_alike = (
        is_float(array.dtype) == is_float(like.dtype) and array.dtype.kind in "fiu"
    )
    return array.astype(like.dtype) if is_alike else array


def read_recorded(path: Path, model: Any, ends: Ends) -> Data:
    arrays = read_data(path)
    results = {
        k: arrays.pop(k)
        for k in [*arrays]
        if re.fullmatch(r"y\d+", k) and k not in ends.inputs
    }
    wanted = [f"y{number}" for number in range(len(ends.outputs))]
    if results and results.keys() != set(wanted):
        message = (
            f"the model's outputs are {', '.join(wanted)}, "
            f"and the data has {', '.join(sorted(results))}"
        )
        raise FindingsError(Finding(message, Place(path)))
    numbered = [f"x{number}" for number in range(len(ends.inputs))]
    if arrays.keys() >= set(numbered) and not arrays.keys() >= set(ends.inputs):
        ordered = keras.tree.flatten(
            ends.pack_inputs([arrays[key] for key in numbered])
        )
        labels = [slot.label for slot in Inputs(model).slots]
        arrays = dict(zip(labels, ordered, strict=True))
    outputs = ends.pack_outputs([results[key] for key in wanted]) if results else []
    return Data(Inputs(model, arrays), to_arrays(outputs))
