"""The layers, inputs and outputs that differ between the traces of two versions."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from codegen.catalog import lookup
from codegen.catalog.tensor import Tensor
from codegen.diff.edits import Edits
from codegen.diff.values import value_text
from codegen.findings import Place
from codegen.program.interpret.trace import Group, Trace, TraceNode, flows_in
from codegen.program.nodes import Call
from codegen.report.units import count_text, shapes_text


class Difference(NamedTuple):
    """One property, before and after. None means that it is not there."""

    what: str
    old: str | None
    new: str | None


class LayerChange(NamedTuple):
    kind: Literal["added", "removed", "changed"]
    # These three are of the new version, unless the layer was removed.
    name: str
    type: str
    place: Place
    differences: tuple[Difference, ...] = ()


def compare_layers(old: Trace, new: Trace, edits: Edits) -> Iterator[LayerChange]:
    names = _Names(edits)
    waiting = {node.name: node for node in _layers(new)}
    origins: dict[TraceNode, TraceNode] = {}
    for node in _layers(old):
        if partner := waiting.pop(names.present(node) or "", None):
            origins[partner] = node
        else:
            yield LayerChange("removed", node.name, node.type, node.place)
    partners = {before: after for after, before in origins.items()}
    for node in _layers(new):
        if node not in origins:
            yield LayerChange("added", node.name, node.type, node.place)
        elif found := tuple(_differences(origins[node], node, partners, origins)):
            yield LayerChange("changed", node.name, node.type, node.place, found)


def compare_inputs(old: Trace, new: Trace) -> list[Difference]:
    return _changed(_inputs(old), _inputs(new))


def compare_outputs(old: Trace, new: Trace) -> list[Difference]:
    return _changed(_outputs(old), _outputs(new))


def _graphs(trace: Trace) -> Iterator[tuple[str, Trace]]:
    """Yield the model and its entry points, each with a prefix for its labels."""
    yield "", trace
    yield from ((f"{name}.", graph) for name, graph in trace.entry_points.items())


def _inputs(trace: Trace) -> dict[str, str]:
    return {
        prefix + node.name: _tensors(node.outputs)
        for prefix, graph in _graphs(trace)
        for node in graph.nodes
        if node.role == "input"
    }


def _outputs(trace: Trace) -> dict[str, str]:
    """A single output is passed without its label."""
    return {
        prefix + (label if len(graph.outputs) > 1 else "output"): _tensors(flows)
        for prefix, graph in _graphs(trace)
        for label, flows in graph.outputs.items()
    }


class _Names:
    """Translates a layer's old name, since the names of steps shift as others come and go."""

    def __init__(self, edits: Edits) -> None:
        self._steps: dict[Call | None, str | None] = {}
        for old_calls, _, partners in edits.layer_steps():
            taken = {call.name for call in partners.values()}
            for call in old_calls:
                if call not in partners:
                    if call.name in taken:
                        self._steps[call] = None
                elif isinstance(name := partners[call].name, str):
                    self._steps[call] = name

    def present(self, old: TraceNode | Group) -> str | None:
        """Return its name in the new version, or None if its step is gone."""
        group = old.parent if isinstance(old, Group) else old.group
        name = old.name.removeprefix(f"{group.name}_") if group else old.name
        if (
            old.origin in self._steps
            and old.origin
            and isinstance(old.origin.name, str)
        ):
            if (step := self._steps[old.origin]) is None:
                return None
            name = step + name.removeprefix(old.origin.name)
        if not group:
            return name
        prefix = self.present(group)
        return prefix and f"{prefix}_{name}"


def _layers(trace: Trace) -> Iterator[TraceNode]:
    return (n for n in trace.nodes if n.role in ("layer", "weight") and not n.is_shared)


def _differences(
    old: TraceNode,
    new: TraceNode,
    partners: dict[TraceNode, TraceNode],
    origins: dict[TraceNode, TraceNode],
) -> list[Difference]:
    found = _changed(_settings(old), _settings(new)) if old.type == new.type else []
    found += _changed(_facts(old), _facts(new))
    before, after = old.sources(), new.sources()
    # A neighbour that was added or removed has its own entry, and an op its edit.
    is_comparable = all(n in partners or n.role == "input" for n in before) and all(
        n in origins or n.role == "input" for n in after
    )
    expected = [partners.get(node, node).name for node in before]
    if is_comparable and expected != [node.name for node in after]:
        sources = (", ".join(node.name for node in side) for side in (before, after))
        found.append(Difference("from", *sources))
    if found:
        found += _changed(*({"output": shapes_text(n.outputs)} for n in (old, new)))
    return found


def _facts(node: TraceNode) -> dict[str, str]:
    facts = {"name": node.name, "type": node.type}
    facts["params"] = count_text(node.cost.params)
    if node.cost.params and node.cost.trainable_params == 0:
        facts["frozen"] = "true"
    return {"frozen": "false"} | facts


def _settings(node: TraceNode) -> dict[str, str]:
    signature = lookup.find("layer", node.type) or lookup.find("application", node.type)
    declared = signature.arguments if signature else {}
    defaults = {name: each.default for name, each in declared.items()}
    options = {k: v for k, v in node.call_arguments.items() if not any(flows_in(v))}
    settings = defaults | options | node.arguments
    return {name: value_text(value) for name, value in settings.items()}


def _tensors(tensors: Iterable[Tensor]) -> str:
    return ", ".join(f"{shapes_text([each])} {each.dtype or '?'}" for each in tensors)


def _changed(old: dict[str, str], new: dict[str, str]) -> list[Difference]:
    pairs = (Difference(key, old.get(key), new.get(key)) for key in old | new)
    return [pair for pair in pairs if pair.old != pair.new]
