"""Finds the steps whose layers a computed name can stand for."""

import ast
import glob
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

from codegen.program.nodes import Call, Expression

# A field of an f-string, or a loop's round. No layer's name holds a `/`.
_FIELD = "/"


class NamedStep(NamedTuple):
    call: Call
    # How many loops are around it.
    depth: int

    @property
    def template(self) -> str:
        name = self.call.name
        if isinstance(name, str):
            return name + f"_{_FIELD}" * self.depth
        return _template(name)

    def may_be_named(self, name: str) -> bool:
        if isinstance(stem := self.call.name, str):
            return bool(re.fullmatch(re.escape(stem) + r"_\d+" * self.depth, name))
        return _matches(self.template, name)


def steps_named(name: Expression, among: Iterable[NamedStep]) -> list[NamedStep]:
    """Return the steps whose names are written most like it, of those that could be equal."""
    wanted, steps = _template(name), list(among)
    if same := [step for step in steps if _is_same(step.call.name, name)]:
        return same
    if wanted == _FIELD:  # It could be any text, so it is taken for a written name.
        return [step for step in steps if not step.call.has_default_name]
    return (
        [step for step in steps if step.template == wanted]
        or [step for step in steps if step.may_be_named(_example(wanted))]
        or [step for step in steps if _matches(wanted, _example(step.template))]
    )


def _is_same(one: str | Expression, other: Expression) -> bool:
    return not isinstance(one, str) and ast.dump(one.tree) == ast.dump(other.tree)


def _template(name: Expression) -> str:
    parts = name.tree.values if isinstance(name.tree, ast.JoinedStr) else [name.tree]
    return "".join(
        str(part.value) if isinstance(part, ast.Constant) else _FIELD for part in parts
    )


def _example(template: str) -> str:
    return template.replace(_FIELD, "0")


def _matches(template: str, name: str) -> bool:
    return fnmatchcase(name, glob.escape(template).replace(_FIELD, "*"))
