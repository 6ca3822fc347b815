"""The values of parameters that choose without an `if`: in `compile`, or as an index."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from codegen.expr.annotations import alternatives
from codegen.program.nodes import (
    Block,
    Entries,
    Expression,
    Items,
    Let,
    Object,
    Program,
    Value,
    all_steps,
    all_values,
    nodes_of,
)
from codegen.program.param_types import choices
from codegen.verify.cases.edits import Edit, Mutator, bodies

# The most items that a literal may have, for each of them to be chosen.
_MAX_KEYS = 8

# By the name of a variable or a field, the keys of the literals that it indexes.
Keys = dict[str, list[Any]]


def compile_choices(
    program: Program, mutator: Mutator, params: Mapping[str, Any]
) -> Iterator[Edit]:
    """Yield each value of the booleans and `choices` that `compile` reads."""
    return _edits(mutator, params, {n: [] for n in _names(*program.compile.values())})


def index_choices(
    program: Program, mutator: Mutator, params: Mapping[str, Any]
) -> Iterator[Edit]:
    """Yield values for the parameters that index a literal. Some may not be allowed."""
    known: dict[Block, Keys] = {}
    for block in bodies(program):
        known[block] = _index_keys(block, known)
    for block in bodies(program)[len(program.blocks) :]:
        yield from _edits(mutator, params, known[block])


def _edits(mutator: Mutator, params: Mapping[str, Any], keys: Keys) -> Iterator[Edit]:
    for part in mutator.parts(params):
        names = [step for step in part.path if isinstance(step, str)]
        if names[0] in keys and names[-1] in keys:
            values = choices(part.annotation)
            if "bool" in map(ast.unparse, alternatives(part.annotation)):
                values += [False, True]
            alike = [key for key in keys[names[-1]] if type(key) is type(part.value)]
            yield from (Edit(part.path, value) for value in values or alike)


def _index_keys(block: Block, known: Mapping[Block, Keys]) -> Keys:
    """Follow each index back through `let` and the arguments of the `known` blocks."""
    steps = [*all_steps(block.steps)]
    lets = {step.name: step.value for step in steps if isinstance(step, Let)}
    found: Keys = defaultdict(list)

    def note(index: Value, keys: list[Any]) -> None:
        for name in _names(index):
            found[name] = [*dict.fromkeys([*found[name], *keys])]

    for step in reversed(steps):
        if isinstance(step, Let) and step.name in found:
            note(step.value, found[step.name])
        for value in all_values(*step.values):
            if isinstance(value, Object) and isinstance(value.maker, Block):
                for name, keys in known[value.maker].items():
                    if name in value.arguments:
                        note(value.arguments[name], keys)
            for node in nodes_of(value) if isinstance(value, Expression) else ():
                if isinstance(node, ast.Subscript):
                    whole = node.value
                    named = lets.get(whole.id) if isinstance(whole, ast.Name) else None
                    if keys := _keys(named or Expression(whole, value.place)):
                        note(Expression(node.slice, value.place), keys)
    return found


def _keys(literal: Value) -> list[Any]:
    """Return what may index a short literal. A slice may end at a list's length."""
    match literal:
        case Items(items) | Expression(ast.List(items) | ast.Tuple(items)):
            return [*range(len(items) + 1)] if len(items) <= _MAX_KEYS else []
        case Entries(entries):
            keys: list[Any] = [*entries]
        case Expression(ast.Dict(written)):
            keys = [key.value for key in written if isinstance(key, ast.Constant)]
        case _:
            return []
    return keys if len(keys) <= _MAX_KEYS else []


def _names(*values: Value) -> Iterator[str]:
    """Yield the variables and the fields that the values read."""
    for node in nodes_of(*values):
        match node:
            case ast.Name(name) | ast.Attribute(attr=name):
                yield name
