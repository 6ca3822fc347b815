"""The state of one comparison with an original, and the steps that every kind shares."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from codegen.findings import Finding, FindingsError, Place
from codegen.importer.graph import Layer, Model
from codegen.program.compiler import compile_spec
from codegen.program.interpret.walk import walk
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.config_check import check_inputs
from codegen.verify.against.ends import Ends
from codegen.verify.against.long_sequences import loops_as_graphs
from codegen.verify.against.original import Original
from codegen.verify.against.outputs_check import OutputsCheck, random_inputs
from codegen.verify.against.recorded import Data, read_recorded
from codegen.verify.against.recorded_padding import require_padding
from codegen.verify.against.replaced_layers import require_settings
from codegen.verify.against.spec_model import SpecModel, stated_names
from codegen.verify.against.transfer import Transfer
from codegen.verify.errors import describe
from codegen.verify.results import UnrunnableError
from codegen.verify.subject import Subject, all_layers


class Comparison:
    def __init__(
        self,
        package: ModuleType,
        styles: list[Subject],
        spec: Path,
        modules: Sequence[str],
        params: dict[str, Any],
    ) -> None:
        program = compile_spec(spec, modules=modules).program
        assert program
        self.package, self.styles, self.model = package, styles, styles[0].model
        self.program = program
        trace = walk(program, params)
        self.target = SpecModel(trace, styles[0].layers, stated_names(spec))
        labels = [given.label for given in program.inputs], list(trace.outputs)
        self.ends = Ends(*labels, *labels, program.structure == "dict")
        # The largest between two outputs; None until some were compared.
        self.difference: float | None = None
        # Why outputs could not be compared.
        self.obstacles: list[CannotRunError] = []
        self.warnings: list[Finding] = []

    def place_of(self, layer: str | None) -> Place | None:
        nodes = (node for node in self.target.trace.nodes if node.role == "layer")
        return next((node.place for node in nodes if node.name == layer), None)

    def match_ends(self, path: Path, original: Model) -> None:
        self.ends = self.ends.matched(path, original)
        check_inputs(original, self.target, self.ends)

    def warn(self, path: Path, message: str, help: str | None = None) -> None:
        self.warnings.append(Finding(message, Place(path), help, severity="warning"))

    def read(self, data: Path | None) -> Data | None:
        return read_recorded(data, self.model, self.ends) if data else None

    def check_original(
        self,
        path: Path,
        model: Model,
        original: Original,
        names: Mapping[Layer, str],
        transfer: Transfer,
        data: Data | None,
    ) -> None:
        if reason := original.hidden_losses:
            self.warn(path, f"the losses were not compared, since {reason}")
        subject = original.as_subject(names, self.ends, self.styles[0].rtol)
        candidates = [random_inputs(self.model, model, self.ends)]
        candidates += [data.inputs] if data else []
        check = OutputsCheck(self.package, self.styles, transfer)
        run = partial(
            check.check_original, original, subject, candidates, losses=not reason
        )
        with loops_as_graphs([subject.model] if subject.model else []):
            self.attempt(check, run)

    def check_recorded(
        self,
        transfer: Transfer,
        data: Data | None,
        path: Path,
        layers: Sequence[Layer] = (),
        unknown: Sequence[Layer] = (),
    ) -> None:
        """`layers` are the original's, and the settings of `unknown` were not compared."""
        if not data or not data.outputs:
            return
        check = OutputsCheck(self.package, self.styles, transfer)
        is_alone = self.difference is None

        def run() -> None:
            check.check_recorded(data)
            if is_alone:
                require_padding(self.styles[0], data.inputs, layers)
                require_settings((x for x in unknown if not x.todo), self.target)

        self.attempt(check, run)
        if is_alone and self.difference is not None:
            names = [f"`{x.saved_name}`" for x in unknown] if layers else ["any layer"]
            notes = [f"the original was not run: {one}" for one in self.obstacles]
            if names:
                notes.append(f"settings were not compared for {', '.join(names)}")
            rows = f"{data.row_count:,} row{'s' * (data.row_count != 1)}"
            message = f"this `ok` rests on recorded outputs alone, of {rows}"
            self.warnings.append(
                Finding(message, Place(path), notes=tuple(notes), severity="warning")
            )

    def attempt(self, check: OutputsCheck, run: Callable[[], None]) -> None:
        try:
            run()
        except CannotRunError as obstacle:
            self.obstacles.append(obstacle)
        except UnrunnableError as error:
            self.note_unrunnable(error)
        else:
            self.difference = max(self.difference or 0.0, check.difference)

    def note_unrunnable(self, error: UnrunnableError) -> None:
        reason = f"the spec's model fails {error.doing} ({describe(error.cause)[0]})"
        self.obstacles.append(CannotRunError(reason, can_record=False))

    def users_classes(self) -> dict[str, type]:
        classes = {type(layer) for layer in all_layers(self.model)}
        ours = ("keras.", f"{self.package.__name__}.custom_layers")
        return {c.__name__: c for c in classes if not c.__module__.startswith(ours)}


def no_weights(path: Path, is_saving: bool) -> FindingsError:
    purpose = "to save" if is_saving else "that could give the recorded outputs"
    help = "give --against the file that has them, such as an .h5 file"
    return FindingsError(
        Finding(f"this file has no weights {purpose}", Place(path), help)
    )
