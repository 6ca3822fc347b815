"""Reading files, and naming them and their troubles for people."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from codegen.findings import Finding, Place
from codegen.path_errors import why_unreachable

AnyPath = str | os.PathLike[str]

_MAX_LISTED = 5


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> tuple[Path, ...]:
    """Take one path or several."""
    return tuple(map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths))


def absolute(path: AnyPath) -> Path:
    """Return the path without `..`, and with its links as they are."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def shown(path: Path, start: Path | None = None) -> str:
    """Spell a path from the current folder, or `start`, if it lies in there."""
    full, folder = absolute(path), absolute(start or "")
    inside = full.is_relative_to(folder)
    return (full.relative_to(folder) if inside else path).as_posix()


def listed(paths: Iterable[Path]) -> str:
    """Name the first few paths, and count the rest."""
    names = sorted(map(shown, paths))
    surplus = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + f" and {surplus} more" * (surplus > 0)


def argument(path: Path) -> str:
    """Write a path so that a command cannot take it for an option."""
    text = shown(path)
    return f"./{text}" if text.startswith("-") else text


def command_line(*words: str) -> str:
    """Spell a command so that it can be pasted into a shell."""
    import shlex

    return shlex.join(words)


def read_file(path: str | Path, limit: int = -1) -> bytes | None:
    """Return a file's bytes, or None if there is no plain file: a pipe would block."""
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116
            return None
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            return file.read(limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def system_finding(error: OSError, path: Path | None = None) -> Finding:
    """Say what the operating system refused, at `path` or the file that it names."""
    if path is None and isinstance(error.filename, str | bytes | os.PathLike):
        path = Path(os.fsdecode(error.filename))
    message = error.strerror or str(error)
    if path is None:
        return Finding(message)
    return Finding(why_unreachable(path) or message, Place(path))
