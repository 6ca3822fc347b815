"""The computed arguments of a layer as whole text, by which they are compared."""

from collections.abc import Iterator
from typing import Any

from codegen.catalog.tensor import UNKNOWN, Instance, WrappedBlock
from codegen.findings import format_value
from codegen.program.param_types import RecordValue


def value_text(value: Any) -> str:
    match value:
        case Instance() | WrappedBlock():
            return f"{value.name}({', '.join(_entries(value.arguments, '='))})"
        case RecordValue():
            return value_text(vars(value))
        case dict():
            return f"{{{', '.join(_entries(value, ': '))}}}"
        case list() | tuple() | range():
            return f"[{', '.join(map(value_text, value))}]"
        case None | bool():
            return format_value(value)
    return repr(value) if isinstance(value, str) else str(value)


def is_known(value: Any) -> bool:
    """Whether a value tells all about itself. A block's steps are not part of it."""
    match value:
        case Instance():
            return is_known(value.arguments)
        case dict():
            return all(map(is_known, value.values()))
        case list() | tuple():
            return all(map(is_known, value))
    return value is not UNKNOWN and not isinstance(value, WrappedBlock)


def _entries(mapping: dict[Any, Any], separator: str) -> Iterator[str]:
    for key in sorted(mapping, key=str):
        yield f"{key}{separator}{value_text(mapping[key])}"
