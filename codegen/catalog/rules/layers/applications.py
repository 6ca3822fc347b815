"""The models of `keras.applications`, from their measured sizes."""

from typing import Any

from codegen.catalog import lookup
from codegen.catalog.rules.call import NotKnownError, RuleCall
from codegen.catalog.rules.layers.taps import (
    STRIDE,
    check_taps,
    tapped,
    weigh_as_measured,
)
from codegen.catalog.rules.shapes import differ
from codegen.catalog.tensor import UNKNOWN

# The arguments that the measurements cover. Others must have their defaults.
_ALLOWED_FOR = (
    "alpha",
    "classes",
    "classifier_activation",
    "dropout",
    "dropout_rate",
    "include_preprocessing",
    "include_top",
    "input_shape",
    "name",
    "pooling",
    "weights",
)


def application(call: RuleCall) -> Any:
    if call.raw("taps") is not None:
        call.result = UNKNOWN
        check_taps(call)
    batch, *image = call.shape(4)
    written = call["input_shape"] or image
    if len(written) != 3 or any(map(differ, written, image)):
        raise call.bad("input_shape", f"that of its input, {image}")
    others = set(call.signature.arguments).difference(_ALLOWED_FOR)
    is_usual = written[-1] == 3 and all(
        call[name] == call.signature.arguments[name].default for name in others
    )
    if call["taps"] is not None:
        return tapped(call, is_usual)
    if call["include_top"]:
        return call.output((batch, call["classes"]))
    measured = lookup.backbone(call.name, call["alpha"])
    if measured is None or not is_usual:
        raise NotKnownError
    weigh_as_measured(
        call, measured["params"], measured["trainable"], measured["bytes"]
    )
    if call["pooling"]:
        return call.output((batch, measured["channels"]))
    # Other lengths are rounded one way or another at each halving.
    if "border" not in measured or any(n and n % STRIDE for n in image[:2]):
        raise NotKnownError
    lengths = [n and n // STRIDE - measured["border"] for n in image[:2]]
    if any(n is not None and n < 1 for n in lengths):
        raise NotKnownError
    return call.output((batch, *lengths, measured["channels"]))
