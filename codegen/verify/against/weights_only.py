"""Moves what `save_weights` of Keras 1 or 2 wrote: layers' names in order, and no graph."""

import math
import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from codegen.importer.graph import Layer
from codegen.importer.labels import is_meant
from codegen.importer.readers import h5_file
from codegen.importer.readers.source import StoredWeight, refusal
from codegen.program.interpret.trace import TraceNode
from codegen.verify.against.spec_model import SpecModel
from codegen.verify.against.transfer import Transfer
from codegen.verify.against.unpaired import refuse_unpaired
from codegen.verify.against.weight_layouts import Layout


class _Saved(NamedTuple):
    name: str
    # The nested model that it is in. The file's order says nothing about these.
    model: str = ""


def transfer_weights_only(path: Path, model: Any, target: SpecModel) -> Transfer:
    file = h5_file.read_weights(path)
    assert file
    weights = _by_layer(file.layers)
    if not weights:
        message = "this file holds weights only, without their layers' names"
        raise refusal(path, message, "load it into its model, and save that as .keras")
    pairs = _by_name(list(weights), target)
    pairs |= _by_size(
        {k: v for k, v in weights.items() if k not in pairs}, target, pairs
    )
    refuse_unpaired(
        [saved.name for saved in weights if saved not in pairs],
        [name for name in target.layers if name not in pairs.values()],
    )
    layout = Layout(file.is_keras_1, file.backend == "theano")
    transfer = Transfer(model, layout, target.stated)
    for saved, name in pairs.items():
        layer = Layer("", saved_name=saved.name)
        transfer.add(layer, name, {name: target.layers[name]}, {layer: weights[saved]})
    return transfer


def _by_layer(
    groups: dict[str, list[StoredWeight]],
) -> dict[_Saved, list[StoredWeight]]:
    """Split each nested model, whose weights are named after its layers and not itself."""
    found = defaultdict(list)
    for name, weights in groups.items():
        for weight in weights:
            scope = weight.name.partition("/")[0]
            is_own = "/" not in weight.name or re.match(
                rf"{re.escape(name)}(_\d+)*/", weight.name
            )
            found[_Saved(name) if is_own else _Saved(scope, name)].append(weight)
    return found


def _by_name(layers: list[_Saved], target: SpecModel) -> dict[_Saved, str]:
    pairs: dict[_Saved, str] = {}
    for saved in layers:
        name = saved.name.replace("/", "_")
        flat = next(
            (n for n in (f"{saved.model}_{name}", name) if n in target.layers), ""
        )
        kind = type(target.layers.get(flat)).__name__
        if flat and flat not in pairs.values() and is_meant(name, kind, target.stated):
            pairs[saved] = flat
    return pairs


def _by_size(
    weights: dict[_Saved, list[StoredWeight]],
    target: SpecModel,
    known: dict[_Saved, str],
) -> dict[_Saved, str]:
    """Pair layers by their number of weights; those of one size in order, if in a chain."""
    ours, theirs = defaultdict(list), defaultdict(list)
    for saved, some in weights.items():
        ours[sum(weight.value.size for weight in some)].append(saved)
    needs = _needs(target.trace.nodes)
    for name, layer in target.layers.items():
        if name not in known.values():
            theirs[sum(math.prod(one.shape) for one in layer.weights)].append(name)
    pairs: dict[_Saved, str] = {}
    for size, layers in ours.items():
        names = sorted(theirs[size], key=lambda name: len(needs.get(name, ())))
        is_ordered = not any(saved.model for saved in layers) and all(
            earlier in needs.get(later, ()) for earlier, later in pairwise(names)
        )
        if len(names) == len(layers) and (len(names) == 1 or is_ordered):
            pairs |= zip(layers, names, strict=True)
    return pairs


def _needs(nodes: list[TraceNode]) -> dict[str, set[str]]:
    """Return the names before each layer that is called once."""
    before: dict[TraceNode, set[str]] = {}
    for node in nodes:
        before[node] = set().union(*({s.name, *before[s]} for s in node.sources()))
    shared = {node.name for node in nodes if node.is_shared}
    return {
        node.name: before[node] - shared for node in nodes if node.name not in shared
    }
