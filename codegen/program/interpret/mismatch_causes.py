"""Finds the earlier layer that made two tensors differ in shape."""

from collections.abc import Iterator, Mapping
from itertools import permutations

from codegen.findings import Place, format_value
from codegen.program.interpret.frames import line_of
from codegen.program.interpret.trace import Flow, TraceNode

# Limits on the search, which only provides a hint.
_MAX_TENSORS = 8
_MAX_ANCESTORS = 200

_RESIZING = ("strides", "pool_size", "size")
_WIDTHS = ("filters", "units", "output_dim")


def likely_cause(tensors: Mapping[str, Flow], place: Place) -> str | None:
    """Return help for a step that refused `tensors`, keyed as the spec names them."""
    causes: list[tuple[int, str]] = []
    for (label, one), (_, other) in permutations([*tensors.items()][:_MAX_TENSORS], 2):
        if not (one.shape and other.shape and len(one.shape) == len(other.shape)):
            continue
        pairs = enumerate(zip(one.shape, other.shape, strict=True))
        axes = [axis for axis, (a, b) in pairs if a and b and a != b]
        common = set(_ancestors(other))
        for node in _ancestors(one):
            if node not in common and (cause := _cause(node, axes, one)):
                rank, words = cause
                causes.append(
                    (rank, f"`{label}` {words} on {line_of(node.place, place)}")
                )
    return min(causes, key=lambda cause: cause[0])[1] if causes else None


def _ancestors(flow: Flow) -> Iterator[TraceNode]:
    """Yield the nearest first."""
    nodes = [flow.node] if flow.node else []
    seen = set(nodes)
    for node in nodes:
        yield node
        if len(nodes) < _MAX_ANCESTORS:
            new = [source for source in node.sources() if source not in seen]
            seen.update(new)
            nodes += new


def _cause(node: TraceNode, axes: list[int], result: Flow) -> tuple[int, str] | None:
    """Say what a layer did to one of the axes, and rank it: the likeliest mistake lowest."""
    if node.role != "layer" or not node.inputs or not node.outputs:
        return None
    before, after, final = node.inputs[0].shape, node.outputs[0].shape, result.shape
    if not (before and after and final and len(before) == len(after) == len(final)):
        return None
    arguments = node.arguments
    for axis in axes:
        old, new = before[axis], after[axis]
        if not (old and new) or old == new:
            continue
        width = next((name for name in _WIDTHS if arguments.get(name) == new), None)
        if width and axis == len(after) - 1:
            return (
                (2, f"gets its width from {width}={new}")
                if new == final[axis]
                else None
            )
        verb = "enlarged" if new > old else "shrunk"
        verb = (
            "doubled"
            if new == 2 * old
            else "halved" if abs(2 * new - old) <= 1 else verb
        )
        for name in _RESIZING:
            if arguments.get(name) not in (None, 1, [1], [1, 1], (1, 1)):
                return 0, f"is {verb} by {name}={format_value(arguments[name])}"
        if "kernel_size" in arguments and new < old:
            return 1, f"goes from {old} to {new} because it lacks `padding: same`"
        return 0, f"is {verb} by {node.type}"
    return None
