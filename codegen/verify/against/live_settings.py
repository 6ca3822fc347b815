"""Compares what no output of a live original shows, such as initializers."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from codegen.findings import shortened
from codegen.importer.config.upgrade import InexpressibleError
from codegen.importer.readers.frozen_weights import set_apart, warning_for
from codegen.importer.tracing.initializers import (
    assigned_at_start,
    initializers_of,
    weight_object,
)
from codegen.importer.tracing.layer_kinds import sublayers
from codegen.verify.against.precision import (
    check_has_policies,
    check_same_policy,
    policies_of_weights,
)
from codegen.verify.checks.layer_settings import check_same_settings, settings_of
from codegen.verify.checks.structure import check_training_rules
from codegen.verify.results import MismatchError
from codegen.verify.subject import Subject, all_layers, is_keras_layer, own_weights


def check_live_settings(original: Subject, spec: Subject) -> list[str]:
    """Raise `MismatchError` for a difference, and return warnings. The weights are paired."""
    for name, partner, layer in partners(original, spec):
        if is_keras_layer(partner):
            sides = {
                original.name: settings_of(partner),
                "the spec": settings_of(layer),
            }
            check_same_settings(name, sides)
            check_same_policy(name, *sides.values())
    policies = policies_of_weights([original.model])
    check_has_policies(original.model.name, policies, [spec.model])
    _check_initializers(original, spec)
    apart = set_apart(original.model)
    skipped = set(map(id, apart))
    weights = {
        k: x for k, x in spec.weights.items() if id(original.weights[k]) not in skipped
    }
    check_training_rules(
        [Subject("the spec", spec.model, spec.layers, weights), original]
    )
    return [warning_for(weight) for weight in apart]


def partners(original: Subject, spec: Subject) -> Iterator[tuple[str, Any, Any]]:
    """Yield a step's name, a layer of the original, and the layer in that step with its weights.

    The step's own layer comes before those inside it.
    """
    holders = defaultdict(list)
    for layer in all_layers(original.model):
        holders[frozenset(map(id, layer.weights))].append(layer)
    theirs = {id(spec.weights[key]): id(x) for key, x in original.weights.items()}
    for name, step in spec.layers.items():
        for layer in _outside_stock_layers(step):
            held = frozenset(theirs[id(weight)] for weight in layer.weights)
            if held and held in holders:
                # A wrapper and the layer in it hold the same weights.
                kind = type(layer).__name__
                alike = [x for x in holders[held] if type(x).__name__ == kind]
                yield name, (alike or holders[held])[-1], layer


def _outside_stock_layers(layer: Any) -> Iterator[Any]:
    yield layer
    for inner in () if is_keras_layer(layer) else sublayers(layer):
        yield from _outside_stock_layers(inner)


def _check_initializers(original: Subject, spec: Subject) -> None:
    """Those of a block's own weights, where both are known."""
    theirs, ours = _initializers(original.model), _initializers(spec.model)
    for key, weight in spec.weights.items():
        one, other = theirs.get(id(original.weights[key])), ours.get(id(weight))
        if one and other and one != other:
            raise MismatchError(
                f"{original.name} and the spec differ at layer `{spec.owner(key)}`",
                f"`{key}` has initializer={shortened(str(one))} in {original.name}"
                f" and initializer={shortened(str(other))} in the spec",
                layer=spec.owner(key),
            )


def _initializers(model: Any) -> dict[int, Any]:
    layers = [layer for layer in all_layers(model) if not is_keras_layer(layer)]
    assigned = {key for layer in layers for key in assigned_at_start(layer)}
    found = {}
    for layer in filter(own_weights, layers):
        for key, initializer in initializers_of(layer).items():
            with suppress(InexpressibleError):
                found[key] = weight_object("initializer", initializer)
    return {key: found[key] for key in found.keys() - assigned}
