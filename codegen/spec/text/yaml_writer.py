"""Writes a spec's data as YAML that is laid out as a person would."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from codegen.spec.text.scalars import NUMBER, WORDS

WIDTH = 100

# YAML 1.1, which many editors and tools read, does not read these as text.
_OLD_MEANINGS = re.compile(r"(?i:yes|no|on|off)|<<|=|[-+.]?\d[-+\d_:.a-fxTZ ]*")
_NOT_PLAIN = re.compile(
    r"""^[\s,\[\]{}#&*!|>'"%@`?:]|^-(\s|$)|^(---|\.\.\.)|[\s:]$|: | #"""
)
_NOT_PLAIN_IN_BRACKETS = re.compile(r"[,\[\]{}?:]")
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


@dataclass(frozen=True, slots=True)
class Commented:
    """A step, or the whole spec, with a comment on the lines above it."""

    value: Any
    comment: str


class _Role(Enum):
    """What a list or a mapping is in the spec. Only a `VALUE` goes on one line when it fits."""

    SPEC = auto()  # Also a block.
    BLOCKS = auto()
    LISTING = auto()
    STEPS = auto()
    STEP = auto()
    VALUE = auto()


_LISTINGS = ("types", "params", "inputs", "weights", "compile")
_STEP_LISTS = ("layers", "rebind", "then", "else", "do", "replace", "before", "after")


def dump_spec(data: dict[str, Any] | Commented) -> str:
    """Return YAML that reads back as `data`, with tuples as lists and keys as text."""
    lines = list(_comment(data, ""))
    sections = [
        list(_entry(key, value, "", "", _role_of(key, _Role.SPEC, is_top=True)))
        for key, value in _bare(data).items()
    ]
    for before, section in zip([None, *sections], sections, strict=False):
        if before and len(before) + len(section) > 2:
            lines.append("")
        lines += section
    return "\n".join(lines or ["{}"]) + "\n"


def dump_inline(step: Any) -> str:
    """Return a step on one line, without the steps inside it."""
    if not isinstance(step, dict):
        return _flow(step)
    return ", ".join(
        _flow(key) if value is None else f"{_flow(key)}: {_flow(value)}"
        for key, value in step.items()
        if key not in _STEP_LISTS
    )


def _role_of(key: str, parent: _Role, *, is_top: bool = False) -> _Role:
    if parent is _Role.BLOCKS:
        return _Role.SPEC
    if parent in (_Role.SPEC, _Role.STEP) and key in _STEP_LISTS:
        return _Role.STEPS
    if is_top and key == "blocks":
        return _Role.BLOCKS
    return _Role.LISTING if is_top and key in _LISTINGS else _Role.VALUE


def _entry(key: Any, value: Any, lead: str, indent: str, role: _Role) -> Iterator[str]:
    """Yield `key: value`, which starts after `lead` and continues at `indent`."""
    yield from _comment(value, indent)
    value, head = _bare(value), f"{lead}{_text(str(key))}:"
    line = _one_line(head, value, role)
    if line:
        yield line
    elif isinstance(value, dict):
        yield head
        yield from _mapping(value, indent + "  ", indent + "  ", role)
    elif role is _Role.VALUE and not any(map(_is_collection, value)):
        yield from _wrapped(head, value, indent)
    else:
        yield head
        yield from _sequence(value, indent + "  ", role)


def _one_line(head: str, value: Any, role: _Role) -> str | None:
    if not _is_collection(value):
        return f"{head} {_scalar(value)}"
    if value and role is not _Role.VALUE:
        return None
    line = f"{head} {_flow(value)}"
    return line if len(line) <= WIDTH or not value else None


def _mapping(
    entries: dict[Any, Any], lead: str, indent: str, role: _Role
) -> Iterator[str]:
    for number, (key, value) in enumerate(entries.items()):
        if role is _Role.BLOCKS and number:
            yield ""
        if role is _Role.STEP and not number and value is None:
            yield f"{lead}{_text(key)}:"
        else:
            start = indent if number else lead
            yield from _entry(key, value, start, indent, _role_of(key, role))


def _sequence(items: Any, indent: str, role: _Role) -> Iterator[str]:
    inner = _Role.STEP if role is _Role.STEPS else _Role.VALUE
    for item in items:
        yield from _comment(item, indent)
        item = _bare(item)
        if line := _one_line(f"{indent}-", item, inner):
            yield line
        elif isinstance(item, dict):
            yield from _mapping(item, f"{indent}- ", f"{indent}  ", inner)
        else:
            yield from _wrapped(f"{indent}-", item, indent)


def _wrapped(head: str, items: Any, indent: str) -> Iterator[str]:
    """Wrap a list that is too long for one line."""
    line = f"{head} ["
    for number, item in enumerate(items, 1):
        word = _flow(item) + ("," if number < len(items) else "]")
        if number > 1 and len(line) + 1 + len(word) > WIDTH:
            yield line
            line = f"{indent}    {word}"
        else:
            line += f" {word}" if number > 1 else word
    yield line


def _comment(value: Any, indent: str) -> Iterator[str]:
    if isinstance(value, Commented):
        for line in value.comment.splitlines():
            yield f"{indent}# {''.join(filter(str.isprintable, line))}".rstrip()


def _bare(value: Any) -> Any:
    return value.value if isinstance(value, Commented) else value


def _is_collection(value: Any) -> bool:
    return isinstance(value, dict | list | tuple)


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{_flow(str(key))}: {_flow(item)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str) and (
        _NOT_PLAIN_IN_BRACKETS.search(value) or value.count("(") > value.count(")")
    ):
        return _quoted(value)
    return _scalar(value)


def _scalar(value: Any) -> str:
    match value:
        case str():
            return _text(value)
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case int():
            return str(value)
        case float() if math.isfinite(value):
            # YAML 1.1 needs the point.
            return re.sub(r"^(-?\d+)e", r"\1.0e", repr(float(value)))
        case float():
            return str(value).replace("inf", ".inf").replace("nan", ".nan")
    raise TypeError(f"a spec cannot hold {type(value).__name__}")


def _text(text: str) -> str:
    means_more = (
        text in WORDS or NUMBER.fullmatch(text) or _OLD_MEANINGS.fullmatch(text)
    )
    is_plain = text.isprintable() and not means_more and not _NOT_PLAIN.search(text)
    return text if is_plain else _quoted(text)


def _quoted(text: str) -> str:
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(letter: str) -> str:
    return _ESCAPES.get(letter) or (
        letter if letter.isprintable() else ascii(letter)[1:-1]
    )
