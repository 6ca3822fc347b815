"""Finds out whether padding leaks into the output of a model that masks it."""

from typing import Any

import keras
import numpy as np

from codegen.verify.checks.arrays import Arrays, compare
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.subject import Subject, all_layers, to_array

_EXTRA = 4


def padding_leak(subject: Subject, inputs: Inputs, batch: Any) -> str | None:
    """Return how padding changes an output, if it does."""
    arrays = keras.tree.flatten(batch)
    masks = {
        index: (array != slot.padding).reshape(*array.shape[:2], -1).any(axis=-1)
        for index, (slot, array) in enumerate(zip(inputs.slots, arrays, strict=True))
        if slot.padding is not None and array.ndim > 1 and slot.dtype != "string"
    }
    if not masks:
        return None
    before = subject.run(batch).outputs
    after = _with_more_padding(subject, inputs, arrays, masks)
    after = after or _with_other_padding(subject, batch)
    for path, output in before.items():
        other = after[path][tuple(map(slice, output.shape))]
        # Outputs at padded positions are masked too, so they are ignored.
        for mask in masks.values():
            if output.shape[:2] == mask.shape == other.shape[:2] and output.ndim > 2:
                output, other = output[mask], other[mask]
                break
        if (gap := compare(output, other, 10 * subject.rtol)).problem:
            return f"padding changes output{path} by {gap.size:.3g}"
    return None


def _with_more_padding(
    subject: Subject, inputs: Inputs, arrays: list[Any], masks: dict[int, Any]
) -> Arrays | None:
    longer = list(arrays)
    for index in masks:
        slot = inputs.slots[index]
        if slot.shape[1] is not None:
            return None
        widths = [(0, _EXTRA * (axis == 1)) for axis in range(arrays[index].ndim)]
        longer[index] = np.pad(arrays[index], widths, constant_values=slot.padding or 0)
    try:
        return subject.run(inputs.pack(longer)).outputs
    except Exception:  # The length has to agree with another input's.
        return None


def _with_other_padding(subject: Subject, batch: Any) -> Arrays:
    """Where the length is fixed, change the vector that padding is embedded as."""
    tables = [
        (layer.weights[0], to_array(layer.weights[0]))
        for layer in all_layers(subject.model)
        # A table that also makes the logits would change them by itself.
        if type(layer) is keras.layers.Embedding and layer.mask_zero
    ]
    for table, values in tables:
        table.assign(np.concatenate([-2 * values[:1], values[1:]]))
    outputs = subject.run(batch).outputs
    for table, values in tables:
        table.assign(values)
    return outputs
