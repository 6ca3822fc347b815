"""Compares a project's specs with those of a git revision."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from codegen.diff.models import Diff
from codegen.diff.specs import Side, compare_specs, require_parameters
from codegen.findings import Finding, FindingsError
from codegen.program.override_sources import Override
from codegen.project.builds.builder import Builder
from codegen.project.discovery import find_specs, is_spec_name, no_specs_error
from codegen.project.git.revision import Revision
from codegen.project.git.snapshot import not_checked_out
from codegen.project.paths import absolute
from codegen.project.settings import SETTINGS_FILE, Settings, earlier_settings
from codegen.spec.loader import load_spec


def diff_with_revision(
    name: str, paths: Sequence[Path], settings: Settings, overrides: Sequence[Override]
) -> Diff:
    """`paths` are files or folders. A library among them stands for the specs that read it."""
    paths = [*map(absolute, paths)]
    revision = Revision.named(name, settings.root)
    earlier = earlier_settings(settings, revision.read(settings.root / SETTINGS_FILE))
    load, builder = cache(load_spec), Builder(settings)

    def sources(spec: Path) -> list[Path]:
        return builder.known_sources(spec) or [*load(spec).sources]

    old = set(_specs_at(revision, paths or earlier.specs, settings))
    new = _specs_on_disk(paths or settings.specs, settings)
    # The project's own `specs` may be missing in part, unless that leaves nothing.
    required = paths or ([] if old or new else settings.specs[:1])
    for path in required:
        if not (path.exists() or any(spec.is_relative_to(path) for spec in old)):
            raise FindingsError(no_specs_error(path))
    spare_old, spare_new = set[Path](), set[Path]()
    if paths:
        changed = {path for path in (*old, *new) if not revision.is_unchanged(path)}
        others = set(_specs_on_disk(settings.specs, settings)).difference(new)
        readers = [s for s in sorted(others) if not changed.isdisjoint(sources(s))]
        new += readers
        old.update(spec for spec in readers if revision.read(spec) is not None)
        # A spec may have moved to or from elsewhere in the project.
        if old != set(new):
            former = set(_specs_at(revision, earlier.specs, settings))
            spare_old = {spec for spec in former - old if not spec.exists()}
            spare_new = others - former - set(new)
    old |= spare_old
    old -= not_checked_out(spec for spec in old if not spec.exists())
    same = {s for s in new if s in old and all(map(revision.is_unchanged, sources(s)))}
    before = {spec: load_spec(spec, revision.read) for spec in sorted(old - same)}
    after = {
        spec: load(spec) for spec in (*new, *sorted(spare_new)) if spec not in same
    }
    require_parameters(overrides, chain(before.values(), map(load, new)))
    return compare_specs(
        Side(before, earlier.modules, name, spare_old),
        Side(after, settings.modules, None, spare_new),
        overrides,
    )


def shifted_since_last_commit(
    specs: Sequence[Path], settings: Settings
) -> list[Finding]:
    """Return only the warnings about default names, for the hook."""
    try:
        models = diff_with_revision("HEAD", specs, settings, []).models
    except FindingsError:  # There is no earlier version, as in the first commit.
        return []
    return [each for model in models if model.spec in specs for each in model.warnings]


def _specs_on_disk(paths: Sequence[Path], settings: Settings) -> list[Path]:
    present = [path for path in paths if path.exists() or path.is_symlink()]
    return find_specs(present, settings) if present else []


def _specs_at(
    revision: Revision, paths: Sequence[Path], settings: Settings
) -> Iterator[Path]:
    """Find the specs in a commit, as `find_specs` does on disk."""
    for path in paths:
        for file in revision.files_in(path):
            parts = file.relative_to(path).parts
            is_hidden = any(part.startswith(".") for part in parts)
            is_output = settings.output in file.parents[: len(parts) - 1]
            if not parts or (is_spec_name(file.name) and not (is_hidden or is_output)):
                yield file
        if revision.is_outside(path):
            yield from _specs_on_disk([path], settings)
