"""Draws a model's graph as Mermaid, DOT or SVG."""

import re
from collections.abc import Callable, Iterator
from hashlib import sha256
from itertools import chain
from typing import Literal

from codegen.findings import Finding, FindingsError, harmless, nearest_or_all, quote
from codegen.program.interpret.trace import Trace
from codegen.report.layout import Box, Cluster, Layout, full_layout, smaller_layouts

DiagramFormat = Literal["mermaid", "dot", "svg"]

# Mermaid's default `maxEdges` and `maxTextSize`, which a diagram cannot raise.
MAX_MERMAID_EDGES = 500
MAX_MERMAID_CHARACTERS = 50_000

_COMMENTS = {"mermaid": "%% {}\n", "dot": "// {}\n", "svg": "<!-- {} -->\n"}
_SIGNATURE = "Drawn by keras-codegen."
_COLLAPSED = "Collapsed to fit Mermaid's limits. DOT and SVG show every layer."
# Release 0.1.0 wrote no checksum, so its diagrams are recognised by their lines' form.
_BODIES = {
    "mermaid": r'flowchart TD(\n +(end|(subgraph cluster|n|out)\d+[(\[]+".*"[)\]]+'
    r'|n\d+ -->\|".*"\| (n|out)\d+))*',
    "dot": r'digraph ".*" \{(\n +(\}|(graph|node|edge|subgraph cluster\d+|(n|out)\d+) .*;))*\n\}',
    "svg": r"(?s)<\?xml ((?!</svg>).)*</svg>",
}


def draw(trace: Trace, format: DiagramFormat) -> str:
    if format not in _COMMENTS:
        help = nearest_or_all(str(format), _COMMENTS, "choose from")
        raise FindingsError(Finding(f"unknown format {quote(str(format))}", help=help))
    if format == "mermaid":
        return _fitting_mermaid(trace)
    dot = "\n".join(_dot(trace.name, full_layout(trace)))
    return _signed(dot if format == "dot" else _svg(dot), format)


def is_unedited_diagram(text: str) -> bool:
    """Tell whether a text is a diagram from `draw` and nothing else."""
    lines = _normalized(text).split("\n")
    for format, comment in _COMMENTS.items():
        if f"{lines[-1]}\n" == comment.format(_SIGNATURE):
            signed = _signed("\n".join(lines[:-2]), format)
            is_unsigned = re.fullmatch(_BODIES[format], "\n".join(lines[:-1]))
            return signed.splitlines()[-2:] == lines[-2:] or bool(is_unsigned)
    return False


def _signed(body: str, format: str) -> str:
    """Append the comments by which `is_unedited_diagram` knows a diagram."""
    body, comment = _normalized(body), _COMMENTS[format]
    checksum = sha256(body.encode(errors="surrogateescape")).hexdigest()[:16]
    ending = map(comment.format, (f"Checksum: {checksum}", _SIGNATURE))
    return "".join([body, "\n", *ending])


def _normalized(text: str) -> str:
    """Drop the white space that git, editors and other hooks change."""
    return "\n".join(line.rstrip() for line in text.strip().split("\n"))


def _fitting_mermaid(trace: Trace) -> str:
    """Return the most detailed diagram that Mermaid accepts."""
    full = full_layout(trace)
    for layout in chain([full], smaller_layouts(full)):
        if len(layout.edges) <= MAX_MERMAID_EDGES:
            note = [f"%% {_COLLAPSED}"] if layout is not full else []
            text = _signed("\n".join([*_mermaid(layout), *note]), "mermaid")
            # JavaScript measures text in UTF-16 units.
            if len(text.encode("utf-16-le")) // 2 <= MAX_MERMAID_CHARACTERS:
                return text
    raise AssertionError("the smallest layout always fits")


def _nested(
    members: list[Box | Cluster],
    box: Callable[[Box], str],
    opening: Callable[[Cluster], str],
    closing: str,
) -> Iterator[str]:
    for member in members:
        if isinstance(member, Box):
            yield f"  {box(member)}"
        else:
            yield f"  {opening(member)}"
            for line in _nested(member.members, box, opening, closing):
                yield f"  {line}"
            yield f"  {closing}"


_MERMAID_SHAPES = {
    "input": '(["{}"])',
    "output": '(["{}"])',
    "op": '("{}")',
    "collapsed": '[["{}"]]',
}


def _mermaid(layout: Layout) -> Iterator[str]:
    def box(box: Box) -> str:
        text = "<br>".join(map(_mermaid_text, box.lines))
        return box.id + _MERMAID_SHAPES.get(box.role, '["{}"]').format(text)

    members, edges = layout
    yield "flowchart TD"
    yield from _nested(
        members, box, lambda c: f'subgraph {c.id}["{_mermaid_text(c.title)}"]', "end"
    )
    for edge in edges:
        yield f'  {edge.source} -->|"{edge.label}"| {edge.target}'


def _mermaid_text(text: str) -> str:
    """Escape every character that Mermaid, Markdown or HTML could read as markup."""
    # Mermaid refuses an empty label, and reads "direction TB" even inside quotes.
    markup = r"[^\w (),.+=/-]|(?<![^\W_])_|_(?![^\W_])|^[\d +-]|(?<=direction) "
    return re.sub(markup, lambda match: f"#{ord(match[0])};", harmless(text) or " ")


_DOT_STYLES = {
    "input": 'shape=oval, fillcolor="#dcfce7"',
    "output": 'shape=oval, fillcolor="#fef3c7"',
    "layer": 'fillcolor="#dbeafe"',
    "op": 'fillcolor="#ffffff"',
    "weight": 'fillcolor="#f3e8ff"',
    "assign": 'fillcolor="#f3e8ff"',
    "unknown": 'style="rounded,dashed"',
}


def _dot(name: str, layout: Layout) -> Iterator[str]:
    def box(box: Box) -> str:
        return f"{box.id} [label={_dot_text(*box.lines)}, {_DOT_STYLES[box.role]}];"

    members, edges = layout
    yield f"digraph {_dot_text(name)} {{"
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
    import subprocess  # Imported late, as only SVG needs it.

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
