"""Calls each style with its inputs arranged in the other ways that Keras takes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import keras

from codegen.verify.checks.arrays import Arrays
from codegen.verify.checks.outputs import Passes, compare_all
from codegen.verify.probes.random_inputs import symbolic_inputs
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.subject import Subject, each


def check_input_forms(
    subjects: Sequence[Subject], batch: Any, expected: Arrays
) -> None:
    """`expected` are the outputs for `batch`, arranged as the spec declares."""
    declared = symbolic_inputs(subjects[0].model)
    if isinstance(declared, dict):
        # Some versions of Keras take a list here and some refuse it. The styles must agree.
        with suppress(UnrunnableError):
            listed = [batch[label] for label in declared]
            Passes(subjects).check("on inputs in a list", listed, training=False)
        return
    for form, inputs in _other_forms(declared, batch):
        doing = f"on inputs in {form}"
        runs = each(subjects, doing, partial(Subject.run, inputs=inputs))
        for subject, run in zip(subjects, runs, strict=True):
            gap = compare_all(expected, run.outputs, subject.rtol, "output")
            if gap.problem:
                message = f"{subject.name} gives other outputs {doing}"
                raise MismatchError(message, gap.problem)


def _other_forms(declared: Any, batch: Any) -> Iterator[tuple[str, Any]]:
    names = [tensor.name for tensor in keras.tree.flatten(declared)]
    arrays = keras.tree.flatten(batch)
    # Reversed, so that a style which ignores the keys is found out.
    yield "a dict by name", dict(reversed([*zip(names, arrays, strict=True)]))
    yield ("a list", arrays) if len(arrays) == 1 else ("a tuple", tuple(arrays))
