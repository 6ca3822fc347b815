"""Finds an expression for a value that differs between the runs of one step."""

from __future__ import annotations

import ast
from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, NamedTuple

from codegen.importer.tracing.call_sites import encloses
from codegen.importer.tracing.configs import plain_arguments
from codegen.importer.tracing.expressions import literal, names_in, parsed, substituted
from codegen.importer.tracing.formulas import Formula, formulas_of
from codegen.importer.tracing.trace import Frame, Node

# One run of a step: the number of the block's call, then the round of each loop around it.
Run = tuple[int, ...]

_MOST_DIGITS = 10
# Almost any formula over a loop's counter can fit fewer rounds by chance.
_FEWEST_ROUNDS = 3


class UnequalCallsError(Exception):
    """Two calls of one layer with weights take different steps, so `use` cannot say them."""

    def __init__(self, layer: Any) -> None:
        self.layer = layer


class Hint(NamedTuple):
    """What a value is for."""

    # What to call a parameter that holds it.
    word: str
    # The attribute that holds the layer or weight, and the node, to find the source by.
    attribute: str = ""
    node: Node | None = None
    # The keyword and the position that the source may give it as.
    roles: tuple[str, ...] = ()
    is_test: bool = False
    is_index: bool = False


@dataclass(eq=False, slots=True)
class LoopVariables:
    counts: dict[Run, int]
    count: ast.expr | None = None
    # The variables beside the counter: each one's symbol, and the list of its values.
    columns: dict[str, ast.expr] = field(default_factory=dict)


def symbol(kind: str, key: object) -> ast.Name:
    """Return a stand-in for a name that is chosen once the whole block is known."""
    return ast.Name(f"{kind}:{key}")


def is_same(one: Any, other: Any) -> bool:
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(is_same, one, other))
    is_equal = one == other or (one != one and other != other)
    return bool(is_equal) and isinstance(one, bool) == isinstance(other, bool)


def _is_constant(values: Any) -> bool:
    first, *rest = values
    return all(is_same(first, value) for value in rest)


def _may_be_chance(values: dict[Run, Any]) -> bool:
    return len({run[1:] for run in values}) < _FEWEST_ROUNDS


def _is_for(formula: Formula, hint: Hint) -> bool:
    """Whether the source has the formula where it makes the step, or the step's layer."""
    statement = formula.statement
    return hint.attribute in statement.attributes or any(
        encloses(position, statement.file, formula.start)
        for position in (hint.node.origin if hint.node else ())
    )


