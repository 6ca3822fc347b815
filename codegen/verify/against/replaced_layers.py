"""Follows the settings of layers that the spec writes in another way.

Recorded outputs show a ceiling or an epsilon only if their inputs happen to reach it.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import keras
import numpy as np

from codegen.catalog import lookup
from codegen.importer.graph import Layer
from codegen.importer.writer.arguments import stated_arguments
from codegen.program.interpret.trace import TraceNode
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.against.pairing import Pairing
from codegen.verify.against.spec_model import SpecModel
from codegen.verify.results import MismatchError

# Any varied inputs show the settings of these, or another check does.
_SHOWN = re.compile(
    r"Activation|Concatenate|Dot|ELU|Flatten|LeakyReLU|Masking|Permute|RepeatVector"
    r"|Rescaling|Reshape|Softmax|\w*Dropout\w*|\w*(Cropping|Padding|Pooling|Sampling)\dD"
)
_MAY_CAP = re.compile(r"clip|hard_|minimum|max_value|relu6|where")
_NUMBER = re.compile(r"\d+\.?\d*(?:e[-+]?\d+)?")


def replaced_layers(pairing: Pairing, target: SpecModel) -> list[Layer]:
    """Return the layers with settings of their own and no partner of their class."""
    nodes = {x.name: x for x in target.trace.nodes if x.role == "layer"}
    left = []
    for layer in pairing.layers:
        node = nodes.get(pairing.names.get(layer, ""))
        if node and _class_of(node) == layer.type:
            del nodes[node.name]
        elif not layer.graph:
            left.append(layer)
    return [
        layer
        for layer in left
        if not layer.todo
        and lookup.find("layer", layer.type)
        and _settings(layer)
        and not any(_is_same(layer, node) for node in nodes.values())
    ]


def check_ceilings(pairing: Pairing, target: SpecModel) -> None:
    """Raise `MismatchError` if an activation's ceiling has no counterpart."""
    nodes = {x.name: x for x in target.trace.nodes if x.role == "layer"}
    ours = {name: _ceiling(node.arguments) for name, node in nodes.items()}
    theirs = {x: _ceiling(x.arguments) for x in pairing.layers if not x.todo}
    lost = Counter(theirs.values()) - Counter(ours.values())
    added = Counter(ours.values()) - Counter(theirs.values())
    may_cap = any(
        _MAY_CAP.search(x.name) if x.role == "op" else _is_opaque(x)
        for x in target.trace.nodes
    )
    for layer, ceiling in theirs.items():
        name = pairing.names.get(layer)
        own = ours.get(name or "")
        is_lost = ceiling is not None and ceiling in lost and not may_cap
        # A Lambda or a custom layer after it may have had the spec's ceiling.
        is_added = own is not None and own in added
        is_added = is_added and "after" in pairing.plain_sides[layer]
        if own != ceiling and (is_lost or is_added):
            raise MismatchError(
                f"the original and the spec differ at layer `{name or layer.saved_name}`",
                f"its results have {_described(ceiling)} in the original"
                f" and {_described(own)} in the spec",
                layer=name or layer.saved_name,
            )


def require_settings(replaced: Iterable[Layer], target: SpecModel) -> None:
    """Raise `CannotRunError` if no step of the spec states a number of such a layer."""
    text = " ".join(
        node.name if node.role == "op" else str(node.arguments)
        for node in target.trace.nodes
        if node.role == "op" or node.name not in target.layers or _caps(node)
    )
    stated = set(map(float, _NUMBER.findall(text)))
    for layer in replaced:
        for key, value in _settings(layer).items():
            if _SHOWN.fullmatch(layer.type) or key == "axis":
                continue
            numbers = [x for x in keras.tree.flatten(value) if type(x) in (int, float)]
            if not all(np.isclose(abs(x), [*stated], atol=0).any() for x in numbers):
                raise CannotRunError(
                    f"recorded outputs may not show `{key}={value}` of the {layer.type} `{layer.saved_name}`, which the spec does not state",
                    f"write that step as a {layer.type}",
                    can_record=False,
                )


def _settings(layer: Layer) -> dict[str, Any]:
    return {k: v for k, v in stated_arguments(layer).items() if k != "dtype"}


def _class_of(node: TraceNode) -> str:
    return node.type.removeprefix("keras.layers.")


def _is_opaque(node: TraceNode) -> bool:
    """Whether it is the user's class, or has an object for its activation."""
    activation = node.arguments.get("activation")
    return "." in _class_of(node) or not isinstance(activation, str | None)


def _is_same(layer: Layer, node: TraceNode) -> bool:
    """Whether a step that could not be paired has the layer's class and settings."""
    return _class_of(node) == layer.type and all(
        keras.tree.flatten(node.arguments.get(key)) == keras.tree.flatten(value)
        for key, value in _settings(layer).items()
    )


def _ceiling(arguments: Mapping[str, Any]) -> float | None:
    return 6 if arguments.get("activation") == "relu6" else arguments.get("max_value")


def _caps(node: TraceNode) -> bool:
    return _ceiling(node.arguments) is not None


def _described(ceiling: float | None) -> str:
    return "no ceiling" if ceiling is None else f"a ceiling of {ceiling:g}"
