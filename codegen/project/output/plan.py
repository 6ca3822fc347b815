"""Compares the output folder with what the specs generate. It writes nothing."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding, FindingsError, Place
from codegen.path_errors import why_unreachable
from codegen.project.atomic_files import is_leftover
from codegen.project.builds.builder import Build, Builder
from codegen.project.output.changes import Change
from codegen.project.output.header import as_text, is_edited, labelled_spec, read_header
from codegen.project.output.missing_specs import classify_missing
from codegen.project.paths import read_file, shown

# A package's Python files by name. None stands for a link, a folder or an unreadable file.
_Package = dict[str, str | None]


class OutputPlan(NamedTuple):
    builds: list[Build]
    # Includes the changes that would lose an edit.
    changes: list[Change]
    findings: list[Finding]
    # The temporary files of killed runs.
    leftovers: list[Path]
    # The generated files of specs outside this run, each with its spec's label.
    others: dict[Path, str]
    # The specs that are not checked out. Their packages are kept.
    absent_specs: set[Path]


def make_plan(
    builder: Builder,
    specs: Sequence[Path],
    scope: Sequence[Path],
    *,
    keep_edits: bool,
    is_committed: Callable[[Path], bool] | None = None,
) -> OutputPlan:
    """Plan the changes for `specs`, and for specs that are gone from `scope`.

    With `keep_edits`, a package that would lose an edit is not otherwise changed.
    A missing spec that `is_committed` does not count as deleted.
    """
    if reason := why_unreachable(builder.settings.output):
        message = f"cannot use this output folder: {reason}"
        raise FindingsError(Finding(message, Place(builder.settings.output)))
    builds = builder.build(specs)
    planner = _Planner(builder, builds, scope, is_committed)
    updates = list(planner.updates(keep_edits))
    # Removals go first: `Net` and `net` are one folder on some disks.
    changes = [*planner.removals(), *updates]
    return OutputPlan(
        builds,
        changes,
        planner.findings,
        planner.leftovers,
        planner.others(),
        planner.missing.not_checked_out,
    )


class _Planner:
    def __init__(
        self,
        builder: Builder,
        builds: list[Build],
        scope: Sequence[Path],
        is_committed: Callable[[Path], bool] | None,
    ) -> None:
        self.scope = scope
        self.builder, self.settings, self.builds = builder, builder.settings, builds
        self.findings = [finding for build in builds for finding in build.findings]
        self.leftovers: list[Path] = []
        self.disk = _read_packages(self.settings.output, self.leftovers)
        self.owners = {name: _owners(name, files) for name, files in self.disk.items()}
        self.folders: dict[str, list[str]] = {}
        for name in self.disk:
            self.folders.setdefault(name.casefold(), []).append(name)
        # The specs that were built without errors. Their earlier output may be removed.
        self.done = {b.label for b in builds if not (b.name or b.failed)}
        self.labels = {label for one in self.owners.values() for label in one.values()}
        others = self.labels - {build.label for build in builds}
        specs = filter(None, (labelled_spec(label, self.settings) for label in others))
        self.missing = classify_missing(specs, self.settings, is_committed)
        self.findings.extend(self.missing.findings(scope))

    def updates(self, keep_edits: bool) -> Iterator[Change]:
        """Yield the changes to the packages that the specs give."""
        for name, build in self._without_clashes():
            if obstacles := list(self._obstacles(name, build)):
                self.findings.extend(obstacles)
                continue
            changes = list(self._changes(name, build.files, lambda _: True))
            if keep_edits and any(change.edited and change.new for change in changes):
                yield from (change for change in changes if change.edited)
            else:
                self.done.add(build.label)
                yield from changes

    def removals(self) -> Iterator[Change]:
        """Yield the removal of the packages that no spec gives any more."""
        # A failed spec with no output may be a missing one, renamed: keep that package.
        known = self.done | self.labels
        is_settled = all(build.label in known for build in self.builds)

        def may_remove(label: str) -> bool:
            if label in self.done:
                return True
            spec = labelled_spec(label, self.settings)
            if is_settled and spec and any(map(spec.is_relative_to, self.scope)):
                return spec in self.missing.deleted
            return False

        for name in sorted(self.disk.keys() - {build.name for build in self.builds}):
            yield from self._changes(name, {}, may_remove)

    def others(self) -> dict[Path, str]:
        labels = {build.label for build in self.builds}
        return {
            self.settings.package_folder(name) / file: label
            for name, owners in self.owners.items()
            for file, label in owners.items()
            if label not in labels
        }

    def _without_clashes(self) -> Iterator[tuple[str, Build]]:
        """Yield the builds whose package no other spec claims, with its name."""
        claims: dict[str, list[tuple[str, Build]]] = {}
        for build in self.builds:
            if build.name:
                claims.setdefault(build.name.casefold(), []).append((build.name, build))
        for (name, first), *others in claims.values():
            self.findings.extend(_clash(other, first) for _, other in others)
            if not others:
                if owner := self._other_owner(name, first):
                    self.findings.append(_clash(first, owner))
                else:
                    yield name, first

    def _other_owner(self, name: str, build: Build) -> Build | None:
        """Return another spec that generated this package, and may still do so."""
        for folder in self.folders.get(name.casefold(), ()):
            for label in sorted(set(self.owners[folder].values()) - {build.label}):
                spec = labelled_spec(label, self.settings)
                if not spec or spec in self.missing.deleted:
                    continue
                if not _is_same(spec, build.spec):
                    (owner,) = self.builder.build([spec])
                    if owner.failed or (owner.name or "").casefold() == name.casefold():
                        return owner
        return None

    def _obstacles(self, name: str, build: Build) -> Iterator[Finding]:
        """Report the user's own files and links that the package would replace."""
        folder = self.settings.package_folder(name)
        if name not in self.disk:
            if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
                yield _in_the_way(folder, build)
            return
        for file, wanted in build.files.items():
            text = self.disk[name].get(file, wanted)
            if text != wanted and not (text and read_header(text)):
                yield _in_the_way(folder / file, build)

    def _changes(
        self, name: str, files: dict[str, str], may_remove: Callable[[str], bool]
    ) -> Iterator[Change]:
        """Yield the changes that turn a package into `files`.

        Another generated file is removed if `may_remove` holds for its spec's label.
        """
        present = self.disk.get(name, {})
        owners = self.owners.get(name, {})
        gone = (f for f, spec in owners.items() if f not in files and may_remove(spec))
        for file in sorted([*files, *gone]):
            old, new = present.get(file), files.get(file)
            if old != new:
                path = self.settings.package_folder(name) / file
                edited = old is not None and _holds_edit(path, old, new)
                yield Change(path, old, new, edited)


