"""Writes a float as its author did: `1 / 255`, and not 0.00392156862745098."""

import ast
import math
import struct
from fractions import Fraction

# A number of more digits was computed, and not typed.
_MOST_TYPED_DIGITS = 6
_LARGEST_TERM = 1000
_LARGEST_SQUARE = 2**16
_HALF_A_BYTE = 127.5


def rounded(number: float) -> float:
    """Return 0.075 for 0.07500000000000001, which is what arithmetic made of it."""
    short = float(f"{number:.12g}")
    return short if _is_near(short, number) else number


def fraction(number: float) -> str | None:
    """Return a short expression for a number of many digits, if it has one."""
    size, sign = abs(rounded(number)), "-" * (number < 0)
    if not 1e-9 < size < 1e9 or size == _cut(size, _MOST_TYPED_DIGITS):
        return None
    # A file may hold the float32 that is nearest to it.
    divisor = _cut(1 / size, 5 if _is_float32(size) else _MOST_TYPED_DIGITS)
    is_round = divisor % 1 == 0 or divisor == _HALF_A_BYTE
    if size < 1 and is_round and size in (1 / divisor, _as_float32(1 / divisor)):
        return f"{sign}1 / {divisor:g}"
    ratio = Fraction(size).limit_denominator(_LARGEST_TERM)
    if ratio.numerator <= _LARGEST_TERM and _is_near(float(ratio), size):
        return f"{sign}{ratio.numerator} / {ratio.denominator}"
    square = round(max(size, 1 / size) ** 2)
    roots = {f"sqrt({square})": math.sqrt(square), "pi": math.pi}
    for text, root in roots.items() if square <= _LARGEST_SQUARE else ():
        if size in (root, 1 / root):
            return sign + (text if size == root else f"1 / {text}")
    return None


def number_text(number: float) -> str:
    return fraction(number) or repr(rounded(number))


def with_short_numbers(source: str) -> str:
    """Return an expression with each of its floats written so."""

    class Shortener(ast.NodeTransformer):
        def visit_Constant(self, node: ast.Constant) -> ast.expr:
            if not isinstance(node.value, float) or not math.isfinite(node.value):
                return node
            return ast.parse(number_text(node.value), mode="eval").body

    return ast.unparse(Shortener().visit(ast.parse(source, mode="eval")))


def _is_near(one: float, other: float) -> bool:
    return abs(one - other) <= 2 * math.ulp(other)


def _cut(number: float, digits: int) -> float:
    return float(f"{number:.{digits}g}")


def _as_float32(number: float) -> float:
    return float(struct.unpack("f", struct.pack("f", number))[0])


def _is_float32(number: float) -> bool:
    return _as_float32(number) == number
