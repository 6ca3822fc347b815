"""Runs the spec's styles beside the original, or beside the outputs recorded from it."""

from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

import keras

from codegen.importer.graph import Model, all_graphs, layers_of
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.ends import Ends
from codegen.verify.against.original import Original
from codegen.verify.against.recorded import Data
from codegen.verify.against.transfer import Transfer
from codegen.verify.checks.arrays import NOT_FINITE, is_float
from codegen.verify.checks.inference import (
    check_inference,
    check_large_inputs,
    row_batches,
)
from codegen.verify.checks.outputs import compare_all
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.search import find_probes
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.subject import (
    ForwardPass,
    Subject,
    each,
    to_array,
    to_arrays,
    to_tensors,
)

_RANDOM = "the model draws random numbers in inference"


class OutputsCheck:
    """Each `check` raises `MismatchError`, or `CannotRunError` if it proved nothing."""

    def __init__(
        self, package: ModuleType, styles: Sequence[Subject], transfer: Transfer
    ) -> None:
        self._package, self._styles, self._transfer = package, styles, transfer
        self._first = styles[0]
        self.difference = 0.0

    def check_recorded(self, data: Data) -> None:
        self._transfer.assign_own()
        self._share()
        batches = list(row_batches(data.inputs))
        like = each(
            [self._first],
            "on the data",
            lambda one: one.run(batches[0][1], training=False),
        )
        if self._is_random(batches[0][1]):
            raise CannotRunError(_RANDOM, can_record=False)
        for rows, batch in batches:
            recorded = data.recorded(rows, like[0].outputs, self._first.rtol)
            self._compare(recorded, "on the data", batch, losses=False)
        if data.proves_nothing:
            help = "record them on inputs that give several different outputs"
            raise CannotRunError(
                "the recorded outputs are constant or NaN", help, can_record=False
            )

    def check_original(
        self,
        original: Original,
        subject: Subject,
        candidates: Sequence[Inputs],
        *,
        losses: bool,
    ) -> None:
        """Compare on each of the `candidates`: random inputs, and the user's."""

        def check(doing: str, batch: Any) -> None:
            self._compare(subject, doing, batch, losses=losses)

        def share_and_check(doing: str, batch: Any) -> None:
            self._share(original)
            check(doing, batch)

        notes: list[str] = []
        for inputs in candidates:
            try:
                # Fresh or trained weights can hide a mistake that random ones show.
                with self._transfer.pinned(original.fixed):
                    probes = find_probes(self._first, inputs)
            except UnrunnableError:
                if inputs is candidates[-1]:
                    raise
                notes.append("it takes no random inputs")
                continue
            if not original.shares_seeds and self._is_random(probes.first):
                raise CannotRunError(_RANDOM, can_record=False)
            share_and_check("with random weights", probes.first)
            check("with random weights", probes.second)
            if original.runs_in_training:
                self._check_training(subject, probes.first)
            with suppress(CannotRunError):
                check_large_inputs(self._first, inputs, probes.first, share_and_check)
            self._transfer.assign_own()
            share_and_check("with the original's weights", probes.first)
            for _, batch in row_batches(inputs) if inputs.rows else ():
                check("on the data, with the original's weights", batch)
            if probes.proves_nothing or NOT_FINITE in probes.empty.values():
                notes.append(", ".join(probes.complaint().notes))
        if len(notes) == len(candidates):
            help = "give real inputs with `--data FILE.npz`"
            raise CannotRunError(
                f"they prove nothing ({notes[-1]})", help, can_record=False
            )

    def _check_training(self, original: Subject, batch: Any) -> None:
        visits = self._first.run(batch, training=True).visits
        # A shared layer's state may depend on the order of its calls.
        state = [
            key
            for key, weight in self._first.weights.items()
            if not weight.trainable
            and not visits.get(self._first.owner(key) or "", [])[1:]
        ]
        subjects = [_InTraining(one, state) for one in (original, *self._styles)]
        gap = check_inference(subjects, "in training", batch)
        self.difference = max(self.difference, gap)

    def _share(self, original: Original | None = None) -> None:
        for other in self._styles[1:]:
            self._package.copy_weights(self._first.model, other.model)
        if original:
            original.assign(self._transfer.current_values())

    def _compare(
        self, reference: Subject, doing: str, batch: Any, *, losses: bool
    ) -> None:
        try:
            gap = check_inference(
                [reference, *self._styles], doing, batch, losses=losses
            )
        except MismatchError as error:
            # That the original does not run here is no sign of a difference.
            if isinstance(error.__cause__, CannotRunError):
                raise error.__cause__ from None
            raise
        self.difference = max(self.difference, gap)

    def _is_random(self, batch: Any) -> bool:
        runs = []
        for draws in (0, 1):
            with self._first.aligned(seeds=False):
                if draws:  # Layers without a seed of their own use Keras' global one.
                    keras.random.uniform(())
                runs.append(
                    to_arrays(self._first.model(to_tensors(batch), training=False))
                )
        return bool(compare_all(runs[0], runs[1], self._first.rtol, "").problem)


class _InTraining(Subject):
    """Runs in training, and gives the new values of its `state` among the outputs."""

    def __init__(self, subject: Subject, state: Sequence[str]) -> None:
        super().__init__(subject.name, subject.model, subject.layers, subject.weights)
        self.rtol, self._state = subject.rtol, state

    def run(self, inputs: Any, **keywords: Any) -> ForwardPass:
        run = super().run(inputs, training=True)
        state = {
            f" (`{key}` after the call)": run.moved.get(
                key, to_array(self.weights[key])
            )
            for key in self._state
        }
        return run._replace(outputs=run.outputs | state)


def random_inputs(spec_model: Any, original: Model, ends: Ends) -> Inputs:
    """Return inputs that suit the original too: of its fixed sizes, and with its padding."""
    inputs = Inputs(spec_model)
    layers = (x for graph in all_graphs(original.graph) for x in layers_of(graph.nodes))
    padding = next(
        (x.arguments.get("mask_value") for x in layers if x.type == "Masking"), None
    )
    slots = ends.unpack_inputs(inputs.pack(inputs.slots))
    for slot, given in zip(slots, original.inputs, strict=True):
        sizes = zip(slot.shape, given.shape or slot.shape, strict=True)
        slot.shape = tuple(ours or theirs for ours, theirs in sizes)
        inputs.batch_size = inputs.batch_size or slot.shape[0] or 0
        if slot.padding is None and is_float(slot.dtype) and len(slot.shape) > 2:
            slot.padding = padding
    return inputs
