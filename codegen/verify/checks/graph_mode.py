"""Runs a model on symbolic tensors, as `fit` does when it traces."""

from typing import Any

import keras

from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.subject import ForwardPass, Subject, to_arrays, to_tensors


def run_traced(
    subject: Subject, inputs: Inputs, batch: Any, any_length: bool
) -> ForwardPass:
    """Trace a training call; with `any_length`, unknown axes stay unknown."""
    tensors = to_tensors(batch)
    outputs = {}
    with subject.undone() as moved, subject.aligned():
        if keras.backend.backend() == "tensorflow":
            outputs = _on_tensorflow(subject.model, inputs, tensors, any_length)
        elif keras.backend.backend() == "jax":
            _on_jax(subject.model, tensors)
    return ForwardPass(to_arrays(outputs), {}, [], {}, moved)


def _on_tensorflow(model: Any, inputs: Inputs, tensors: Any, any_length: bool) -> Any:
    import tensorflow as tf

    specs = [
        tf.TensorSpec(
            slot.shape if any_length else (slot.shape[0], *x.shape[1:]), x.dtype
        )
        for slot, x in zip(inputs.slots, keras.tree.flatten(tensors), strict=True)
    ]
    function = tf.function(
        lambda *flat: model(inputs.pack(list(flat)), training=True),
        input_signature=specs,
        autograph=False,
    )
    return function(*keras.tree.flatten(tensors))


def _on_jax(model: Any, tensors: Any) -> None:
    """Only traces, since compiling costs more than every other check together."""
    import jax

    jax.eval_shape(
        lambda *arguments: model.stateless_call(*arguments, training=True),
        [variable.value for variable in model.trainable_variables],
        [variable.value for variable in model.non_trainable_variables],
        tensors,
    )
