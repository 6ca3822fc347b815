"""Follows Keras' masks through a trace, and finds those that are dropped but needed."""

from collections.abc import Container, Iterable, Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from codegen.catalog import lookup
from codegen.catalog.flags import MASK_ARGUMENTS
from codegen.catalog.rules.masks import fits
from codegen.catalog.tensor import UNKNOWN, Instance, Shape, WrappedBlock
from codegen.findings import Finding, Place
from codegen.program.interpret.frames import line_of
from codegen.program.interpret.free_axes import keeps_axes
from codegen.program.interpret.padded_reductions import padded_reduction
from codegen.program.interpret.trace import MASK, Flow, Trace, TraceNode, flows_in


class _Mask(NamedTuple):
    """The mask that a tensor has, or would have if a step had not dropped it."""

    shape: Shape
    dropped_by: TraceNode | None = None
    # Whether attention, in `dropped_by`, has deleted it from this very tensor.
    is_deleted: bool = False
    # The first few of the later steps that would not pass it on either.
    also_dropped_at: tuple[Place, ...] = ()
    # Where the spec computes it, under a step's `mask`.
    written_at: Place | None = None


_MAX_PLACES = 5
# For a tensor of which we cannot tell whether it has a mask.
_UNSURE = _Mask(())


def mask_findings(trace: Trace, with_loss: Container[str]) -> list[Finding]:
    """`with_loss` are the labels of the outputs whose masks a loss would use."""
    if not any(
        "mask" in node.call_arguments or _makes_mask(node) for node in trace.nodes
    ):
        return []
    masks = _Masks()
    for node in trace.nodes:
        masks.follow(node)
    for label in filter(with_loss.__contains__, trace.outputs):
        masks.need(trace.outputs[label], None)
    return [*masks.findings.values()]


class _Masks:
    def __init__(self) -> None:
        self.findings: dict[Place, Finding] = {}
        self._masks: dict[tuple[TraceNode | None, int], _Mask | None] = {}

    def follow(self, node: TraceNode) -> None:
        arguments = node.call_arguments
        is_given = any(arguments.get(name) is not None for name in MASK_ARGUMENTS)
        if "uses_mask" in node.flags and not is_given:
            sequences = (v for k, v in arguments.items() if k != "initial_state")
            self.need(flows_in([*sequences]), node)
        if "uses_mask" in node.flags:
            self._check_axes(node, is_given)
        if node.role == "op" and ".mask" in node.name:
            self.need((c.args[0] for c in node.operations if c.name == "any"), node)
        mask = self._of(node.inputs[0]) if node.inputs else None
        is_sequence = mask and len(mask.shape) == 2
        is_reported = node.place in self.findings
        if is_sequence and not is_reported and (finding := padded_reduction(node)):
            self.findings[node.place] = finding
        for index in range(len(node.outputs)):
            self._masks[node, index] = self._after(node, index)
        for flow in node.inputs if "deletes_masks" in node.flags else ():
            if _is_present(mask := self._of(flow)) and mask:
                self._masks[flow.node, flow.index] = _Mask(mask.shape, node, True)

    def need(self, flows: Iterable[Any], user: TraceNode | None) -> None:
        """Note that a step, or else the loss, uses these tensors' masks."""
        for mask in map(self._of, flows):
            if mask and (node := mask.dropped_by):
                self.findings.setdefault(node.place, _dropped(mask, node, user))

    def _check_axes(self, user: TraceNode, is_given: bool) -> None:
        """Refuse a mask that has its tensor's feature axis, which backends read unalike."""
        given = user.call_arguments.get("mask")
        for flow in _carriers(user):
            mask = None if is_given else self._of(flow)
            if isinstance(given, Flow):
                mask = _Mask(given.shape or (), written_at=user.place)
            if not (mask and _is_present(mask) and mask.written_at and flow.shape):
                continue
            if len(mask.shape) >= len(flow.shape):
                self.findings[mask.written_at] = Finding(
                    f"this mask has the shape {mask.shape}, but {user.type} on {line_of(user.place, mask.written_at)} needs one without the last axis of {flow.shape}",
                    mask.written_at,
                    "reduce that axis, as in `ops.any(x != 0, axis=-1)`",
                )

    def _of(self, flow: Any) -> _Mask | None:
        """Return a tensor's mask; the dropped one, if only one mode drops it."""
        if not isinstance(flow, Flow):
            return None
        mask = self._masks.get((flow.node, flow.index))
        other = self._of(flow.in_other_mode)
        return other if other and other.dropped_by and _is_present(mask) else mask

    def _after(self, node: TraceNode, index: int) -> _Mask | None:
        shape = node.outputs[index].shape
        if shape is None or _is_opaque(node):
            return _UNSURE
        if node.type == MASK:
            return self._given(node, shape)
        if _makes_mask(node):
            return _Mask(shape[:-1])
        explicit = node.call_arguments.get("mask")
        if isinstance(explicit, Flow) and "passes_mask" in node.flags:
            mask = _Mask(explicit.shape or ())
            return mask if keeps_axes(node, index, mask.shape) else None
        read = [*map(self._of, _carriers(node))]
        if _UNSURE in read:
            return _UNSURE
        masks = [mask for mask in read if mask]
        if not masks:
            return None
        present = [*filter(_is_present, masks)]
        first = (present or masks)[0]
        # A merge keeps a mask only if every input has one.
        is_passed = len(present) == len(read) and _passes_mask(node)
        has_all_axes = len(first.shape) == len(shape) == len(node.inputs[0].shape or ())
        if is_passed and has_all_axes:
            return first
        if not keeps_axes(node, index, first.shape):
            is_joined = node.type == "Concatenate" and present
            return _Mask(shape[: len(first.shape)]) if is_joined else None
        if is_passed:
            return first
        dropped = next((mask for mask in masks if mask.dropped_by), None)
        if present or not (dropped and dropped.dropped_by) or dropped.is_deleted:
            return _Mask(first.shape, node)
        if _passes_mask(node) or node.place == dropped.dropped_by.place:
            return dropped
        places = dict.fromkeys([*dropped.also_dropped_at, node.place])
        return dropped._replace(also_dropped_at=(*places,)[:_MAX_PLACES])

    def _given(self, node: TraceNode, shape: Shape) -> _Mask | None:
        """Return the mask of a step that has the `mask` key."""
        arguments = node.call_arguments
        if "mask" in arguments:
            given = arguments["mask"]
            axes = getattr(given, "shape", None)
            return given and (_Mask(axes, written_at=node.place) if axes else _UNSURE)
        like, result = arguments["like"], arguments["inputs"]
        mask = self._of(like)
        if mask is None and (lost := self._of(result)) and lost.shape:
            return _Mask(lost.shape, node)  # Another of the step's tensors had it.
        if not (mask and _is_present(mask)):
            return mask
        step = result.node
        if _reverses(step, len(mask.shape)):
            self.findings[node.place] = Finding(
                "`mask: keep` does not reverse the mask with the tensor, so padding will count as data",
                node.place,
                "write the result's own mask, such as `mask: tokens[:, ::-1] != 0`",
                severity="warning",
            )
        is_resized = (
            like in step.inputs
            and len(shape) > len(mask.shape)
            and keeps_axes(step, result.index, mask.shape) is False
        )
        if is_resized or not fits(mask.shape, shape):
            self.findings[node.place] = Finding(
                f"`mask: keep` cannot work here: the step changes the axes that the mask, of shape {mask.shape}, covers",
                node.place,
                "write the result's own mask, such as `mask: tokens[:, ::2] != 0` after a stride of 2",
            )
        return mask


