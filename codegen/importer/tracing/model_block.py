"""Moves the steps that only a block may have out of the model's own."""

from collections import Counter
from dataclasses import replace
from typing import Any

from codegen.importer.tracing.loops import likeness
from codegen.importer.tracing.names import paths_from
from codegen.importer.tracing.trace import Frame, Node, Value, WeightRead


def _needs_block(node: Node) -> bool:
    reads_tensor = any(isinstance(x, Value) and not x.is_plain for x in node.operands)
    return (
        node.kind in ("assign", "loss")
        or any(isinstance(x, WeightRead) for x in node.operands)
        or any(
            word in text
            for text in (node.template, *node.call.values())
            for word in ("ops.shape(", "random.", ".mask")
        )
        or (node.kind != "let" and not reads_tensor)
    )


def _depends_on_mode(roots: list[Frame]) -> bool:
    def outline(frame: Frame) -> list[object]:
        made = {
            v: (n, i)
            for n, node in enumerate(frame.nodes)
            for i, v in enumerate(node.outputs)
        }
        made |= {v: (-1, i) for i, v in enumerate(frame.inputs.values())}
        steps = [
            (
                likeness(node),
                node.path,
                [
                    made[x] if isinstance(x, Value) else getattr(x, "label", x)
                    for x in node.operands
                ],
            )
            for node in frame.nodes
        ]
        return [*steps, [made[value] for value in frame.outputs]]

    return outline(roots[0]) != outline(roots[1])


def as_custom_layer(frame: Frame) -> None:
    """Make sure that a block's steps run on real tensors, which more ops take than symbolic ones."""
    frame.shapes = (
        [(None,) * len(shape) for shape in frame.shapes]
        if not frame.is_cell
        else frame.shapes
    )
    if not any(map(_needs_block, frame.nodes)):
        result = frame.outputs[0]
        same = Node(
            "op",
            "ops.reshape(_0, ops.shape(_0))",
            [result],
            [Value(result.name)],
            mask="keep",
        )
        frame.nodes, frame.outputs = [*frame.nodes, same], [
            *same.outputs,
            *frame.outputs[1:],
        ]


def with_blocks(roots: list[Frame], *, is_whole: bool) -> list[Frame]:
    """Return the frames of the model, one for each mode, without such steps of their own."""
    if (
        not is_whole
        and not any(root.cause for root in roots)
        and not _depends_on_mode(roots)
    ):
        parted = [_parted(root) for root in roots]
        if all(parted):
            return [root for root in parted if root]
    return [_as_one_block(root) for root in roots]


def _as_one_block(root: Frame) -> Frame:
    inputs = {path: Value(value.name) for path, value in root.inputs.items()}
    outputs = [Value() for _ in range(root.output_count)]
    node = Node(
        "layer",
        "",
        [*inputs.values()],
        outputs,
        layer=root.layer,
        frame=root,
        tensor_count=len(inputs),
    )
    node.results = [((), "float32")] * len(outputs)
    return replace(root, inputs=inputs, nodes=[node], outputs=outputs, cause=None)


def _values(node: Node) -> list[Value]:
    return [operand for operand in node.operands if isinstance(operand, Value)]


def _groups(root: Frame) -> list[set[Node]]:
    """Return the sets of nodes that have to be in one block.

    Only data may leave a block: no size, no weight, and no tensor without a batch axis.
    """
    data, makers = set(root.inputs.values()), dict[object, Node]()
    readers = Counter(
        [*(value for node in root.nodes for value in set(_values(node))), *root.outputs]
    )
    groups: dict[Node, set[Node]] = {}

    def join(*nodes: Node) -> None:
        group = set(nodes).union(*(groups.get(node, ()) for node in nodes))
        groups.update(dict.fromkeys(group, group))

    def take_in_ops(node: Node) -> None:
        for value in _values(node):
            maker = makers.get(value)
            if maker and (value.is_plain or (not maker.layer and readers[value] == 1)):
                join(node, maker)
                if not value.is_plain:
                    take_in_ops(maker)

    for node in root.nodes:
        is_size = node.kind == "let" or node.template.startswith("ops.shape(")
        if not is_size and not data.isdisjoint(_values(node)):
            data.update(node.outputs)
        sources = [
            makers[value]
            for value in _values(node)
            if value not in data and makers[value] in groups
        ]
        if sources or _needs_block(node):
            shared = [
                id(x.variable) for x in node.operands if isinstance(x, WeightRead)
            ]
            join(node, *sources, *(makers.setdefault(key, node) for key in shared))
            take_in_ops(node)
        makers |= dict.fromkeys(node.outputs, node)
    return list(
        {
            id(group): group for node in root.nodes if (group := groups.get(node))
        }.values()
    )


