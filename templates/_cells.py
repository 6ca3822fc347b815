"""Added to the `_support.py` of packages with a recurrent cell, from the first comment on."""

from typing import Any

import keras
from keras import KerasTensor, tree
from keras.src.backend.common.masking import get_keras_mask

from ._support import GeneratedLayer, finish_freezing, infer

# ---- Recurrent cells


class GeneratedCell(GeneratedLayer):
    """The base of a cell for `keras.layers.RNN`."""

    state_size: int | list[int]

    def _post_build(self) -> None:
        """Build the sublayers before the loop over time, and find the output's size."""
        (shape,) = self._build_shapes_dict.values()
        dtype, sizes = self.compute_dtype, tree.flatten(self.state_size)
        states = [KerasTensor((shape[0], size), dtype) for size in sizes]
        with self._open_name_scope():
            output, _ = infer(self, KerasTensor(shape, dtype), states)
        self.output_size = output.shape[-1]
        finish_freezing(self)
        super()._post_build()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """A state must keep its dtype from step to step, whatever it is computed with."""
        output, states = super().__call__(*args, **kwargs)
        return output, [keras.ops.cast(state, self.compute_dtype) for state in states]


class _MaskingRNN(keras.layers.RNN):
    """Keras' layer, but one that treats masked steps alike for any cell and backend."""

    def call(
        self,
        sequences: Any,
        initial_state: Any = None,
        mask: Any = None,
        training: bool = False,
    ) -> Any:
        if mask is None:  # Keras passes no mask beside an initial state.
            mask = get_keras_mask(sequences)
        return super().call(sequences, initial_state, mask, training)

    def inner_loop(
        self, sequences: Any, initial_state: Any, mask: Any, training: bool = False
    ) -> Any:
        """Repeat the last output at a masked step. On JAX, Keras repeats the first state."""
        if mask is None:
            return super().inner_loop(sequences, initial_state, mask, training)

        def step(inputs: Any, states: Any) -> Any:
            output, states = self.cell(inputs, list(states[1:]), training=training)
            output = keras.ops.cast(output, self.compute_dtype)
            return output, [output, *(states if tree.is_nested(states) else [states])]

        # Keras' loop runs on a stand-in for this layer, whose first state is the output.
        options = "go_backwards return_sequences stateful unroll zero_output_for_mask"
        twin = type("Twin", (), {key: getattr(self, key) for key in options.split()})()
        twin.cell = step
        size = getattr(self.cell, "output_size", None) or self.state_size[0]
        first = keras.ops.zeros(
            (keras.ops.shape(sequences)[0], size), self.compute_dtype
        )
        loop = keras.layers.RNN.inner_loop
        last, outputs, states = loop(twin, sequences, [first, *initial_state], mask)
        return last, outputs, states[1:]
