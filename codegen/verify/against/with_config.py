"""Compares a spec with an original whose config holds its graph of layers."""

from pathlib import Path
from typing import Any

import keras

from codegen.importer.config.differences import KERAS_1, KERAS_2
from codegen.importer.config.model import read_model
from codegen.importer.graph import Model
from codegen.importer.layer_weights import Weights, stored_weights
from codegen.importer.passes.old_behaviour import with_old_behaviour
from codegen.importer.readers.config_objects import objects_in
from codegen.importer.readers.source import Source
from codegen.importer.readers.vocabularies import LOOKUPS
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.comparison import Comparison, no_weights
from codegen.verify.against.config_check import check_layers
from codegen.verify.against.custom_settings import check_custom_layers
from codegen.verify.against.keras2_original import Keras2Original
from codegen.verify.against.keras3_original import Keras3Original
from codegen.verify.against.original import Original
from codegen.verify.against.pairing import pair_layers
from codegen.verify.against.pinned_modes import check_pinned_modes
from codegen.verify.against.replaced_layers import (
    check_ceilings,
    replaced_layers,
)
from codegen.verify.against.saved_model_original import SavedModel, SavedModelOriginal
from codegen.verify.against.transfer import Transfer, holders
from codegen.verify.against.weight_layouts import Layout


def compare_with_config(
    comparison: Comparison,
    source: Source,
    live: Any,
    file: Path | None,
    is_saving: bool,
) -> Transfer | None:
    """Return what moves its weights, or None if it has none. `file` is that of --data."""
    parsed = read_model(source, {})
    comparison.match_ends(source.path, parsed.model)
    data = comparison.read(file)
    is_folder = source.form == "saved_model"
    folder = SavedModel(source, parsed.model.graph) if is_folder else None
    stored = folder.weights if folder else stored_weights(source, parsed)
    graph, is_outdated = with_old_behaviour(parsed.model.graph, source, [])
    original = _open(comparison, source, parsed.model, live, folder, is_outdated)
    has_own = stored is not None or live is not None
    if not has_own and (is_saving or (data and data.outputs)):
        raise no_weights(source.path, is_saving)
    weights: Weights | None = stored
    if original and (original.has_own_weights or stored is None):
        weights = original.weights()
    if weights:  # What a lookup layer has learned is among its arguments in a spec.
        weights = {x: some for x, some in weights.items() if x.type not in LOOKUPS}
    weighted = None if weights is None else holders(graph, weights)
    pairing = pair_layers(graph, weighted, comparison.target, comparison.ends)
    check_layers(pairing, comparison.target, is_strict=False)
    compared = check_custom_layers(
        source, pairing, comparison.target, comparison.users_classes()
    )
    check_pinned_modes(source, pairing, comparison.target, comparison.program)
    layout = Layout(source.version <= KERAS_1, source.backend == "theano")
    transfer = Transfer(comparison.model, layout, comparison.target.stated)
    if weights is not None:
        for saved, step in pairing.steps.items():
            layers = {name: comparison.target.layers[name] for name in step.members}
            transfer.add(saved, step.name, layers, weights)
    if original:
        classes = (entry["class_name"] for entry in objects_in(source.entry))
        if "AddLoss" in classes:
            original.hidden_losses = "the original used `add_loss`"
        comparison.check_original(
            source.path, parsed.model, original, pairing.names, transfer, data
        )
    if comparison.difference is None:
        check_ceilings(pairing, comparison.target)
    unknown = [x for x in pairing.layers if x.todo and x not in compared]
    unknown += replaced_layers(pairing, comparison.target)
    comparison.check_recorded(transfer, data, source.path, pairing.layers, unknown)
    if comparison.difference is None:
        check_layers(pairing, comparison.target, is_strict=True)
    return transfer if has_own else None


def _open(
    comparison: Comparison,
    source: Source,
    model: Model,
    live: Any,
    folder: SavedModel | None,
    is_outdated: bool,
) -> Original | None:
    try:
        if folder and folder.has_traces:
            return SavedModelOriginal(folder, model)
        if source.version <= KERAS_1 or source.backend == "theano":
            old = "Theano" if source.backend == "theano" else "Keras 1"
            raise CannotRunError(f"nothing here can run a model of {old}")
        if source.version <= KERAS_2:
            return Keras2Original(source, model.graph)
        if is_outdated:
            raise CannotRunError(
                f"Keras {keras.version()} does not mask or crop as {source.release} did"
            )
        return Keras3Original(source, model.graph, live, comparison.users_classes())
    except CannotRunError as obstacle:
        comparison.obstacles.append(obstacle)
        return None
