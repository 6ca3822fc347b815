"""The boxes, clusters and edges of a diagram, in full or with parts collapsed."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

from codegen.program.interpret.trace import Flow, Group, Trace, TraceNode
from codegen.report.units import shapes_text
from codegen.wording import cut

# In a collapsed layout, longer names and shapes are cut to this length.
_MAX_LABEL_LENGTH = 120


class Box(NamedTuple):
    id: str
    # That of a `TraceNode`, "output" or "collapsed".
    role: str
    lines: list[str]


class Cluster(NamedTuple):
    id: str
    title: str
    members: "list[Box | Cluster]"


class Edge(NamedTuple):
    source: str
    target: str
    label: str


class Layout(NamedTuple):
    members: list[Box | Cluster]
    edges: list[Edge]


def full_layout(trace: Trace) -> Layout:
    """Return a box for each node, in a cluster for each call of a block.

    Each entry point follows as a cluster of its own.
    """
    numbers: dict[str, Iterator[int]] = defaultdict(count)

    def new_id(kind: str) -> str:
        return f"{kind}{next(numbers[kind])}"

    members, edges = _graph(trace, new_id)
    for name, entry_point in trace.entry_points.items():
        inner = _graph(entry_point, new_id)
        members.append(Cluster(new_id("cluster"), f"entry point {name}", inner.members))
        edges += inner.edges
    return Layout(members, edges)


def _graph(trace: Trace, new_id: Callable[[str], str]) -> Layout:
    top: list[Box | Cluster] = []
    clusters: dict[Group, Cluster] = {}
    ids = {node: new_id("n") for node in trace.nodes}
    edges: list[Edge] = []

    def connect(flows: Iterable[Flow], target: str) -> None:
        for flow in flows:
            for each in (flow, flow.in_other_mode):
                if each and each.node:
                    mode = "" if each is flow else " in training"
                    edges.append(
                        Edge(ids[each.node], target, shapes_text([each]) + mode)
                    )

    for node in trace.nodes:
        members = top
        for group in node.group.lineage() if node.group else ():
            if group not in clusters:
                title = f"{group.name} ({group.block}{', shared' * group.is_shared})"
                clusters[group] = Cluster(new_id("cluster"), title, [])
                members.append(clusters[group])
            members = clusters[group].members
        members.append(Box(ids[node], node.role, _lines(node)))
        connect(dict.fromkeys(node.inputs), ids[node])
    for label, flows in trace.outputs.items():
        top.append(output := Box(new_id("out"), "output", [label]))
        connect(flows, output.id)
    return Layout(top, edges)


def smaller_layouts(full: Layout) -> Iterator[Layout]:
    """Yield ever smaller layouts, down to one or two boxes.

    Blocks collapse first, from the most deeply nested. Then neighbouring boxes merge.
    """
    for depth in reversed(range(_depth(full.members) + 1)):
        replaced: dict[str, str] = {}
        members = _collapsed(full.members, depth, replaced)
        flat = Layout(members, _redirected(full.edges, replaced))
        yield flat
    boxes, length = list(_boxes(flat.members)), 1
    while length < len(boxes):
        length += max(1, length // 4)
        yield _merged(boxes, flat.edges, length)


def _lines(node: TraceNode) -> list[str]:
    mode = [] if node.runs_in_inference else ["not in inference"]
    if node.role in ("input", "op"):
        return [node.name, *mode]
    # The cluster's title already shows the first part of the name.
    name = node.name.removeprefix(f"{node.group.name}_" if node.group else "")
    return [name, f"{node.type}{', shared' * node.is_shared}", *mode]


def _depth(members: list[Box | Cluster]) -> int:
    clusters = (member for member in members if isinstance(member, Cluster))
    return max((1 + _depth(cluster.members) for cluster in clusters), default=0)


def _boxes(members: list[Box | Cluster]) -> Iterator[Box]:
    for member in members:
        yield from [member] if isinstance(member, Box) else _boxes(member.members)


def _collapsed(
    members: list[Box | Cluster], depth: int, replaced: dict[str, str]
) -> list[Box | Cluster]:
    """Make one box of each cluster below `depth`. `replaced` gains the new ids."""
    result: list[Box | Cluster] = []
    for member in members:
        if isinstance(member, Box):
            result.append(member._replace(lines=[*map(_cut, member.lines)]))
        elif depth:
            inner = _collapsed(member.members, depth - 1, replaced)
            result.append(Cluster(member.id, _cut(member.title), inner))
        else:
            replaced.update((box.id, member.id) for box in _boxes(member.members))
            result.append(Box(member.id, "collapsed", [_cut(member.title)]))
    return result


def _merged(boxes: list[Box], edges: list[Edge], length: int) -> Layout:
    """Make one box of every `length` boxes in a row."""
    members: list[Box | Cluster] = []
    replaced: dict[str, str] = {}
    # The inputs and the outputs stay apart from the layers, unless they are many.
    ends = [box for box in boxes if box.role in ("input", "output")]
    kept = ends if len(ends) <= len(boxes) // length else []
    rest = [box for box in boxes if not (kept and box.role in ("input", "output"))]
    for start in range(0, len(rest), length):
        first, *others = run = rest[start : start + length]
        replaced.update((box.id, first.id) for box in run)
        if others:
            lines = [first.lines[0], f"to {others[-1].lines[0]}"]
            first = Box(first.id, "collapsed", lines)
        members.append(first)
    return Layout([*kept, *members], _redirected(edges, replaced))


def _redirected(edges: list[Edge], replaced: dict[str, str]) -> list[Edge]:
    """Move the edges to the boxes that replace their ends, and keep one for each pair."""
    labels: dict[tuple[str, str], dict[str, None]] = {}
    for source, target, label in edges:
        ends = replaced.get(source, source), replaced.get(target, target)
        if ends[0] != ends[1]:
            labels.setdefault(ends, {})[label] = None
    return [Edge(*ends, _cut(", ".join(texts))) for ends, texts in labels.items()]


def _cut(text: str) -> str:
    return cut(text, _MAX_LABEL_LENGTH)
