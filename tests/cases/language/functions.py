"""The functions that language computes its values with."""

import math
from typing import Any


def first(size: int | tuple[int, int]) -> Any:
    """The size, or the first of two."""
    return size if isinstance(size, int) else size[0]


def layers_(math_: float, range_: int = 2) -> int:
    return range_ * math.ceil(math.log10(math_ * math.pi))
