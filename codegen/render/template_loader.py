"""Loads templates, ours and a project's, and reports a project's mistakes in them."""

import traceback
from collections.abc import Iterable
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import jinja2

from codegen.findings import Finding, FindingsError, Place
from codegen.render.python.unused_imports import Module, without_unused_imports
from codegen.render.template_filters import FILTERS


class Templates:
    """Ours, but for those of the same name in the folder `overrides`."""

    def __init__(self, overrides: Path | None) -> None:
        self._overrides = overrides
        paths = sorted(overrides.rglob("*.jinja")) if overrides else []
        self._own = {str(path): path for path in paths}
        self._environment = _environment(
            overrides, *map(Path.read_bytes, paths), *paths
        )

    def load(self, modules: Iterable[str]) -> None:
        for name in ("macros.jinja", *(f"{module}.py.jinja" for module in modules)):
            self._environment.get_template(name)

    def render(self, module: str, **context: object) -> Module:
        name = f"{module}.py.jinja"
        try:
            source = self._environment.get_template(name).render(context)
            return without_unused_imports(source)
        except FindingsError:
            raise
        except Exception as error:
            if self._overrides is None:
                raise
            raise FindingsError(self._finding(error, self._overrides / name)) from error

    def _finding(self, error: Exception, template: Path) -> Finding:
        frames = traceback.extract_tb(error.__traceback__)
        places = [
            Place(self._own[frame.filename], frame.lineno or 0)
            for frame in frames
            if frame.filename in self._own
        ]
        whole = Place(template if template.exists() else template.parent)
        if isinstance(error, SyntaxError):
            message = f"the template gives no valid Python: {error.msg}"
            line = f"line {error.lineno} of its output: {(error.text or '').strip()}"
            return Finding(message, whole, notes=(line,))
        message = f"the template fails: {type(error).__name__}: {error}"
        return Finding(message, places[-1] if places else whole)


@lru_cache(maxsize=2)
def _environment(overrides: Path | None, *state: object) -> jinja2.Environment:
    """`state` tells apart the versions of `overrides` that one process sees."""
    builtin = jinja2.FileSystemLoader(str(files("codegen.templates")))
    loaders = [builtin, jinja2.PrefixLoader({"builtin": builtin})]
    if overrides:
        loaders.insert(0, jinja2.FileSystemLoader(overrides, encoding="utf-8-sig"))
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,  # Folding constants takes longer than it ever saves here.
    )
    environment.filters.update(FILTERS)
    return environment
