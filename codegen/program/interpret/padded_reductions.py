"""Finds the means and maxima over time that take a masked sequence's padding for data."""

from collections.abc import Iterator
from itertools import takewhile

from codegen.findings import Finding
from codegen.program.interpret.trace import MASK, Flow, TraceNode

_MAX = "first write the step `op: ops.where((tokens != 0)[..., None], _, -1e9)`, with your own test for padding"
_MEAN = "use `GlobalAveragePooling1D`, which leaves the padding out"
_HELPS = {"GlobalMaxPooling1D": _MAX, "ops.max": _MAX, "ops.mean": _MEAN}
# In the padding at the end they repeat their last output, which changes no maximum.
_REPEATING = frozenset({"GRU", "LSTM", "RNN", "SimpleRNN"})


def padded_reduction(node: TraceNode) -> Finding | None:
    """Return the warning for a step whose first input has, or had, a mask over time."""
    name = next(_reductions_over_time(node), "")
    if name not in _HELPS:
        return None
    # A layer with weights undoes whatever was put in the padding before it.
    recent = takewhile(lambda step: not step.variables, _steps_back_from(node))
    if any(map(_may_fill_padding, recent)):
        return None
    types = (step.type for step in _steps_back_from(node))
    if _HELPS[name] is _MAX and not _REPEATING.isdisjoint(types):
        return None
    message = f"{name} ignores masks, so padding will count as data"
    return Finding(message, node.place, _HELPS[name], severity="warning")


def _reductions_over_time(node: TraceNode) -> Iterator[str]:
    """Yield the layer's type, or the functions that take the input's time axis away."""
    shape = node.inputs[0].shape
    if shape is None or len(shape) != 3:
        return
    if node.role == "layer" and node.arguments.get("data_format") != "channels_first":
        yield node.type
    for call in node.operations:
        given = call.arguments
        is_over_time = given.get("axis") in (1, -2) and not given.get("keepdims")
        if is_over_time and isinstance(given.get("x"), Flow):
            yield f"ops.{call.name}"


def _steps_back_from(last: TraceNode) -> Iterator[TraceNode]:
    node: TraceNode | None = last
    while node:
        yield node
        node = node.inputs[0].node if node.inputs else None


def _may_fill_padding(node: TraceNode) -> bool:
    """Whether it can tell where the padding is: by a second tensor, or by a test."""
    dtypes = (getattr(call.result, "dtype", None) for call in node.operations)
    return node.type != MASK and (len(set(node.inputs)) > 1 or "bool" in dtypes)
