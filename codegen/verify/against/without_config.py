"""Compares a spec with an original whose graph is code: a subclass, or custom layers."""

from pathlib import Path
from typing import Any

from codegen.findings import FindingsError
from codegen.importer.config.differences import KERAS_2
from codegen.importer.graph import Model
from codegen.importer.readers.source import Source, refusal
from codegen.importer.tracing.inputs import Input, possible_inputs
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.comparison import Comparison, no_weights
from codegen.verify.against.live_original import AsSpecModel, LiveOriginal, same_draws
from codegen.verify.against.live_pairing import pair_weights
from codegen.verify.against.live_settings import check_live_settings
from codegen.verify.against.original import Original
from codegen.verify.against.outputs_check import random_inputs
from codegen.verify.against.precision import (
    check_has_policies,
)
from codegen.verify.against.saved_model_original import SavedModel, SavedModelOriginal
from codegen.verify.against.transfer import Transfer
from codegen.verify.against.unpaired import listed, refuse_unpaired
from codegen.verify.against.weight_layouts import Layout
from codegen.verify.checks.arrays import Array
from codegen.verify.errors import describe
from codegen.verify.probes.search import find_probes
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.subject import to_array, to_tensors


def compare_with_rebuilt(
    comparison: Comparison,
    model: Any,
    source: Source,
    file: Path | None,
    is_saving: bool,
) -> Transfer | None:
    """`model` was loaded from `source` with the user's classes."""
    has_weights, data = source.form in ("h5", "keras"), comparison.read(file)
    if not has_weights and (is_saving or (data and data.outputs)):
        raise no_weights(source.path, is_saving)
    if source.version <= KERAS_2 and not (data and data.outputs):
        comparison.warn(
            source.path,
            "the original ran on Keras 3, which may compute otherwise than the Keras that saved it",
            "to be sure, record its outputs there and give them with `--data FILE.npz`",
        )
    transfer = compare_with_live(comparison, model, source.path, file, is_saving)
    return transfer if has_weights else None


def compare_with_live(
    comparison: Comparison, model: Any, path: Path, file: Path | None, is_saving: bool
) -> Transfer | None:
    """Return what moves its weights, or None if it has none. `file` is that of --data.

    No config says what its code does in training, so both modes are run.
    """
    spec, own, was_built = comparison.styles[0], _values(model), model.built
    with same_draws():
        try:
            called, batch, signature = _first_call(comparison, model, path, file)
        except UnrunnableError as error:
            comparison.note_unrunnable(error)
            return None
        data, has_own = comparison.read(file), was_built or not model.weights
        if not has_own and (is_saving or (data and data.outputs)):
            help = "in that function, call the model once and then load its weights"
            raise refusal(
                path, "this model is not built, so it has no weights yet", help
            )
        original = LiveOriginal(called, _values(model) | own)
        subject = original.as_subject({}, comparison.ends, spec.rtol)
        pairs = pair_weights(subject, spec, batch)
        original.adopt(pairs.variables, spec)
        transfer = Transfer(comparison.model, Layout(), ())
        transfer.add_paired(
            original.whole, [*spec.weights.values()], original.weights()
        )
        subject = original.as_subject({}, comparison.ends, spec.rtol)
        for message in check_live_settings(subject, spec):
            comparison.warn(path, message)
        try:
            comparison.check_original(path, signature, original, {}, transfer, data)
        except MismatchError as error:
            if pairs.guessed and not error.help:
                names = listed(pairs.guessed)
                error.help = f"{names} have one shape and were paired by their order; if that is wrong, name them so in the spec"
            raise
    if pairs.unused:
        message = f"the original's outputs do not depend on {listed(pairs.unused)}, which the spec lacks"
        comparison.warn(path, message)
    comparison.check_recorded(transfer, data, path)
    return transfer if has_own else None


def _values(model: Any) -> dict[int, Array]:
    return {id(weight): to_array(weight) for weight in model.weights}


def _first_call(
    comparison: Comparison, model: Any, path: Path, file: Path | None
) -> tuple[AsSpecModel, Any, Model]:
    """Also return a batch that both take, and what the original takes and gives for it."""
    ends, errors = comparison.ends, []
    try:
        ways = list(possible_inputs(model, {}))
    except FindingsError:  # It has never been called.
        ways = list(
            possible_inputs(model, dict.fromkeys(ends.written_inputs, Input(())))
        )
        # Several inputs most likely come as the spec takes them: by key or in a list.
        ways.sort(
            key=lambda way: way.is_list == ends.is_keyed and len(way.arguments) == 1
        )
    for way in ways:
        called = AsSpecModel(model, way, ends)
        # Its outputs are not known until it has run.
        comparison.match_ends(path, signature := called.signature(ends.written_outputs))
        called.ends, data = comparison.ends, comparison.read(file)
        inputs = (
            data.inputs
            if data
            else random_inputs(comparison.model, signature, called.ends)
        )
        batch = find_probes(comparison.styles[0], inputs).first
        try:
            results = called.results(to_tensors(batch), training=False)
        except Exception as error:
            errors.append(error)
            continue
        comparison.match_ends(path, signature := called.signature(results))
        called.ends = comparison.ends
        return called, batch, signature
    message = f"{Original.NAME} fails on inputs that the spec takes"
    raise MismatchError(message, *describe(errors[0]))


def compare_with_saved_subclass(
    comparison: Comparison, source: Source, file: Path | None
) -> Transfer:
    """Its layers have no graph, so they go as those of one custom layer do."""
    saved = SavedModel(source, None)
    transfer = Transfer(comparison.model, Layout(), comparison.target.stated)
    if not saved.weights or not comparison.target.layers:
        refuse_unpaired(
            [x.saved_name for x in saved.weights], [*comparison.target.layers]
        )
    for whole in saved.weights:
        check_has_policies(whole.saved_name, saved.policies(), [comparison.model])
        transfer.add(
            whole, comparison.model.name, comparison.target.layers, saved.weights
        )
    try:
        comparison.match_ends(source.path, signature := saved.signature())
        original = SavedModelOriginal(saved, signature)
    except CannotRunError as obstacle:
        comparison.obstacles.append(obstacle)
    else:
        comparison.check_original(
            source.path, signature, original, {}, transfer, comparison.read(file)
        )
        comparison.warn(
            source.path,
            "only inference was compared, since the graph of a subclass has no settings",
            "check the spec's dropout rates, initializers and `trainable` yourself",
        )
    comparison.check_recorded(transfer, comparison.read(file), source.path)
    return transfer
