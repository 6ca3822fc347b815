"""Generates the code of a traced spec in memory, and checks it against the model."""

import re
import textwrap
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import keras

from codegen.findings import FindingsError
from codegen.importer.readers.keras_errors import plain_text, root_cause
from codegen.importer.tracing import configs, stand_ins
from codegen.importer.tracing.blocks import Data
from codegen.importer.tracing.call_sites import defined_at
from codegen.importer.tracing.layer_kinds import code_of
from codegen.importer.tracing.lowering import (
    Lowering,
    UnwritableError,
)
from codegen.importer.tracing.runs import Runs
from codegen.importer.tracing.self_check import Comparison, Difference, other_weights
from codegen.importer.tracing.trace import Frame
from codegen.spec.text.yaml_writer import dump_spec

# Another size than the trace had.
_BATCH = 2


class UnbuildableError(UnwritableError):
    """The generator refuses a block, or Keras cannot work out its shapes."""


class SpecCheck:
    def __init__(
        self, runs: Runs, load: Callable[..., ModuleType], warnings: list[str]
    ) -> None:
        """It adds to `warnings` what it could not check."""
        self.model, self.inputs, self.lengths = runs.model, runs.inputs, runs.lengths
        self.load, self.warnings = load, warnings

    def run(self, lowering: Lowering, data: Data, roots: list[Frame]) -> None:
        """Raises `UnwritableError` for the innermost layer at fault."""
        try:
            generated = self._generated(lowering, data)
        except UnbuildableError as error:
            # A stand-in's shapes may be at fault, which no spec of the user's will have.
            is_refused = isinstance(error.__cause__, FindingsError)
            if not lowering.has_stand_ins or is_refused:
                raise
            self.warnings.append(
                "the steps around the layers that are left to you could not be checked"
            )
            return
        weights = other_weights(self.model)
        self.twins: dict[int, Any] = {}
        for root in roots:
            comparison, arrays = self._original_run(root, weights, lowering)
            is_mapping = len(arrays) > 1 and "structure" not in data
            inputs = (
                dict(zip(data["inputs"], arrays, strict=True))
                if is_mapping
                else arrays if arrays[1:] else arrays[0]
            )
            try:
                comparison.run_generated(generated, inputs, data.get("outputs", []))
            except Difference as found:
                mode = "training" if root.mode else "inference"
                cause = f"its traced steps give {found.what} in {mode}"
                cause += defined_at(code_of(found.layer))
                if "get_initial_state" in vars(type(found.layer)):
                    cause += "; a block's states start as zeros, whatever `get_initial_state` gives"
                raise UnwritableError(found.layer, cause) from found

    def _original_run(
        self, root: Frame, weights: Any, lowering: Lowering
    ) -> tuple[Comparison, list[Any]]:
        """Run the model on another size, with other weights if its outputs stay finite."""
        last = None
        for values in (weights, weights[:0]):
            for length in self.lengths:
                comparison = Comparison(
                    root, values, lowering.weight_labels, self.twins
                )
                # Attention takes masks off its inputs, so each model gets its own.
                arrays = [
                    self.inputs.sample(self.model, _BATCH, length) for _ in range(2)
                ]
                try:
                    is_finite = comparison.run_original(*self.inputs.packed(arrays[0]))
                except Exception:
                    continue
                last = comparison, arrays[1]
                if is_finite:
                    self.lengths = [length]
                    return last
        if last is None:
            raise UnwritableError(
                self.model,
                f"it fails on a batch of {_BATCH}, so it cannot be checked{defined_at(code_of(self.model))}",
            )
        self.warnings.append(
            "the model's outputs are not finite on random inputs, so the check shows little"
        )
        return last

    def _generated(self, lowering: Lowering, data: Data) -> Any:
        text = dump_spec(data | {"name": "import_check"})

        def owner(block: str | None) -> Any:
            return lowering.layers[block][0] if block in lowering.layers else self.model

        try:
            # They would point into a text that the user does not have.
            with warnings.catch_warnings(action="ignore"):
                package = self.load(text, modules=[stand_ins.__name__])
        except FindingsError as error:
            finding = next(each for each in error.findings if each.severity == "error")
            above = text.split("\n")[: finding.place.line if finding.place else 0]
            heads = [line for line in above if re.fullmatch(r"(  )?\w+:", line)]
            layer = owner(heads[-1].strip(" :") if heads else None)
            raise UnbuildableError(
                layer,
                f"a spec cannot say its steps ({finding.message}){defined_at(code_of(layer))}",
            ) from error
        try:
            with _plain_building():
                return package.subclass.build_model()
        except Exception as error:
            selves = (
                frame.f_locals.get("self")
                for frame, _ in traceback.walk_tb(error.__traceback__)
            )
            blocks = [
                name for x in selves if (name := type(x).__name__) in lowering.layers
            ]
            layer = owner(blocks[-1] if blocks else None)
            reason = textwrap.shorten(plain_text(root_cause(error)), 200)
            raise UnbuildableError(
                layer,
                f"its traced steps cannot be built ({reason}){defined_at(code_of(layer))}",
            ) from error


@contextmanager
def _plain_building() -> Iterator[None]:
    """Build under the default dtype policy, whatever the user's code has set."""
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        with configs.unnoticed():
            yield
    finally:
        keras.config.set_dtype_policy(policy)
