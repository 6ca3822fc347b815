"""Compares any models that hold the same weights."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import keras

from codegen.findings import Finding
from codegen.verify.checks.arrays import NOT_FINITE, Arrays
from codegen.verify.checks.gradients import check_fit, fit_traced
from codegen.verify.checks.graph_mode import run_traced
from codegen.verify.checks.outputs import Passes
from codegen.verify.checks.padding_leak import padding_leak
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.search import LARGE_EXAMPLE, find_probes
from codegen.verify.results import UnrunnableError
from codegen.verify.subject import Subject, each


class Comparison:
    """Each check raises `MismatchError`, or `UnrunnableError` if all models fail it.

    `warnings` collects the rest. An error among them means that a check proved nothing.
    """

    def __init__(
        self, subjects: Sequence[Subject], inputs: Inputs, same_layers: bool = True
    ) -> None:
        """Give the first model random weights; the caller copies them to the rest."""
        self.subjects = subjects
        self.inputs = inputs
        try:
            self.probes = find_probes(subjects[0], inputs)
        except UnrunnableError as error:
            # If another model does run, this raises a mismatch.
            each(subjects, error.doing, partial(find_probes, inputs=inputs))
            raise
        self.passes = Passes(subjects, same_layers)
        self.warnings: list[Finding] = []
        self._in_training: Any = None
        # The batch for the checks that repeat a pass in another way.
        self._repeated = self.probes.first

    def warn(self, message: str, *notes: str, help: str | None = None) -> None:
        self.warnings.append(Finding(message, None, help, notes, "warning"))

    def findings(self) -> list[Finding]:
        """Return the warnings, or else the one error that the outputs prove nothing."""
        return (
            [self.probes.complaint()] if self.probes.proves_nothing else self.warnings
        )

    def check_outputs(self) -> None:
        self.check_inference()
        self.check_training()

    def check_inference(self) -> Arrays:
        """Return the first model's outputs for the second batch, without `training`."""
        first, second = self.probes.first, self.probes.second
        self.passes.check("in inference", first, training=False)
        doing = f"when called without `training`, {self._on(second)}"
        return self.passes.check(doing, second)[0].outputs

    def check_training(self) -> None:
        first, second = self.probes.first, self.probes.second
        doing = "in training"
        self._in_training = self.passes.check(doing, first, training=True)[0].returned
        # A model may need more than one example to train on.
        with suppress(UnrunnableError):
            self.passes.check(f"{doing} {self._on(second)}", second, training=True)
            if _size(first) > max(_size(second), LARGE_EXAMPLE):
                self._repeated = second

    def check_raw_inputs(self) -> None:
        """Compare on inputs that the models must cast and reshape, if they take them."""
        with suppress(UnrunnableError):
            batch = self.inputs.loosened(self._repeated)
            self.passes.check(self._on(batch, dtypes=True), batch, training=False)

    def check_traced(self) -> None:
        batch = self._repeated
        for any_length in (True, False):
            doing = "when traced for `fit`"
            run = partial(
                run_traced, inputs=self.inputs, batch=batch, any_length=any_length
            )
            try:
                return self.passes.check_runs(doing, each(self.subjects, doing, run))
            except UnrunnableError as error:
                failure = error
        # Keras may trace with a fixed batch size, or not at all, so it has the last word.
        try:
            each(self.subjects, doing, lambda one: fit_traced(one.model, batch))
        except UnrunnableError:
            raise failure from None

    def check_fit(
        self,
        trainer: Callable[[Any], Any] = lambda model: model,
        restoring: bool = False,
    ) -> None:
        """This follows `check_training`."""
        batch, reordered = self.probes.first, self.passes.reordered
        if finding := check_fit(
            self.subjects, batch, self._in_training, reordered, trainer, restoring
        ):
            self.warnings.append(finding)
        for name in sorted(reordered):
            layer = self.subjects[0].layers[name]
            if layer.trainable and layer.non_trainable_weights:
                self.warn(
                    f"the styles call the shared layer `{name}` in different orders",
                    "its moving statistics get the same updates, and weigh the last one most",
                )

    def note_blind_spots(self) -> None:
        for path, reason in {**self.probes.empty, **self.probes.weak}.items():
            if reason == NOT_FINITE:
                message = f"output{path} is {reason}, so it was not compared"
                help = "if real inputs avoid that, give some with `--data FILE.npz`"
                self.warnings.append(Finding(message, help=help))
            else:
                self.warn(f"output{path} is {reason}, so comparing it proves little")
        batches = map(keras.tree.flatten, (self.probes.first, self.probes.second))
        for slot, first, second in zip(self.inputs.slots, *batches, strict=True):
            fixed = self.inputs.rows is not None or None not in slot.shape[1:]
            if not fixed and first.shape[1:] == second.shape[1:]:
                self.warn(
                    f"`{slot.label}` was compared at one shape only, {first.shape[1:]}: the model takes no other that was tried"
                )

    def note_padding_leak(self) -> None:
        if leak := padding_leak(self.subjects[0], self.inputs, self.probes.first):
            self.warn(
                leak,
                help="some layer ignores or drops the mask; write `mask: keep` on the "
                "step that drops it, or pass `mask` or `attention_mask` in `from`",
            )

    @staticmethod
    def _on(batch: Any, dtypes: bool = False) -> str:
        arrays = keras.tree.flatten(batch)
        shapes = (f"{array.dtype} " * dtypes + str(array.shape) for array in arrays)
        return f"on inputs of {', '.join(shapes)}"


def _size(batch: Any) -> int:
    return sum(array.size for array in keras.tree.flatten(batch))