def _parted(root: Frame) -> Frame | None:
    """Return the model with a small block for each group; None if that cannot be done."""
    root = replace(root, nodes=[replace(node) for node in root.nodes])
    nodes, outputs = list(root.nodes), list(root.outputs)
    for number, group in enumerate(_groups(root)):
        if not group <= set(nodes):
            return None
        places = [index for index, node in enumerate(nodes) if node in group]
        before, inside, made = nodes[: places[0]], [], set[Value]()
        for node in nodes[places[0] : places[-1] + 1]:
            if node in group or not made.isdisjoint(_values(node)):
                inside.append(node)
                made.update(node.outputs)
            else:
                before.append(node)
        after = nodes[places[-1] + 1 :]
        later = [*(value for node in after for value in _values(node)), *outputs]
        earlier = {
            *root.inputs.values(),
            *(value for node in before for value in node.outputs),
        }
        taken = list(
            dict.fromkeys(v for node in inside for v in _values(node) if v not in made)
        )
        given = [value for node in inside for value in node.outputs if value in later]
        if not given:  # It only adds a loss, so it passes on a tensor that is needed.
            given = [
                next(
                    v
                    for v in [*taken, *later]
                    if v in later and v in earlier and not v.is_plain
                )
            ]
            taken = list(dict.fromkeys([*given, *taken]))
        outside = {
            id(node.layer)
            for node in before + after
            if node.layer and node.layer.weights
        }
        if (
            not taken
            or any(v.is_plain for v in taken + given)
            or any(id(n.layer) in outside for n in inside)
        ):
            return None
        call = _call(root, number, inside, taken, given)
        results = dict(zip(given, call.outputs, strict=True))
        after = [_reading(node, results) for node in after]
        nodes, outputs = [*before, call, *after], [
            results.get(value, value) for value in outputs
        ]
    return replace(root, nodes=nodes, outputs=outputs)


def _title(model: Any, nodes: list[Node]) -> str:
    """Name a block after its loss, its layer or weight, or else its result."""
    last = nodes[-1]
    if last.kind == "loss":
        return _values(last)[0].name or "added_loss"
    paths = paths_from(model)
    held = [node.layer for node in nodes if node.layer]
    held += [
        x.variable for node in nodes for x in node.operands if isinstance(x, WeightRead)
    ]
    names = ["_".join(paths.get(id(thing)) or ()) for thing in held]
    names += [value.name or "" for node in reversed(nodes) for value in node.outputs]
    return next(
        (name for name in names if len(name) > 2 and not name.startswith("constant")),
        "part",
    )


def _reading(node: Node, values: dict[Value, Value]) -> Node:
    node.operands = [
        values.get(x, x) if isinstance(x, Value) else x for x in node.operands
    ]
    return node


def _call(
    root: Frame, number: int, nodes: list[Node], taken: list[Value], given: list[Value]
) -> Node:
    inputs = {value: Value(value.name or "x") for value in taken}
    frame = Frame(
        root.layer,
        ((id(root.layer), number),),
        root.mode,
        title=_title(root.layer, nodes),
    )
    if len(nodes) == len(root.nodes):
        frame.title = type(root.layer).__name__
    frame.inputs = {str(n): value for n, value in enumerate(inputs.values())}
    frame.nodes = [_reading(node, inputs) for node in nodes]
    frame.outputs = [inputs.get(value, value) for value in given]
    return Node(
        "layer",
        "",
        list(taken),
        [Value(v.name) for v in given],
        layer=root.layer,
        path=frame.path,
        frame=frame,
    )
