"""`ops.rearrange`, whose pattern names the axes: "b (h w) c -> b h w c"."""

import re

from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.ops.operands import operand, operand_shape
from codegen.catalog.tensor import Tensor

_AXIS = r"\([\w ]+\)|\w+"


def rearrange(call: RuleCall) -> Tensor:
    shape, pattern = operand_shape(call), call["pattern"]
    side = r"(?:[\w ]|\([\w ]+\))+"
    if not isinstance(pattern, str) or not re.fullmatch(f"{side}->{side}", pattern):
        raise NotKnownError
    sources, targets = (
        [axis.strip("()").split() for axis in re.findall(_AXIS, part)]
        for part in pattern.split("->")
    )
    if len(sources) != len(shape):
        raise call.bad("pattern", f"one that names the {len(shape)} axes of {shape}")
    if sorted(n for axis in sources for n in axis) != sorted(
        n for axis in targets for n in axis
    ):
        raise NotKnownError
    lengths: dict[str, int | None] = {}
    for names, length in zip(sources, shape, strict=True):
        given = {name: call[name] for name in names if name in call.written}
        missing = [name for name in names if name not in given]
        if missing[1:] or not all(type(n) is int and n > 0 for n in given.values()):
            raise NotKnownError
        size = product(given.values()) or 1
        if length and (length % size if missing else length != size):
            raise call.refusal(
                f"cannot split an axis of {length} into ({' '.join(names)}), with {given}"
            )
        lengths |= given | dict.fromkeys(missing, length and length // size)
    result = tuple(product(lengths[name] for name in axis) for axis in targets)
    return Tensor(result, operand(call).dtype)
