"""Respells the Python that would not do on a tensor what it seems to."""

import ast
from functools import reduce

from codegen.expr.kinds import Kind
from codegen.program.lowering.scope import Scope

_COMPARISONS: dict[type[ast.cmpop], str] = {
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}
_SAME_IN_OPS = ("abs", "ceil", "floor", "log2", "round", "sqrt")
_CASTS = {"int": "int32", "float": "float32"}
CONDITION_HELP = "choose per element with `ops.where(condition, a, b)`, or test a `.shape` or a `len`"


class RefusedError(Exception):
    """Its arguments are the message and the help."""


def respelt(tree: ast.expr, scope: Scope) -> ast.expr:
    """Return one node in the form that works on tensors, or raise `RefusedError`."""

    def kinds(*trees: ast.expr | None) -> set[Kind]:
        """Return what, beside plain values, the trees give."""
        found = {scope.kind(each) for each in trees if each} - {Kind.VALUE}
        return {Kind.TENSOR if kind is Kind.WEIGHT else kind for kind in found}

    match tree:
        case ast.Compare(left, operators, others) if found := kinds(left, *others):
            if found != {Kind.TENSOR} or {*map(type, operators)} - {*_COMPARISONS}:
                message = (
                    "tensors can only be compared one to one, with == != < <= > >="
                )
                raise RefusedError(message, "for a list of tensors, compare its `len`")
            pairs = zip(operators, [left, *others], others, strict=False)
            parts = [_op(_COMPARISONS[type(op)], a, b) for op, a, b in pairs]
            return _folded("logical_and", parts)
        case ast.BoolOp(operator, operands) if kinds(*operands):
            word = "and" if isinstance(operator, ast.And) else "or"
            if any(kinds(operand) != {Kind.TENSOR} for operand in operands):
                help = "choose by a value with `a if condition else b`; test a list with `len`"
                raise RefusedError(f"`{word}` takes only tensors or only values", help)
            return _folded(f"logical_{word}", operands)
        case ast.UnaryOp(ast.Not(), operand) if found := kinds(operand):
            if found != {Kind.TENSOR}:
                help = f"write `len({ast.unparse(operand)}) == 0`"
                raise RefusedError("`not` cannot take a list of tensors", help)
            return _op("logical_not", operand)
        case ast.UnaryOp(ast.UAdd(), operand) if kinds(operand):
            return operand
        case ast.IfExp(test) if kinds(test):
            raise RefusedError("a condition cannot be a tensor", CONDITION_HELP)
        case ast.IfExp(_, one, other) if len(kinds(one, other)) > 1:
            message = "one way gives a tensor and the other a list of tensors"
            raise RefusedError(message, "put the single tensor in brackets")
        case ast.ListComp(_, clauses) | ast.GeneratorExp(_, clauses):
            for clause in clauses:
                scope = scope.inside(clause)
                if kinds(*clause.ifs):
                    raise RefusedError("a condition cannot be a tensor", CONDITION_HELP)
        case ast.Subscript(whole, index) if kinds(index) and not kinds(whole):
            message = "a tensor cannot index a plain list"
            raise RefusedError(message, "use `ops.take(ops.array(values), indices)`")
        case ast.FormattedValue(inner) if kinds(inner):
            raise RefusedError("a tensor cannot be part of a string", None)
        case ast.Call(ast.Name(name), arguments) if kinds(*arguments):
            is_list = kinds(arguments[0]) == {Kind.TENSORS}
            return _respelt_call(tree, name, is_list)
    return tree


def _respelt_call(call: ast.Call, name: str, is_list: bool) -> ast.expr:
    if name in _SAME_IN_OPS:
        return _op(name, *call.args)
    if name in ("max", "min"):
        if len(call.args) > 1 and not is_list and not call.keywords:
            return _folded(f"{name}imum", call.args)
        whole = "ops.stack(tensors), axis=0" if is_list else "x, axis=-1"
        help = f"write `ops.{name}({whole})`"
        raise RefusedError(f"Python's `{name}` cannot compare tensors", help)
    if name in _CASTS:
        help = f'write `ops.cast(x, "{_CASTS[name]}")`'
        raise RefusedError(f"`{name}` cannot take a tensor", help)
    if name == "sum" and not is_list:
        help = "write `ops.sum(x, axis=-1)`; `sum` adds up a list of tensors"
        raise RefusedError("`sum` cannot take a single tensor", help)
    if name == "range":
        help = "read a fixed size with `.shape`, or make a tensor with `ops.arange`"
        raise RefusedError("`range` cannot take a tensor", help)
    return call


def _op(name: str, *arguments: ast.expr) -> ast.expr:
    function = ast.Attribute(ast.Name("ops", ast.Load()), name, ast.Load())
    call = ast.copy_location(ast.Call(function, list(arguments), []), arguments[0])
    return ast.fix_missing_locations(call)


def _folded(name: str, operands: list[ast.expr]) -> ast.expr:
    return reduce(lambda left, right: _op(name, left, right), operands)
