"""Finds inputs that a model takes, and traces it on them in both modes."""

from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import ExitStack, suppress
from copy import deepcopy
from functools import partial
from itertools import product
from typing import Any

from codegen.findings import Finding, FindingsError
from codegen.importer.readers.keras_errors import plain_text
from codegen.importer.tracing import hooks, random_sources
from codegen.importer.tracing.inlining import (
    layers_to_open,
)
from codegen.importer.tracing.inputs import (
    Input,
    Inputs,
    index_dtype,
    possible_inputs,
)
from codegen.importer.tracing.layer_kinds import by_name, trains_by_default
from codegen.importer.tracing.recorder import Plan, Recorder
from codegen.importer.tracing.trace import Frame

# They differ, so that the batch shows as a size that varies.
_SURVEY_BATCH, _TRACE_BATCH = 2, 3
# For a model that splits its batch in halves.
_EVEN_BATCH = 4
# The second is for a model that adds to ids, as when fields share one embedding.
_ID_LIMITS = (None, 2)


class Runs:
    """Raises `FindingsError` if the model fails on all the inputs that it might take."""

    inputs: Inputs
    # What is left to try for an axis of any length; those that were traced come last.
    lengths: list[int]
    # In inference, and in training.
    traces: list[Frame]

    def __init__(
        self,
        model: Any,
        name: str,
        declared: Mapping[str, Input],
        applications: Container[int],
    ) -> None:
        self.model, self.name, self.applications = model, name, applications
        self.warnings: list[str] = []
        self._mode = self._compares_dtypes = False
        self._trace_first(declared)

    def _trace_first(self, declared: Mapping[str, Input]) -> None:
        failure: Exception | None = None
        ways = list(possible_inputs(self.model, declared))
        for id_limit, way in product(_ID_LIMITS, ways):
            self.inputs = inputs = deepcopy(way)  # Guesses must not reach the next.
            inputs.id_limit = id_limit
            unknown = [each for each in inputs.flat if each.dtype is None]
            for integers in _guesses(unknown):
                for each in unknown:
                    each.dtype = None
                for each in integers:
                    each.dtype = "int32"
                try:
                    self._trace()
                    if integers:
                        self._keep_floats(integers)
                    if unknown and self._compares_dtypes:
                        self.warnings.append(
                            "the model's code compares a dtype, and those of its inputs are guessed; declare them with --input"
                        )
                    if inputs.is_guessed:
                        self.warnings.append(
                            "the model does not know its inputs, so those of its first layer are taken; if they are wrong, declare them with --input"
                        )
                    return
                except Exception as error:
                    failure = failure or error
        assert failure
        reason = plain_text(failure)
        shapes = ", ".join(str(list(each.shape)) for each in self.inputs.flat)
        message = f"`{self.name}` cannot be called on {shapes}{' in training' * self._mode}: {type(failure).__name__}: {reason[:400]}"
        help = (
            "declare its inputs, as in `--input 'tokens={shape: [null], dtype: int32}'`"
        )
        raise FindingsError(Finding(message, help=help)) from failure

    def _keep_floats(self, guessed: list[Input]) -> None:
        """The model ran once all of these were integers. Find those that need not be."""
        values = zip(self.inputs.flat, self.traces[0].inputs.values(), strict=True)
        for number, (each, value) in enumerate(list(values), 1):
            if not any(each is other for other in guessed):
                continue
            if dtype := index_dtype(value, self.traces[0]):
                each.dtype = dtype
                continue
            each.dtype = "float32"
            try:
                self._call(self._arguments(_SURVEY_BATCH, self.lengths[-1]), False)
            except Exception:
                each.dtype = "int32"
                self.warnings.append(
                    f"input number {number} is taken to be int32, since the model fails on float32; declare any other dtype with --input"
                )
        self._trace()

    def training_unasked(self) -> list[Any]:
        """Return the layers that train when the model is called without `training`."""
        found = []

        def watched(layer: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
            if "training" not in by_name(layer, args, kwargs):
                found.append(layer)
            return call(*args, **kwargs)

        if layers := list(filter(trains_by_default, self.model._flatten_layers())):
            args, kwargs = self._arguments(_SURVEY_BATCH, self.lengths[-1])
            # Another layer may insist on the argument.
            with (
                hooks.without_side_effects(),
                suppress(Exception),
                ExitStack() as stack,
            ):
                for layer in layers:
                    call = partial(watched, layer, layer.call)
                    stack.enter_context(hooks.replaced(layer, "call", call))
                self.model(*args, **kwargs)
        return found

    def _arguments(self, batch: int, length: int) -> tuple[Any, Any]:
        return self.inputs.packed(self.inputs.sample(self.model, batch, length))

    def _call(self, arguments: tuple[Any, Any], mode: bool) -> None:
        with hooks.without_side_effects():
            self.model(*arguments[0], **arguments[1], training=mode)

    def _run(self, recorder: Recorder, batch: int, length: int, mode: bool) -> Frame:
        arguments = self._arguments(batch, length)
        if not all(layer.built for layer in self.model._flatten_layers()):
            self._call(arguments, mode)  # Layers must not be made from proxies.
        self._mode = mode
        return recorder.run(self.model, *arguments, mode)

    def _first_that_runs(self, lengths: list[int], run: Callable[[int], Any]) -> int:
        """Return the first length that `run` takes, and move it to the end of `lengths`."""
        errors = []
        for length in list(lengths):
            lengths.remove(length)
            try:
                run(length)
            except Exception as error:
                errors.append(error)
            else:
                lengths.append(length)
                return length
        raise errors[0]

    def _trace(self, opened: frozenset[int] = frozenset()) -> None:
        """Run each mode twice: the first run shows the second which sizes vary."""
        self.lengths = list(self.inputs.lengths())
        plan = Plan(opened, self.applications, random_sources.generators())
        surveys: dict[bool, Recorder] = {}
        traces: dict[bool, Frame] = {}

        def survey(length: int, mode: bool = False) -> None:
            surveys[mode] = Recorder(None, plan)
            traces[mode] = self._run(surveys[mode], _SURVEY_BATCH, length, mode)

        def trace(length: int, mode: bool = False) -> None:
            try:
                trace_batch(_TRACE_BATCH, length, mode)
            except Exception:
                trace_batch(_EVEN_BATCH, length, mode)

        def trace_batch(batch: int, length: int, mode: bool) -> None:
            recorder = Recorder(surveys[mode].observations, plan)
            traces[mode] = self._run(recorder, batch, length, mode)
            self.warnings += recorder.notes
            self._compares_dtypes |= recorder.compares_dtypes

        first = self._first_that_runs(self.lengths, survey)
        for each, value in zip(
            self.inputs.flat, traces[False].inputs.values(), strict=True
        ):
            each.dtype = each.dtype or index_dtype(value, traces[False]) or "float32"
        second = self._first_that_runs(self.lengths, trace)
        survey(first, True)
        trace(second, True)
        self.traces = [traces[False], traces[True]]
        if more := layers_to_open(self.traces) - opened:
            self._trace(opened | more)


def _guesses(unknown: list[Input]) -> Iterator[list[Input]]:
    """Yield which of the inputs without a dtype to try as integers."""
    yield []
    if unknown:
        yield unknown
    for number in range(len(unknown) if unknown[1:] else 0):
        yield [unknown[number]]
        if unknown[2:]:
            yield unknown[:number] + unknown[number + 1 :]
