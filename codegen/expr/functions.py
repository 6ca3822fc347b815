"""The operators and functions of expressions, their limits and their errors."""

import ast
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any, TypeVar

from codegen import limits
from codegen.catalog.tensor import Tensor
from codegen.findings import quote
from codegen.limits import weight_of

T = TypeVar("T")

FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        *(abs, enumerate, float, int, len, list, max, min, range, reversed),
        *(round, sum, tuple, zip, math.ceil, math.floor, math.log2, math.sqrt),
    )
}

OPERATORS: dict[type[ast.AST], tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.MatMult: ("@", operator.matmul),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.UAdd: ("+", operator.pos),
    ast.USub: ("-", operator.neg),
    ast.Invert: ("~", operator.invert),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Is: ("is", operator.is_),
    ast.IsNot: ("is not", operator.is_not),
    ast.In: ("in", lambda item, items: item in items),
    ast.NotIn: ("not in", lambda item, items: item not in items),
}

_SIZED = (str, list, tuple, dict, range, SimpleNamespace)
# Python goes through this many items in the time that one operation takes here.
_ITEMS_PER_OPERATION = 4


class EvaluationError(Exception):
    """An expression has no value. `node` is the part of it at fault."""

    def __init__(
        self, message: str, help: str | None = None, node: ast.expr | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.help = help
        self.node = node


class Meter:
    """Holds values to their limits of size, and work to its allowance."""

    def __init__(self) -> None:
        self._work = 0

    def spend(self, operations: int) -> None:
        self._work += operations
        if self._work > limits.MAX_WORK:
            raise EvaluationError(
                f"the spec's expressions take over {limits.MAX_WORK:,} operations"
            )

    def collect(self, items: Iterator[T]) -> list[T]:
        try:
            return self.admit(list(islice(items, limits.MAX_ITEMS + 1)))
        except ValueError as error:  # From a strict `zip`.
            raise EvaluationError(str(error)) from None

    def admit(self, value: T) -> T:
        """Return a computed value if it is within the limits."""
        if isinstance(value, int):
            _check_bits(value.bit_length())
        elif isinstance(value, complex):
            raise EvaluationError("the result is not a real number")
        elif isinstance(value, _SIZED):
            self._weigh(value, 0)
        return value

    def foresee(self, symbol: str, operands: Sequence[Any]) -> None:
        """Pay for reading the operands, and refuse what is too large to compute."""
        self.spend(2)
        if symbol not in ("[]", "len", "is", "is not"):
            for operand in operands:
                if isinstance(operand, _SIZED):
                    self._weigh(operand, 0)
        match symbol, operands:
            case "**", (int(base), int(power)) if abs(base) > 1:
                _check_bits((base.bit_length() - 1) * power)
            case "<<", (int(number), int(shift)) if number:
                _check_bits(shift)
            case "round", (int(), int(digits)):
                _check_bits(-digits)
            case "*", (int(count), str() | list() | tuple() as items):
                _check_items(len(items) * count)
            case "*", (str() | list() | tuple() as items, int(count)):
                _check_items(len(items) * count)
            case "%", (str(), _):
                help = 'write an f-string: `f"stage{i}"`'
                raise EvaluationError("`%` cannot format text", help)

    def _weigh(self, value: Any, depth: int) -> int:
        """Return its count of items, those inside others too, and pay for reading them."""
        if depth > limits.MAX_NESTING:
            raise EvaluationError(
                f"the value nests over {limits.MAX_NESTING} levels deep"
            )
        if isinstance(value, SimpleNamespace):
            value = vars(value)
        # A range may be too long for `len`.
        size = len(value[: limits.MAX_ITEMS + 1] if type(value) is range else value)
        self.spend(1 + size // _ITEMS_PER_OPERATION)
        if isinstance(value, list | tuple | dict):
            for item in value.values() if isinstance(value, dict) else value:
                if isinstance(item, str):
                    size += weight_of(item) - 1
                elif isinstance(item, _SIZED):
                    size += self._weigh(item, depth + 1)
                    _check_items(size)
        _check_items(size)
        return size


def _check_bits(bits: int) -> None:
    if bits > limits.MAX_INTEGER_BITS:
        raise EvaluationError(
            f"the number would have over {limits.MAX_INTEGER_BITS:,} bits"
        )


def _check_items(count: int) -> None:
    if count > limits.MAX_ITEMS:
        raise EvaluationError(f"the value would have over {limits.MAX_ITEMS:,} items")


def show(value: Any) -> str:
    """Name a computed value for a message."""
    if isinstance(value, Tensor):
        return "a tensor"
    if isinstance(value, SimpleNamespace):
        return "a record"
    if isinstance(value, Iterator):
        return "a sequence"
    if isinstance(value, list | tuple) and any(isinstance(x, Tensor) for x in value):
        return f"a list of {len(value)} tensor" + "s" * (len(value) > 1)
    return quote(repr(value))


def explain(error: Exception, symbol: str, operands: Sequence[Any]) -> EvaluationError:
    """Say in the spec's terms why Python refused an operation."""
    if isinstance(error, ZeroDivisionError):
        return EvaluationError("division by zero")
    if isinstance(error, OverflowError):
        return EvaluationError("the number is too large")
    shown = [show(operand) for operand in operands]
    if isinstance(error, IndexError):
        return EvaluationError(f"index {operands[1]} is out of range for {shown[0]}")
    if isinstance(error, KeyError):
        return EvaluationError(f"{shown[0]} has no key {shown[-1]}")
    if symbol == "[]":
        return EvaluationError(f"{shown[0]} cannot be indexed with {shown[1]}")
    help = None
    if any(x is None or (type(x) is tuple and None in x) for x in operands):
        help = "`None` is no number; an axis of any length, such as the batch, is `None` in `.shape`"
    elif any("tensor" in text for text in shown):
        help = "compute with tensors through `ops.*`"
    given = " and ".join(shown) or "no arguments"
    return EvaluationError(f"`{symbol}` cannot take {given}", help)
