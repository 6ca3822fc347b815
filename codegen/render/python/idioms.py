"""Rewrites a pruned body into the forms that a Python programmer would choose."""

import ast
from collections.abc import Collection
from itertools import groupby

from codegen.expr.names import names_in
from codegen.render.python import syntax as py
from codegen.render.python.liveness import Pruner, without_unread

_SCOPES = (ast.Lambda, ast.ListComp, ast.GeneratorExp)


def polished(
    body: list[ast.stmt], kept: Collection[ast.stmt] = (), *, indent: int = 8
) -> tuple[list[ast.stmt], set[str]]:
    """Return the body without dead code and tidied, and the outside names that it reads.

    `indent` is the column at which the body will stand.
    """
    pruner = Pruner(kept)
    pruned = pruner.prune(body)
    return _Rewriter(pruner.read_after).block(pruned, indent), pruner.free


class _Rewriter:
    def __init__(self, read_after: dict[ast.stmt, set[str]]) -> None:
        self._read_after = read_after

    def block(self, body: list[ast.stmt], indent: int) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for original in _with_late_copies(_with_late_lists(body)):
            live = self._read_after[original]
            for statement in self._compound(original, indent):
                while result and (
                    merged := _merged(result[-1], statement, live, indent)
                ):
                    result.pop()
                    statement = merged
                result.append(statement)
        return _with_unpacking(_with_early_returns(_with_chains(result)), indent)

    def _compound(self, statement: ast.stmt, indent: int) -> list[ast.stmt]:
        match statement:
            case ast.If(test, then, otherwise):
                arms = self.block(then, indent + 4), self.block(otherwise, indent + 4)
                return [_branch(test, *arms, indent)]
            case ast.For(target, over, body):
                loop = py.loop(*_header(target, over), self.block(body, indent + 4))
                return _with_copy_after(loop)
            case ast.Assign([ast.Tuple(names) as target], value):
                live = self._read_after[statement]
                if _are_independent(names, value) and live.issuperset(names_in(target)):
                    assert isinstance(value, ast.List | ast.Tuple)
                    return list(map(py.assign, names, value.elts))
                if not isinstance(value, ast.Constant):
                    return [py.assign(without_unread(target, live), value)]
        return [statement]


def _are_independent(names: list[ast.expr], value: ast.expr) -> bool:
    """Whether `a, b = [f(x), g(x)]` can be one assignment after the other."""
    return (
        isinstance(value, ast.List | ast.Tuple)
        and len(value.elts) == len(names)
        and not any(isinstance(item, ast.Starred) for item in value.elts)
        and set(names_in(*names)).isdisjoint(names_in(value))
    )


def _merged(
    first: ast.stmt, second: ast.stmt, live: set[str], indent: int
) -> ast.stmt | None:
    """Return one statement that does the work of both. `live` is read after them."""
    match first, second:
        case ast.Assign([ast.Name(name)], value), ast.Return(ast.Name(result)):
            return ast.Return(value) if name == result else None
        case ast.Assign([ast.Name(name)], value), ast.Assign(
            [copy], ast.Name(original)
        ) if (name == original and name not in live):
            return py.assign(copy, value)
        case ast.Assign([ast.Name(name)], ast.List([])), ast.Expr(
            ast.Call(ast.Attribute(ast.Name(items), "append"), [added])
        ) if name == items and name not in names_in(added):
            return _if_one_line(py.assign(name, py.list_of([added])), indent)
        case ast.Assign([ast.Name(name)], value), ast.Assign(
            [items], ast.List([ast.Name(added)])
        ) if (name == added and name not in live):
            return _if_one_line(py.assign(items, py.list_of([value])), indent)
        case ast.Assign([ast.Name(name)], value), ast.Expr(
            ast.Call(ast.Attribute(ast.Name(items), "append"), [ast.Name(added)])
        ) if (name == added and name not in live):
            return _if_one_line(py.append(items, value), indent)
        case ast.Assign([items], ast.List([])), ast.For():
            comprehension = _comprehension(items, second, live)
            return py.assign(items, comprehension) if comprehension else None
        case ast.Assign(
            [ast.Name(name)], ast.Name() | ast.Attribute(ast.Name("self")) as value
        ), (ast.Assign() | ast.Expr() | ast.Return()):
            return _without_copy(name, value, second, live)
    return None


