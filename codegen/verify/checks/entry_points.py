"""Compares the forms of an entry point with each other, with the model and the spec."""

from collections.abc import Callable
from contextlib import nullcontext, suppress

import keras

from codegen.findings import Finding, FindingsError
from codegen.verify.checks.arrays import Arrays
from codegen.verify.checks.equivalence import Comparison
from codegen.verify.checks.input_forms import check_input_forms
from codegen.verify.checks.outputs import Passes
from codegen.verify.checks.state import check_state
from codegen.verify.checks.structure import check_settings
from codegen.verify.checks.summary_figures import RealShapes
from codegen.verify.entry_points import EntryPoint, in_entry_point
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.search import find_probes
from codegen.verify.results import UnrunnableError
from codegen.verify.subject import ForwardPass, T, each


def check_entry_point(
    entry: EntryPoint,
    whole: Comparison,
    data: Arrays | None,
    share_weights: Callable[[], None],
    *,
    is_full: bool,
) -> Comparison:
    """Return the comparison, whose warnings name the entry point.

    `share_weights` gives every style the weights of the first. The forms need not hold
    the same weights: a subclass runs a whole block, even if a part of it is unread.
    """
    subjects, facts = entry.subjects, entry.facts
    with in_entry_point(entry.name, entry.place):
        comparison = Comparison(subjects, _inputs(entry, whole.inputs, data))
        share_weights()
        outputs = comparison.check_inference()
        if facts and facts.is_cut:
            _check_cut(entry, whole)
        shapes = RealShapes(subjects[0], facts) if facts else None
        with shapes.recording() if shapes else nullcontext():
            comparison.check_training()
        comparison.note_blind_spots()
        check_settings(subjects)
        if shapes:
            shapes.check()
        if facts and facts.state:
            check_state(subjects[0], comparison.probes.first, facts.state)
        if is_full:
            comparison.check_raw_inputs()
            check_input_forms(subjects, comparison.probes.second, outputs)
            comparison.check_traced()
            # One that is meant for inference may have no gradient.
            with suppress(UnrunnableError):
                comparison.check_fit(restoring=True)
    comparison.warnings = [_naming(entry, one) for one in comparison.findings()]
    return comparison


def check_reloaded(entry: EntryPoint, whole: Inputs, data: Arrays | None) -> None:
    """Compare the forms over models that hold the same loaded weights."""
    with in_entry_point(entry.name, entry.place):
        inputs = _inputs(entry, whole, data)
        batch = find_probes(entry.subjects[0], inputs, keep_weights=True).first
        passes = Passes(entry.subjects)
        passes.check("after loading", batch)
        passes.check("in training, after loading", batch, training=True)


def _naming(entry: EntryPoint, finding: Finding) -> Finding:
    message = f"in the entry point `{entry.name}`, {finding.message}"
    return finding._replace(message=message, place=entry.place)


def _inputs(entry: EntryPoint, whole: Inputs, data: Arrays | None) -> Inputs:
    """Take the user's data if it has all of these inputs."""
    inputs = Inputs(entry.model)
    if whole.rows and entry.facts and entry.facts.is_cut:
        inputs.rows = _of_the_model(entry, whole, whole.rows)
    elif data and all(slot.label in data for slot in inputs.slots):
        with suppress(FindingsError):  # The model's input of that label may differ.
            return Inputs(entry.model, data)
    return inputs


def _of_the_model(entry: EntryPoint, whole: Inputs, values: list[T]) -> list[T]:
    """Of a value for each of the model's inputs, return those of the entry point's."""
    names = (tensor.name for tensor in keras.tree.flatten(whole.declared))
    by_name = dict(zip(names, values, strict=True))
    return [by_name[tensor.name] for tensor in keras.tree.flatten(entry.model.input)]


def _check_cut(entry: EntryPoint, whole: Comparison) -> None:
    """Each layer must give what it gives in the model, from the same inputs."""
    batch, part, model = whole.probes.first, entry.subjects[0], whole.subjects[0]
    own = _of_the_model(entry, whole.inputs, keras.tree.flatten(batch))
    batches = {part: keras.tree.pack_sequence_as(entry.model.input, own), model: batch}
    doing = "on the model's inputs"
    runs = each([part, model], doing, lambda one: one.run(batches[one], training=False))
    layers_only = [ForwardPass({}, run.visits, run.order, {}) for run in runs]
    Passes([part, model]).check_runs(doing, layers_only)