def _holds_edit(path: Path, text: str, wanted: str | None) -> bool:
    if not is_edited(text, wanted):
        return False
    from codegen.project.output.merges import is_plain_merge  # It may run git.

    return not is_plain_merge(path, text)


def _read_packages(output: Path, leftovers: list[Path]) -> dict[str, _Package]:
    """Read the Python files of each folder that could be a package. Follow no link."""
    packages: dict[str, _Package] = {}
    for folder in _entries(output):
        name = os.fsencode(folder.name).decode(errors="replace")
        if name.isidentifier() and folder.is_dir(follow_symlinks=False):
            files = packages[name] = {}
            for entry in _entries(folder.path):
                if is_leftover(entry.name):
                    leftovers.append(Path(entry.path))
                elif entry.name.endswith(".py"):
                    files[entry.name] = None
                    with suppress(PermissionError):
                        content = None if entry.is_symlink() else read_file(entry.path)
                        files[entry.name] = (
                            None if content is None else as_text(content)
                        )
    return packages


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except (FileNotFoundError, PermissionError):
        return []


def _owners(name: str, files: _Package) -> dict[str, str]:
    """Return the spec's label for each generated file, leaving out copies."""
    return {
        file: header.spec
        for file, text in files.items()
        if (header := read_header(text or "")) and header.file == f"{name}/{file}"
    }


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except (OSError, ValueError):
        return False


def _clash(build: Build, other: Build) -> Finding:
    if other.failed:
        message = f"the package `{build.name}` was generated from {shown(other.spec)}"
    else:
        aside = "" if other.name == build.name else ", ignoring letter case"
        message = (
            f"this spec and {shown(other.spec)} are both named `{build.name}`{aside}"
        )
    return Finding(message, Place(build.spec), "give one of them another `name`")


def _in_the_way(path: Path, build: Build) -> Finding:
    if path.is_symlink():
        what = "is a link"
    elif not os.access(path, os.R_OK):
        what = "cannot be read"
    else:
        what = "was not written by keras-codegen"
    return Finding(
        f"this {what}, and the output of {shown(build.spec)} would replace it",
        Place(path),
        "move it away, or give the spec another `name`",
    )
