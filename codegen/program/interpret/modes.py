"""Joins the two walks of a block that reads `training`: one for each mode."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from codegen.catalog.rules.shapes import differ
from codegen.catalog.tensor import UNKNOWN, Tensor
from codegen.findings import Place, format_value, quote
from codegen.program.interpret.frames import Frame
from codegen.program.interpret.shared_weights import conflict
from codegen.program.interpret.tensor_evaluator import for_rules, mapped
from codegen.program.interpret.trace import Flow, Group, TraceNode
from codegen.program.nodes import PREVIOUS, TRAINING, Block, all_steps
from codegen.program.passes.bodies import result_labels
from codegen.program.passes.reads import reads


def merged(
    taken: Sequence[TraceNode],
    other: Sequence[TraceNode],
    results: list[Any],
    other_results: list[Any],
) -> tuple[list[TraceNode], list[Any]]:
    """Add to the nodes and results of the mode that inference takes those of the other."""
    known = dict(_keyed(taken))
    twins = {node: known[key] for key, node in _keyed(other) if key in known}
    groups: dict[Group | None, Group | None] = {}

    def moved(flow: Flow) -> Flow:
        node = flow.node and twins.get(flow.node, flow.node)
        return replace(
            flow,
            node=node,
            in_other_mode=flow.in_other_mode and moved(flow.in_other_mode),
        )

    def paired(one: Any, another: Any) -> Any:
        if (
            isinstance(one, list)
            and isinstance(another, list)
            and len(one) == len(another)
        ):
            return [*map(paired, one, another)]
        if (
            isinstance(one, Flow)
            and isinstance(another, Flow)
            and moved(another) != one
        ):
            return replace(
                one, in_other_mode=replace(moved(another), in_other_mode=None)
            )
        return one

    for node, twin in twins.items():
        groups.update(zip(_lineage(node), _lineage(twin), strict=True))
        twin.inputs = paired(twin.inputs, node.inputs)
        twin.call_arguments = {
            name: paired(value, node.call_arguments.get(name))
            for name, value in twin.call_arguments.items()
        }
    # By the node that they come before.
    added: dict[TraceNode, list[TraceNode]] = {}
    waiting: list[TraceNode] = []
    for node in other:
        if node in twins:
            added[twins[node]], waiting = waiting, []
            continue
        node.runs_in_inference, node.cost = False, replace(node.cost, macs=0)
        node.inputs = [*map(moved, node.inputs)]
        node.call_arguments = mapped(
            node.call_arguments, lambda x: moved(x) if isinstance(x, Flow) else x
        )
        for group in _lineage(node):
            group.parent = groups.get(group.parent, group.parent)
        node.group = groups.get(node.group, node.group)
        waiting.append(node)
    nodes = [*(each for n in taken for each in (*added.get(n, ()), n)), *waiting]
    return nodes, paired(results, other_results)


def difference(
    frame: Frame, results: list[Any], other: Frame, other_results: list[Any]
) -> tuple[str, str] | None:
    """Say what the two modes do not agree on but must, and what to do."""
    pairs = zip(results, other_results, strict=True)
    for label, pair in zip(result_labels(frame.block), pairs, strict=True):
        if not are_alike(*for_rules(pair)):
            inferring, training = pair[::-1] if frame.is_training else pair
            what = "its result" if label == PREVIOUS else f"`{label}`"
            return (
                f"{frame.block.name} gives {what} as {described(training)} in training, but as {described(inferring)} in inference",
                "Keras builds one graph for both modes, so they must agree in shape and dtype",
            )
    for name, need in frame.weights.items():
        if conflict(
            name, {name: need}, {name: other.weights.get(name, need)}, ("", "")
        ):
            return (
                f"{quote(name)} would need other weights in training than in inference",
                "call it on the same shape in both modes, or give each mode a layer of its own",
            )
    return None


def first_read_of_mode(block: Block) -> Place:
    found = reads(*(value for step in all_steps(block.steps) for value in step.values))
    places = (read.expression.place for read in found if read.name.id == TRAINING)
    return next(places, block.place)


def are_alike(one: Any, other: Any) -> bool:
    """Whether two results may have the same shapes and dtypes."""
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(are_alike, one, other))
    if not (isinstance(one, Tensor) and isinstance(other, Tensor)):
        return any(x is UNKNOWN or x == Tensor() for x in (one, other))
    if one.dtype and other.dtype and one.dtype != other.dtype:
        return False
    if one.shape is None or other.shape is None:
        return True
    is_same_rank = len(one.shape) == len(other.shape)
    return is_same_rank and not any(map(differ, one.shape, other.shape))


def described(result: Any) -> str:
    """Return the shape and dtype of a result, for a message."""
    if not isinstance(result, Tensor):
        return format_value(result)
    return " ".join(
        str(part) for part in (result.dtype, result.shape) if part is not None
    )


def _keyed(nodes: Sequence[TraceNode]) -> Iterator[tuple[object, TraceNode]]:
    seen: Counter[object] = Counter()
    for node in nodes:
        groups = tuple((group.name, group.place) for group in _lineage(node))
        key = node.role, node.name, node.place, groups
        seen[key] += 1
        yield (key, seen[key]), node


def _lineage(node: TraceNode) -> list[Group]:
    return node.group.lineage() if node.group else []
