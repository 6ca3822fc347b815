"""Rewrites Python's functions and operators as the Keras ops that mean the same on tensors.

Every argument is carried over. What no op can do is an `ExpressionError`.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from codegen.catalog.apply import op_of_operator
from codegen.expr.errors import ExpressionError
from codegen.expr.functions import (
    FUNCTIONS,
    Accumulated,
    Elementwise,
    Pairwise,
    Refused,
    Unchanged,
)
from codegen.expr.kinds import Kind, arguments_of, comprehension_scope, kind_of
from codegen.expr.names import tested_for_none
from codegen.expr.operators import BITWISE_OPS, OPERATORS, bitwise_error

CONDITION_HELP = "choose per element with `ops.where(condition, a, b)`, or test a `.shape` or a `len`"

Variables = Mapping[str, Kind]
# Gives the declared type of a plain value, if it has one.
TypeOf = Callable[[ast.expr], ast.expr | None]


def op_for(operator: ast.AST) -> str | None:
    """Return the function of `keras.ops` that an operator stands for on tensors."""
    count = 1 if isinstance(operator, ast.unaryop) else 2
    return op_of_operator(OPERATORS[type(operator)].symbol, count)


def tensor_form(tree: ast.expr, variables: Variables, type_of: TypeOf) -> ast.expr:
    """Return one node, whose children are rewritten already, as it works on tensors."""

    def kinds(*trees: ast.expr) -> set[Kind]:
        return _tensor_kinds(variables, *trees)

    match tree:
        case ast.Compare() if tested_for_none(tree):
            pass
        case ast.Compare(left, operators, others) if found := kinds(left, *others):
            ops = [op for op in map(op_for, operators) if op]
            if found != {Kind.TENSOR} or len(ops) < len(operators):
                message = "a tensor can be compared only with `==`, `!=`, `<`, `<=`, `>` or `>=`"
                raise ExpressionError(
                    message, "for a list of tensors, compare its `len`"
                )
            return _folded("logical_and", [*map(_op, ops, [left, *others], others)])
        case ast.BoolOp(operator, operands) if kinds(*operands):
            word = "and" if isinstance(operator, ast.And) else "or"
            if any(kinds(operand) != {Kind.TENSOR} for operand in operands):
                help = "choose by a value with `a if condition else b`; test a list with `len`"
                raise ExpressionError(
                    f"`{word}` takes only tensors or only values", help
                )
            return _folded(f"logical_{word}", operands)
        case ast.UnaryOp(ast.Not(), operand) if found := kinds(operand):
            if found != {Kind.TENSOR}:
                help = f"write `len({ast.unparse(operand)}) == 0`"
                raise ExpressionError("`not` cannot take a list of tensors", help)
            return _op("logical_not", operand)
        case ast.UnaryOp(ast.UAdd(), operand) if kinds(operand):
            return operand
        case ast.BinOp(left, bits, right) if type(bits) in BITWISE_OPS and kinds(tree):
            plain = [side for side in (left, right) if not kinds(side)]
            if not op_for(bits) or any(_is_number(side, type_of) for side in plain):
                raise bitwise_error(bits)
        case ast.IfExp(test) if kinds(test):
            raise ExpressionError("a condition cannot be a tensor", CONDITION_HELP)
        case ast.IfExp(_, one, other) if len(kinds(one, other)) > 1:
            message = "one branch gives a tensor and the other a list of tensors"
            raise ExpressionError(message, "put the single tensor in brackets")
        case ast.ListComp(_, clauses) | ast.GeneratorExp(_, clauses):
            for clause in clauses:
                variables = comprehension_scope([clause], variables)
                if kinds(*clause.ifs):
                    raise ExpressionError(
                        "a condition cannot be a tensor", CONDITION_HELP
                    )
        case ast.Subscript(whole, index) if kinds(index) and not kinds(whole):
            message = "a tensor cannot index a plain list"
            raise ExpressionError(message, "use `ops.take(ops.array(values), indices)`")
        case ast.FormattedValue(inner) if kinds(inner):
            raise ExpressionError("a tensor cannot be part of a string")
        case ast.Call(ast.Name(name)) if name in FUNCTIONS and kinds(
            *arguments_of(tree)
        ):
            return _call_form(tree, name, variables)
    return tree


def _tensor_kinds(variables: Variables, *trees: ast.expr) -> set[Kind]:
    """Return which of `TENSOR` and `TENSORS` the trees give."""
    found = {kind_of(tree, variables) for tree in trees} - {Kind.VALUE}
    return {Kind.TENSOR if kind is Kind.WEIGHT else kind for kind in found}


def _is_number(tree: ast.expr, type_of: TypeOf) -> bool:
    """Whether a plain value is certainly a number, and so no `True` or `False`."""
    match tree:
        case ast.Constant(value):
            return type(value) in (int, float)
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr() | ast.BitXor(), right):
            return _is_number(left, type_of) or _is_number(right, type_of)
        case ast.BinOp() | ast.UnaryOp(ast.USub() | ast.Invert()):
            return True
    declared = type_of(tree)
    return isinstance(declared, ast.Name) and declared.id in ("int", "float")


def _call_form(call: ast.Call, name: str, variables: Variables) -> ast.expr:
    first = _tensor_kinds(variables, *call.args[:1])
    options = arguments_of(call)[1:]
    match FUNCTIONS[name].on_tensors:
        case Refused(help):
            raise ExpressionError(f"`{name}` cannot take a tensor", help)
        case Elementwise() as rule:
            if first == {Kind.TENSORS}:
                help = f"write `[{name}(x) for x in tensors]`"
                raise ExpressionError(f"`{name}` cannot take a list of tensors", help)
            if options and not rule.keywords:
                message = f"with a tensor, `{name}` takes one argument"
                raise ExpressionError(message, node=options[0])
            _check_plain(options, name, variables)
            return _elementwise(call, rule)
        case Pairwise(op):
            has_list = Kind.TENSORS in _tensor_kinds(variables, *call.args)
            if has_list or (first and len(call.args) == 1):
                whole = "ops.stack(tensors), axis=0" if has_list else "x, axis=-1"
                help = f"write `ops.{name}({whole})`"
                raise ExpressionError(f"Python's `{name}` cannot compare tensors", help)
            if call.keywords:
                keyword = call.keywords[0]
                message = f"with tensors, `{name}` takes no `{keyword.arg}`"
                raise ExpressionError(message, node=keyword.value)
            return _folded(op, call.args)
        case Accumulated() if first == {Kind.TENSOR}:
            help = f"write `ops.{name}(x, axis=-1)`; `{name}` takes a list of tensors"
            raise ExpressionError(f"`{name}` cannot take a single tensor", help)
        case Unchanged() if FUNCTIONS[name].is_variadic:
            _check_plain([each.value for each in call.keywords], name, variables)
        case Unchanged():
            _check_plain(options, name, variables)
    return call


def _check_plain(options: list[ast.expr], name: str, variables: Variables) -> None:
    for option in options:
        if _tensor_kinds(variables, option):
            message = f"this argument of `{name}` cannot be a tensor"
            raise ExpressionError(message, node=option)


def _elementwise(call: ast.Call, rule: Elementwise) -> ast.expr:
    # An option that is `None` has its default, in Python but not in Keras.
    written = _op(rule.op, call.args[0], *filter(_is_given, call.args[1:]))
    written.keywords = [
        ast.keyword(rule.keywords.get(keyword.arg, keyword.arg), keyword.value)
        for keyword in call.keywords
        if keyword.arg and _is_given(keyword.value)
    ]
    return written


def _is_given(option: ast.expr) -> bool:
    return not (isinstance(option, ast.Constant) and option.value is None)


def _op(name: str, *arguments: ast.expr) -> ast.Call:
    function = ast.Attribute(ast.Name("ops", ast.Load()), name, ast.Load())
    call = ast.copy_location(ast.Call(function, list(arguments), []), arguments[0])
    return ast.fix_missing_locations(call)


def _folded(name: str, operands: Sequence[ast.expr]) -> ast.expr:
    return reduce(lambda left, right: _op(name, left, right), operands)
