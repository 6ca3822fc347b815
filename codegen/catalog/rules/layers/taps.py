"""An application that is cut at some of its inner layers."""

import re
from collections.abc import Iterable
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.lookup import InnerLayer
from codegen.catalog.rules.call import RuleCall, product, total
from codegen.catalog.rules.dtypes import FLOAT, of_policy
from codegen.catalog.tensor import Cost, Shape
from codegen.findings import did_you_mean, listing, quote

# Every application halves an image five times.
STRIDE = 32
_NUMBERED = "_#"


def check_taps(call: RuleCall) -> None:
    """Refuse a name that the application does not have, or not in every run."""
    measured = lookup.inner_layers(call.name, call.raw("alpha"))
    usual = measured or lookup.inner_layers(call.name, None)
    if usual is None:
        return
    layers, classifier = usual
    names = [layer.name for layer in layers if not layer.name.endswith(_NUMBERED)]
    if call.raw("include_top"):
        names += classifier
    pooled = [f"{call.raw('pooling')}_pool"]
    for tap in _taps(call):
        # The width decides which blocks add their input to their result.
        if tap in [*names, *pooled] or (measured is None and tap.endswith("_add")):
            continue
        help = did_you_mean(tap, names) or f"its last layers are {_last(names)}"
        if tap in classifier:
            help = "it is part of the classifier, which `include_top: false` leaves out"
        elif any(layer.name == numbered(tap) for layer in layers):
            raise call.refusal(
                f"does not name its layers like {quote(tap)} itself, so their numbers depend on what was built before",
                "taps",
                f"tap a layer with a name of its own, such as {_last(names)}",
            )
        raise call.refusal(f"has no layer named {quote(tap)}", "taps", help)


def tapped(call: RuleCall, is_usual: bool) -> Any:
    """Return the taps' outputs, and record the cost of the layers that lead to them."""
    measured = lookup.inner_layers(call.name, call["alpha"])
    layers = measured[0] if measured and is_usual else []
    positions = {layer.name: n for n, layer in enumerate(layers)}
    ends = [positions.get(tap) for tap in _taps(call)]
    shapes = [None if end is None else _shape(call, layers[end]) for end in ends]
    if None not in ends:
        kept = _leading_to(layers, (end for end in ends if end is not None))
        weigh_as_measured(
            call,
            sum(layer.params for layer in kept),
            sum(layer.trainable_params for layer in kept),
            sum(layer.weight_bytes for layer in kept),
        )
        call.macs = total(_macs(call, layer) for layer in kept if layer.macs_per_place)
    outputs = [*map(call.output, shapes)]
    return outputs if isinstance(call["taps"], list) else outputs[0]


def weigh_as_measured(call: RuleCall, params: int, trainable: int, size: int) -> None:
    """The size was measured in float32."""
    _, stored = of_policy(call.raw("dtype"))
    call.weights = Cost(params, trainable, size if stored == FLOAT else None)


def numbered(name: str) -> str:
    """Return how the catalog lists a layer that Keras names after its class."""
    return re.sub(r"_\d+$", "", name) + _NUMBERED


def _taps(call: RuleCall) -> list[str]:
    taps = call["taps"]
    return taps if isinstance(taps, list) else [taps]


def _last(names: list[str]) -> str:
    return listing(names[-3:])


def _leading_to(layers: list[InnerLayer], ends: Iterable[int]) -> list[InnerLayer]:
    needed = set(ends)
    for position in reversed(range(len(layers))):
        if position in needed:
            needed.update(position - back for back in layers[position].inputs)
    return [layers[position] for position in needed]


def _shape(call: RuleCall, layer: InnerLayer) -> Shape | None:
    batch, *sides, _ = call.shape(4)
    if layer.growth is None:
        return None
    if not layer.growth:
        return batch, layer.channels
    slope, offset = layer.growth
    # Other lengths are rounded one way or another at each halving.
    if slope and any(side and side % STRIDE for side in sides):
        return None
    lengths = [
        side and slope * side // STRIDE + offset if slope else offset for side in sides
    ]
    if any(length is not None and length < 1 for length in lengths):
        return None
    return batch, *lengths, layer.channels


def _macs(call: RuleCall, layer: InnerLayer) -> int | None:
    shape = _shape(call, layer)
    return None if shape is None else product((*shape[1:-1], layer.macs_per_place))
