"""Tells what a merge did to a generated file from what a person did to it.

A merge spoils the checksum, so the merge is repeated from the versions that git has.
"""

import re
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from codegen.project.git.repository import (
    GitError,
    Repository,
    repositories_around,
    tracked_path,
)
from codegen.project.output.header import as_text, is_edited, read_header
from codegen.project.signals import signals_deferred

_MARKER = re.compile(r"(?m)^([<|=>])\1{6,}(?: .*)?\n")
# `git merge-file` exits with the number of conflicts, up to this.
_MAX_CONFLICTS = 127


class Versions(NamedTuple):
    """The versions of a file, or of one part of it, in a three-way merge."""

    ours: str
    # None for a conflict that does not show it.
    base: str | None
    theirs: str


class Merge(NamedTuple):
    versions: Versions
    # With conflict markers.
    result: str


def has_conflict(text: str) -> bool:
    return any(part.ours != part.theirs for part in _parts(text))


def is_plain_merge(path: Path, text: str) -> bool:
    """Tell whether a file is a merge of unedited generated files, and nothing more."""
    if not any(map(is_edited, filter(None, sides(text)))):
        return True
    if not (merge := repeat_merge(path)):
        return False
    parts, versions = _parts(merge.result), merge.versions
    ours, _, theirs = sides(text)
    known_lines = set("\n".join(filter(None, versions)).split("\n"))
    base_lines = "".join(part.base or "" for part in _parts(text)).split("\n")
    return (
        _is_resolution(ours, parts)
        and _is_resolution(theirs, parts)
        and known_lines.issuperset(base_lines)
    )


def repeat_merge(path: Path) -> Merge | None:
    """Repeat a file's last merge. Returns None if there is none, or it merged an edit."""
    path = tracked_path(path)
    if not (repository := next(repositories_around(path), None)):
        return None
    with suppress(GitError):
        base, ours, theirs = map(as_text, _merged_contents(repository, path))
        if not (is_edited(ours) or is_edited(theirs)):
            versions = Versions(ours, base, theirs)
            result = _recorded_result(repository, path, versions)
            return Merge(versions, result or _merge(repository, versions))
    return None


def sides(text: str) -> Versions:
    """Return the texts that taking one side of every conflict gives."""
    ours, base, theirs = zip(*_parts(text), strict=True)
    whole_base = None if None in base else "".join(base)
    return Versions("".join(ours), whole_base, "".join(theirs))


def _parts(text: str) -> list[Versions]:
    """Split a text into its conflicts and the stretches between them."""
    first, *rest = _MARKER.split(text)
    signs, stretches = "".join(rest[::2]), iter(rest[1::2])
    if not re.fullmatch(r"(<\|?=>)*", signs):
        return [Versions(text, text, text)]
    parts = [Versions(first, first, first)]
    for has_base in re.findall(r"<(\|?)=>", signs):
        ours, base = next(stretches), next(stretches) if has_base else None
        theirs, after = next(stretches), next(stretches)
        parts += [Versions(ours, base, theirs), Versions(after, after, after)]
    return parts


def _is_resolution(text: str, parts: list[Versions]) -> bool:
    """Tell whether taking either side of each part can give a text."""
    ends = {0}
    for part in parts:
        ends = {
            end + len(side)
            for end in ends
            for side in (part.ours, part.theirs)
            if text.startswith(side, end)
        }
    return len(text) in ends


def _merged_contents(repository: Repository, path: Path) -> list[bytes]:
    """Return the base, ours and theirs of a file's last merge. A missing one is empty."""
    only_file = ("--", repository.pathspec(path))
    # The index keeps the three versions during a conflict, and after `git add`.
    for option in ("--unmerged", "--resolve-undo"):
        if lines := repository.records("ls-files", option, *only_file):
            fields = (line.partition("\t")[0].split() for line in lines)
            contents = {
                stage: repository.run("cat-file", "blob", object_id)
                for _, object_id, stage in fields
            }
            return [contents.get(stage, b"") for stage in "123"]
    commits = repository.run("rev-list", "-1", "HEAD", *only_file).decode().split()
    parents = [f"{commit}^{number}" for commit in commits for number in (1, 2)]
    # This fails unless the file's last commit is a merge.
    base = repository.run("merge-base", *parents).decode().strip()
    return [repository.read(commit, path) or b"" for commit in (base, *parents)]


def _recorded_result(repository: Repository, path: Path, versions: Versions) -> str:
    """Return the text that git wrote for this merge, if it still has it.

    `git merge-file` may align the lines differently, which would look like an edit.
    """
    result = as_text(repository.read("AUTO_MERGE", path) or b"")
    ours, _, theirs = sides(result)
    pairs = ((ours, versions.ours), (theirs, versions.theirs))
    is_this_merge = all(read_header(one) == read_header(other) for one, other in pairs)
    return result if is_this_merge else ""


def _merge(repository: Repository, versions: Versions) -> str:
    with signals_deferred(), TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in Versions._fields]
        for file, text in zip(files, versions, strict=True):
            file.write_bytes((text or "").encode(errors="surrogateescape"))
        command = ("merge-file", "--stdout", *map(str, files))
        return as_text(repository.run(*command, highest_status=_MAX_CONFLICTS))
