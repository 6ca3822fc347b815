"""Compares two models of any origin, and leaves them as they were."""

import inspect
import random
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np

from codegen.verify.checks.arrays import Array, Arrays
from codegen.verify.checks.equivalence import Comparison
from codegen.verify.checks.inference import (
    assign_weights,
    check_inference,
    check_large_inputs,
    row_batches,
)
from codegen.verify.checks.layer_settings import check_same_settings, settings_of
from codegen.verify.checks.structure import check_training_rules, check_weights
from codegen.verify.errors import describe
from codegen.verify.layer_match import as_units, pair_weightless, pair_with
from codegen.verify.probes.random_inputs import Inputs, symbolic_inputs
from codegen.verify.probes.random_weights import finalize
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.subject import Subject, all_layers, to_array, to_tensors


def compare_models(a: Any, b: Any, examples: Any = None) -> None:
    """Raise `MismatchError` unless the models agree, given the same weights."""
    for model in (a, b):
        if not isinstance(model, keras.Model):
            raise TypeError(f"Expected a keras.Model, got {type(model).__name__}.")
    inputs = _inputs(a, b, examples)
    for model in (a, b):
        if not model.built:
            model(to_tensors(inputs.draw(next(inputs.shapes()), 2, 0)))
    with _restored(a, b), warnings.catch_warnings(action="ignore"):
        try:
            comparison = _compare(a, b, inputs)
        except UnrunnableError as error:
            help = "if they need particular inputs, pass some as `inputs`"
            message = f"both models fail {error.doing}"
            raise MismatchError(message, *describe(error.cause), help) from error.cause
    if comparison.probes.proves_nothing:
        complaint = comparison.probes.complaint()
        raise MismatchError(complaint.message, *complaint.notes)
    for finding in comparison.warnings:
        if finding.severity == "error":
            raise MismatchError(finding.message, *finding.notes)
        warnings.warn("; ".join([finding.message, *finding.notes]), stacklevel=3)


def _compare(a: Any, b: Any, inputs: Inputs) -> Comparison:
    own = {id(one): to_array(one) for model in (a, b) for one in model.weights}
    subjects = [as_units("a", a), as_units("b", b)]
    comparison = Comparison(subjects, inputs, same_layers=False)
    batch = comparison.probes.first
    subjects[1] = pair_with(subjects[0], subjects[1], batch)
    check_weights(subjects)
    units = list(subjects[0].layers)
    alike = pair_weightless(subjects[0], subjects[1], batch)
    comparison.check_outputs()
    check_training_rules(subjects)
    for name in filter(subjects[1].layers.__contains__, [*units, *alike]):
        layers = {one.name: settings_of(one.layers[name]) for one in subjects}
        check_same_settings(name, layers)
    comparison.note_blind_spots()
    comparison.note_padding_leak()
    _check_other_values(subjects[0], subjects[1], inputs, batch, own)
    comparison.check_fit(_Trainer)
    return comparison


def _check_other_values(
    a: Subject, b: Subject, inputs: Inputs, batch: Any, own: dict[int, Array]
) -> None:
    """Compare on large inputs, and on all the given ones with each model's `own` weights."""

    def give(model: Subject, values: Arrays) -> None:
        assign_weights(model.model, map(model.weights.get, values), values.values())

    def check(doing: str, batch: Any) -> None:
        give(b, a.values())
        check_inference([a, b], doing, batch)

    drawn = a.values()
    check_large_inputs(a, inputs, batch, check)
    for owner in (a, b) if inputs.rows else ():
        give(a, {key: own[id(weight)] for key, weight in owner.weights.items()})
        for _, rows in row_batches(inputs):
            check(f"on `inputs`, with the weights of {owner.name}", rows)
    give(a, drawn)
    give(b, drawn)


def _inputs(a: Any, b: Any, examples: Any) -> Inputs:
    if examples is not None:
        arrays: list[Array] = [to_array(one) for one in keras.tree.flatten(examples)]
        symbols = [
            keras.KerasTensor((None, *one.shape[1:]), _dtype(one)) for one in arrays
        ]
        structure = keras.tree.pack_sequence_as(examples, symbols)
        inputs = Inputs(None, structure=structure)
        inputs.rows = [
            one.astype(object if x.dtype == "string" else x.dtype)
            for one, x in zip(arrays, symbols, strict=True)
        ]
        return inputs
    for model in (a, b):
        if symbolic_inputs(model) is not None:
            return Inputs(model)
    raise ValueError(
        "Neither model was built on a `keras.Input`, so their inputs are unknown. "
        "Pass a batch of examples as `inputs`."
    )


def _dtype(array: Array) -> str:
    if array.dtype.kind in "OSU":
        return "string"
    return str(keras.config.floatx() if array.dtype == np.float64 else array.dtype)


@contextmanager
def _restored(*models: Any) -> Iterator[None]:
    layers = [layer for model in models for layer in all_layers(model)]
    states = [layer.states for layer in layers if getattr(layer, "stateful", False)]
    variables = keras.tree.flatten([[model.variables for model in models], states])
    values = [(one, to_array(one)) for one in variables if one is not None]
    python_state, numpy_state = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        for variable, value in values:
            variable.assign(value)
        for layer in layers:
            finalize(layer)
        random.setstate(python_state)
        np.random.set_state(numpy_state)


class _Trainer(keras.Model):  # type: ignore[misc]
    """Fits a model without touching how it is compiled."""

    def __init__(self, model: Any) -> None:
        super().__init__(autocast=False)
        self._convert_input_args = False
        self.model = model
        self.built = True

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        # `fit` tells a model that it is training only if its own `call` asks.
        asks = "training" in inspect.signature(self.model.call).parameters
        return self.model(inputs, training=bool(training and asks))

    @property
    def metrics(self) -> list[Any]:
        return [self._loss_tracker]

    def _clear_previous_trainer_metrics(self) -> None:
        """Keras would drop the metrics of a compiled model inside this one."""
