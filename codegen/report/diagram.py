"""A model's graph as Mermaid, DOT or SVG."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from codegen.findings import Finding, FindingsError, harmless
from codegen.program.interpret.trace import Group, Trace
from codegen.report.units import shapes_text

DiagramFormat = Literal["mermaid", "dot", "svg"]

# Ends every diagram, so that one of ours can be told from a file of the user's.
MARK = "Drawn by keras-codegen."


class _Box(NamedTuple):
    id: str
    role: str
    lines: list[str]


class _Cluster(NamedTuple):
    id: str
    title: str
    members: "list[_Box | _Cluster]"


class _Edge(NamedTuple):
    source: str
    target: str
    label: str


def draw(trace: Trace, format: DiagramFormat) -> str:
    if format == "mermaid":
        return "\n".join([*_mermaid(trace), f"%% {MARK}\n"])
    dot = "\n".join([*_dot(trace), f"// {MARK}\n"])
    return dot if format == "dot" else f"{_svg(dot)}<!-- {MARK} -->\n"


def _layout(trace: Trace) -> tuple[list[_Box | _Cluster], list[_Edge]]:
    top: list[_Box | _Cluster] = []
    clusters: dict[Group, _Cluster] = {}
    ids = {node: f"n{number}" for number, node in enumerate(trace.nodes)}
    edges: list[_Edge] = []
    for node in trace.nodes:
        members = top
        for group in node.group.lineage() if node.group else ():
            if group not in clusters:
                title = f"{group.name} ({group.block}{', shared' * group.is_shared})"
                clusters[group] = _Cluster(f"cluster{len(clusters)}", title, [])
                members.append(clusters[group])
            members = clusters[group].members
        # The cluster's title already says the first part of the name.
        name = node.name.removeprefix(f"{node.group.name}_" if node.group else "")
        lines = [name, f"{node.type}{', shared' * node.is_shared}"]
        if node.role in ("input", "op"):
            lines = [node.name]
        members.append(_Box(ids[node], node.role, lines))
        edges += [
            _Edge(ids[flow.node], ids[node], shapes_text([flow]))
            for flow in dict.fromkeys(node.inputs)
            if flow.node
        ]
    for number, (label, flows) in enumerate(trace.outputs.items()):
        top.append(_Box(f"out{number}", "output", [label]))
        edges += [
            _Edge(ids[flow.node], f"out{number}", shapes_text([flow]))
            for flow in flows
            if flow.node
        ]
    return top, edges


def _nested(
    members: list[_Box | _Cluster],
    box: Callable[[_Box], str],
    opening: Callable[[_Cluster], str],
    closing: str,
) -> Iterator[str]:
    for member in members:
        if isinstance(member, _Box):
            yield f"  {box(member)}"
        else:
            yield f"  {opening(member)}"
            for line in _nested(member.members, box, opening, closing):
                yield f"  {line}"
            yield f"  {closing}"


def _mermaid(trace: Trace) -> Iterator[str]:
    def box(box: _Box) -> str:
        text = "<br>".join(map(_mermaid_text, box.lines))
        if box.role in ("input", "output"):
            return f'{box.id}(["{text}"])'
        return f'{box.id}("{text}")' if box.role == "op" else f'{box.id}["{text}"]'

    members, edges = _layout(trace)
    yield "flowchart TD"
    yield from _nested(
        members, box, lambda c: f'subgraph {c.id}["{_mermaid_text(c.title)}"]', "end"
    )
    for edge in edges:
        yield f'  {edge.source} -->|"{edge.label}"| {edge.target}'


def _mermaid_text(text: str) -> str:
    """Write as entities all that Mermaid, Markdown or HTML could take for markup."""
    markup = r"[^\w (),.+=/-]|(?<![^\W_])_|_(?![^\W_])|^[\d+-]"
    return re.sub(markup, lambda match: f"#{ord(match[0])};", harmless(text))


_DOT_STYLES = {
    "input": 'shape=oval, fillcolor="#dcfce7"',
    "output": 'shape=oval, fillcolor="#fef3c7"',
    "layer": 'fillcolor="#dbeafe"',
    "op": 'fillcolor="#ffffff"',
    "weight": 'fillcolor="#f3e8ff"',
    "unknown": 'style="rounded,dashed"',
}


def _dot(trace: Trace) -> Iterator[str]:
    def box(box: _Box) -> str:
        return f"{box.id} [label={_dot_text(*box.lines)}, {_DOT_STYLES[box.role]}];"

    members, edges = _layout(trace)
    yield f"digraph {_dot_text(trace.name)} {{"
    yield '  graph [fontname=Helvetica, fontsize=11, labeljust=l, style=rounded, color="#94a3b8", ranksep=0.3];'
    yield '  node [fontname=Helvetica, fontsize=11, shape=box, style="rounded,filled", color="#475569"];'
    yield '  edge [fontname=Helvetica, fontsize=9, color="#475569"];'
    yield from _nested(
        members, box, lambda c: f"subgraph {c.id} {{ label={_dot_text(c.title)};", "}"
    )
    for edge in edges:
        yield f'  {edge.source} -> {edge.target} [label=" {edge.label}"];'
    yield "}"


def _dot_text(*lines: str) -> str:
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"' + "\\n".join(harmless(line).translate(escapes) for line in lines) + '"'


def _svg(dot: str) -> str:
    import subprocess  # No other format pays for it.

    try:
        done = subprocess.run(
            ["dot", "-Tsvg"], input=dot, capture_output=True, encoding="utf-8"
        )
    except FileNotFoundError:
        raise FindingsError(
            Finding(
                "SVG needs Graphviz, and its `dot` command is not on the PATH",
                help="install Graphviz (https://graphviz.org/download/), or use `--format mermaid`",
            )
        ) from None
    if done.returncode:
        raise FindingsError(Finding(f"Graphviz failed: {done.stderr.strip()}"))
    return done.stdout
