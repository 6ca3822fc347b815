"""Lays all the calls of a class over one another, to get one list of steps.

Rounds of a loop are merged in the same way. A step that only some have goes under an `if`.
"""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from codegen.importer.tracing.expressions import parsed, substituted
from codegen.importer.tracing.loops import Item, Rounds, likeness, nodes_in
from codegen.importer.tracing.parameters import (
    Hint,
    LoopVariables,
    Parameters,
    Run,
    symbol,
)
from codegen.importer.tracing.trace import Node, Value, WeightRead
from codegen.spec.default_names import snake_case


@dataclass(eq=False, slots=True)
class Read:
    """A place in a step that reads a result."""

    values: dict[Run, Value]
    # How it is written, once labels are chosen.
    source: ast.expr | None = None


@dataclass(eq=False, slots=True)
class Step:
    runs: dict[Run, Node]
    loops: list[LoopVariables]
    # The expressions, under "value", "mask", "name", and "from:" with an argument's name.
    parts: dict[str, ast.expr] = field(default_factory=dict)
    # What the symbols in them read.
    reads: dict[str, Read] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict)
    # The symbol of each result's label, and of the lists that results are added to.
    labels: dict[int, str] = field(default_factory=dict)
    appends: str | None = None

    @property
    def node(self) -> Node:
        return next(iter(self.runs.values()))

    def read(self, values: dict[Run, Value]) -> ast.Name:
        read = Read(values)
        name = symbol("read", id(read))
        self.reads[name.id] = read
        return name


@dataclass(eq=False, slots=True)
class Loop:
    variables: LoopVariables
    body: list[Merged]
    # The step before it that reads the tensors which it runs over.
    head: Step | None = None


@dataclass(eq=False, slots=True)
class Choice:
    test: ast.expr
    then: list[Merged]
    otherwise: list[Merged]


Merged = Step | Loop | Choice


def lists_in(steps: list[Merged]) -> Iterator[list[Merged]]:
    """Yield a list of steps, and all those inside it."""
    yield steps
    for step in steps:
        if isinstance(step, Loop):
            yield from lists_in(step.body)
        elif isinstance(step, Choice):
            yield from lists_in(step.then)
            yield from lists_in(step.otherwise)


def steps_in(steps: list[Merged]) -> list[Step]:
    return [
        step for inner in lists_in(steps) for step in inner if isinstance(step, Step)
    ]


def merged(
    calls: dict[Run, list[Item]], loops: list[LoopVariables], parameters: Parameters
) -> list[Merged]:
    return _with_choices(_aligned(calls), list(calls), loops, parameters)


def _line(item: Item) -> int | None:
    """Two ops with numbers in them are one step only if one line made both."""
    has_numbers = (
        isinstance(item, Node)
        and not item.layer
        and any(type(x) is float for x in item.operands)
    )
    return (
        item.origin[-1].line
        if isinstance(item, Node) and has_numbers and item.origin
        else None
    )


def _aligned(calls: dict[Run, list[Item]]) -> list[dict[Run, Item]]:
    """Return rows of items that are alike, in an order that keeps that of every call."""
    rows: list[dict[Run, Item]] = []
    keys: list[Hashable] = []
    for run, items in calls.items():
        own = [(likeness(item), _line(item)) for item in items]
        old_rows, old_keys, rows, keys = rows, keys, [], []
        matcher = SequenceMatcher(None, old_keys, own, autojunk=False)
        whole = [("equal", 0, len(own), 0, len(own))]
        for tag, a, b, c, d in whole if own == old_keys else matcher.get_opcodes():
            rows += old_rows[a:b]
            keys += old_keys[a:b]
            if tag == "equal":
                for row, item in zip(old_rows[a:b], items[c:d], strict=True):
                    row[run] = item
            else:
                rows += [{run: item} for item in items[c:d]]
                keys += own[c:d]
    return rows


