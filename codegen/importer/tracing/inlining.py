"""Decides which calls become steps of their caller, and drops the steps that nothing reads.

A spec shares a layer or a weight only within one block, so whatever lies between two
users of one is inlined.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import Any

import keras

from codegen.importer.tracing.layer_kinds import is_container, is_support, stock_class
from codegen.importer.tracing.trace import Frame, Node, Position, Value, WeightRead

# A Sequential of the model's own with fewer layers than this is not worth a block.
_FEWEST_IN_BLOCK = 4
# Nodes that the tracer adds in case they are needed.
_SILENT = ("_0.mask", "ops.copy(", "ops.shape(")


def _walk(
    frame: Frame, stack: tuple[Any, ...] = ()
) -> Iterator[tuple[Frame, tuple[Any, ...]]]:
    """Yield each frame with the layers that are running, from the model down."""
    stack = (*stack, frame.layer)
    yield frame, stack
    for node in frame.nodes:
        for call in (node, *node.wrapped):
            if call.frame:
                yield from _walk(call.frame, stack)


def read_weights(frame: Frame) -> list[Any]:
    reads = (
        x for node in frame.nodes for x in node.operands if isinstance(x, WeightRead)
    )
    return list({id(read.variable): read.variable for read in reads}.values())


def drop_idle_steps(roots: list[Frame]) -> None:
    """Remove the steps that only a mask would need, where no instance has one."""
    frames = [frame for root in roots for frame, _ in _walk(root)]
    needed = {
        (type(f.layer), n.origin, n.template)
        for f in frames
        for n in f.nodes
        if not n.is_idle and n.origin
    }
    for frame in frames:
        same: dict[Value, Value] = {}
        for node in frame.nodes:
            node.operands = [
                same.get(x, x) if isinstance(x, Value) else x for x in node.operands
            ]
            if (
                node.is_idle
                and not node.layer
                and (type(frame.layer), node.origin, node.template) not in needed
            ):
                same[node.outputs[0]] = node.operands[0]
        frame.nodes = [node for node in frame.nodes if not same.keys() & node.outputs]
        frame.outputs = [same.get(value, value) for value in frame.outputs]


def layers_to_open(roots: list[Frame]) -> set[int]:
    """Return Keras' own layers whose weights other code reads, as with a tied embedding."""
    frames = [frame for root in roots for frame, _ in _walk(root)]
    read = {id(weight) for frame in frames for weight in read_weights(frame)}
    return {
        id(node.layer)
        for frame in frames
        for node in frame.nodes
        if node.layer
        and not node.frame
        and not node.wrapped
        and read & set(map(id, node.layer.weights))
    }


def layers_to_inline(roots: list[Frame]) -> set[int]:
    inlined: set[int] = set()
    users: dict[int, list[tuple[Any, ...]]] = defaultdict(list)
    for root in roots:
        frames = list(_walk(root))
        calls = Counter(id(frame.layer) for frame, _ in frames)
        for frame, stack in frames:
            if _is_slight(frame, len(stack), calls[id(frame.layer)]):
                inlined.add(id(frame.layer))
            values = [*frame.inputs.values(), *frame.outputs]
            for node in frame.nodes:
                values += [
                    x for x in (*node.operands, *node.outputs) if isinstance(x, Value)
                ]
            called = [
                n.layer
                for n in frame.nodes
                if n.layer not in (None, frame.layer) and n.layer.weights
            ]
            for thing in (*values, *called, *read_weights(frame)):
                users[id(thing)].append(stack)
    everything = [frame for root in roots for frame, _ in _walk(root)]
    busy = {type(frame.layer) for frame in everything if frame.nodes}
    inlined.update(
        id(frame.layer) for frame in everything if type(frame.layer) not in busy
    )
    for stacks in users.values():
        shared = 0
        for layers in zip(*stacks, strict=False):
            if any(layer is not layers[0] for layer in layers):
                break
            shared += 1
        inlined.update(id(layer) for stack in stacks for layer in stack[shared:])
    return inlined


def _is_slight(frame: Frame, depth: int, calls: int) -> bool:
    """Whether no author would make a block of it."""
    layer = frame.layer
    if isinstance(layer, keras.Sequential) and is_container(layer):
        is_small = len(layer.layers) < _FEWEST_IN_BLOCK and calls == 1
        return is_small or (depth > 2 and calls == 1)
    is_helper = is_support(layer) and not is_container(layer)
    is_opened = stock_class(layer) is not None
    return is_helper or is_opened or isinstance(layer, keras.layers.Lambda)


