"""Compares, in inference, models that may compute one function in different ways.

`assert_equivalent` and `verify --against` share these checks.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import keras
import numpy as np

from codegen.verify.checks.arrays import Array, Arrays, compare, is_float, largest
from codegen.verify.checks.outputs import Passes
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.random_weights import finalize
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.subject import ForwardPass, Subject, all_layers, each, to_array

# A clipped or saturating function equals a plain one on small values.
_LARGE_SCALES = (10, 1000)
_ROWS_PER_BATCH = 32
# How many rounding steps the weights and inputs are moved by, to see what that does.
_ROUNDING_STEPS = 8


def check_inference(
    subjects: Sequence[Subject], doing: str, batch: Any, *, losses: bool = True
) -> float:
    """Return the largest difference between the outputs, or raise `MismatchError`.

    The last model must be one in this process.
    """
    runs = each(subjects, doing, lambda one: one.run(batch, training=False))
    runs = [run if losses else run._replace(losses={}) for run in runs]
    passes = Passes(subjects, same_layers=False)
    # Each layer's results are needed only to say where a difference starts.
    bare = [run._replace(visits={}, order=[]) for run in runs]
    with suppress(MismatchError):
        passes.check_runs(doing, bare)
        return passes.difference
    gap = _gap_from_rounding(subjects[-1], batch, runs)
    # This raises for the outputs, or else for the losses.
    rest = runs if gap is None else [run._replace(outputs={}) for run in bare]
    passes.check_runs(doing, rest)
    return gap or 0.0


def check_large_inputs(
    model: Subject, inputs: Inputs, batch: Any, check: Callable[[str, Any], None]
) -> None:
    """Call `check` with larger float inputs and embeddings, then with larger weights.

    `check` gets a description and a batch, and must first copy that model's weights.
    """
    tables = [
        x.embeddings
        for x in all_layers(model.model)
        if isinstance(x, keras.layers.Embedding)
    ]
    tables = [x for x in tables if isinstance(x, keras.Variable) and is_float(x.dtype)]

    def scaled(scale: int) -> Any:
        arrays = []
        for slot, array in zip(inputs.slots, keras.tree.flatten(batch), strict=True):
            if slot.padding is not None:
                # Keras 2 masked attention by adding -1e9, which huge scores overcome.
                array = np.where(array == slot.padding, array + 1, array)
            if is_float(slot.dtype) and not (slot.ids or slot.vocabulary):
                array = array * scale
            arrays.append(array)
        return inputs.pack(arrays)

    trials = [
        (f"on inputs {scale} times as large", scaled(scale), tables, scale)
        for scale in _LARGE_SCALES
    ]
    trials += [
        (f"with {noun} {abs(scale)} times as large", scaled(1), weights, scale)
        for noun, weights, scale in _weights_to_enlarge(model)
        if weights
    ]
    for doing, large, weights, scale in trials:
        with (
            _changed(model, weights, partial(np.multiply, scale)),
            suppress(UnrunnableError),
        ):
            try:
                check(doing, large)
            except MismatchError:
                if _is_finite(model, large):  # An overflow proves nothing.
                    raise


def _weights_to_enlarge(model: Subject) -> list[tuple[str, list[Any], int]]:
    """Return what gives large values behind a normalisation, each with its factor."""
    weights = [x for x in model.model.weights if is_float(x.dtype)]
    kernels = [x for x in weights if x.name in ("kernel", "pointwise_kernel")]
    # Unlike kernels, these do not multiply up to an overflow in a deep model.
    biases = [x for x in weights if x.name in ("bias", "beta")]
    # The last bias is spared once, since it may saturate the outputs.
    return [
        ("kernels", kernels, 10),
        ("biases", biases[:-1], 100),
        ("biases", biases, -100),
    ]


def row_batches(inputs: Inputs) -> Iterator[tuple[Array, Any]]:
    """Yield all the rows that the user gave: their numbers, and a batch of them."""
    assert inputs.rows
    count = len(inputs.rows[0])
    for start in range(0, count, inputs.batch_size or _ROWS_PER_BATCH):
        size = inputs.batch_size or min(_ROWS_PER_BATCH, count - start)
        picks = np.arange(start, start + size) % count
        yield picks, inputs.pack([rows[picks] for rows in inputs.rows])


def _is_finite(model: Subject, batch: Any) -> bool:
    (run,) = each([model], "", lambda one: one.run(batch, training=False))
    return all(np.isfinite(x).all() for x in run.outputs.values() if is_float(x.dtype))


def _gap_from_rounding(
    model: Subject, batch: Any, runs: Sequence[ForwardPass]
) -> float | None:
    """Return the largest difference between the outputs, if rounding explains it.

    Deep models and large values magnify rounding. To measure by how much, the weights
    and inputs are moved in their last digits.
    """
    expected, rng = runs[-1].outputs, np.random.default_rng(0)
    if any(run.outputs.keys() != expected.keys() for run in runs):
        return None

    def nudged(array: Array) -> Array:
        if not is_float(array.dtype):
            return array
        steps = rng.uniform(-_ROUNDING_STEPS, _ROUNDING_STEPS, array.shape)
        # Whole numbers are exact, and may be ids or padding.
        steps = np.where(array == np.round(array), 0, steps)
        return np.asarray(array * (1 + steps * model.rtol**1.5), array.dtype)

    with _changed(model, model.model.weights, nudged):
        moved = model.run(
            keras.tree.map_structure(nudged, batch), training=False
        ).outputs
    noise = _distances(expected, moved)
    gaps = [
        compare(expected[path], array, model.rtol, noise.get(path, 0))
        for run in runs
        for path, array in run.outputs.items()
    ]
    return None if any(gap.problem for gap in gaps) else max(gap.size for gap in gaps)


def _distances(one: Arrays, other: Arrays) -> dict[str, float]:
    return {
        path: largest(array.astype(np.float64) - other[path].astype(np.float64))
        for path, array in one.items()
        if is_float(array.dtype) and array.shape == other[path].shape
    }


@contextmanager
def _changed(
    model: Subject, weights: list[Any], change: Callable[[Array], Array]
) -> Iterator[None]:
    values = [to_array(weight) for weight in weights]
    try:
        assign_weights(model.model, weights, map(change, values))
        yield
    finally:
        assign_weights(model.model, weights, values)


def assign_weights(layer: Any, weights: Iterable[Any], values: Iterable[Array]) -> None:
    """Assign to some weights of a layer or model."""
    for weight, value in zip(weights, values, strict=True):
        weight.assign(value)
    for part in all_layers(layer):
        finalize(part)
