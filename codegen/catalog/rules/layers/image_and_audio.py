"""Layers for images and sound."""

from typing import Any

from codegen.catalog.rules.call import NotKnownError, RuleCall, product
from codegen.catalog.rules.shapes import channel_axis, laid_out, slid
from codegen.catalog.signature import Argument
from codegen.catalog.tensor import UNKNOWN, Shape, Tensor, Variable


def augmentation(call: RuleCall) -> Any:
    """A layer that changes an image's values. Labels and boxes may come along in a mapping."""
    call.costs_nothing()
    for name, declared in call.signature.arguments.items():
        if name == "value_range" or declared.maximum is not None:
            _check_interval(call, name, declared)
    if call["kernel_size"] and not all(n % 2 for n in call.sizes("kernel_size", 2)):
        raise call.bad("kernel_size", "odd")
    if not isinstance(call.first_input, Tensor):
        return UNKNOWN
    shape = image_shape(call, call.input)
    channels = shape[-3 if call.channels_first else -1]
    if call.name == "RandomColorDegeneration" and channels not in (None, 3):
        raise call.refusal(f"needs images with 3 channels, got {shape}")
    if call.name in ("Equalization", "RandomGrayscale"):
        return call.passed_on(shape, call.input)
    return call.output(shape)


def resizing(call: RuleCall) -> Any:
    call.costs_nothing()
    if not isinstance(call.first_input, Tensor):
        return UNKNOWN
    shape = image_shape(call, call.input)
    return call.output(resized(call, shape, call["height"], call["width"]))


def image_shape(call: RuleCall, images: Tensor) -> Shape:
    shape = call.shape_of(images)
    if len(shape) not in (3, 4):
        raise call.refusal(f"needs an image or a batch of images, got {shape}")
    return shape


def resized(
    call: RuleCall, shape: Shape, height: int | None, width: int | None
) -> Shape:
    if call.channels_first:
        return (*shape[:-2], height, width)
    return (*shape[:-3], height, width, shape[-1])


def mel_spectrogram(call: RuleCall) -> Tensor:
    call.costs_nothing()
    if call["fft_length"] < (call["sequence_length"] or 0):
        raise call.bad("sequence_length", "at most `fft_length`")
    *batch, samples = call.shape(min_rank=1)
    if len(batch) > 1:
        raise NotKnownError
    stride = call["sequence_stride"]
    frames = None if samples is None else (samples + stride + 1) // stride
    return call.output((*batch, call["num_mel_bins"], frames))


def stft_spectrogram(call: RuleCall) -> Tensor:
    frame = call["frame_length"]
    step = call["frame_step"] or frame // 2
    if not 1 <= step <= frame:
        raise call.bad("frame_step", "between 1 and `frame_length`")
    fft = call["fft_length"]
    if fft is not None and fft < frame:
        raise call.bad("fft_length", "at least `frame_length`")
    bins = (fft or 1 << (frame - 1).bit_length()) // 2 + 1
    parts = [call["mode"]] if call["mode"] in ("real", "imag") else ["real", "imag"]
    kernels = frame * bins * len(parts)
    call.weigh(*(Variable(f"{part}_kernel", (frame, 1, bins)) for part in parts))
    shape = call.shape(3)
    channels = call.fixed(shape, channel_axis(call))
    (frames,) = slid(call, "frame_length", shape, [frame], [step])
    call.macs = product((frames, channels, kernels))
    bins *= 2 if call["mode"] == "stft" else 1
    if call["expand_dims"]:
        return call.output(laid_out(call, shape, (frames, bins)))
    return call.output(laid_out(call, shape, (frames,), bins * channels))


def _check_interval(call: RuleCall, name: str, declared: Argument) -> None:
    """Check an argument that may be the lowest and the highest value to draw."""
    ends, low, high = call.raw(name), declared.minimum, declared.maximum
    if not isinstance(ends, list | tuple) or UNKNOWN in ends:
        return
    if len(ends) != 2 or not all(isinstance(end, int | float) for end in ends):
        raise call.bad(name, "two numbers, the lowest and the highest")
    if low is None or high is None:
        return
    # Most layers refuse only an interval that lies wholly outside the range.
    is_strict = name.endswith("_factor") and call.name != "RandomColorJitter"
    first, last = (max(ends), min(ends)) if is_strict else ends
    if first > high or last < low:
        raise call.bad(name, f"between {low} and {high}")
