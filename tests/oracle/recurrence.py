"""Runs a cell over a sequence, as `RNN` and `Bidirectional` do, in a plain loop."""

from dataclasses import replace

from keras import ops

from tests.oracle.tensors import Tensor, apply_op, sources_of


def run_cell(cell, sequence, states, backwards=False, zeroes_padding=False):
    """Return the output at each position, and the last states.

    `cell(x, states)` gives an output and the new states. At a masked position the
    states stay as they are, and the output is the one before it, or zero.
    """
    sources = set()

    def step(x, states):
        output, states = cell(Tensor(x, x), [Tensor(s, s) for s in states])
        sources.update(sources_of([output, states]))
        return output.value, [state.value for state in states]

    def loop(xs, states):
        # The longer twin of the sequence matters only in its shape.
        mask = sequence.mask if xs.shape == sequence.value.shape else None
        positions, outputs, last = range(xs.shape[1]), {}, 0.0
        for t in reversed(positions) if backwards else positions:
            output, new = step(xs[:, t], states)
            if mask is not None:
                is_kept = mask[:, t, None]
                output = ops.where(is_kept, output, 0.0 if zeroes_padding else last)
                pairs = zip(new, states, strict=True)
                new = [ops.where(is_kept, *pair) for pair in pairs]
            outputs[t] = last = output
            states = new
        return [ops.stack([outputs[t] for t in positions], axis=1), *states]

    results = apply_op(loop, sequence, states)
    outputs, *states = (replace(x, sources=x.sources | sources) for x in results)
    return replace(outputs, mask=sequence.mask), states


def zero_states(sequence, sizes):
    return [apply_op(lambda x, n: ops.zeros((len(x), n)), sequence, n) for n in sizes]