def _if_one_line(statement: ast.stmt, indent: int) -> ast.stmt | None:
    return statement if py.fits(statement, indent) else None


def _without_copy(
    name: str,
    original: ast.expr,
    reader: ast.Assign | ast.Expr | ast.Return,
    live: set[str],
) -> ast.stmt | None:
    """Turn `x = a; x = f(x)` into `x = f(a)`, if nothing else reads that `x`."""
    targets = reader.targets if isinstance(reader, ast.Assign) else []
    is_overwritten = any(_same(target, py.name(name)) for target in targets)
    if not reader.value or (
        not is_overwritten and name in {*live, *names_in(*targets)}
    ):
        return None
    nodes = list(ast.walk(reader.value))
    reads = [n for n in nodes if isinstance(n, ast.Name) and n.id == name]
    if not reads or any(isinstance(node, _SCOPES) for node in nodes):
        return None
    reader.value = py.replaced(reader.value, dict.fromkeys(reads, original))
    return reader


def _with_late_lists(body: list[ast.stmt]) -> list[ast.stmt]:
    """Move each `items = []` down to the first statement that uses the list."""
    waiting: dict[str, ast.stmt] = {}
    result = []
    for statement in body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.List([]) | ast.Dict([])) if (
                name not in waiting
            ):
                waiting[name] = statement
                continue
        used = set(names_in(statement)) if waiting else ()
        result += [waiting.pop(name) for name in list(waiting) if name in used]
        result.append(statement)
    return [*result, *waiting.values()]


def _with_late_copies(body: list[ast.stmt]) -> list[ast.stmt]:
    """Turn `old = a; x = f(a)` around, so that a reader of `old` can read `a` instead."""
    body = list(body)
    for position in range(len(body) - 2):
        match body[position : position + 3]:
            case [
                ast.Assign([ast.Name(name)], ast.Name(original)) as copy,
                ast.Assign([ast.Name(result)], ast.Call()) as between,
                ast.Assign() as reader,
            ] if (
                result != original
                and name not in names_in(between)
                and name in names_in(reader.value)
            ):
                body[position : position + 2] = between, copy
    return body


def _with_chains(body: list[ast.stmt]) -> list[ast.stmt]:
    """Turn `a = f(x); x = a` into `x = a = f(x)`."""
    result: list[ast.stmt] = []
    for statement in body:
        match result[-1:], statement:
            case [ast.Assign([ast.Name(name) as first], value)], ast.Assign(
                [ast.Name() as copy], ast.Name(original)
            ) if (name == original):
                result[-1] = ast.Assign([copy, first], value, lineno=0)
            case _:
                result.append(statement)
    return result


def _with_early_returns(body: list[ast.stmt]) -> list[ast.stmt]:
    """Return from both arms of a last `if`, if each only assigns the result."""
    match body:
        case [*start, ast.If() as branch, ast.Return(ast.Name(name))]:
            return [*start, *ending] if (ending := _returning([branch], name)) else body
    return body


def _returning(body: list[ast.stmt], name: str) -> list[ast.stmt] | None:
    match body:
        case [*start, ast.Assign([ast.Name(assigned)], value)] if assigned == name:
            return [*start, ast.Return(value)]
        case [*start, ast.If(test, then, otherwise)]:
            first, second = _returning(then, name), _returning(otherwise, name)
            if first and second:
                return [*start, ast.If(test, first, []), *second]
    return None


