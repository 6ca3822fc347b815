"""Predicts what `copy_weights` reports, from the traces of its source and its target."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from hashlib import sha256
from itertools import groupby
from typing import Any, NamedTuple

from codegen.catalog.tensor import Variable
from codegen.diff.values import is_known, value_text
from codegen.program.interpret.dropped_layers import whole_layer
from codegen.program.interpret.trace import Group, InnerBlock, Trace, TraceNode
from codegen.program.nodes import Program
from codegen.program.param_types import constant

# In a key, it stands for all the weights of a layer that no rule describes.
ANY = "*"
# The factors that `lora_rank` adds. A file holds them merged into their kernel.
_ADAPTER = re.compile(r"(^|/)lora_(kernel|embeddings)_[ab](_\d+)?$")


class WeightChanges(NamedTuple):
    """The keys that `copy_weights(old, new, skip_mismatch=True)` would report."""

    copied: list[str]
    fresh: list[str]
    unused: list[str]
    # The layers of which the spec does not tell whether their weights still fit.
    unknown: list[str]

    @property
    def loads(self) -> bool | None:
        """Whether an old checkpoint loads without `skip_mismatch`; None if unknown."""
        keys = *self.fresh, *self.unused, *self.unknown
        others = [key for key in keys if not _ADAPTER.search(key)]
        if any(not key.endswith(ANY) for key in others):
            return False
        return None if others else True


class _Weight(NamedTuple):
    # The layer that `named_layers` yields, and the steps that lead from it to the weight.
    scope: tuple[str, ...]
    name: str
    # What must be equal for it to be copied. None if that is unknown.
    form: Hashable
    part: str = ""


# What `copy_weights` matches on: a scope, a name, and the weight's part with the number
# of weights in it that have had that name.
_Address = tuple[tuple[str, ...], str, tuple[str, int]]
# Each weight's key, as `named_weights` has it, and its form.
Inventory = dict[_Address, tuple[str, Hashable]]


def compare_weights(old: Inventory, new: Inventory) -> WeightChanges:
    changes, old = WeightChanges([], [], [], []), _regrouped(old, new)
    opaque = [{scope for scope, name, _ in side if name == ANY} for side in (old, new)]
    old_scopes, scopes = ({scope for scope, _, _ in side} for side in (old, new))
    settled = set()
    for address, (key, form) in new.items():
        scope, name, _ = address
        if form is not None and address in old and old[address][1] == form:
            changes.copied.append(key)
            settled.add(address)
        elif scope in opaque[0] or (name == ANY and scope in old_scopes):
            changes.unknown.append(f"{scope[0]}/{ANY}")
        else:
            changes.fresh.append(key)
    adapted = {scope for scope, name, _ in new if _ADAPTER.match(name)}
    for address, (key, _) in old.items():
        scope, name, _ = address
        is_unknown = scope in opaque[1] or (name == ANY and scope in scopes)
        # Where the target has no adapters, they are merged into the kernel.
        is_merged = _ADAPTER.match(name) and scope not in adapted
        if not (address in settled or is_unknown or is_merged):
            changes.unused.append(key)
    return changes._replace(unknown=[*dict.fromkeys(changes.unknown)])


def _regrouped(old: Inventory, new: Inventory) -> Inventory:
    """Follow the weights of a block that has become a custom layer, or has ceased to be one."""

    def by_flat_name(side: Inventory) -> dict[Hashable, _Address]:
        flat = {address: ("_".join(address[0]), *address[1:]) for address in side}
        counts = Counter(flat.values())
        return {name: address for address, name in flat.items() if counts[name] == 1}

    before, after = by_flat_name(old), by_flat_name(new)
    moves = {before[name]: after[name] for name in before.keys() & after.keys()}
    return {moves.get(address, address): weight for address, weight in old.items()}


def all_copied(weights: Inventory) -> WeightChanges:
    return WeightChanges([key for key, _ in weights.values()], [], [], [])


def inventory(program: Program, trace: Trace) -> Inventory:
    custom = {block.name for block in program.blocks if block.is_layer}
    lister = _Lister(trace)

    found: Inventory = {}
    addresses, keys = Counter[Any](), Counter[str]()
    for layer, nodes in groupby(trace.nodes, partial(whole_layer, custom)):
        if isinstance(layer, Group):
            weights = lister.of_block([*nodes], layer, (layer.name,))
        else:
            weights = lister.of_node(layer, (layer.name,))
        for scope, name, form, part in weights:
            key = stem = f"{layer.name}/{re.sub(r'_[0-9]+$', '', name)}"
            if keys[stem] and name != ANY:
                key = f"{stem}_{keys[stem]}"
            found[scope, name, (part, addresses[scope, name, part])] = key, form
            keys[stem] += 1
            addresses[scope, name, part] += 1
    return found


class _Lister:
    """Lists weights in the order of Keras' `layer.weights`, by which keys are numbered."""

    def __init__(self, trace: Trace) -> None:
        self._digests: dict[TraceNode, str | None] = {}
        for node in trace.nodes:
            if node.variables is None or any(t.shape is None for t in node.outputs):
                self._digests[node] = self._digest(node)

    def of_block(
        self, nodes: list[TraceNode], group: Group | None, scope: tuple[str, ...]
    ) -> Iterator[_Weight]:
        """A custom layer has its own weights first, and then those of its layers."""
        prefix, depth = (f"{group.name}_", len(group.lineage())) if group else ("", 0)
        own = [n for n in nodes if n.role == "weight" and n.group is group]
        for node in sorted(own, key=lambda n: n.arguments.get("trainable") is False):
            for weight in self.of_node(node, scope):
                name = ANY if weight.name == ANY else node.name.removeprefix(prefix)
                yield weight._replace(name=name)

        def part(node: TraceNode) -> Group | TraceNode:
            inside = node.group.lineage()[depth:] if node.group else []
            return inside[0] if inside else node

        for layer, members in groupby((n for n in nodes if n not in own), part):
            inner = (*scope, layer.name.removeprefix(prefix))
            if isinstance(layer, Group):
                yield from self.of_block([*members], layer, inner)
            else:
                yield from self.of_node(layer, inner)

    def of_node(self, node: TraceNode, scope: tuple[str, ...]) -> Iterator[_Weight]:
        if node.is_shared or (node.role == "unknown" and node.cost.params == 0):
            return
        if node.variables is None or node.role == "unknown":
            yield _Weight(scope, ANY, self._digests.get(node))
            return
        for variable in node.variables:
            if isinstance(variable, InnerBlock):
                yield from self.of_block(variable.nodes, None, scope)
            elif isinstance(variable, Variable):
                dtype = node.arguments.get("dtype") if node.role == "weight" else None
                is_integer = "int" in str(variable.dtype or dtype)
                # This wrapper holds its layer's kernel too, which changes the address.
                is_held_twice = node.type == "SpectralNormalization" and (
                    variable.name in ("kernel", "embeddings")
                )
                within = (*scope, "") if is_held_twice else scope
                form = variable.shape, is_integer
                yield _Weight(within, variable.name, form, variable.part)

    def _digest(self, node: TraceNode) -> str | None:
        """Hash all that decides a layer's weights and output, if the spec tells it."""
        if not (step := node.origin):
            return None
        written = [constant(v) for v in (step.layer.first, step.taps) if v]
        inputs: Iterable[Any] = [
            flow.shape or (flow.node and self._digests.get(flow.node))
            for flow in node.inputs
        ]
        settings = [written, dict(sorted(node.arguments.items()))]
        if None in inputs or not is_known(settings):
            return None
        return sha256(
            ascii([node.type, value_text(settings), inputs]).encode()
        ).hexdigest()
