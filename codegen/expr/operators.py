"""The operators of expressions, on plain values."""

import ast
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from codegen.expr.errors import ExpressionError
from codegen.expr.meter import Cost, Meter, check_bits, check_items, constant_cost


class Operator(NamedTuple):
    symbol: str
    compute: Callable[..., Any]
    cost: Cost = Meter.read


def _product_cost(meter: Meter, operands: Sequence[Any]) -> None:
    meter.read(operands)
    for count, items in (operands, operands[::-1]):
        if isinstance(count, int) and isinstance(items, str | list | tuple):
            check_items(len(items) * count)


def _power_cost(meter: Meter, operands: Sequence[Any]) -> None:
    match operands:
        case int(base), int(power) if abs(base) > 1:
            check_bits((base.bit_length() - 1) * power)


def _shift_cost(meter: Meter, operands: Sequence[Any]) -> None:
    match operands:
        case int(number), int(shift) if number:
            check_bits(shift)


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        help = 'write an f-string: `f"stage{i}"`'
        raise ExpressionError("`%` cannot format text", help)
    return left % right


OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: Operator("+", operator.add),
    ast.Sub: Operator("-", operator.sub),
    ast.Mult: Operator("*", operator.mul, _product_cost),
    ast.Div: Operator("/", operator.truediv),
    ast.FloorDiv: Operator("//", operator.floordiv),
    ast.Mod: Operator("%", _remainder),
    ast.Pow: Operator("**", operator.pow, _power_cost),
    ast.MatMult: Operator("@", operator.matmul),
    ast.LShift: Operator("<<", operator.lshift, _shift_cost),
    ast.RShift: Operator(">>", operator.rshift),
    ast.BitAnd: Operator("&", operator.and_),
    ast.BitOr: Operator("|", operator.or_),
    ast.BitXor: Operator("^", operator.xor),
    ast.UAdd: Operator("+", operator.pos),
    ast.USub: Operator("-", operator.neg),
    ast.Invert: Operator("~", operator.invert),
    ast.Eq: Operator("==", operator.eq),
    ast.NotEq: Operator("!=", operator.ne),
    ast.Lt: Operator("<", operator.lt),
    ast.LtE: Operator("<=", operator.le),
    ast.Gt: Operator(">", operator.gt),
    ast.GtE: Operator(">=", operator.ge),
    ast.Is: Operator("is", operator.is_, constant_cost),
    ast.IsNot: Operator("is not", operator.is_not, constant_cost),
    ast.In: Operator("in", lambda item, items: item in items),
    ast.NotIn: Operator("not in", lambda item, items: item not in items),
}
INDEXING = Operator("[]", operator.getitem, constant_cost)

# The ops that do to tensors what these operators do to whole numbers. The operators
# themselves do not: Keras takes `&`, `|` and `^` as logical, and has no shifts.
BITWISE_OPS: dict[type[ast.AST], str] = {
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
}


def bitwise_error(kind: ast.AST) -> ExpressionError:
    """Return the error for one of `BITWISE_OPS` that is used on the bits of a tensor."""
    return ExpressionError(
        f"`{OPERATORS[type(kind)].symbol}` does not work on the bits of a tensor",
        f"write `ops.{BITWISE_OPS[type(kind)]}(a, b)`",
    )
