"""Pairs the specs of two sides, and compares the models of each pair."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from codegen.diff.fingerprint import fingerprint
from codegen.diff.models import Diff, alone, compare
from codegen.diff.versions import Version, version_of
from codegen.findings import Finding, FindingsError, Place
from codegen.program.override_sources import Overrides
from codegen.project.paths import shown
from codegen.spec.loader import LoadedSpec


class Side(NamedTuple):
    # Under a key that the other side's version of the same file has too.
    specs: Mapping[Path, LoadedSpec]
    modules: Iterable[str]
    # The git revision that the files are from, if they are not those on disk.
    revision: str | None = None


def compare_specs(
    old: Side, new: Side, overrides: Overrides, *, names_count: bool = True
) -> Diff:
    """With `names_count`, another name for the package is a change too."""
    findings: list[Finding] = []
    before: dict[Path, Version] = {}
    after: dict[Path, Version] = {}
    broken, warnings = set(), {}
    for side, versions in (old, before), (new, after):
        for key, loaded in side.specs.items():
            try:
                if version := version_of(loaded, side.modules, overrides):
                    versions[key] = version
            except FindingsError as error:
                if side.revision:
                    warnings[key] = _was_broken(loaded, side.revision, error)
                else:
                    place = Place(loaded.path)  # A `--set` has none of its own.
                    findings += (
                        f._replace(place=f.place or place) for f in error.findings
                    )
                    broken.add(key)
    for key in broken:
        before.pop(key, None)
        after.pop(key, None)
    findings += (warnings[key] for key in warnings if key not in broken)
    models = []
    for earlier, later in _pairs(before, after):
        if earlier and later:
            models.append(compare(earlier, later, names_count=names_count))
        elif version := later or earlier:
            models.append(alone(version, "added" if later else "removed"))
    changed = sorted(filter(None, models), key=lambda model: model.spec)
    findings += (warning for model in changed for warning in model.warnings)
    return Diff(tuple(changed), tuple(dict.fromkeys(findings)))


def _was_broken(loaded: LoadedSpec, revision: str, error: FindingsError) -> Finding:
    """The past cannot be mended, and its lines are not those on disk."""
    notes = tuple(
        f"{shown(place.path)}:{place.line}: {message}" if place else message
        for message, place, *_ in error.findings[:3]
    )
    message = f"this spec has errors at {revision}, so that version is left out"
    return Finding(message, Place(loaded.path), None, notes, "warning")


def _pairs(
    before: dict[Path, Version], after: dict[Path, Version]
) -> Iterator[tuple[Version | None, Version | None]]:
    """Pair by file, and then a file that was moved or renamed by its model."""
    yield from ((before[key], after[key]) for key in after if key in before)
    old = [version for key, version in before.items() if key not in after]
    new = [version for key, version in after.items() if key not in before]
    identities: list[Callable[[Version], Hashable]] = [
        lambda version: version.program.name,
        lambda version: fingerprint(version.program),
    ]
    for identity in identities:
        waiting = {identity(version): version for version in old}
        unpaired = []
        for version in new:
            if waiting and (earlier := waiting.pop(identity(version), None)):
                old.remove(earlier)
                yield earlier, version
            else:
                unpaired.append(version)
        new = unpaired
    yield from ((version, None) for version in old)
    yield from ((None, version) for version in new)
