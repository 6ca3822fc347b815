"""Compares two sets of specs, and reports those that have errors."""

from collections.abc import Container, Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from codegen.diff.models import Diff, alone, compare
from codegen.diff.renames import paired_versions
from codegen.diff.versions import Version, version_of
from codegen.findings import Finding, FindingsError, Place, nearest_or_all, quote
from codegen.program.override_sources import Override, Overrides
from codegen.program.overrides import overridden_names
from codegen.project.paths import shown
from codegen.spec.loader import LoadedSpec


class Side(NamedTuple):
    # Under a key that the other side's version of the same file has too.
    specs: Mapping[Path, LoadedSpec]
    modules: Iterable[str]
    # The git revision that the files are from, if they are not those on disk.
    revision: str | None = None
    # The specs that were not asked for, but may be one that was, under another path.
    spare: Container[Path] = ()


def compare_specs(
    old: Side, new: Side, overrides: Overrides, *, names_count: bool = True
) -> Diff:
    """With `names_count`, another name for the package is a change too."""
    errors: list[Finding] = []
    before: dict[Path, Version] = {}
    after: dict[Path, Version] = {}
    broken: set[Path] = set()
    warnings: dict[Path, Finding] = {}
    asked_for: set[Version] = set()
    for side, versions in (old, before), (new, after):
        for key, loaded in side.specs.items():
            try:
                if version := version_of(loaded, side.modules, overrides):
                    versions[key] = version
                    if key not in side.spare:
                        asked_for.add(version)
            except FindingsError as error:
                if key in side.spare:
                    continue
                if side.revision and not (
                    overrides and _is_valid_at_defaults(loaded, side)
                ):
                    warnings[key] = _was_broken(loaded, side.revision, error)
                else:
                    errors += (_placed(each, loaded, side) for each in error.findings)
                    broken.add(key)
    for key in broken:
        before.pop(key, None)
        after.pop(key, None)
    models = []
    for earlier, later in paired_versions(before, after):
        if asked_for.isdisjoint((earlier, later)):
            continue
        if earlier and later:
            models.append(compare(earlier, later, names_count=names_count))
        elif version := later or earlier:
            models.append(alone(version, "added" if later else "removed"))
    changed = sorted(filter(None, models), key=lambda model: model.spec)
    findings = [*errors, *(warnings[key] for key in warnings if key not in broken)]
    findings += (warning for model in changed for warning in model.warnings)
    return Diff(tuple(changed), tuple(dict.fromkeys(findings)))


def require_parameters(
    overrides: Iterable[Override], specs: Iterable[LoadedSpec]
) -> None:
    """Each model takes the overrides that it has parameters for. Refuse one that none has."""
    if not (names := overridden_names(overrides)):
        return
    specs = [*specs]
    known = sorted({name for each in specs if each.spec for name in each.spec.params})
    if unknown := sorted(names.difference(known)):
        raise FindingsError(
            *(finding for each in specs if not each.spec for finding in each.findings),
            *(
                Finding(
                    f"no model has a parameter {quote(name)}",
                    help=nearest_or_all(name, known, "there are"),
                )
                for name in unknown
            ),
        )


def _is_valid_at_defaults(loaded: LoadedSpec, side: Side) -> bool:
    try:
        version_of(loaded, side.modules)
    except FindingsError:
        return False
    return True


def _placed(error: Finding, loaded: LoadedSpec, side: Side) -> Finding:
    """A `--set` has no place of its own, and a revision's lines are not those on disk."""
    if side.revision:
        message = f"at {side.revision}, with these parameters: {error.message}"
        return Finding(message, Place(loaded.path), error.help)
    return error._replace(place=error.place or Place(loaded.path))


def _was_broken(loaded: LoadedSpec, revision: str, error: FindingsError) -> Finding:
    """The past cannot be mended, and its lines are not those on disk."""
    notes = tuple(
        f"{shown(place.path)}:{place.line}: {message}" if place else message
        for message, place, *_ in error.findings[:3]
    )
    message = f"this spec has errors at {revision}, so that version is left out"
    return Finding(message, Place(loaded.path), None, notes, "warning")
