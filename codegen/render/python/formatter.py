"""Formats generated code with Black, in the same style for every project.

Black formats any text that it changes a second time. It is given one function at a time,
because many need no change and many are the same in several specs.
"""

import ast
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import black
from black.mode import TargetVersion

_MODE = black.Mode(target_versions={TargetVersion.PY311})
# Gives a method its indentation.
_CLASS = "class _:\n"


@lru_cache(maxsize=64)
def formatted(source: str) -> str:
    if "fmt:" in source:  # A project's template may turn Black off across functions.
        return _black(source)
    lines = source.split("\n")
    starts = [0, *_definitions(ast.parse(source).body, lines), len(lines)]
    result = ""
    for start, end in pairwise(starts):
        piece = "\n".join(lines[start:end]).rstrip() + "\n"
        if start and piece[0].isspace():
            result += "\n" + _black(_CLASS + piece).removeprefix(_CLASS)
        else:
            result += "\n\n" + _black(piece)
    return result.lstrip("\n")


def _definitions(body: Sequence[ast.stmt], lines: list[str]) -> Iterator[int]:
    """Yield the index of each line that starts a definition after an empty line."""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            first = min(each.lineno for each in (node, *node.decorator_list)) - 1
            if first and not lines[first - 1]:
                yield first
        if isinstance(node, ast.ClassDef) and not node.col_offset:
            yield from _definitions(node.body[1:], lines)


@lru_cache(maxsize=1024)
def _black(source: str) -> str:
    return black.format_str(source, mode=_MODE)