def _with_choices(
    rows: list[dict[Run, Item]],
    runs: list[Run],
    loops: list[LoopVariables],
    parameters: Parameters,
) -> list[Merged]:
    steps: list[Merged] = []
    start = 0
    while start < len(rows):
        taken, end = set(rows[start]), start + 1
        if len(taken) == len(runs):
            steps += _row(rows[start], loops, parameters)
            start = end
            continue
        while end < len(rows) and len(rows[end]) < len(runs):
            if not (rows[end].keys() <= taken or rows[end].keys() >= taken):
                break
            taken, end = taken | rows[end].keys(), end + 1
        last = end
        while last < len(rows) and taken.isdisjoint(rows[last]):
            last += 1
        node = next(nodes_in(list(rows[start].values())))
        words = [x for x in node.name or () if isinstance(x, str)]
        words += [
            snake_case(node.type),
            *re.findall(r"\.(\w+(?=\()|mask$)", node.template),
            "step",
        ]
        word = next(filter(None, words))
        hint = Hint(f"use_{word.strip('_')}", node.attribute, node, is_test=True)
        test = parameters.expression({run: run in taken for run in runs}, loops, hint)
        then = _with_choices(
            rows[start:end], [r for r in runs if r in taken], loops, parameters
        )
        otherwise = _with_choices(
            rows[end:last], [r for r in runs if r not in taken], loops, parameters
        )
        steps.append(Choice(test, then, otherwise))
        start = last
    return steps


def _row(
    row: dict[Run, Any], loops: list[LoopVariables], parameters: Parameters
) -> list[Merged]:
    first = next(iter(row.values()))
    if not isinstance(first, Rounds):
        return [_step(row, loops, parameters)]
    if all(len(loop.rounds) == 1 for loop in row.values()):
        bodies = {run: loop.rounds[0] for run, loop in row.items()}
        return merged(bodies, loops, parameters)
    node = next(nodes_in([first]))
    variables = LoopVariables({run: len(loop.rounds) for run, loop in row.items()})
    variables.count = parameters.expression(
        variables.counts, loops, Hint("depth", node.attribute, node)
    )
    rounds = {
        (*run, number): body
        for run, loop in row.items()
        for number, body in enumerate(loop.rounds)
    }
    return [Loop(variables, merged(rounds, [*loops, variables], parameters))]


def _step(
    runs: dict[Run, Node], loops: list[LoopVariables], parameters: Parameters
) -> Step:
    step = Step(runs, loops)
    node = step.node

    def operand(name: str) -> ast.expr | None:
        if not name[1:].isdecimal():
            return None
        values = {run: each.operands[int(name[1:])] for run, each in runs.items()}
        first = node.operands[int(name[1:])]
        if isinstance(first, Value):
            return step.read(values)
        if isinstance(first, WeightRead):
            return symbol("weight", first.label)
        return parameters.expression(values, loops, Hint("value", node=node))

    templates = {"value": node.template, "mask": node.mask != "keep" and node.mask}
    templates |= {f"from:{key}": text for key, text in node.call.items()}
    step.parts = {
        key: substituted(parsed(text), operand)
        for key, text in templates.items()
        if text
    }
    for key in dict.fromkeys(key for each in runs.values() for key in each.arguments):
        values = {
            run: (each.defaults | each.arguments)[key]
            for run, each in runs.items()
            if key in each.arguments or key in each.defaults
        }
        order = list(inspect.signature(type(node.layer).__init__).parameters)[1:]
        roles = (key, str(order.index(key))) if key in order else (key,)
        step.arguments[key] = parameters.argument(
            values, loops, Hint(key, node.attribute, node, roles)
        )
    if node.name:
        pieces: list[ast.expr] = []
        for index, piece in enumerate(node.name):
            numbers = {run: (each.name or ())[index] for run, each in runs.items()}
            tree = (
                ast.Constant(piece)
                if isinstance(piece, str)
                else parameters.expression(numbers, loops, Hint("index", is_index=True))
            )
            pieces.append(tree)
        step.parts["name"] = ast.Tuple(pieces)
    return step