class Parameters:
    """The parameters of one block. `calls` are all the calls that it has to stand for."""

    def __init__(self, calls: list[Frame]) -> None:
        self.calls = calls
        # Each parameter's value for each instance that needs it, by symbol.
        self.values: dict[str, dict[Hashable, Any]] = {}
        self._columns = 0
        layers = {id(call.layer): call.layer for call in calls}
        arguments = {key: plain_arguments(layer) for key, layer in layers.items()}
        self.given = [call.options | arguments[id(call.layer)] for call in calls]
        for given in self.given:
            given.pop("training", None)
        self._variables = [
            given | {"training": call.mode} | _input_shapes(call)
            for call, given in zip(calls, self.given, strict=True)
        ]
        optional = sorted({path for call in calls for path in call.absent})
        self._given_tests = [
            Formula(parsed(f"__input_{path} is not None")) for path in optional
        ]
        self._formulas = [
            *formulas_of(calls[0].layer.__class__),
            *(Formula(ast.Name(name)) for name in self.given[0]),
        ]

    @staticmethod
    def instance(call: Frame) -> Hashable:
        """A layer without weights is written anew for each call."""
        return id(call.layer) if call.layer.weights else call.path

    def argument(
        self, values: dict[Run, Any], loops: list[LoopVariables], hint: Hint
    ) -> Any:
        """Return an argument's value, with an expression for each part that differs."""
        first = next(iter(values.values()))
        if isinstance(first, dict):
            return {
                key: self.argument(
                    {r: v[key] for r, v in values.items()},
                    loops,
                    hint._replace(word=key, roles=(key,)),
                )
                for key in first
            }
        lengths = {len(v) if isinstance(v, list) else -1 for v in values.values()}
        if isinstance(first, list) and (whole := self._shape_formula(values, hint)):
            return whole
        if isinstance(first, list) and len(lengths) == 1 and len(first) < 10:
            return [
                self.argument(
                    {run: v[i] for run, v in values.items()},
                    loops,
                    hint._replace(roles=tuple(f"{role}[{i}]" for role in hint.roles)),
                )
                for i in range(len(first))
            ]
        if not _is_constant(values.values()):
            return self.expression(values, loops, hint)
        for formula in self._matching(values, hint) if hint.attribute else ():
            is_there = (
                hint.attribute in formula.statement.attributes
                and formula.role in hint.roles
            )
            reads = (
                name.startswith("__input") or self._differs(name)
                for name in formula.names
            )
            if is_there and any(reads):
                return self._written(formula.tree)
        return first

    def _shape_formula(self, values: dict[Run, Any], hint: Hint) -> ast.expr | None:
        """Return a shape that the source takes whole from an input, as in `input_shape[1:]`."""
        for formula in self._matching(values, hint) if hint.word == "shape" else ():
            is_there = (
                hint.attribute in formula.statement.attributes
                and formula.role in hint.roles
            )
            if is_there and isinstance(formula.tree, ast.Subscript):
                return self._written(formula.tree)
        return None

    def expression(
        self, values: dict[Run, Any], loops: list[LoopVariables], hint: Hint
    ) -> ast.expr:
        first = next(iter(values.values()))
        if _is_constant(values.values()):
            if isinstance(first, float) and len(repr(first)) > _MOST_DIGITS:
                for formula in self._matching(values, hint):
                    if not formula.reads_round:
                        return self._written(formula.tree)
            return literal(first)
        outer = {run[:-1]: value for run, value in values.items()}
        if loops and all(is_same(v, outer[run[:-1]]) for run, v in values.items()):
            return self.expression(outer, loops[:-1], hint)
        for formula in self._matching(values, hint):
            return self._written(formula.tree)
        if loops:
            return self._by_round(values, loops, hint)
        return self._by_call(values, hint)

    # ---- The author's formulas

    def _matching(self, values: dict[Run, Any], hint: Hint) -> Iterator[Formula]:
        """Yield the formulas that give all the values, the likeliest first."""
        scopes = [
            (
                self._variables[call]
                | {f"__round{d}": r for d, r in enumerate(rounds)},
                value,
            )
            for (call, *rounds), value in values.items()
        ]
        lines = {
            (p.code.co_filename, p.line)
            for p in (hint.node.origin if hint.node else ())
            if p.code
        }

        def distance(formula: Formula) -> tuple[bool, ...]:
            statement = formula.statement
            is_near = hint.attribute in statement.attributes or any(
                file == statement.file and line in statement.lines
                for file, line in lines
            )
            roles = ("if",) if hint.is_test else hint.roles
            return not is_near, formula.role not in roles, formula.role is None

        formulas = self._formulas
        if hint.is_test:
            tests = [f for f in formulas if f.role == "if"]
            tests = [*sorted(tests, key=distance), *self._plain_tests()]
            formulas = [
                either
                for test in [
                    Formula(ast.Name("training")),
                    *self._given_tests,
                    *tests,
                ]
                for either in (test, Formula(negated(test.tree)))
            ]
        else:
            if _may_be_chance(values):
                formulas = [
                    f for f in formulas if not f.reads_round or _is_for(f, hint)
                ]
            formulas = sorted(formulas, key=distance)
        for formula in formulas:
            results = ((formula.value(scope), value) for scope, value in scopes)
            if not self._indexes_a_constant(formula) and all(
                result is not ...
                and is_same(bool(result) if hint.is_test else result, value)
                and (hint.is_test or not (type(value) is int and type(result) is float))
                for result, value in results
            ):
                yield formula

    def _plain_tests(self) -> Iterator[Formula]:
        """Yield the tests that an argument's values suggest, for where the source has none."""
        for name in self.given[0]:
            values = [given.get(name) for given in self.given]
            if all(isinstance(value, bool) for value in values):
                yield Formula(ast.Name(name))
            elif None in values:
                yield Formula(parsed(f"{name} is not None"))
            for text in dict.fromkeys(
                value for value in values if isinstance(value, str)
            ):
                yield Formula(parsed(f"{name} == {text!r}"))

    def _indexes_a_constant(self, formula: Formula) -> bool:
        """A loop over the items reads better than `[64, 128][i]`."""
        subscripts = (x for x in ast.walk(formula.tree) if isinstance(x, ast.Subscript))
        return any(
            isinstance(x.value, ast.List | ast.Tuple) for x in subscripts
        ) or any(
            isinstance(self.given[0].get(name), list) and not self._differs(name)
            for name in formula.names
        )

    def _differs(self, name: str) -> bool:
        return not _is_constant([given.get(name) for given in self.given])

    def _written(self, tree: ast.expr) -> ast.expr:
        """Return a formula in which the arguments that differ are parameters."""

        def replacement(name: str) -> ast.expr | None:
            if name.startswith("__round"):
                return symbol("round", name.removeprefix("__round"))
            if name.startswith("__input_"):
                return symbol("input", name.removeprefix("__input_"))
            if not any(name in given for given in self.given):
                return None
            if not self._differs(name):
                return literal(self.given[0][name])
            values = {
                n: given[name] for n, given in enumerate(self.given) if name in given
            }
            self.values[f"param:{name}"] = self._by_instance(values)
            return symbol("param", name)

        return _simplified(
            substituted(
                _ItemShapes(self.calls[0].inputs).visit(
                    substituted(tree, lambda _: None)
                ),
                replacement,
            )
        )

    # ---- Where the source has none

    def _by_instance(self, values: dict[int, Any]) -> dict[Hashable, Any]:
        table: dict[Hashable, Any] = {}
        for number, value in values.items():
            call = self.calls[number]
            if not is_same(table.setdefault(self.instance(call), value), value):
                raise UnequalCallsError(call.layer)
        return table

    def _by_call(self, values: dict[Run, Any], hint: Hint) -> ast.expr:
        modes = [
            {
                run: value
                for run, value in values.items()
                if self.calls[run[0]].mode == mode
            }
            for mode in (True, False)
        ]
        try:
            table = self._by_instance({run[0]: value for run, value in values.items()})
        except UnequalCallsError:
            if not all(modes):
                raise
            on, off = (self.expression(part, [], hint) for part in modes)
            return _simplified(ast.IfExp(ast.Name("training"), on, off))
        # Equal values may be chance, so only arguments of one name share a parameter.
        for key, other in self.values.items():
            if key.startswith(f"param:{hint.word}#") and repr(other) == repr(table):
                return ast.Name(key)
        name = symbol("param", f"{hint.word}#{len(self.values)}")
        self.values[name.id] = table
        return name

    def _by_round(
        self, values: dict[Run, Any], loops: list[LoopVariables], hint: Hint
    ) -> ast.expr:
        loop, counter = loops[-1], symbol("round", len(loops) - 1)
        for source, holds in self._counted(values, loop, hint):
            if all(is_same(holds(run), value) for run, value in values.items()):
                names = {"i": counter, "n": loop.count}
                return _simplified(substituted(parsed(source), names.get))
        filler = next(iter(values.values()))
        lists = {
            outer: [values.get((*outer, n), filler) for n in range(count)]
            for outer, count in loop.counts.items()
        }
        plural = Hint(hint.word.removesuffix("s") + "s", hint.attribute, hint.node)
        column = self.expression(lists, loops[:-1], plural)
        for key, other in loop.columns.items():
            if ast.dump(other) == ast.dump(column):
                return ast.Name(key)
        self._columns += 1
        name = symbol("column", f"{hint.word}#{self._columns}")
        loop.columns[name.id] = column
        return name

    def _counted(
        self, values: dict[Run, Any], loop: LoopVariables, hint: Hint
    ) -> Iterator[tuple[str, Any]]:
        """Yield the usual expressions over a round `i` of `n`, each with its function."""
        if hint.is_test:
            yield "i > 0", lambda run: run[-1] > 0
            yield "i == 0", lambda run: run[-1] == 0
            yield "i < n - 1", lambda run: run[-1] < loop.counts[run[:-1]] - 1
            yield "i == n - 1", lambda run: run[-1] == loop.counts[run[:-1]] - 1
            return
        (*_, at), value = next(iter(values.items()))
        is_in_op = hint.node is not None and hint.node.kind == "op"
        is_position = hint.is_index or (is_in_op and not _may_be_chance(values))
        if type(value) is int and is_position:
            for scale in (1, -1, 2, 3, 4):
                offset = value - scale * at
                term = "i" if abs(scale) == 1 else f"{scale} * i"
                shift = f" {'+-'[offset < 0]} {abs(offset)}" * bool(offset)
                source = f"{offset} - i" if scale < 0 else term + shift
                yield source, lambda run, a=scale, b=offset: a * run[-1] + b


