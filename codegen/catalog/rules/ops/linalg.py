"""Functions of `keras.ops` that multiply and sum."""

import re

from codegen.catalog.rules import dtypes
from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.ops.operands import operand, operand_shape, operands
from codegen.catalog.rules.shapes import both, broadcast, differ
from codegen.catalog.tensor import Shape, Tensor


def matmul(call: RuleCall) -> Tensor:
    call.macs = None
    left, right = (operand_shape(call, name, min_rank=1) for name in ("x1", "x2"))
    inner = right[-2:][0]
    if differ(left[-1], inner):
        raise call.refusal(
            f"cannot multiply {both((left, right))}: {left[-1]} is not {inner}"
        )
    columns = right[-1:] if len(right) > 1 else ()
    shape = (*broadcast(call, left[:-2], right[:-2]), *left[-2:-1], *columns)
    call.macs = product((*shape[1:], left[-1] or inner))
    return Tensor(shape, dtypes.if_float(dtypes.promoted(call["x1"], call["x2"])))


def einsum(call: RuleCall) -> Tensor:
    call.macs = None
    subscripts = call["subscripts"]
    term = r"[a-zA-Z]*(?:\.{3}[a-zA-Z]*)?"
    if not isinstance(subscripts, str) or not re.fullmatch(
        rf"{term}(,{term})*(->{term})?", subscripts.replace(" ", "")
    ):
        raise call.bad("subscripts", 'of the form "bij,bjk->bik"')
    sources, arrow, target = subscripts.replace(" ", "").partition("->")
    tensors = operands(call, "*operands")
    shapes = [call.shape_of(tensor) for tensor in tensors]
    lengths, elided = _einsum_axes(call, sources.split(","), shapes)
    if not arrow:
        target = "..." + "".join(sorted(a for a in lengths if sources.count(a) == 1))
    before, dots, after = target.partition("...")
    letters = before + after
    if not set(letters) <= set(lengths) or len(set(letters)) < len(letters):
        raise call.bad(
            "subscripts", "one whose output has each input axis at most once"
        )
    if elided and not dots:
        raise NotKnownError
    shape = (*(lengths[a] for a in before), *elided, *(lengths[a] for a in after))
    if len(tensors) < 3:  # With more, the cost depends on the order that is chosen.
        summed = (length for a, length in lengths.items() if a not in letters)
        call.macs = product((*shape[1:], *summed)) if len(tensors) == 2 else 0
    return Tensor(shape, dtypes.if_float(dtypes.promoted(*tensors)))


def _einsum_axes(
    call: RuleCall, terms: list[str], shapes: list[Shape]
) -> tuple[dict[str, int | None], Shape]:
    """Return the length of each named axis, and the shape that `...` stands for."""
    mismatch = call.bad("subscripts", f"one that suits {both(shapes)}")
    if len(terms) != len(shapes):
        raise mismatch
    seen: dict[str, set[int | None]] = {}
    elided = []
    for term, shape in zip(terms, shapes, strict=True):
        before, dots, after = term.partition("...")
        end = len(shape) - len(after)
        if end < len(before) or (end > len(before) and not dots):
            raise mismatch
        elided.append(shape[len(before) : end])
        named = (*shape[: len(before)], *shape[end:])
        for letter, length in zip(before + after, named, strict=True):
            seen.setdefault(letter, set()).add(length)
    if any(len(lengths - {None, 1}) > 1 for lengths in seen.values()):
        raise mismatch
    merged = {a: broadcast(call, *((n,) for n in seen[a]))[0] for a in seen}
    return merged, broadcast(call, *elided)


def outer(call: RuleCall) -> Tensor:
    sizes = tuple(product(operand_shape(call, name)) for name in ("x1", "x2"))
    return Tensor(sizes, dtypes.if_float(dtypes.promoted(call["x1"], call["x2"])))


def tensordot(call: RuleCall) -> Tensor:
    call.macs = None
    left, right = operand_shape(call, "x1"), operand_shape(call, "x2")
    if not isinstance(call["axes"], int):
        raise NotKnownError
    count = call["axes"]
    kept = len(left) - count
    is_possible = 0 <= count <= min(len(left), len(right))
    meet = is_possible and not any(map(differ, left[kept:], right))
    if is_possible and not meet and count > 1:
        raise NotKnownError  # TensorFlow takes any lengths whose products are equal.
    if not meet:
        raise call.bad(
            "axes", f"a number of axes whose lengths match in {both((left, right))}"
        )
    shape = (*left[:kept], *right[count:])
    call.macs = product((*shape[1:], *left[kept:]))
    return Tensor(shape, dtypes.if_float(dtypes.promoted(call["x1"], call["x2"])))


def attention(call: RuleCall) -> Tensor:
    """Each of query, key and value is (batch, length, heads, width)."""
    call.macs = None
    shapes = [operand_shape(call, name) for name in ("query", "key", "value")]
    if any(len(shape) != 4 for shape in shapes):
        raise NotKnownError  # Some backends take three axes as well.
    query, key, value = shapes
    if differ(query[-1], key[-1]) or differ(key[1], value[1]):
        raise call.refusal(
            "needs a key as wide as the query and as long as the value,"
            f" got {both(shapes)}"
        )
    # Several heads of the query may share one of the key and the value.
    if value[3] != query[3] or not value[2] or (query[2] or 1) % value[2]:
        raise NotKnownError
    call.macs = product((*query[1:], key[1], 2))
    return Tensor(
        query,
        dtypes.if_float(
            dtypes.promoted(*(operand(call, n) for n in ("query", "key", "value")))
        ),
    )
