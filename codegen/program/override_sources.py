"""The forms in which a user gives parameters: `--set` text, a file or a dict."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from codegen import limits
from codegen.findings import Finding, FindingsError, Place
from codegen.path_errors import why_unreachable


class ParamsFile(NamedTuple):
    """A JSON or YAML file of parameters. It is read once, so that it may be a pipe."""

    path: Path
    content: bytes


Override = str | Mapping[str, Any] | ParamsFile
Overrides = Override | PathLike[str] | Iterable[Override | PathLike[str]]


def as_overrides(given: Overrides) -> list[Override]:
    """Accept one override or several, and read those that are paths."""
    is_one = isinstance(given, str | Mapping | ParamsFile | PathLike)
    items: Any = [given] if is_one else given
    return [_read(Path(one)) if isinstance(one, PathLike) else one for one in items]


def _read(path: Path) -> ParamsFile:
    try:
        with path.open("rb") as file:
            return ParamsFile(path, file.read(limits.MAX_FILE_BYTES + 1))
    except OSError as error:
        reason = why_unreachable(path) or (error.strerror or "it failed").lower()
        message = f"cannot read the parameters: {reason}"
        raise FindingsError(Finding(message, Place(path))) from None
