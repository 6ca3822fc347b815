"""Runs the loops of recurrent layers as TensorFlow graphs, where sequences are long.

Run eagerly, each step costs a millisecond of Python, and a comparison has some thirty
passes. A graph has the same operations, and reads the weights anew on each call.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import keras

from codegen.verify.subject import all_layers, intercepted, is_keras_layer

# Tracing a loop takes as long as running some hundred steps.
_LEAST_STEPS = 32


@contextmanager
def loops_as_graphs(models: Iterable[Any]) -> Iterator[None]:
    with ExitStack() as stack:
        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            layers = {id(x): x for model in models for x in all_layers(model)}
            for layer in filter(_is_plain_loop, layers.values()):
                graph = tf.function(layer.inner_loop, autograph=False)
                stack.enter_context(
                    intercepted(layer, partial(_run, graph), "inner_loop")
                )
        yield


def _is_plain_loop(layer: Any) -> bool:
    """A cell of the user's may do what a graph cannot, or draw random numbers."""
    is_loop = isinstance(layer, keras.layers.RNN) and not layer.unroll
    return is_loop and all(map(is_keras_layer, all_layers(layer.cell)))


def _run(graph: Any, eager: Any, /, sequences: Any, *args: Any, **kwargs: Any) -> Any:
    steps = keras.tree.flatten(sequences)[0].shape[1] or 0
    is_worth_it = steps >= _LEAST_STEPS and not kwargs.get("training")
    return (graph if is_worth_it else eager)(sequences, *args, **kwargs)