def flattened(frame: Frame, inlined: Container[int], causes: dict[int, str]) -> Frame:
    """Return a copy with the `inlined` layers opened. `causes` make more layers TODOs."""
    if cause := frame.cause or causes.get(id(frame.layer)):
        return replace(frame, cause=cause, nodes=[])
    nodes: list[Node] = []
    outputs = _splice(frame, {}, (), nodes, inlined, causes)
    _skip_idle_copies(nodes)
    nodes, outputs = _with_kept_masks(nodes, outputs)
    return replace(frame, nodes=_needed(nodes, outputs), outputs=outputs)


def _splice(
    frame: Frame,
    same: dict[Value, Value],
    origin: tuple[Position, ...],
    nodes: list[Node],
    inlined: Container[int],
    causes: dict[int, str],
) -> list[Value]:
    """Append a frame's nodes, and return its outputs. `same` maps values to earlier ones."""
    for number, node in enumerate(frame.nodes):
        operands = [
            same.get(x, x) if isinstance(x, Value) else x for x in node.operands
        ]
        here = (*origin, *(node.origin or [Position(None, number)]))
        inner = node.frame
        if (
            inner
            and id(node.layer) in inlined
            and not inner.cause
            and id(node.layer) not in causes
        ):
            same |= zip(inner.inputs.values(), operands, strict=False)
            results = _splice(inner, same, here, nodes, inlined, causes)
            for output, result in zip(node.outputs, results, strict=True):
                same[output] = result
                result.name = output.name or result.name
        else:
            copy = replace(node, operands=operands, origin=here, call=dict(node.call))
            copy.frame = inner and flattened(inner, inlined, causes)
            copy.wrapped = [
                replace(
                    x, frame=x.frame and flattened(x.frame, inlined, causes), call={}
                )
                for x in node.wrapped
            ]
            nodes.append(copy)
    return [same.get(value, value) for value in frame.outputs]


def _skip_idle_copies(nodes: list[Node]) -> None:
    """A copy only takes a mask off, and an op has no use for masks."""
    copies = {
        n.outputs[0]: n.operands[0] for n in nodes if n.template == "ops.copy(_0)"
    }
    for node in nodes:
        if not node.layer and not node.mask and node.template not in ("_0", "_0.mask"):
            node.operands = [
                copies.get(x, x) if isinstance(x, Value) else x for x in node.operands
            ]


def _with_kept_masks(
    nodes: list[Node], outputs: list[Value]
) -> tuple[list[Node], list[Value]]:
    """Write `mask: keep` where a result gets the mask of its step's first input."""
    makers = {value: node for node in nodes for value in node.outputs}
    reads = Counter(x for node in nodes for x in node.operands if isinstance(x, Value))
    reads.update(outputs)
    for node in nodes:
        if (inner := node.frame) and len(inner.outputs) == 1 and inner.nodes:
            last, first = inner.nodes[-1], next(iter(inner.inputs.values()), None)
            if (
                last.outputs == inner.outputs
                and _mask_source(last, inner.nodes) is first is not None
            ):
                inner.outputs = [last.operands[0]]
                inner.nodes, node.mask = _needed(inner.nodes, inner.outputs), "keep"
        source = _mask_source(node, nodes)
        maker = makers.get(node.operands[0]) if source else None
        if maker and len(maker.outputs) == 1 and reads[maker.outputs[0]] == 1:
            tensors = [x for x in maker.operands if isinstance(x, Value | WeightRead)]
            if tensors == [source]:
                maker.mask, maker.outputs, node.outputs = "keep", node.outputs, []
    return nodes, outputs


def _mask_source(node: Node, nodes: list[Node]) -> Any:
    """Return the tensor whose mask the node attaches, if that is all that it does."""
    if node.mask != "_1" or node.template != "_0":
        return None
    reads = (x for x in nodes if x.template == "_0.mask")
    return next(
        (x.operands[0] for x in reads if x.outputs[0] is node.operands[1]), None
    )


def _has_effect(node: Node) -> bool:
    inner = node.frame.nodes if node.frame else []
    return node.kind in ("assign", "loss") or any(map(_has_effect, inner))


def _needed(nodes: list[Node], outputs: list[Value]) -> list[Node]:
    read, kept = set(outputs), []
    for node in reversed(nodes):
        if _has_effect(node) or not read.isdisjoint(node.outputs):
            read.update(x for x in node.operands if isinstance(x, Value))
            kept.append(node)
    # The last round of a loop keeps the ops of the others, so that all rounds are alike.
    sites = {(node.origin, node.template) for node in kept if node.kind == "op"}
    needed, dropped = set(kept), set[Value]()
    for node in nodes:
        is_like_others = (
            node.origin,
            node.template,
        ) in sites and not node.template.startswith(_SILENT)
        if is_like_others and dropped.isdisjoint(
            x for x in node.operands if isinstance(x, Value)
        ):
            needed.add(node)
        elif node not in needed:
            dropped.update(node.outputs)
    return [node for node in nodes if node in needed]
