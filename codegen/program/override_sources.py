"""The forms in which a user gives parameters: `--set` text, a file or a dict."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from codegen import limits
from codegen.findings import Finding, FindingsError, Place, format_value, quote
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
    items: Any = [given] if is_one or hasattr(given, "model_dump") else given
    return [*map(_as_override, items)]


def plain_data(value: Any, *keys: object) -> Any:
    """Return a caller's data in Python's own types, from NumPy's and Pydantic's too."""
    if len(keys) > limits.MAX_VALUE_DEPTH:
        raise FindingsError(
            Finding(f"the data nests over {limits.MAX_VALUE_DEPTH} deep")
        )
    for method in ("tolist", "model_dump"):
        if hasattr(value, method):
            value = getattr(value, method)()
    match value:
        case None | int() | float() | str():
            return value
        case Mapping():
            return {
                str(key): plain_data(item, *keys, key) for key, item in value.items()
            }
        case list() | tuple() | range():
            return [plain_data(item, *keys, index) for index, item in enumerate(value)]
    where = quote(".".join(map(str, keys))) if keys else "the value"
    message = f"{where} is of type {type(value).__name__}, which a spec cannot hold"
    help = "use numbers, text, lists and dicts; a Keras object is its name, or a dict such as {'L2': 0.01}"
    raise FindingsError(Finding(message, help=help))


def _as_override(given: Any) -> Override:
    if isinstance(given, str | ParamsFile):
        return given
    if isinstance(given, PathLike):
        return _read(Path(given))
    if isinstance(data := plain_data(given), dict):
        return data
    message = f"expected a dict of parameters, got {format_value(data)}"
    raise FindingsError(Finding(message))


def _read(path: Path) -> ParamsFile:
    try:
        with path.open("rb") as file:
            return ParamsFile(path, file.read(limits.MAX_FILE_BYTES + 1))
    except OSError as error:
        reason = why_unreachable(path) or (error.strerror or "it failed").lower()
        message = f"cannot read the parameters: {reason}"
        raise FindingsError(Finding(message, Place(path))) from None
