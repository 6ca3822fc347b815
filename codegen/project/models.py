"""Reads the one model that a command is about."""

from pathlib import Path

from codegen.findings import Finding, FindingsError, Place, has_errors
from codegen.program.compiler import Compiled, lower_spec
from codegen.program.nodes import Program
from codegen.project.settings import settings_for


def model_program(spec: Path) -> tuple[Program, list[Finding]]:
    """Return a spec's program, not yet walked, and its warnings. Raises `FindingsError`."""
    compiled = lower_spec(spec, modules=settings_for([spec], None).modules)
    return require_model(compiled, spec), compiled.findings


def require_model(compiled: Compiled, spec: Path) -> Program:
    if has_errors(compiled.findings):
        raise FindingsError(*compiled.findings)
    if compiled.program is None:
        raise FindingsError(library_error(spec))
    return compiled.program


def library_error(spec: Path) -> Finding:
    message = "this file has no `layers`, so it is a library and no model"
    return Finding(message, Place(spec), "name a spec that imports it")
