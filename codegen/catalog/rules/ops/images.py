"""Functions of `keras.ops` that work on an image's height and width."""

from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.layers.image_and_audio import image_shape, resized
from codegen.catalog.rules.ops.operands import lengths, operand, operand_shape, static
from codegen.catalog.rules.shapes import channel_axis, laid_out, slid, spatial
from codegen.catalog.tensor import Tensor


def resize(call: RuleCall) -> Tensor:
    size = lengths(call, "size", minimum=1)
    if len(size) != 2:
        raise call.bad("size", "a height and a width")
    images = operand(call)
    return Tensor(resized(call, image_shape(call, images), *size), images.dtype)


def pool(call: RuleCall) -> Tensor:
    shape = operand_shape(call, min_rank=3)
    for sizes in (call["pool_size"], call["strides"]):
        if isinstance(sizes, list | tuple) and len(sizes) in (1, len(shape)):
            raise NotKnownError  # TensorFlow also takes one size, or one for every axis.
    window, strides = _window(call, "pool_size", len(shape) - 2)
    places = slid(call, "pool_size", shape, window, strides)
    return Tensor(laid_out(call, shape, places), operand(call).dtype)


def extract_patches(call: RuleCall) -> Tensor:
    shape = operand_shape(call)
    if len(shape) != 4 or call["dilation_rate"] != 1:
        raise NotKnownError
    window, strides = _window(call, "size", 2)
    places = slid(call, "size", shape, window, strides)
    values = call.fixed(shape, channel_axis(call)) * window[0] * window[1]
    return Tensor(laid_out(call, shape, places, values), operand(call).dtype)


def shuffle_pixels(call: RuleCall) -> Tensor:
    """`depth_to_space`, and its inverse."""
    static(call, "block_size")
    side = call.integer("block_size")
    if side < 2:
        raise call.bad("block_size", "at least 2")
    shape = call.shape_of(operand(call), 4)
    sides, channels = spatial(call, shape), shape[channel_axis(call)]
    spreads = call.name == "depth_to_space"
    divided, divisor = ((channels,), side * side) if spreads else (sides, side)
    if any(length and length % divisor for length in divided):
        raise call.bad("block_size", f"one that divides {shape} evenly")
    if spreads:
        sides = tuple(product((length, side)) for length in sides)
        channels = channels and channels // divisor
    else:
        sides = tuple(length and length // side for length in sides)
        channels = product((channels, side, side))
    return Tensor(laid_out(call, shape, sides, channels), operand(call).dtype)


def _window(call: RuleCall, argument: str, rank: int) -> tuple[tuple[int, ...], ...]:
    """Return a window's size and its strides, which are its size unless written."""
    if str(call["padding"]).lower() not in ("valid", "same"):
        raise call.bad("padding", "valid or same")
    size = call.sizes(argument, rank)
    return size, size if call["strides"] is None else call.sizes("strides", rank)
