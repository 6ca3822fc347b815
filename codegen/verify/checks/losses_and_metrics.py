"""Compares the loss and metrics that the package's `compile_model` gives each style."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, product
from typing import Any

import keras
import numpy as np

from codegen.verify.checks.arrays import Array, compare
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.subject import Subject, each, to_array, to_tensors

_MOST_GUESSES = 16


def check_compiled(
    subjects: Sequence[Subject], compile_model: Callable[[Any], Any], batch: Any
) -> None:
    """Evaluate each style, on the first targets that the spec's losses take."""
    each(subjects, "in `compile_model`", lambda one: compile_model(one.model))
    with subjects[0].aligned():
        outputs = subjects[0].model(to_tensors(batch))
    guesses = product(*(_targets(to_array(one)) for one in keras.tree.flatten(outputs)))
    for guess in islice(guesses, _MOST_GUESSES):
        targets = keras.tree.pack_sequence_as(outputs, guess)
        evaluate = partial(_evaluate, compile_model, batch, targets)
        with suppress(UnrunnableError):
            logs = each(subjects, "in `evaluate`, after `compile_model`", evaluate)
            break
    else:
        return
    for other, theirs in zip(subjects[1:], logs[1:], strict=True):
        # With several outputs in a list, Keras names the entries by style.
        values = [np.sort(np.hstack([*one.values()])) for one in (logs[0], theirs)]
        if compare(values[0], values[1], other.rtol).problem:
            message = (
                f"{subjects[0].name} and {other.name} differ after `compile_model`"
            )
            raise MismatchError(message, f"{logs[0]} against {theirs}")


def _targets(output: Array) -> list[Array]:
    """Return targets shaped like the output, and as class numbers."""
    dense = np.random.default_rng(0).integers(0, 2, output.shape).astype("float32")
    return [dense, dense.argmax(axis=-1)] if dense.ndim > 1 and dense.size else [dense]


def _evaluate(
    compile_model: Callable[[Any], Any], batch: Any, targets: Any, subject: Subject
) -> dict[str, Any]:
    model = subject.model
    compile_model(model)  # A refused guess leaves the losses half built.
    model.jit_compile, model.run_eagerly = False, True
    with subject.aligned():
        logs = model.test_on_batch(to_tensors(batch), targets, return_dict=True)
    return {name: np.ravel(value).tolist() for name, value in logs.items()}
