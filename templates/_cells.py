"""Added to the `_support.py` of packages with a recurrent cell, from the first comment on."""

from typing import Any

import keras
from keras import KerasTensor, tree
from keras.src.backend.common import global_state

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


class _CellRunner(keras.layers.RNN):
    """Carries two more things from step to step, which Keras loses on JAX.

    A masked step must repeat the last output, where Keras repeats the first state. And
    each step must draw other random numbers, where Keras forgets the seeds.
    """

    def inner_loop(
        self, sequences: Any, initial_state: Any, mask: Any, training: bool = False
    ) -> Any:
        ops, cell, drew = keras.ops, self.cell, list[bool]()
        batch, weights = ops.shape(sequences)[0], set(map(id, cell.weights))
        is_jax = keras.backend.backend() == "jax"
        seeds = [x for x in cell.variables if is_jax and id(x) not in weights]
        if mask is None and not seeds:
            return super().inner_loop(sequences, initial_state, mask, training)

        def carried(output: Any, states: Any) -> list[Any]:
            rows = [ops.tile(seed.value[None], (batch, 1)) for seed in seeds]
            return [output, *rows, *(states if tree.is_nested(states) else [states])]

        def set_seeds(states: Any) -> list[Any]:
            # A seed counts its draws, and the rows of masked examples lag behind.
            pairs = zip(seeds, states[1:], strict=False)
            return [seed.assign(ops.max(rows, axis=0)) for seed, rows in pairs]

        def step(inputs: Any, states: Any) -> Any:
            before, own = set_seeds(states), list(states[len(seeds) + 1 :])
            output, states = cell(inputs, own, training=training)
            drew.extend(
                x.value is not old for x, old in zip(seeds, before, strict=True)
            )
            output = ops.cast(output, self.compute_dtype)
            return output, carried(output, states)

        # Keras' own loop runs on a stand-in for this layer, whose cell is `step`.
        options = "go_backwards return_sequences stateful unroll zero_output_for_mask"
        twin = type("Twin", (), {key: getattr(self, key) for key in options.split()})()
        twin.cell = step
        size = getattr(cell, "output_size", None) or self.state_size[0]
        first = carried(ops.zeros((batch, size), self.compute_dtype), initial_state)
        last, outputs, states = keras.layers.RNN.inner_loop(
            twin, sequences, first, mask
        )
        if any(drew) or global_state.get_global_attribute("stateless_scope"):
            set_seeds(states)
        return last, outputs, states[len(seeds) + 1 :]
