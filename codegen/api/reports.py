"""Describing a model without running it: its costs and its graph."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from codegen.findings import Finding, FindingsError, Place, has_errors
from codegen.program.compiler import lower_spec
from codegen.program.interpret.trace import Trace
from codegen.program.interpret.walk import walk
from codegen.program.overrides import parse_overrides
from codegen.project.settings import settings_for
from codegen.report.diagram import DiagramFormat, draw
from codegen.report.summary import Summary


def summary(spec: str | PathLike[str], overrides: Sequence[str] = ()) -> Summary:
    """Return shapes and costs; `overrides` are such as `"stages.0.filters=8"`.

    A model over its budget still has a summary, which says so in its `findings`.
    """
    return Summary(*_trace(Path(spec), overrides))


def graph(
    spec: str | PathLike[str],
    overrides: Sequence[str] = (),
    format: DiagramFormat = "mermaid",
) -> str:
    """Return a diagram's text."""
    trace, _ = _trace(Path(spec), overrides)
    return draw(trace, format)


def _trace(spec: Path, overrides: Sequence[str]) -> tuple[Trace, list[Finding]]:
    program, findings, _ = lower_spec(spec, modules=settings_for([spec], None).modules)
    if has_errors(findings):
        raise FindingsError(*findings)
    if program is None:
        raise FindingsError(
            Finding(
                "this file has no `layers`, so it is a library and no model",
                Place(spec),
                "name a spec that imports it",
            )
        )
    trace = walk(program, parse_overrides(program, overrides))
    findings = [*findings, *trace.findings]
    if has_errors(set(trace.findings).difference(trace.overruns)):
        raise FindingsError(*findings)
    return trace, findings
