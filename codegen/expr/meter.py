"""Keeps the evaluation of expressions within the limits of size and work."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any, TypeVar

from codegen import limits
from codegen.expr.errors import ExpressionError
from codegen.limits import weight_of

T = TypeVar("T")

_SIZED = (str, list, tuple, dict, range, SimpleNamespace)
# Python handles this many items in the time that the evaluator takes for one operation.
_ITEMS_PER_OPERATION = 4


class Meter:
    """Counts the work done so far, and raises when it or a value passes its limit."""

    def __init__(self) -> None:
        self._work = 0

    def spend(self, operations: int) -> None:
        self._work += operations
        if self._work > limits.MAX_WORK:
            raise ExpressionError(
                f"the spec's expressions take over {limits.MAX_WORK:,} operations"
            )

    def collect(self, items: Iterator[T]) -> list[T]:
        try:
            return self.admit(list(islice(items, limits.MAX_ITEMS + 1)))
        except ValueError as error:  # From a strict `zip`.
            raise ExpressionError(str(error)) from None

    def admit(self, value: T) -> T:
        """Return a computed value if it is within the limits."""
        if isinstance(value, int):
            check_bits(value.bit_length())
        elif isinstance(value, complex):
            raise ExpressionError("the result is not a real number")
        elif isinstance(value, _SIZED):
            self._weigh(value, 0)
        return value

    def read(self, arguments: Sequence[Any]) -> None:
        """Count the work of going through every item of the arguments."""
        for argument in arguments:
            if isinstance(argument, _SIZED):
                self._weigh(argument, 0)

    def _weigh(self, value: Any, depth: int) -> int:
        """Return how many items it has at any depth, and count the work of reading them."""
        if depth > limits.MAX_VALUE_DEPTH:
            raise ExpressionError(
                f"the value nests over {limits.MAX_VALUE_DEPTH} levels deep"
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
                    check_items(size)
        check_items(size)
        return size


def check_bits(bits: int) -> None:
    if bits > limits.MAX_INTEGER_BITS:
        raise ExpressionError(
            f"the number would have over {limits.MAX_INTEGER_BITS:,} bits"
        )


def check_items(count: int) -> None:
    if count > limits.MAX_ITEMS:
        raise ExpressionError(f"the value would have over {limits.MAX_ITEMS:,} items")


# Runs before a function or an operator, on its arguments. It counts the work, and raises
# if the result would be too large to compute.
Cost = Callable[[Meter, Sequence[Any]], None]


def constant_cost(meter: Meter, arguments: Sequence[Any]) -> None:
    """The cost of an operation that takes no longer on larger arguments."""
