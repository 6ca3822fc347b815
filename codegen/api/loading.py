"""`load`: a spec's package as a module, without writing a file."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from textwrap import dedent
from types import ModuleType
from typing import Any, NoReturn

from codegen import limits
from codegen.api.arguments import as_names, as_styles
from codegen.findings import Finding, FindingsError, format_value, harmless
from codegen.program.compiler import compile_spec
from codegen.program.override_sources import plain_data
from codegen.project.builds.builder import chosen_styles
from codegen.project.memory_package import import_package
from codegen.project.models import require_model
from codegen.project.paths import AnyPath, read_file
from codegen.project.settings import settings_for
from codegen.render.package import render_package
from codegen.render.styles.names import STYLES
from codegen.spec.loader import LoadedSpec, load_spec
from codegen.spec.text.yaml_writer import dump_spec

# Where a spec without a file is said to be, so that its imports start at the current folder.
_NO_FILE = Path("<spec>.yaml")
_DEFAULT_NAME = "model"


def load(
    spec: AnyPath | Mapping[str, Any],
    *,
    styles: Iterable[str] = (),
    modules: Iterable[str] = (),
) -> ModuleType:
    """Return the package of a spec as it is now. This imports Keras.

    Raises `FindingsError` if the spec has errors.

    Args:
        spec: A path, YAML text or a dict.
        styles: Replace those of the spec and of the settings.
        modules: Your own packages that the spec may name, beside the `modules` setting.
    """
    loaded = _read(spec)
    settings = settings_for([] if loaded.path == _NO_FILE else [loaded.path], None)
    styles_of = partial(chosen_styles, settings, as_styles(styles))
    allowed = (*settings.modules, *as_names(modules))
    compiled = compile_spec(loaded, modules=allowed, styles=styles_of)
    try:
        program = require_model(compiled, loaded.path)
    except FindingsError as error:
        for finding in error.findings:
            error.add_note("\n".join(_context(finding, loaded)))
        raise
    for finding in compiled.findings:
        lines = [str(FindingsError(finding)), *_context(finding, loaded)]
        warnings.warn("\n".join(lines), stacklevel=2)
    files = render_package(program, styles_of(program), settings.templates)
    package = import_package(program.name, files)
    vars(package)["__getattr__"] = partial(_missing_attribute, program.name)
    return package


def _missing_attribute(package: str, name: str) -> NoReturn:
    help = f"; pass `styles=[{name!r}]` to `load`" if name in STYLES else ""
    raise AttributeError(f"the package {package!r} has no attribute {name!r}{help}")


def _read(spec: AnyPath | Mapping[str, Any]) -> LoadedSpec:
    if isinstance(spec, Mapping):
        text = dump_spec(plain_data(spec))
    elif isinstance(spec, str) and re.search(r"\n|:\s|^\s*\{", spec):
        text = dedent(spec)
    elif isinstance(spec, str | PathLike) and spec:
        return load_spec(Path(spec))
    else:
        message = (
            f"expected a spec's path, its YAML text or a dict, got {format_value(spec)}"
        )
        raise FindingsError(Finding(message))
    content = text.encode(errors="surrogatepass")

    def read(path: Path) -> bytes | None:
        return (
            content if path == _NO_FILE else read_file(path, limits.MAX_FILE_BYTES + 1)
        )

    loaded = load_spec(_NO_FILE, read)
    is_named = loaded.spec and loaded.spec.name
    return loaded if is_named else loaded._replace(name=_DEFAULT_NAME)


def _context(finding: Finding, loaded: LoadedSpec) -> Iterator[str]:
    """Yield what a command would print below a finding's first line."""
    if (place := finding.place) and place.line:
        lines = (loaded.sources.get(place.path) or b"").splitlines()
        for line in lines[place.line - 1 : place.line]:
            yield f"{place.line:>5} | {harmless(line.decode(errors='replace'))}"
    yield from (f"  note: {note}" for note in finding.notes)
    if finding.help:
        yield f"  help: {finding.help}"
