"""Evaluates and fits a package's styles as its own `compile_model` compiles them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import count
from typing import Any

import keras
import numpy as np

from codegen.findings import Finding, Place
from codegen.verify.checks.arrays import compare
from codegen.verify.checks.gradients import fit_once
from codegen.verify.errors import describe, is_code_fault
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.targets import Refusal, find_targets
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.subject import Subject, each, to_tensors

_FITTING = "in `fit` after `compile_model`"


def check_own_compile(
    subjects: Sequence[Subject],
    compile_model: Callable[[Any], Any],
    inputs: Inputs,
    batch: Any,
    places: Mapping[str, Place],
) -> Finding | None:
    """Return a warning if the user's own loss or metric takes no targets of ours."""
    first = subjects[0]
    for subject in subjects:
        # Keras would keep the loss of an earlier check, if the spec has none.
        subject.model._compile_loss = None
    each(subjects, "in `compile_model`", lambda one: compile_model(one.model))
    if not inputs.batch_size:
        batch = _with_distinct_size(batch, _outputs(first, batch))
    targets, refusals = find_targets(first.model, _outputs(first, batch))
    if refusals and all(
        one.is_custom and not is_code_fault(one.cause) for one in refusals
    ):
        return Finding(
            f"`compile_model` was not tried, since `{refusals[0].name}` takes none of the made-up targets",
            places.get(refusals[0].key),
            notes=tuple(describe(refusals[0].cause)),
            severity="warning",
        )
    try:
        evaluate = partial(_evaluate, compile_model, batch, targets)
        logs = each(subjects, _FITTING, evaluate)
        # As a user would run it: traced, and with the spec's optimizer.
        fit = partial(_fit, compile_model, batch, targets)
        try:
            fit(first)
        except Exception:
            each(subjects, _FITTING, fit)
    except UnrunnableError as error:
        raise _located(error, refusals, places) from error.cause
    for other, theirs in zip(subjects[1:], logs[1:], strict=True):
        # With several outputs in a list, Keras names the entries by style.
        values = [np.sort(np.hstack([*one.values()])) for one in (logs[0], theirs)]
        if compare(values[0], values[1], other.rtol).problem:
            message = f"{first.name} and {other.name} differ after `compile_model`"
            raise MismatchError(message, f"{logs[0]} against {theirs}")
    return None


def _located(
    error: UnrunnableError, refusals: list[Refusal], places: Mapping[str, Place]
) -> UnrunnableError:
    """Name the loss or the metric at fault, if there is one."""
    if not refusals:
        place = places.get("loss") or next(iter(places.values()), None)
        return UnrunnableError(error.doing, error.cause, place=place)
    culprit = min(refusals, key=lambda one: one.is_custom)
    noun = "loss" if culprit.key == "loss" else "metric"
    doing = f"{error.doing}, at the {noun} `{culprit.name}`"
    note = f"the output has shape {culprit.output_shape}, and the most suitable targets {culprit.target_shape}"
    return UnrunnableError(doing, culprit.cause, note, place=places.get(culprit.key))


def _outputs(subject: Subject, batch: Any) -> Any:
    with subject.aligned():
        return subject.model(to_tensors(batch), training=False)


def _with_distinct_size(batch: Any, outputs: Any) -> Any:
    """Resize the batch, so that wrong targets cannot broadcast by coincidence."""
    lengths = {n for output in keras.tree.flatten(outputs) for n in output.shape[1:]}
    rows = np.arange(next(size for size in count(2) if size not in lengths))
    return keras.tree.map_structure(lambda array: array[rows % len(array)], batch)


def _evaluate(
    compile_model: Callable[[Any], Any], batch: Any, targets: Any, subject: Subject
) -> dict[str, Any]:
    model = subject.model
    compile_model(model)
    model.jit_compile, model.run_eagerly = False, True
    with subject.aligned():
        logs = model.test_on_batch(to_tensors(batch), targets, return_dict=True)
    return {name: np.ravel(value).tolist() for name, value in logs.items()}


def _fit(
    compile_model: Callable[[Any], Any], batch: Any, targets: Any, subject: Subject
) -> None:
    compile_model(subject.model)
    fit_once(subject.model, batch, targets)
