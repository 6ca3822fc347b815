"""The files of an earlier commit, read without checking it out."""

import hashlib
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from codegen import limits
from codegen.findings import Finding, FindingsError, Place, quote
from codegen.project.git.repository import Repository, repositories_around
from codegen.project.git.snapshot import Entry, Snapshot
from codegen.project.paths import read_file

# The number that Linux follows, before it reports a loop.
_MOST_LINKS = 40


class Revision:
    """Paths are absolute. A file outside the repository has no history, and is read from disk."""

    def __init__(self, repository: Repository, commit: str) -> None:
        self._top = repository.top
        self._snapshot = Snapshot(repository, commit)
        self._resolve_once = cache(self._resolve)
        self.read = cache(self._read)

    @classmethod
    def named(cls, name: str, folder: Path) -> "Revision":
        """Find a revision in the repository that holds `folder`."""
        repository = next(repositories_around(folder.resolve() / ".git"), None)
        if repository is None:
            raise FindingsError(
                Finding("this is not in a git repository", Place(folder))
            )
        if commit := _commit_named(repository, name):
            return cls(repository, commit)
        help = "name one commit, branch or tag; in CI, fetch it first, as `fetch-depth: 0` does"
        raise FindingsError(Finding(f"git has no revision {quote(name)}", help=help))

    def is_unchanged(self, path: Path) -> bool:
        """Tell whether a file on disk is as it was, or is still missing."""
        now = read_file(path, limits.MAX_FILE_BYTES + 1)
        _, entry = self._entry(self._resolved(path)) or (None, None)
        if now is not None and entry and entry.object_id == _object_id(now, entry):
            return True
        return now == self.read(path)

    def is_outside(self, path: Path) -> bool:
        return not self._resolved(path).is_relative_to(self._top)

    def files_in(self, path: Path) -> Iterator[Path]:
        """Yield the files at or below a path, through links and submodules."""
        return self._files_in(path, ())

    def _files_in(self, path: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        real = self._resolved(path)
        if real in above or self.is_outside(path):
            return
        for file in self._holder(real).files_in(real):
            _, entry = self._entry(file) or (None, None)
            written = path / file.relative_to(real)
            if entry and (entry.is_link or entry.is_submodule):
                yield from self._files_in(written, (*above, real))
            else:
                yield written

    def _read(self, path: Path) -> bytes | None:
        real = self._resolved(path)
        if not real.is_relative_to(self._top):
            return read_file(real, limits.MAX_FILE_BYTES + 1)
        found = self._entry(real)
        return None if not found or found[1].is_submodule else _content(*found)

    def _holder(self, path: Path) -> Snapshot:
        if holder := self._snapshot.holder(path):
            return holder
        message = "the earlier version of this submodule is not available"
        help = "run `git submodule update --init`, and `git fetch` in the submodule"
        place = Place(self._snapshot.submodule_of(path) or path)
        raise FindingsError(Finding(message, place, help))

    def _entry(self, path: Path) -> tuple[Repository, Entry] | None:
        holder = self._holder(path)
        entry = holder.entry(path)
        return entry and (holder.repository, entry)

    def _resolved(self, path: Path) -> Path:
        return self._resolve_once(path, 0)

    def _resolve(self, path: Path, links: int) -> Path:
        """Follow the links that the commit has, which may differ from those on disk."""
        if path == path.parent:
            return path
        folder = self._resolve_once(path.parent, links)
        step = folder.parent if path.name == ".." else folder / path.name
        if not step.is_relative_to(self._top):
            return Path(os.path.realpath(step))
        found = self._entry(step)
        if found and found[1].is_link and links < _MOST_LINKS:
            return self._resolve_once(folder / os.fsdecode(_content(*found)), links + 1)
        return step


def _commit_named(repository: Repository, name: str) -> str | None:
    arguments = ("--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    found = repository.run("rev-parse", *arguments, highest_status=1).decode().strip()
    return found if found.isalnum() else None  # A range gives several.


def _content(repository: Repository, entry: Entry) -> bytes:
    return repository.run("cat-file", "blob", entry.object_id)


def _object_id(content: bytes, like: Entry) -> str:
    """Hash a file as git does, which saves asking git for each one."""
    algorithm = "sha1" if len(like.object_id) == 40 else "sha256"
    blob = b"blob %d\0%b" % (len(content), content)
    return hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest()
