"""Formats generated code with Black, in the same style for every project."""

import ast
import keyword
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import black
from black.mode import TargetVersion

_MODE = black.Mode(target_versions={TargetVersion.PY311})
_INDENT = "    "
_KEYWORDS = "|".join(keyword.kwlist)
# Of a string, a name or a whole number, only the length matters to Black.
_WORD = re.compile(rf'"[^"]*"|\b(?!(?:{_KEYWORDS})\b|f")[A-Za-z_]\w*|\b\d+\b')
# Quotes, escapes, comments, docstrings and wide letters, whose text matters too.
_NOT_PLAIN = re.compile(r"""['\\#]|\"\"\"|[^\n -~]""")


def formatted(source: str) -> str:
    return black.format_str(source, mode=_MODE)


@lru_cache(maxsize=64)
def formatted_by_statement(source: str) -> str:
    """Return what `formatted` does, for the output of the built-in templates.

    Black would take most of a run's time. It gets one statement at a time, with its
    words blanked out, since most then look like one that it has seen.
    """
    lines = source.rstrip().split("\n")
    result: list[str] = []
    done = column = 0
    for node in _statements(ast.parse(source).body):
        start, end = _start(node), _end(node, lines)
        between = lines[done:start]
        if result and "" in between:
            is_definition = isinstance(node, ast.FunctionDef | ast.ClassDef)
            gap = 2 if not node.col_offset and (is_definition or column) else 1
            between = [*[""] * gap, *filter(None, between)]
        done, column = end, node.col_offset
        text = "\n".join(lines[start:end])
        result += [*between, _statement(text, column, hasattr(node, "body"))]
    return "\n".join([*result, *lines[done:], ""])


def _statements(body: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in body:
        yield node
        for part in ("body", "orelse"):
            yield from _statements(getattr(node, part, ()))


def _start(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1


def _end(node: ast.stmt, lines: list[str]) -> int:
    """Return the line after a simple statement, or after a compound one's header."""
    if not (body := getattr(node, "body", None)):
        return node.end_lineno or 0
    end = _start(body[0])
    while lines[end - 1].lstrip()[:1] in ("", "#"):
        end -= 1
    return end


def _statement(text: str, column: int, is_header: bool) -> str:
    if not _NOT_PLAIN.search(text):
        if "\n" not in text and len(text) <= _MODE.line_length:
            short = _WORD.sub(lambda word: _blank(word[0], 2), text.lstrip())
            if _black(short, 0, is_header) == short:
                return text
        blanked = _WORD.sub(lambda word: _blank(word[0], len(word[0])), text)
        result = _black(blanked, column, is_header)
        if _WORD.findall(result) == _WORD.findall(blanked):
            words = iter(_WORD.findall(text))
            return _WORD.sub(lambda _: next(words), result)
    return _black(text, column, is_header)


def _blank(word: str, length: int) -> str:
    if word[0] == '"':
        return f'"{"x" * (length - 2)}"'
    return ("1" if word[0].isdigit() else "x") * length


@lru_cache(maxsize=4096)
def _black(text: str, column: int, is_header: bool) -> str:
    """Format a statement or a header, inside as many classes as give its indentation."""
    indent = " " * column
    before = [f"{indent[:outer]}class _:" for outer in range(0, column, len(_INDENT))]
    body = f"{indent}{_INDENT}pass"
    if text.lstrip().startswith("elif "):
        before += [f"{indent}if _:", body]
    after = [body] if is_header else []
    lines = formatted("\n".join([*before, text, *after])).split("\n")
    return "\n".join(lines[len(before) : -1 - len(after)])