def _with_unpacking(body: list[ast.stmt], indent: int) -> list[ast.stmt]:
    """Put `a = inputs["a"]` and `b = inputs["b"]` on one line, if they fit."""
    result: list[ast.stmt] = []
    for whole, group in groupby(body, _indexed):
        run = list(group)
        if whole and run[1:]:
            assignments = [each for each in run if isinstance(each, ast.Assign)]
            targets = py.tuple_of(each.targets[0] for each in assignments)
            joined = py.assign(targets, py.tuple_of(e.value for e in assignments))
            run = [joined] if py.fits(joined, indent) else run
        result += run
    return result


def _indexed(statement: ast.stmt) -> str | None:
    """Return what a statement takes one fixed item of, if that is all that it does."""
    match statement:
        case ast.Assign([ast.Name(name)], ast.Subscript(whole, ast.Constant())):
            return None if name in names_in(whole) else py.source(whole)
    return None


def _with_copy_after(loop: ast.For) -> list[ast.stmt]:
    """Copy a loop's last result once, after it, if the loop is sure to run."""
    match loop.iter, loop.body[-1]:
        case ast.Call(ast.Name("range"), [ast.Constant(int(count))]), ast.Assign(
            [ast.Name(name), ast.Name(copy)], value
        ) if (count > 0 and names_in(loop).count(copy) == 1):
            loop.body[-1] = py.assign(name, value)
            return [loop, py.assign(copy, name)]
    return [loop]


def _comprehension(
    items: ast.expr, statement: ast.stmt, live: set[str]
) -> ast.expr | None:
    """Return the comprehension for nested loops that only append to `items`."""
    clauses: list[ast.comprehension] = []
    while True:
        match statement:
            case ast.For(target, over, [statement]):
                if not live.isdisjoint(names_in(target)):
                    return None
                clauses.append(ast.comprehension(target, over, [], 0))
            case ast.If(test, [statement], []):
                clauses[-1].ifs.append(test)
            case ast.Expr(ast.Call(ast.Attribute(filled, "append"), [value])):
                result = ast.ListComp(value, clauses)
                reads_itself = any(_same(items, node) for node in ast.walk(result))
                return result if _same(filled, items) and not reads_itself else None
            case _:
                return None


def _header(target: ast.expr, over: ast.expr) -> tuple[ast.expr, ast.expr]:
    """Return the simplest `for target in over` that binds the variables still read."""
    match target, over:
        case ast.Name("_"), ast.Call(ast.Name("enumerate" | "reversed"), [inner, *_]):
            return _header(target, inner)
        case ast.Tuple([ast.Name("_"), item]), ast.Call(
            ast.Name("enumerate"), [inner, *_]
        ):
            return _header(item, inner)
        case ast.Tuple([count, ast.Name("_")]), ast.Call(
            ast.Name("enumerate"), [inner], []
        ):
            _, inner = _header(py.name("_"), inner)
            if isinstance(inner, ast.Name | ast.Attribute):
                return count, py.call("range", py.call("len", inner))
    return target, over


def _branch(
    test: ast.expr, then: list[ast.stmt], otherwise: list[ast.stmt], indent: int
) -> ast.stmt:
    match then, otherwise:
        case [ast.If(inner, body, [])], []:
            return ast.If(_joined(ast.And(), test, inner), body, [])
        case _, [ast.If(other, body, rest)] if py.source(body) == py.source(then):
            return ast.If(_joined(ast.Or(), test, other), then, rest)
        case [ast.Assign([ast.Name(name)], yes)], [ast.Assign([ast.Name(same)], no)]:
            choice = py.assign(name, ast.IfExp(test, yes, no))
            if name == same and py.fits(choice, indent):
                return choice
    return ast.If(test, then, otherwise)


def _joined(operator: ast.boolop, *tests: ast.expr) -> ast.expr:
    operands: list[ast.expr] = []
    for test in tests:
        if isinstance(test, ast.BoolOp) and isinstance(test.op, type(operator)):
            operands += test.values
        else:
            operands.append(test)
    return ast.BoolOp(operator, operands)


def _same(one: ast.AST, other: ast.AST) -> bool:
    return type(one) is type(other) and ast.dump(one) == ast.dump(other)
