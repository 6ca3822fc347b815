"""Turns specs into packages for the tests of every area."""

from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

from codegen.findings import FindingsError
from codegen.program.compiler import compile_spec
from codegen.render.package import render_package
from codegen.render.styles.names import DEFAULT_STYLES
from codegen.verify.package_loader import loaded_package

ROOT = Path(__file__).parent.parent
SPECS = ROOT / "specs"


def compiled(spec, folder, modules=(), styles=None):
    """Return the program of a spec, given as a path or as YAML text."""
    if isinstance(spec, str):
        text, spec = dedent(spec), folder / "net.yaml"
        spec.write_text(text, encoding="utf-8")
    result = compile_spec(
        spec, modules=modules, styles=lambda program: styles or program.styles or ()
    )
    if result.program is None:
        raise FindingsError(*result.findings)
    return result.program


def written(spec, folder, styles=None, modules=()):
    """Write a spec's package into `folder`, without headers, and return its path."""
    program = compiled(spec, folder, modules, styles)
    package = folder / program.name
    package.mkdir(exist_ok=True)
    files = render_package(program, styles or program.styles or DEFAULT_STYLES)
    for name, source in files.items():
        (package / name).write_text(source, encoding="utf-8")
    return package


@contextmanager
def generated(spec, folder, styles=None, modules=()):
    """Yield a spec's package, imported."""
    with loaded_package(written(spec, folder, styles, modules)) as package:
        yield package
