"""One version of a spec, and the model that it describes."""

from collections.abc import Iterable
from dataclasses import dataclass

from codegen.findings import FindingsError
from codegen.program.compiler import lower_spec
from codegen.program.interpret.trace import Trace
from codegen.program.interpret.walk import walk
from codegen.program.nodes import Program
from codegen.program.override_sources import Overrides
from codegen.program.overrides import parse_overrides
from codegen.report.totals import model_errors
from codegen.spec.loader import LoadedSpec
from codegen.spec.models import Spec


@dataclass(eq=False, slots=True)
class Version:
    spec: Spec
    program: Program
    trace: Trace
    # The text of its own file.
    source: bytes


def version_of(
    loaded: LoadedSpec, modules: Iterable[str], overrides: Overrides = ()
) -> Version | None:
    """Return None for a library. Raises `FindingsError` for any error but a broken budget."""
    program, findings, _ = lower_spec(loaded, modules=modules)
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise FindingsError(*errors)
    if not (program and loaded.spec):
        return None
    trace = walk(program, parse_overrides(program, overrides, skip_unknown=True))
    if errors := model_errors(trace):
        raise FindingsError(*errors)
    return Version(loaded.spec, program, trace, loaded.sources.get(loaded.path) or b"")
