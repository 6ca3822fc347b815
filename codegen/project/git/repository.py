"""Runs git in one repository."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding, FindingsError

# Git sets these for a hook. They would redirect commands meant for another repository.
_HOOK_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
)


class GitError(FindingsError):
    """Git is not installed, or a command failed."""


class Repository(NamedTuple):
    # The top folder of the working tree, with links resolved.
    top: Path

    def run(
        self, *arguments: str, input: bytes = b"", highest_status: int = 0
    ) -> bytes:
        """Return a command's output. Paths in it and in `arguments` start at `top`."""
        # Some editors make git take every pathspec literally, in hooks too.
        environment = {**os.environ, "GIT_LITERAL_PATHSPECS": "0"}
        if self != current_repository():
            for name in _HOOK_VARIABLES:
                environment.pop(name, None)
        try:
            # In a linked worktree, a hook's git takes the current folder for the top.
            done = subprocess.run(
                ["git", *arguments],
                input=input,
                capture_output=True,
                cwd=self.top,
                env=environment,
            )
        except OSError as error:
            raise GitError(Finding(f"cannot run git: {error.strerror}")) from None
        if not 0 <= done.returncode <= highest_status:
            complaint = done.stderr.decode(errors="replace").strip()
            message = "cannot read the git repository"
            raise GitError(Finding(message, notes=(complaint,)))
        return done.stdout

    def records(
        self, command: str, *arguments: str, input: bytes = b"", highest_status: int = 0
    ) -> list[str]:
        """Return the items of a command that can separate them with `-z`."""
        output = self.run(
            command, "-z", *arguments, input=input, highest_status=highest_status
        )
        return os.fsdecode(output).split("\0")[:-1]

    def name(self, path: Path) -> str:
        return path.relative_to(self.top).as_posix()

    def pathspec(self, path: Path) -> str:
        """Name a path so that git reads none of its characters as a pattern."""
        return f":(literal){self.name(path)}"

    def read(self, revision: str, path: Path) -> bytes | None:
        """Return a file as a commit has it, or as it is staged if `revision` is ":0"."""
        try:
            return self.run("cat-file", "blob", f"{revision}:{self.name(path)}")
        except GitError:
            return None


def current_repository() -> Repository:
    """Return the repository of the current folder: in a hook, the one being committed."""
    here = Path.cwd()
    if top := os.environ.get("GIT_WORK_TREE"):
        return Repository(Path(os.path.realpath(top)))
    return next(_repositories_in(here, *here.parents), Repository(here))


def repositories_around(path: Path) -> Iterator[Repository]:
    """Yield the repository that holds a `tracked_path`, then those that hold that one."""
    return _repositories_in(*path.parents)


def tracked_path(path: Path) -> Path:
    """Resolve the links in a path's folders. Git tracks a last link as a link."""
    return Path(os.path.realpath(path.parent), path.name)


def _repositories_in(*folders: Path) -> Iterator[Repository]:
    return (Repository(folder) for folder in folders if (folder / ".git").exists())
