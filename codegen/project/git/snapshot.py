"""The files that git records, in an index or in a commit."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from codegen.project.git.repository import (
    GitError,
    Repository,
    repositories_around,
    tracked_path,
)

_LINK_MODE = "120000"
_SUBMODULE_MODE = "160000"


class Entry(NamedTuple):
    mode: str
    object_id: str
    # Whether git does not expect the file on disk, as in a sparse checkout.
    is_skipped: bool = False
    is_assumed_unchanged: bool = False

    @property
    def is_link(self) -> bool:
        return self.mode == _LINK_MODE

    @property
    def is_submodule(self) -> bool:
        return self.mode == _SUBMODULE_MODE


class Snapshot:
    """A repository's index, or one of its commits. All paths are `tracked_path`s."""

    def __init__(self, repository: Repository, commit: str | None = None) -> None:
        self.repository = repository
        self.entries: dict[str, Entry] = {}
        self._submodules: dict[Path, Snapshot | None] = {}
        if commit:
            for line in repository.records("ls-tree", "-r", commit):
                fields, _, name = line.partition("\t")
                mode, _, object_id = fields.split()
                self.entries[name] = Entry(mode, object_id)
        else:
            for line in repository.records("ls-files", "--stage", "-v"):
                fields, _, name = line.partition("\t")
                tag, mode, object_id, _ = fields.split()
                self.entries[name] = Entry(mode, object_id, tag in "Ss", tag.islower())

    @cached_property
    def is_sparse(self) -> bool:
        setting = ("config", "--type=bool", "core.sparseCheckout")
        return self.repository.run(*setting, highest_status=1).strip() == b"true"

    @cached_property
    def _submodule_names(self) -> list[str]:
        return [name for name, entry in self.entries.items() if entry.is_submodule]

    def entry(self, path: Path) -> Entry | None:
        if not path.is_relative_to(self.repository.top):
            return None
        return self.entries.get(self.repository.name(path))

    def has(self, path: Path) -> bool:
        """Tell whether a clone has a file. An unreadable submodule is assumed to."""
        holder = self.holder(path)
        return holder is None or holder.entry(path) is not None

    def files_in(self, path: Path) -> Iterator[Path]:
        """Yield the files at or below a path. A submodule below it counts as one file."""
        holder = self.holder(path)
        if holder and path.is_relative_to(top := holder.repository.top):
            start = "" if path == top else f"{holder.repository.name(path)}/"
            names = (name for name in holder.entries if f"{name}/".startswith(start))
            yield from (top / name for name in names)

    def submodule_of(self, path: Path) -> Path | None:
        folders = (self.repository.top / name for name in self._submodule_names)
        return next(filter(path.is_relative_to, folders), None)

    def modified(self, paths: Iterable[Path]) -> Iterator[Path]:
        """Yield the recorded files that are different on disk, or are gone from it."""
        groups: dict[Snapshot, dict[Path, str]] = {}
        for path in paths:
            holder = self.holder(path)
            if holder and (entry := holder.entry(path)) and not entry.is_link:
                if path.is_file():
                    groups.setdefault(holder, {})[path] = entry.object_id
                elif not entry.is_submodule:
                    yield path
        for holder, recorded in groups.items():
            # `git diff` would overlook a file that is marked as unchanged. A file that
            # was committed before `core.autocrlf` was set matches only unfiltered.
            filtered = holder._mismatches(recorded)
            yield from holder._mismatches(filtered, "--no-filters")

    def ignored(self, paths: Iterable[Path]) -> set[Path]:
        """Return the paths that match an ignore rule, outside submodules."""
        top = self.repository.top
        names = b"".join(
            b"./%b\0" % os.fsencode(self.repository.name(path))
            for path in paths
            if path.is_relative_to(top) and not self.submodule_of(path)
        )
        if not names:
            return set()
        matches = self.repository.records(
            "check-ignore", "--no-index", "--stdin", input=names, highest_status=1
        )
        return {top / name for name in matches}

    def leaves_out(self, path: Path) -> bool:
        """Tell whether a path is missing from disk because it is not checked out."""
        if submodule := self.submodule_of(path):
            return not self._is_checked_out(submodule)
        nearby = (path, *path.parents, *(self.files_in(path) if self.is_sparse else ()))
        return any(entry.is_skipped for entry in map(self.entry, nearby) if entry)

    def _is_checked_out(self, submodule: Path) -> bool:
        """Tell whether a submodule is at its recorded commit, or at a later one."""
        if (submodule / ".git").exists() and (entry := self.entry(submodule)):
            with suppress(GitError):
                is_ancestor = ("merge-base", "--is-ancestor", entry.object_id, "HEAD")
                Repository(submodule).run(*is_ancestor)
                return True
        return False

    def holder(self, path: Path) -> "Snapshot | None":
        """Return the snapshot that would list a path, or None if it cannot be read."""
        if not (folder := self.submodule_of(path)):
            return self
        if folder not in self._submodules:
            self._submodules[folder] = None
            if (folder / ".git").exists() and (entry := self.entry(folder)):
                with suppress(GitError):  # The commit has not been fetched.
                    commit = Snapshot(Repository(folder), entry.object_id)
                    self._submodules[folder] = commit
        inner = self._submodules[folder]
        return inner and inner.holder(path)

    def _mismatches(self, recorded: dict[Path, str], *options: str) -> dict[Path, str]:
        if not recorded:
            return {}
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
        names = (self.repository.name(path).translate(escapes) for path in recorded)
        lines = os.fsencode("".join(f'"{name}"\n' for name in names))
        ids = self.repository.run("hash-object", "--stdin-paths", *options, input=lines)
        pairs = zip(recorded.items(), ids.decode().split(), strict=True)
        return {path: wanted for (path, wanted), found in pairs if found != wanted}


def not_checked_out(paths: Iterable[Path]) -> set[Path]:
    """Return the missing paths that a sparse checkout or a submodule leaves out."""
    indexes: dict[Repository, Snapshot] = {}
    found = set()
    for path in paths:
        tracked = tracked_path(path.absolute())
        with suppress(GitError):
            for repository in repositories_around(tracked):
                if repository not in indexes:
                    indexes[repository] = Snapshot(repository)
                if indexes[repository].leaves_out(tracked):
                    found.add(path)
    return found