def _reverses(node: TraceNode, rank: int) -> bool:
    """Whether it turns one of the first `rank` axes around."""
    for call in node.operations:
        axes: list[int] = []
        count = len(getattr(call.result, "shape", None) or ())
        if call.name == "flip" and count:
            axis = call.arguments.get("axis")
            listed = axis if isinstance(axis, list | tuple) else [axis or 0]
            axes = [each % count for each in listed if isinstance(each, int)]
        elif call.name == "get_item":
            key = call.arguments["key"]
            index = key if isinstance(key, tuple) else (key,)
            leading = takewhile(lambda part: part is not Ellipsis, index)
            axes = [
                axis
                for axis, part in enumerate(leading)
                if isinstance(part, slice) and part.step == -1
            ]
        if any(axis < rank for axis in axes):
            return True
    return False


def _is_present(mask: _Mask | None) -> bool:
    return mask is not None and bool(mask.shape) and mask.dropped_by is None


def _makes_mask(node: TraceNode) -> bool:
    is_lookup = node.arguments.get("mask_zero") and not node.call_arguments.get(
        "reverse"
    )
    return bool(is_lookup) or "makes_mask" in node.flags


def _is_opaque(node: TraceNode) -> bool:
    """Whether it runs code that may make or keep a mask, and that we do not follow."""
    if node.role == "layer" and "uses_mask" not in node.flags:
        values = [node.arguments.get(name) for name in ("layer", "layers", "mask_zero")]
        return any(
            value is UNKNOWN
            or isinstance(value, list | WrappedBlock)
            or (
                isinstance(value, Instance)
                and value.name.endswith(("Embedding", "Masking"))
            )
            for value in values
        )
    return node.role == "unknown"


def _carriers(node: TraceNode) -> Iterator[Flow]:
    """Yield the inputs whose masks the result would have."""
    if node.role == "layer":
        first = flows_in(next(iter(node.call_arguments.values()), None))
        # Attention on a list has its query's mask.
        yield from [*first][: 1 if "uses_mask" in node.flags else None]
    else:
        yield from node.inputs


def _passes_mask(node: TraceNode) -> bool:
    if node.role == "layer":
        return "passes_mask" in node.flags
    functions = [lookup.find("op", call.name) for call in node.operations]
    return node.inputs[0].dtype == node.outputs[0].dtype and all(
        each and "may_return_input" in each.flags for each in functions
    )


def _dropped(mask: _Mask, node: TraceNode, user: TraceNode | None) -> Finding:
    needs = "the loss"
    if user:
        name = "`.mask`" if user.role == "op" else user.type
        needs = f"{name} on {line_of(user.place, node.place)}"
    what = "this expression" if node.role == "op" else node.type
    help = "write `mask: keep` on this step, or give its result a mask, as in `mask: tokens != 0`"
    if mask.is_deleted:
        message = f"{what} deletes the mask of its input, which {needs} would use"
        help = "give the later step its mask under `from`, as in `mask: tokens != 0`"
    elif node.type == MASK:
        message = f"`keep` takes the mask of the step's first tensor, which has none; this drops the one that {needs} would use"
        help = "write the masked tensor first, as in `tokens + positions`"
    else:
        if _reverses(node, len(mask.shape)):
            help = "give its result a mask, as in `mask: tokens[:, ::-1] != 0`"
        message = f"{what} drops the mask that {needs} would use"
    lines = ", ".join(line_of(place, node.place) for place in mask.also_dropped_at)
    notes = (f"later steps drop it too: {lines}",) if lines else ()
    return Finding(
        f"{message}, so padding will count as data", node.place, help, notes, "warning"
    )
