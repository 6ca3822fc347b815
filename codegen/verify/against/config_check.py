"""Compares the original's config with the spec's model, without running either."""

import re
from collections import Counter

from codegen.importer.graph import Layer, Model
from codegen.verify.against.ends import Ends
from codegen.verify.against.original import Original
from codegen.verify.against.pairing import Pairing, SpecModel
from codegen.verify.checks.layer_settings import check_same_settings, settings_of
from codegen.verify.results import MismatchError

_SPEC = "the spec"
# Inference does not show whether a model has these.
_TRAINING_ONLY = re.compile(r"\w*Dropout\w*|GaussianNoise|Random\w+")


def check_inputs(model: Model, target: SpecModel, ends: Ends) -> None:
    """Either may leave the length of an axis open where the other fixes it."""
    shapes = {
        x.name: x.outputs[0].shape for x in target.trace.nodes if x.role == "input"
    }
    for label, given in zip(ends.inputs, model.inputs, strict=True):
        ours, theirs = given.shape, shapes[label]
        if ours is None or theirs is None:
            continue
        sizes = zip(ours[1:], theirs[1:], strict=False)
        if len(ours) != len(theirs) or any(a and b and a != b for a, b in sizes):
            raise MismatchError(
                f"{Original.NAME} and {_SPEC} differ at the input `{label}`",
                f"its shape is {list(ours[1:])} in {Original.NAME} and {list(theirs[1:])} in {_SPEC}",
            )


def check_layers(pairing: Pairing, target: SpecModel, *, is_strict: bool) -> None:
    """`is_strict` adds the settings that outputs would show, for when there are none."""
    for saved, name in pairing.names.items():
        if (layer := target.all_layers.get(name)) is None or saved.graph:
            continue
        ours = settings_of(layer)
        layers = {Original.NAME: saved, _SPEC: ours}
        sides = pairing.plain_sides[saved] if is_strict else ()
        check_same_settings(name, layers, sides)
        if (
            saved.type == ours.type
            and layer.weights
            and saved.trainable != ours.trainable
        ):
            frozen, free = (
                (_SPEC, Original.NAME) if saved.trainable else (Original.NAME, _SPEC)
            )
            raise MismatchError(
                f"{Original.NAME} and {_SPEC} differ at layer `{name}`",
                f"its {saved.type} has trainable=True in {free} and trainable=False in {frozen}",
                layer=name,
            )
    _check_training_layers(pairing, target)


def is_random_in_training(layer: Layer) -> bool:
    return (
        bool(_TRAINING_ONLY.fullmatch(layer.type)) and layer.arguments.get("rate") != 0
    )


def _check_training_layers(pairing: Pairing, target: SpecModel) -> None:
    ours = list(filter(is_random_in_training, pairing.layers))
    nodes = (node for node in target.trace.nodes if node.role == "layer")
    theirs = Counter(
        {node.name: node.type.rpartition(".")[2] for node in nodes}.values()
    )
    missing = Counter(layer.type for layer in ours) - theirs
    for layer in sorted(ours, key=pairing.names.__contains__):
        if layer.type in missing:
            raise MismatchError(
                f"{Original.NAME} and {_SPEC} differ in training",
                f"only {Original.NAME} has the {layer.type} `{layer.saved_name}`",
            )
