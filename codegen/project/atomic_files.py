"""Writes files atomically, so that a crash or a full disk leaves none half written."""

import os
import re
import stat
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from codegen.project.signals import signals_deferred


def write_file(path: Path, content: bytes) -> None:
    """Write a file that the user named, atomically. A link is followed."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # Such as /dev/stdout, which cannot be replaced.
    else:
        path = Path(os.path.realpath(path))
        with _errors_naming(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        with replacing({path: content}):
            pass


@contextmanager
def replacing(files: Mapping[Path, bytes]) -> Iterator[None]:
    """Write temporary files, run the block, and then rename them over `files`."""
    with signals_deferred(), _replacing(files):
        yield


@contextmanager
def _replacing(files: Mapping[Path, bytes]) -> Iterator[None]:
    temporaries = {
        path: path.with_name(f".keras-codegen-{os.urandom(6).hex()}.tmp")
        for path in files
    }
    try:
        for path, temporary in temporaries.items():
            with _errors_naming(path), temporary.open("xb") as file:
                with suppress(OSError):  # A new file has the umask's mode.
                    temporary.chmod(stat.S_IMODE(path.stat().st_mode))
                file.write(files[path])
        yield
        for path, temporary in temporaries.items():
            with _errors_naming(path):
                temporary.replace(path)
    except BaseException:
        for temporary in temporaries.values():
            with suppress(OSError):
                temporary.unlink()
        raise


def is_leftover(name: str) -> bool:
    """Tell whether a name is that of a temporary file from `replacing`."""
    return name.endswith(".tmp") and bool(
        re.fullmatch(r"\.keras-codegen-[0-9a-f]{12}\.tmp", name)
    )


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for other runs to finish with a folder. The lock ends with the process.

    Where folders cannot be locked (Windows, some network drives), runs may overlap.
    Each file is still written atomically.
    """
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """Name the user's file in an error, not the temporary one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
