"""`diff`: what an edit does to the models."""

from collections.abc import Iterable
from pathlib import Path

from codegen.api.arguments import as_paths
from codegen.diff.models import Diff
from codegen.diff.specs import Side, compare_specs, require_parameters
from codegen.findings import Finding, FindingsError
from codegen.program.override_sources import Overrides, as_overrides
from codegen.project.discovery import find_specs, no_specs_error
from codegen.project.models import library_error
from codegen.project.paths import AnyPath, absolute
from codegen.project.settings import settings_for
from codegen.spec.loader import load_spec


def diff(
    *specs: AnyPath | Iterable[AnyPath],
    base: str | None = None,
    overrides: Overrides = (),
) -> Diff:
    """Compare two specs or two folders, or with `base`, specs with that git revision.

    A spec's mistakes are among the result's `findings`. A missing path or revision
    raises `FindingsError`.

    Args:
        specs: The old one and the new one. With `base`: any files or folders, by default
            the project's.
        base: A commit, a branch or a tag.
        overrides: The parameters at which to compare layers, costs and weights.
    """
    paths = [path for each in specs for path in as_paths(each)]
    given = as_overrides(overrides)
    if base is not None:
        from codegen.diff.history import diff_with_revision

        return diff_with_revision(base, paths, settings_for(paths, None), given)
    if len(paths) != 2 or paths[0].is_dir() != paths[1].is_dir():
        help = "or compare with a git revision, as `--base HEAD` does"
        raise FindingsError(Finding("name two spec files, or two folders", help=help))
    old, new = map(_side, paths)
    require_parameters(given, [*old.specs.values(), *new.specs.values()])
    return compare_specs(old, new, given, names_count=paths[0].is_dir())


def _side(path: Path) -> Side:
    settings = settings_for([path], None)
    specs = {
        spec.relative_to(absolute(path)): load_spec(spec)
        for spec in find_specs([path], settings)
    }
    if not specs:
        raise FindingsError(no_specs_error(path))
    loaded = specs.get(Path())
    if loaded and loaded.spec and loaded.spec.layers is None and not loaded.findings:
        raise FindingsError(library_error(path))
    return Side(specs, settings.modules)
