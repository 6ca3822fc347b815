"""Layers that rearrange, repeat, pad or crop."""

from codegen.catalog.rules.call import RuleCall, expand_sizes, product, total
from codegen.catalog.rules.shapes import laid_out, reshaped, spatial, spatial_rank
from codegen.catalog.tensor import Tensor


def flatten(call: RuleCall) -> Tensor:
    call.costs_nothing()
    batch, *rest = call.shape(min_rank=1)
    return call.passed_on((batch, product(rest)), call.input)


def reshape(call: RuleCall) -> Tensor:
    call.costs_nothing()
    target = tuple(call["target_shape"])
    if any(length is not None and type(length) is not int for length in target):
        raise call.bad("target_shape", "a list of whole numbers")
    shape = call.shape(min_rank=1)
    rest = reshaped(call, "target_shape", shape[1:], target)
    return call.passed_on((shape[0], *rest), call.input)


def permute(call: RuleCall) -> Tensor:
    call.costs_nothing()
    order = call.integers("dims")
    if sorted(order) != list(range(1, len(order) + 1)):
        raise call.bad("dims", f"the numbers 1 to {len(order)} in some order")
    shape = call.shape(len(order) + 1)
    return call.passed_on(tuple(shape[axis] for axis in (0, *order)), call.input)


def repeat_vector(call: RuleCall) -> Tensor:
    call.costs_nothing()
    batch, width = call.shape(2)
    return call.output((batch, call["n"], width))


def upsampling(call: RuleCall) -> Tensor:
    call.costs_nothing()
    rank = spatial_rank(call)
    factors = call.sizes("size", rank)
    shape = call.shape(rank + 2)
    lengths = map(product, zip(spatial(call, shape), factors, strict=True))
    return call.output(laid_out(call, shape, lengths))


def zero_padding(call: RuleCall) -> Tensor:
    call.costs_nothing()
    margins = _margins(call, "padding")
    shape = call.shape(len(margins) + 2)
    lengths = map(total, zip(spatial(call, shape), margins, strict=True))
    return call.output(laid_out(call, shape, lengths))


def cropping(call: RuleCall) -> Tensor:
    call.costs_nothing()
    margins = _margins(call, "cropping")
    shape = call.shape(len(margins) + 2)
    lengths = [
        total((length, -margin))
        for length, margin in zip(spatial(call, shape), margins, strict=True)
    ]
    if any(length is not None and length < 1 for length in lengths):
        raise call.bad("cropping", f"small enough to leave something of {shape}")
    return call.output(laid_out(call, shape, lengths))


def _margins(call: RuleCall, argument: str) -> list[int]:
    """Return, for each spatial axis, the sum of the amounts at its two ends."""
    rank, value = spatial_rank(call), call[argument]
    if rank == 1:
        return [sum(call.sizes(argument, 2, minimum=0))]
    per_axis = value if isinstance(value, list | tuple) else [value] * rank
    pairs = [expand_sizes(each, 2, minimum=0) for each in per_axis]
    if len(pairs) != rank or None in pairs:
        expected = (
            f"a whole number, or a list of {rank} numbers or pairs, none negative"
        )
        raise call.bad(argument, expected)
    return [sum(pair) for pair in pairs if pair]
