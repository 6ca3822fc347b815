"""Tells whether two programs are the same model, at every set of parameters.

It reads every field of every node except those listed here, so that a new feature of the
language counts as a change until somebody decides otherwise.
"""

import ast
from dataclasses import fields, is_dataclass
from typing import Any

from codegen.catalog.signature import Signature
from codegen.findings import Place
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Function,
    Let,
    Object,
    Program,
    Record,
    Target,
    Value,
    all_steps,
)
from codegen.program.param_types import constant
from codegen.program.passes.reads import appended_lists

# A field of any node, or `Node.field` of one kind.
_IGNORED = {
    "description",
    "has_default_name",
    "help",
    "Program.name",
    "Program.path",
    "Program.styles",
    "Block.name",
    "Block.variables",
}


def fingerprint(program: Program) -> object:
    """Return a value that comments, layout, descriptions and inner labels do not affect."""
    return _Canonicalizer(program).form(program)


class _Canonicalizer:
    def __init__(self, program: Program) -> None:
        outputs = (entry.body.outputs for entry in program.entry_points)
        self._public = set(program.model.outputs).union(*outputs)
        # The present block's inner labels, and a number for each in order of appearance.
        self._inner: set[str] = set()
        self._numbers: dict[str, int] = {}

    def form(self, value: Any) -> object:
        match value:
            case Place():
                return None
            case Signature():
                return value.family, value.name
            case ast.Name(name):
                return "variable", self._label(name)
            case ast.AST():
                parts = (self.form(part) for _, part in ast.iter_fields(value))
                return type(value).__name__, *parts
            case list() | tuple():
                return tuple(map(self.form, value))
            case dict():
                return tuple((key, self.form(item)) for key, item in value.items())
            case Target():
                labels = tuple(map(self._label, value.labels))
                return labels, value.append and self._label(value.append)
            case Block():
                return self._block(value)
        return self._node(value) if is_dataclass(value) else repr(value)

    def _node(self, node: Any) -> object:
        kind = type(node).__name__
        names = (each.name for each in fields(node))
        kept = (n for n in names if _IGNORED.isdisjoint((n, f"{kind}.{n}")))
        return kind, *(self._field(node, name) for name in kept)

    def _field(self, node: Any, name: str) -> object:
        value = getattr(node, name)
        match node, name:
            case Program(), "blocks" | "records" | "functions":
                ordered = sorted(value, key=lambda each: each.name)
                return tuple((each.name, self.form(each)) for each in ordered)
            case Program(), "entry_points":
                return self.form(sorted(value, key=lambda each: each.name))
            case Program(), "compile" | "budget":
                return self.form(dict(sorted(value.items())))
            case (Block(), "parameters") | (Record(), "fields"):
                return self.form(sorted(value, key=lambda each: each.name))
            case Block(), "outputs":
                return tuple(map(self._label, value))
            case Let(), "name":
                return self._label(value)
            case Object(), "maker" if isinstance(value, Block | Record | Function):
                return type(value).__name__, value.name
            case Object(), "arguments":
                chosen = (
                    k for k in sorted(value) if not _is_default(node, k, value[k])
                )
                return tuple((key, self.form(value[key])) for key in chosen)
        return self.form(value)

    def _block(self, block: Block) -> object:
        self._inner = block.variables.keys() - {
            *self._public,
            *block.inputs,
            *(parameter.name for parameter in block.parameters),
            *(each.label for each in block.weights),
            *(each.label for each in block.states),
        }
        self._inner &= _assigned(block)
        self._numbers = {}
        form = self._node(block)
        self._inner = set()
        return form

    def _label(self, name: str) -> str | int:
        if name not in self._inner:
            return name
        return self._numbers.setdefault(name, len(self._numbers))


def _assigned(block: Block) -> set[str]:
    """Return the names that a block's steps choose, unlike `_` and `training`."""
    names = {name for step in all_steps(block.steps) for name in step.assigns}
    return names.union(appended_lists(block.steps)) - {PREVIOUS}


def _is_default(made: Object, name: str, value: Value) -> bool:
    if not isinstance(made.maker, Signature):
        return False
    declared = made.maker.arguments.get(name)
    is_optional = declared is not None and not declared.required
    return is_optional and repr(constant(value)) == repr(declared and declared.default)
