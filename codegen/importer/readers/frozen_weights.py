"""Finds the weights that were frozen or freed one by one, which no config says."""

from collections.abc import Iterator
from typing import Any

from codegen.catalog import lookup


def set_apart(model: Any) -> list[Any]:
    """Return each weight in one of Keras' layers whose `trainable` is not that layer's."""
    found = (weight for layer in model._flatten_layers() for weight in _in(layer))
    return list({id(weight): weight for weight in found}.values())


def _in(layer: Any) -> Iterator[Any]:
    signature = lookup.find("layer", type(layer).__name__)
    if signature is None or not type(layer).__module__.startswith("keras."):
        return
    # A spec can freeze a wrapped layer, and `lora_rank` freezes the kernel itself.
    is_wrapper = any(x.family == "layer" for x in signature.arguments.values())
    for part in [layer] if is_wrapper else layer._flatten_layers():
        if not getattr(part, "lora_enabled", False):
            yield from (
                x for x in part._trainable_variables if x.trainable != layer.trainable
            )


def warning_for(weight: Any) -> str:
    return (
        f"only the weight `{weight.path}` of its layer has trainable={weight.trainable}, "
        "which a spec cannot say; set that again on the built model"
    )
