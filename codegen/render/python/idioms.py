"""Rewrites a pruned body into the forms that a Python programmer would choose."""

import ast
from collections.abc import Collection, Mapping

from codegen.expr.names import names_in
from codegen.render.python import syntax as py
from codegen.render.python.liveness import Pruner

# What is left of Black's 88 columns in the body of a method.
_LINE_LENGTH = 80

ReadAfter = Mapping[ast.stmt, set[str]]


def polished(
    body: list[ast.stmt], kept: Collection[ast.stmt] = ()
) -> tuple[list[ast.stmt], set[str]]:
    """Return the body without dead code and in idiom, and the outside names it reads."""
    pruner = Pruner(kept)
    return _block(pruner.prune(body), pruner.read_after), pruner.free


def _block(body: list[ast.stmt], read_after: ReadAfter) -> list[ast.stmt]:
    result: list[ast.stmt] = []
    for statement in body:
        if isinstance(statement, ast.If):
            statement = _branch(statement, read_after)
        elif isinstance(statement, ast.For):
            statement.body = _block(statement.body, read_after)
            statement.target, statement.iter = _header(statement.target, statement.iter)
        while result and (merged := _merged(result[-1], statement, read_after)):
            result.pop()
            statement = merged
        result.append(statement)
    return result


def _merged(
    first: ast.stmt, second: ast.stmt, read_after: ReadAfter
) -> ast.stmt | None:
    """Return one statement that does the work of both, if there is a plainer one."""
    match first, second:
        case ast.Assign([ast.Name(name)], value), ast.Return(ast.Name(result)):
            return ast.Return(value) if name == result else None
        case ast.Assign([ast.Name(name)], value), ast.Expr(
            ast.Call(ast.Attribute(ast.Name(items), "append"), [ast.Name(added)])
        ) if name == added and name not in read_after.get(second, {name}):
            return py.append(items, value)
        case ast.Assign([ast.Name(name)], value), ast.Assign(
            [copy], ast.Name(original)
        ) if name == original and name not in read_after.get(second, {name}):
            return py.assign(copy, value)
        case ast.Assign([items], ast.List([])), ast.For():
            comprehension = _comprehension(items, second, read_after)
            return py.assign(items, comprehension) if comprehension else None
    return None


def _comprehension(
    items: ast.expr, statement: ast.stmt, read_after: ReadAfter
) -> ast.expr | None:
    """Return the comprehension for a nest of loops that only appends to `items`."""
    outlive = read_after[statement]
    clauses: list[ast.comprehension] = []
    while isinstance(statement, ast.For) and len(statement.body) == 1:
        if not outlive.isdisjoint(names_in(statement.target)):
            return None
        clauses.append(ast.comprehension(statement.target, statement.iter, [], 0))
        statement = statement.body[0]
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(filled, "append"), [value])):
            comprehension = ast.ListComp(value, clauses)
            reads_itself = any(_same(items, node) for node in ast.walk(comprehension))
            if _same(filled, items) and not reads_itself:
                return comprehension
    return None


def _header(target: ast.expr, over: ast.expr) -> tuple[ast.expr, ast.expr]:
    """Return the plainest `for target in over` that binds the variables still read."""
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


def _branch(branch: ast.If, read_after: ReadAfter) -> ast.stmt:
    test = branch.test
    then, otherwise = _block(branch.body, read_after), _block(branch.orelse, read_after)
    match then, otherwise:
        case [ast.If(inner, body, [])], []:
            return ast.If(_joined(ast.And(), test, inner), body, [])
        case _, [ast.If(other, body, rest)] if py.source(body) == py.source(then):
            return ast.If(_joined(ast.Or(), test, other), then, rest)
        case [ast.Assign([ast.Name(name)], yes)], [ast.Assign([ast.Name(same)], no)]:
            choice = py.assign(name, ast.IfExp(test, yes, no))
            if name == same and len(py.source(choice)) <= _LINE_LENGTH:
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
