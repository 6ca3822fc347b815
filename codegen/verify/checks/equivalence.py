"""The checks that any models which hold the same weights can be put to."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import keras

from codegen.findings import Finding
from codegen.verify.checks.gradients import check_fit
from codegen.verify.checks.graph_mode import run_traced
from codegen.verify.checks.outputs import Passes
from codegen.verify.checks.padding_leak import padding_leak
from codegen.verify.errors import describe
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.search import find_probes
from codegen.verify.results import UnrunnableError
from codegen.verify.subject import Subject, each


class Comparison:
    """Each `check` raises `MismatchError`, or adds to `warnings` what it left open."""

    def __init__(
        self, subjects: Sequence[Subject], inputs: Inputs, same_layers: bool = True
    ) -> None:
        """Give the first model random weights; the caller copies them to the rest."""
        self.subjects = subjects
        self.inputs = inputs
        try:
            self.probes = find_probes(subjects[0], inputs)
        except UnrunnableError as error:
            # It is a difference if another model runs.
            each(subjects, error.doing, partial(find_probes, inputs=inputs))
            raise
        self.passes = Passes(subjects, same_layers)
        self.warnings: list[Finding] = []

    def warn(self, message: str, *notes: str, help: str | None = None) -> None:
        self.warnings.append(Finding(message, None, help, notes, "warning"))

    def check_outputs(self, raw: bool = False) -> None:
        """With `raw`, on inputs too that the models must first cast and reshape."""
        first, second = self.probes.first, self.probes.second
        self.passes.check("in inference", first, training=False)
        self.passes.check(f"when called without `training`, {self._on(second)}", second)
        if raw:
            with suppress(UnrunnableError):
                batch = self.inputs.loosened(first)
                self.passes.check(self._on(batch, dtypes=True), batch, training=False)
        # Training comes last, since it moves statistics that inference reads.
        with self.if_possible():
            self.passes.check("in training", first, training=True)
            self.passes.check(f"in training {self._on(second)}", second, training=True)

    def check_traced(self) -> None:
        def check(any_length: bool) -> None:
            doing = "when traced, as `fit` does it"
            run = partial(
                run_traced,
                inputs=self.inputs,
                batch=self.probes.first,
                any_length=any_length,
            )
            self.passes.check_runs(doing, each(self.subjects, doing, run))

        with self.if_possible():
            try:
                check(any_length=True)
            except UnrunnableError:
                check(any_length=False)

    def check_fit(self, trainer: Callable[[Any], Any] = lambda model: model) -> None:
        reordered = self.passes.reordered
        with self.if_possible():
            if reason := check_fit(
                self.subjects, self.probes.first, reordered, trainer
            ):
                self.warn(f"the gradients prove nothing: {reason}")
        first = self.subjects[0]
        for name in sorted(reordered):
            layer = first.layers[name]
            if layer.trainable and layer.non_trainable_weights:
                self.warn(
                    f"the moving statistics of `{name}` were not compared",
                    "the styles call this shared layer in different orders",
                )

    def note_blind_spots(self) -> None:
        for path, reason in {**self.probes.empty, **self.probes.weak}.items():
            self.warn(f"output{path} is {reason}, so comparing it proves little")
        batches = map(keras.tree.flatten, (self.probes.first, self.probes.second))
        for slot, first, second in zip(self.inputs.slots, *batches, strict=True):
            fixed = self.inputs.rows is not None or None not in slot.shape[1:]
            if not fixed and first.shape[1:] == second.shape[1:]:
                self.warn(
                    f"of the lengths tried, `{slot.label}` takes only {first.shape[1:]}"
                )
        if leak := padding_leak(self.subjects[0], self.inputs, self.probes.first):
            self.warn(
                leak,
                help="some layer ignores or drops the mask; pass it explicitly, "
                "as `mask` or `attention_mask` in `from`",
            )

    @contextmanager
    def if_possible(self) -> Iterator[None]:
        """Turn a step at which every model fails, which is no difference, into a warning."""
        try:
            yield
        except UnrunnableError as error:
            self.warn(
                f"not compared {error.doing}, where every style fails",
                *describe(error.cause),
            )

    @staticmethod
    def _on(batch: Any, dtypes: bool = False) -> str:
        arrays = keras.tree.flatten(batch)
        shapes = (f"{array.dtype} " * dtypes + str(array.shape) for array in arrays)
        return f"on inputs of {', '.join(shapes)}"
