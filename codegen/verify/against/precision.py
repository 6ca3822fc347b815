"""Compares dtype policies, whose effect on the outputs is within the 16-bit tolerance."""

from collections.abc import Iterable
from typing import Any

from codegen.importer.graph import Layer, wrapped
from codegen.importer.passes.shared_settings import takes_policy
from codegen.verify.results import MismatchError
from codegen.verify.subject import all_layers, own_weights

_HELP = (
    "give the spec the original's `dtype`, and change it once the weights are converted"
)


def check_same_policy(name: str, original: Layer, spec: Layer) -> None:
    """Raise `MismatchError` if the layer `name`, or one that it wraps, has another policy."""
    parts = (original, *wrapped(original)), (spec, *wrapped(spec))
    for one, other in zip(*parts, strict=False):
        is_saved = one.saved_class and not one.todo and not other.todo
        if not is_saved or one.type != other.type or not takes_policy(one):
            continue
        theirs, ours = (x.arguments.get("dtype", "float32") for x in (one, other))
        if theirs != ours:
            raise MismatchError(
                f"the original and the spec differ at layer `{name}`",
                f"its {one.type} has dtype={theirs} in the original and dtype={ours} in the spec",
                layer=name,
                help=_HELP,
            )


def check_has_policies(
    name: str, original: Iterable[str], spec_layers: Iterable[Any]
) -> None:
    """For layers that do not pair one by one: the spec's must have each of these policies."""
    ours = policies_of_weights(spec_layers)
    for policy in sorted(set(original) - ours) if ours else ():
        raise MismatchError(
            f"the original and the spec differ in the precision of `{name}`",
            f"it has dtype={policy} in the original and dtype={' and '.join(sorted(ours))} in the spec",
            help=_HELP,
        )


def policies_of_weights(layers: Iterable[Any]) -> set[str]:
    """Return the policies of those that hold weights, among these layers and inside them."""
    parts = (part for layer in layers for part in all_layers(layer))
    return {part.dtype_policy.name for part in parts if own_weights(part)}
