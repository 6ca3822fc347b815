"""What changed in one model, and in a set of them."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from codegen.diff.default_names import shifted_names
from codegen.diff.edits import Edit, Edits
from codegen.diff.fingerprint import fingerprint
from codegen.diff.layers import (
    Difference,
    LayerChange,
    compare_inputs,
    compare_layers,
    compare_outputs,
)
from codegen.diff.versions import Version
from codegen.diff.weights import WeightChanges, all_copied, compare_weights, inventory
from codegen.findings import Finding, Place, has_errors
from codegen.report.totals import Totals, totals_of


class ModelDiff(NamedTuple):
    name: str
    spec: Path
    status: Literal["added", "removed", "changed"]
    # None for a version that does not exist.
    before: Totals | None
    after: Totals | None
    weights: WeightChanges
    # What the spec says, after imports and rules. It covers every set of parameters.
    edits: tuple[Edit, ...] = ()
    # What that does to the model, at one set of parameters.
    layers: tuple[LayerChange, ...] = ()
    inputs: tuple[Difference, ...] = ()
    outputs: tuple[Difference, ...] = ()
    warnings: tuple[Finding, ...] = ()


class Diff(NamedTuple):
    """The models that differ. The others are left out."""

    models: tuple[ModelDiff, ...]
    # The errors of specs that could not be compared, and the models' warnings.
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        """Whether every spec could be compared."""
        return not has_errors(self.findings)

    def __str__(self) -> str:
        from codegen.diff.formats.text import as_text  # It imports this module.

        return as_text(self)


def compare(old: Version, new: Version, *, names_count: bool) -> ModelDiff | None:
    """Return None if they are the same model."""
    names = old.program.name, new.program.name
    is_renamed = names_count and names[0] != names[1]
    if not is_renamed and fingerprint(old.program) == fingerprint(new.program):
        return None
    before, after, edits = old.trace, new.trace, Edits(old, new)
    listed = [*edits]
    if is_renamed:
        place = new.spec.name.place if new.spec.name else Place(new.program.path)
        listed.insert(
            0, Edit("changed", f"name: {names[0]}", f"name: {names[1]}", place)
        )
    target = new.program.target or old.program.target
    return ModelDiff(
        new.program.name,
        new.program.path,
        "changed",
        totals_of(old.program, before, target and target[0]),
        totals_of(new.program, after, target and target[0]),
        _weights(old, new),
        tuple(listed),
        tuple(compare_layers(before, after, edits)),
        tuple(compare_inputs(before, after)),
        tuple(compare_outputs(before, after)),
        tuple(shifted_names(edits, before, after)),
    )


def _weights(old: Version, new: Version) -> WeightChanges:
    graphs = [
        fingerprint(
            replace(program, compile={}, budget={}, target=None, entry_points=[])
        )
        for program in (old.program, new.program)
    ]
    after = inventory(new.program, new.trace)
    if graphs[0] == graphs[1]:  # This holds for layers of unknown shape too.
        return all_copied(after)
    return compare_weights(inventory(old.program, old.trace), after)


def alone(version: Version, status: Literal["added", "removed"]) -> ModelDiff:
    """Describe a model that only one side has."""
    program, trace = version.program, version.trace
    totals, weights = totals_of(program, trace), inventory(program, trace)
    if status == "added":
        sides = None, totals, compare_weights({}, weights)
        return ModelDiff(program.name, program.path, status, *sides)
    changes = compare_weights(weights, {})
    return ModelDiff(program.name, program.path, status, totals, None, changes)
