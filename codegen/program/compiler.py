"""From a spec file to a checked program."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding, has_errors
from codegen.program.interpret.walk import walk
from codegen.program.lowering.model import lower
from codegen.program.nodes import Program
from codegen.program.passes.cuts import cut_entry_points
from codegen.program.passes.guards import guard_steps
from codegen.program.passes.masks import protect_masks
from codegen.program.passes.parameter_checks import add_parameter_checks
from codegen.program.passes.sequential import chain_mistakes
from codegen.program.passes.time_steps import time_step_mistakes
from codegen.spec.loader import LoadedSpec, load_spec

# Chooses the styles that a program will be written in.
Styles = Callable[[Program], Sequence[str]]


class Compiled(NamedTuple):
    # None for a library, or where there are errors.
    program: Program | None
    findings: list[Finding]
    # Every file read or looked for, with the bytes read.
    sources: dict[Path, bytes | None]


def compile_spec(
    spec: Path | LoadedSpec,
    *,
    modules: Iterable[str] = (),
    styles: Styles | None = None,
) -> Compiled:
    """Check all of a spec, and its shapes and budget at the default parameters."""
    program, findings, sources = lower_spec(spec, modules=modules, styles=styles)
    if program:
        findings = _in_order([*findings, *walk(program, {}).findings])
    if program is None or has_errors(findings):
        return Compiled(None, findings, sources)
    # A walk finds these mistakes by itself, so only generated code needs the checks.
    add_parameter_checks(program)
    return Compiled(program, findings, sources)


def lower_spec(
    spec: Path | LoadedSpec,
    *,
    modules: Iterable[str] = (),
    styles: Styles | None = None,
) -> Compiled:
    """Check a spec without walking it, for a caller who has other parameters."""
    loaded = spec if isinstance(spec, LoadedSpec) else load_spec(spec)
    program, findings = lower(loaded, modules)
    findings = [*loaded.findings, *findings]
    if program:
        findings += time_step_mistakes(program)
    if program and styles and "sequential" in styles(program):
        findings += _on_other_lines(chain_mistakes(program), findings)
    if program and has_errors(findings):
        # The sound parts may have shape mistakes, and one run reports them all.
        cut_entry_points(program)
        trace = walk(program, {})
        ignored = {*trace.overruns, *trace.dropped}
        errors = [
            f for f in trace.findings if f.severity == "error" and f not in ignored
        ]
        findings += _on_other_lines(errors, findings)
        program = None
    if program:
        protect_masks(program)
        guard_steps(program)
        cut_entry_points(program)
    return Compiled(program, _in_order(findings), loaded.sources)


def _on_other_lines(new: list[Finding], known: list[Finding]) -> list[Finding]:
    """Leave out what may only follow from an error on the same line."""
    lines = {f.place[:2] for f in known if f.place and f.severity == "error"}
    return [f for f in new if not (f.place and f.place[:2] in lines)]


def _in_order(findings: list[Finding]) -> list[Finding]:
    """Sort by place, and drop what an alias or an import has repeated."""
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.place or ())
