"""Compares the original's config with the spec's model, without running either."""

import re
from collections import Counter
from dataclasses import replace

from codegen.importer.graph import Layer, Model
from codegen.verify.against.ends import Ends
from codegen.verify.against.original import Original
from codegen.verify.against.pairing import Pairing
from codegen.verify.against.precision import check_has_policies, check_same_policy
from codegen.verify.against.spec_model import SpecModel
from codegen.verify.checks.layer_settings import check_same_settings, settings_of
from codegen.verify.results import MismatchError

_SPEC = "the spec"
# Inference does not show whether a model has these.
_TRAINING_ONLY = re.compile(r"\w*Dropout\w*|GaussianNoise|Random\w+")
# An argument that `adapt` fills in, and another that changes with it.
_LEARNED = (("vocabulary", "idf_weights"), ("bin_boundaries", "num_bins"))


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
        layers = {Original.NAME: _as_far_as_known(saved), _SPEC: ours}
        sides = pairing.plain_sides[saved] if is_strict else ()
        check_same_settings(name, layers, sides)
        check_same_policy(name, saved, ours)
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
    for saved, step in pairing.steps.items():
        if saved.todo and saved.saved_policy:
            members = (target.layers[name] for name in step.members)
            check_has_policies(step.name, [saved.saved_policy], members)
    _check_training_layers(pairing, target)


def _as_far_as_known(saved: Layer) -> Layer:
    """Leave out what the layer learned with `adapt`, if its file does not have that."""
    for keys in _LEARNED:
        if saved.arguments.get(keys[0], ...) is None:
            known = {k: v for k, v in saved.arguments.items() if k not in keys}
            return replace(saved, arguments=known)
    return saved


def is_random_in_training(layer: Layer) -> bool:
    return (
        bool(_TRAINING_ONLY.fullmatch(layer.type)) and layer.arguments.get("rate") != 0
    )


def _check_training_layers(pairing: Pairing, target: SpecModel) -> None:
    saved = list(filter(is_random_in_training, pairing.layers))
    nodes = {x.name: x for x in target.trace.nodes if x.role == "layer"}
    steps = (
        Layer(node.type.rpartition(".")[2], dict(node.arguments), saved_name=name)
        for name, node in nodes.items()
    )
    written = list(filter(is_random_in_training, steps))
    # Those without a partner come first, since they are the likeliest to be the extra.
    saved.sort(key=pairing.names.__contains__)
    _refuse_extra(Original.NAME, saved, written)
    # The original's custom layers may hold such layers too.
    if not any(layer.todo for layer in pairing.layers):
        written.sort(key=lambda layer: layer.saved_name in pairing.names.values())
        _refuse_extra(_SPEC, written, saved)


def _refuse_extra(side: str, layers: list[Layer], others: list[Layer]) -> None:
    extra = Counter(x.type for x in layers) - Counter(x.type for x in others)
    for layer in layers:
        if layer.type in extra:
            raise MismatchError(
                f"{Original.NAME} and {_SPEC} differ in training",
                f"only {side} has the {layer.type} `{layer.saved_name}`",
            )
