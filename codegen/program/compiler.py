"""From a spec file to a checked program."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding, has_errors
from codegen.program.interpret.walk import walk
from codegen.program.lowering.model import lower
from codegen.program.nodes import Program
from codegen.program.passes.guards import guard_steps
from codegen.program.passes.masks import protect_masks
from codegen.spec.loader import load_spec


class Compiled(NamedTuple):
    # None for a library, or where there are errors.
    program: Program | None
    findings: list[Finding]
    # Every file read or looked for, with the bytes read.
    sources: dict[Path, bytes | None]


def compile_spec(path: Path, *, modules: Iterable[str] = ()) -> Compiled:
    """Check all of a spec, and its shapes and budget at the default parameters."""
    program, findings, sources = lower_spec(path, modules=modules)
    if program:
        findings = _in_order([*findings, *walk(program, {}).findings])
    return Compiled(None if has_errors(findings) else program, findings, sources)


def lower_spec(path: Path, *, modules: Iterable[str] = ()) -> Compiled:
    """Check a spec, leaving the walk to a caller who has other parameters in mind."""
    loaded = load_spec(path)
    program, findings = lower(loaded, modules)
    findings = [*loaded.findings, *findings]
    if program and has_errors(findings):
        # The parts that are sound may have shape mistakes, and one run reports all.
        lines = {finding.place[:2] for finding in findings if finding.place}
        trace = walk(program, {})
        findings += [
            finding
            for finding in trace.findings
            if finding.severity == "error"
            and finding not in (*trace.overruns, *trace.dropped)
            and not (finding.place and finding.place[:2] in lines)
        ]
        program = None
    if program:
        protect_masks(program)
        for block in [*program.blocks, program.model]:
            guard_steps(block)
    return Compiled(program, _in_order(findings), loaded.sources)


def _in_order(findings: list[Finding]) -> list[Finding]:
    """Sort by place, and drop what an alias or an import has repeated."""
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.place or ())