def _input_shapes(call: Frame) -> dict[str, Any]:
    """Return what formulas read as `__input_NAME`. A list's `shape` is that of each item."""
    inputs: dict[str, Any] = {}
    for path, shape in zip(call.inputs, call.shapes, strict=False):
        name, _, key = path.removesuffix("]").partition("[")
        if key:
            whole = inputs.setdefault(f"__input_{name}", SimpleNamespace(shape={}))
            whole.shape[int(key) if key.isdecimal() else key] = shape
        else:
            inputs[f"__input_{name}"] = (
                None if path in call.absent else SimpleNamespace(shape=shape)
            )
    return inputs


class _ItemShapes(ast.NodeTransformer):
    """Turns `inputs.shape[0]` into the shape of the first input, if `inputs` is a list."""

    def __init__(self, paths: Container[str]) -> None:
        self.paths = paths

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(ast.Attribute(ast.Name(name)), ast.Constant(key)):
                if f"{name.removeprefix('__input_')}[{key!s}]" in self.paths:
                    return ast.Attribute(ast.Name(f"{name}[{key!s}]"), "shape")
        return self.generic_visit(node)


def negated(tree: ast.expr) -> ast.expr:
    opposites = [
        (ast.Eq, ast.NotEq),
        (ast.Is, ast.IsNot),
        (ast.In, ast.NotIn),
        (ast.Lt, ast.GtE),
        (ast.Gt, ast.LtE),
    ]
    match tree:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.Compare(left, [op], right):
            (pair,) = (pair for pair in opposites if isinstance(op, pair))
            return ast.Compare(left, [pair[isinstance(op, pair[0])]()], right)
    return ast.UnaryOp(ast.Not(), tree)


def _simplified(tree: ast.expr) -> ast.expr:
    """Decide the choices that constants have settled."""

    def part(value: Any) -> Any:
        if isinstance(value, list):
            return [part(item) for item in value]
        return _simplified(value) if isinstance(value, ast.expr) else value

    tree = type(tree)(**{key: part(value) for key, value in ast.iter_fields(tree)})
    match tree:
        case ast.Compare() if not names_in(tree):
            return literal(Formula(tree).value({}))
        case ast.BinOp(ast.Constant(int(left)), ast.Sub(), ast.Constant(1)):
            return literal(left - 1)
        case ast.UnaryOp(ast.Not(), ast.Constant(value)):
            return literal(not value)
        case ast.IfExp(ast.Constant(value), one, other):
            return one if value else other
        case ast.IfExp(test, one, ast.Constant(False)):
            return _simplified(ast.BoolOp(ast.And(), [test, one]))
        case ast.BoolOp(op, parts):
            neutral = isinstance(op, ast.And)
            kept = [
                p
                for p in parts
                if not (isinstance(p, ast.Constant) and p.value is neutral)
            ]
            return ast.BoolOp(op, kept) if kept[1:] else (kept or parts)[0]
    return tree
