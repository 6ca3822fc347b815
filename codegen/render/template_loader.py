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

# Modules that packages once had. `_support.py` holds what they held.
_RETIRED = ("helpers", "saving")


class Templates:
    """The built-in templates, each replaced by one of its name in `overrides`."""

    def __init__(self, overrides: Path | None) -> None:
        self._overrides = overrides
        paths = sorted(overrides.rglob("*.jinja")) if overrides else []
        self._own = {str(path): path for path in paths}
        if gone := [p for p in paths if p.name.removesuffix(".py.jinja") in _RETIRED]:
            raise FindingsError(*map(_retired_template, gone))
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
            result = without_unused_imports(source)
        except FindingsError:
            raise
        except Exception as error:
            if self._overrides is None:
                raise
            raise FindingsError(self._finding(error, self._overrides / name)) from error
        if self._overrides and (gone := result.siblings.intersection(_RETIRED)):
            message = (
                f"`{module}.py` imports `{min(gone)}`, which packages no longer have"
            )
            help = "import from `._support` instead; the changelog lists the new names"
            raise FindingsError(Finding(message, _place(self._overrides / name), help))
        return result

    def _finding(self, error: Exception, template: Path) -> Finding:
        frames = traceback.extract_tb(error.__traceback__)
        places = [
            Place(self._own[frame.filename], frame.lineno or 0)
            for frame in frames
            if frame.filename in self._own
        ]
        whole = _place(template)
        if isinstance(error, SyntaxError):
            message = f"the template gives no valid Python: {error.msg}"
            line = f"line {error.lineno} of its output: {(error.text or '').strip()}"
            return Finding(message, whole, notes=(line,))
        message = f"the template fails: {type(error).__name__}: {error}"
        return Finding(message, places[-1] if places else whole)


def _place(template: Path) -> Place:
    """Blame the folder if the template is built in, since a macro may be overridden."""
    return Place(template if template.exists() else template.parent)


def _retired_template(template: Path) -> Finding:
    return Finding(
        f"there is no template `{template.name}` to override any more",
        Place(template),
        "its successor is `_support.py.jinja`, which adds to the end of `_support.py`",
    )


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
