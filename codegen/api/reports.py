"""Describing a model from its spec: its costs and its graph."""

from pathlib import Path

from codegen.findings import Finding, FindingsError
from codegen.program.interpret.budget import footprint, overruns
from codegen.program.interpret.trace import Trace
from codegen.program.interpret.walk import walk
from codegen.program.override_sources import Overrides
from codegen.program.overrides import parse_overrides
from codegen.project.models import model_program
from codegen.project.paths import AnyPath
from codegen.project.settings import settings_for
from codegen.report.diagram import DiagramFormat, draw
from codegen.report.summary import Summary
from codegen.report.totals import check_target, model_errors


def summary(
    spec: AnyPath,
    overrides: Overrides = (),
    *,
    target: str | None = None,
    measure: bool = False,
) -> Summary:
    """Return a model's shapes and costs.

    A model over its budget still has a summary, which says so in its `findings`.

    Args:
        spec: The spec's path.
        overrides: Parameters as a dict, or settings such as `"stages.0.filters=8"`.
        target: "litert-micro" adds estimates of flash and RAM. Default: the budget's.
        measure: Run that target's converter and interpreter, for exact figures.
    """
    check_target(target)
    program, warnings = model_program(Path(spec))
    params = parse_overrides(program, overrides)
    trace = walk(program, params)
    findings = _findings(trace, warnings)
    if not measure:
        has_target = target or program.target
        return Summary(trace, findings, footprint(trace) if has_target else None)
    from codegen.measure import run

    settings = settings_for([Path(spec)], None)
    measured = run.measure(program, params, settings, footprint(trace))
    findings = [each for each in findings if each not in trace.overruns]
    return Summary(trace, [*findings, *overruns(program, trace, measured)], measured)


def graph(
    spec: AnyPath,
    overrides: Overrides = (),
    format: DiagramFormat = "mermaid",
) -> str:
    """Return a diagram's text."""
    program, warnings = model_program(Path(spec))
    trace = walk(program, parse_overrides(program, overrides))
    _findings(trace, warnings)
    return draw(trace, format)


def _findings(trace: Trace, warnings: list[Finding]) -> list[Finding]:
    """Return all findings, or raise them if the model has errors beside its budget's."""
    findings = [*warnings, *trace.findings]
    if model_errors(trace):
        raise FindingsError(*findings)
    return findings
