"""A model's shapes and costs, as a table or as JSON data."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from codegen.catalog.tensor import Tensor
from codegen.findings import Finding, harmless
from codegen.program.interpret.trace import (
    MEASURES,
    Group,
    Total,
    Trace,
    TraceNode,
    total,
)
from codegen.report.columns import aligned
from codegen.report.footprint import footprint_json, footprint_lines, marks
from codegen.report.totals import exact, figure_name, own_figures
from codegen.report.units import bytes_text, count_text, shapes_text, total_text
from codegen.wording import cut

if TYPE_CHECKING:
    from codegen.micro.footprint import Footprint

_HEADINGS = (
    "Layer (type)",
    "Output shape",
    "Params",
    "MACs",
    "LiteRT Micro",
    "Connected to",
)
_ALIGNMENTS = "<<>><<"
_MAX_SOURCES = 4
_MAX_EXPRESSION = 36


class Summary(NamedTuple):
    """A total is None where some layer's share of it is unknown."""

    trace: Trace
    findings: Sequence[Finding] = ()
    # Only for a target.
    footprint: Footprint | None = None

    @property
    def total_params(self) -> int | None:
        return exact(self.trace.total("params"))

    @property
    def trainable_params(self) -> int | None:
        return exact(self.trace.total("trainable_params"))

    @property
    def weight_bytes(self) -> int | None:
        return exact(self.trace.total("weight_bytes"))

    @property
    def macs(self) -> int | None:
        return exact(self.trace.total("macs"))

    @property
    def flash_bytes(self) -> int | None:
        return self.footprint.flash_bytes if self.footprint else None

    @property
    def arena_bytes(self) -> int | None:
        return self.footprint.arena_bytes if self.footprint else None

    @property
    def min_arena_bytes(self) -> int | None:
        return self.footprint.min_arena_bytes if self.footprint else None

    @property
    def operators(self) -> tuple[str, ...] | None:
        return self.footprint.operators if self.footprint else None

    def as_json(self) -> dict[str, Any]:
        trace, names = self.trace, _names(self.trace.nodes)
        totals = own_figures(trace)
        return {
            "name": trace.name,
            **totals,
            "complete": None not in totals.values(),
            "at_least": {figure_name(m): trace.total(m).known for m in MEASURES},
            **(footprint_json(self.footprint, names) if self.footprint else {}),
            "outputs": {
                label: [_tensor_json(flow) for flow in flows]
                for label, flows in trace.outputs.items()
            },
            "layers": [_node_json(node, names) for node in trace.nodes],
            "entry_points": {
                name: Summary(entry_point).as_json()
                for name, entry_point in trace.entry_points.items()
            },
        }

    def __repr__(self) -> str:
        """A notebook shows the table too, and not the whole trace."""
        return str(self)

    def __str__(self) -> str:
        trace, footprint = self.trace, self.footprint
        lines = [
            f'Model: "{trace.name}"',
            *_table(trace.nodes, marks(footprint) if footprint else {}),
            *_totals(trace),
        ]
        if footprint:
            spec = trace.nodes[0].place
            lines += ["", *footprint_lines(footprint, _names(trace.nodes), spec)]
        for name, entry_point in trace.entry_points.items():
            lines += [
                "",
                f'Entry point: "{name}"',
                *_table(entry_point.nodes, {}),
                f"Params used: {total_text(entry_point.total('params'))}",
                f"MACs per example: {total_text(entry_point.total('macs'))}",
            ]
        return "\n".join(lines)


def _table(nodes: Sequence[TraceNode], marked: dict[TraceNode, str]) -> list[str]:
    """Return the heading, and the rows between two rules. An empty column is left out."""
    columns = zip(_ALIGNMENTS, _HEADINGS, *_rows(nodes, marked), strict=True)
    alignments, *cells = zip(*(each for each in columns if any(each[2:])), strict=True)
    heading, *rows = aligned(cells, "".join(alignments))
    rule = "=" * max(map(len, [heading, *rows]))
    return [heading, rule, *rows, rule]


def _tensor_json(tensor: Tensor) -> dict[str, Any]:
    shape = None if tensor.shape is None else list(tensor.shape)
    return {"shape": shape, "dtype": tensor.dtype}


def _names(nodes: Sequence[TraceNode]) -> dict[TraceNode, str]:
    """Number the ops, whose expressions are too long and too alike to refer to."""
    numbers = count(1)
    return {n: f"op#{next(numbers)}" if n.role == "op" else n.name for n in nodes}


def _node_json(node: TraceNode, names: dict[TraceNode, str]) -> dict[str, Any]:
    return {
        "name": names[node],
        "type": node.name if node.role == "op" else node.type,
        "role": node.role,
        "blocks": [group.name for group in node.group.lineage()] if node.group else [],
        "file": node.place.path.as_posix(),
        "line": node.place.line,
        "inputs": [names[source] for source in node.sources()],
        "outputs": [_tensor_json(tensor) for tensor in node.outputs],
        "shared": node.is_shared,
        "runs_in_inference": node.runs_in_inference,
        **{measure: getattr(node.cost, measure) for measure in MEASURES},
    }


def _rows(
    nodes: Sequence[TraceNode], marked: dict[TraceNode, str]
) -> Iterator[tuple[str, ...]]:
    members: dict[Group, list[TraceNode]] = defaultdict(list)
    for node in nodes:
        for group in node.group.lineage() if node.group else ():
            members[group].append(node)
    names, previous = _names(nodes), None
    for node in nodes:
        groups = node.group.lineage() if node.group else []
        for depth, group in enumerate(groups):
            if members[group][0] is node:
                yield _group_row(group, members[group], depth)
        sources = node.sources()
        links = [] if sources == [previous] else [names[each] for each in sources]
        if len(links) > _MAX_SOURCES:
            links[_MAX_SOURCES - 1 :] = [f"{len(links) - _MAX_SOURCES + 1} more"]
        yield (
            harmless(f"{'  ' * len(groups)}{names[node]} ({_type(node)})"),
            shapes_text(node.outputs),
            "shared" if node.is_shared else count_text(node.cost.params),
            count_text(node.cost.macs),
            marked.get(node, ""),
            harmless(", ".join(links)),
        )
        previous = node


def _type(node: TraceNode) -> str:
    if node.role != "op":
        return node.type if node.runs_in_inference else f"{node.type}, in training"
    return cut(node.name, _MAX_EXPRESSION)


def _group_row(group: Group, members: list[TraceNode], depth: int) -> tuple[str, ...]:
    """A block's subtotals stand in brackets, so that a column adds up without them."""
    params, macs = (
        f"[{count_text(exact(total(members, measure)))}]"
        for measure in ("params", "macs")
    )
    return (
        f"{'  ' * depth}{harmless(group.name)} ({group.block})",
        shapes_text(group.outputs),
        "shared" if group.is_shared else params,
        macs,
        "",
        "",
    )


def _totals(trace: Trace) -> Iterator[str]:
    params, trainable, size, macs = (trace.total(measure) for measure in MEASURES)
    frozen = Total(
        sum(
            node.cost.params - node.cost.trainable_params
            for node in trace.nodes
            if node.cost.params and node.cost.trainable_params is not None
        ),
        params.is_complete and trainable.is_complete,
    )
    yield f"Total params: {total_text(params)}"
    yield f"Trainable params: {total_text(trainable)}"
    yield f"Non-trainable params: {total_text(frozen)}"
    rounded = f" ({bytes_text(size.known)})" if size.known >= 1024 else ""
    yield f"Weight bytes: {total_text(size)}{rounded}"
    yield f"MACs per example: {total_text(macs)}"
