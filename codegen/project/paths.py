"""Reads files, and formats paths and file errors for messages."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from codegen.findings import Finding, Place
from codegen.path_errors import why_unreachable
from codegen.wording import first_few

AnyPath = str | os.PathLike[str]

_MAX_LISTED = 5


def absolute(path: AnyPath) -> Path:
    """Return the absolute path without `..`. Links are not resolved."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def shown(path: Path, start: Path | None = None) -> str:
    """Format a path relative to `start` or the current folder, if it is inside that."""
    full, folder = absolute(path), absolute(start or "")
    inside = full.is_relative_to(folder)
    return (full.relative_to(folder) if inside else path).as_posix()


def listed(paths: Iterable[Path]) -> str:
    """Name the first few paths, and count the rest."""
    return first_few(sorted(map(shown, paths)), _MAX_LISTED)


def argument(path: Path) -> str:
    """Write a path so that a command cannot take it for an option."""
    text = shown(path)
    return f"./{text}" if text.startswith("-") else text


def command_line(*words: str) -> str:
    """Quote a command so that it can be pasted into a shell."""
    import shlex

    return shlex.join(words)


def read_file(path: str | Path, limit: int = -1) -> bytes | None:
    """Return a file's bytes, or None unless it is a regular file. A pipe would block."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
            return None
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def system_finding(error: OSError, path: Path | None = None) -> Finding:
    """Turn an `OSError` into a finding at `path`, or at the error's own file."""
    if path is None and isinstance(error.filename, str | bytes | os.PathLike):
        path = Path(os.fsdecode(error.filename))
    message = error.strerror or str(error)
    if path is None:
        return Finding(message)
    return Finding(why_unreachable(path) or message, Place(path))
