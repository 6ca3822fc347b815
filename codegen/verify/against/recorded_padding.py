"""Checks that recorded inputs hold padding, without which a lost mask does not show."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import keras

from codegen.importer.graph import Layer
from codegen.verify.against.cannot_run import CannotRunError
from codegen.verify.checks.inference import row_batches
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.subject import Subject, all_layers, intercepted, to_array


def require_padding(model: Subject, inputs: Inputs, saved: Sequence[Layer]) -> None:
    """Raise `CannotRunError` unless each mask, the original's too, hides some step."""
    # A Masking layer deep in a model may never meet its value.
    masks_input = any(slot.padding is not None for slot in inputs.slots)
    makers = [
        layer
        for layer in all_layers(model.model)
        if getattr(layer, "mask_zero", False)
        or (masks_input and isinstance(layer, keras.layers.Masking))
    ]
    unpadded = _unpadded(model, inputs, makers) if makers else []
    if (
        not any(hasattr(x, "mask_value") for x in all_layers(model.model))
        and not makers
    ):
        unpadded = [x.saved_name for x in saved if _lacks_padding(x, inputs)]
    if unpadded:
        raise CannotRunError(
            f"the recorded inputs have no padding for `{unpadded[0]}` to mask",
            "record them again, with padding in some rows of each masked input",
            can_record=False,
        )


def _unpadded(model: Subject, inputs: Inputs, makers: list[Any]) -> list[str]:
    """Return the names of the layers of which some call masks nothing in any row."""
    calls: dict[str, list[bool]] = defaultdict(list)

    def watch(layer: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
        mask = layer.compute_mask(keras.tree.flatten([args, kwargs])[0])
        with suppress(Exception):  # Symbolic, as inside a backend's `map`.
            is_padded = not to_array(mask).all()
            calls[layer.name].append(is_padded)
        return call(*args, **kwargs)

    padded: dict[tuple[str, int], bool] = defaultdict(bool)
    with ExitStack() as stack:
        for layer in makers:
            stack.enter_context(intercepted(layer, partial(watch, layer)))
        for _, batch in row_batches(inputs):
            calls.clear()
            model.run(batch, training=False)
            for name, found in calls.items():
                # A wrapper calls its layer for each step, and not all need be padded.
                is_wrapped = name not in model.layers
                for turn, is_padded in enumerate(found):
                    padded[name, 0 if is_wrapped else turn] |= is_padded
    return [name for (name, _), is_padded in padded.items() if not is_padded]


def _lacks_padding(layer: Layer, inputs: Inputs) -> bool:
    """Judge by the raw inputs, for a spec that has no layer that makes a mask."""
    arrays = [x for x in inputs.rows or () if x.dtype.kind in "fiu"]
    if layer.type == "Masking":
        value = layer.arguments.get("mask_value")
        return not any((x == value).all(axis=-1).any() for x in arrays)
    is_masking = bool(layer.arguments.get("mask_zero"))
    return is_masking and not any((x == 0).any() for x in arrays)
