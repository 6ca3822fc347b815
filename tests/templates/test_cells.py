"""A block with `states`, held to a loop over time in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.templates.models import (
    CHAIN_STYLES,
    build,
    each_chain_style,
    each_style,
    policy,
    reloaded,
    run,
    sample,
    values,
)

HEAD = """
inputs: {x: [null, 3]}
blocks:
  Leaky:
    params: {units: int, output_size: 5}
    states: {h: =units, total: 1}
    layers:
      - {Dense: {units: "=h.shape[-1]", activation: tanh}, from: "ops.concatenate([inputs, h], axis=-1)"}
      - {op: 0.5 * h + _ * ops.ones(units), as: h}
      - {op: "total + ops.sum(h, axis=-1, keepdims=True)", as: total}
      - {Dense: =output_size, from: h * total}
  Sum:
    states: {h: 5}
    layers: [{op: h + inputs, as: h}]
layers:
  - Masking
"""
X = sample(2, 4, 3)
X[0, 2:] = 0


def unrolled(weights, x, h=0.0):
    """Return each step's output, which a masked step repeats, and the last `h`."""
    kernel, bias, out_kernel, out_bias = map(np.array, weights)
    h, total, y, outputs = h + np.zeros((len(x), 2)), np.zeros((len(x), 1)), 0, []
    for step in x.swapaxes(0, 1):
        new_h = 0.5 * h + np.tanh(np.concatenate([step, h], -1) @ kernel + bias)
        new_total = total + new_h.sum(-1, keepdims=True)
        new = new_h, new_total, (new_h * new_total) @ out_kernel + out_bias
        is_valid = step.any(-1, keepdims=True)
        h, total, y = map(np.where, [is_valid] * 3, new, (h, total, y))
        outputs.append(y)
    return np.stack(outputs, 1), h


@each_chain_style
def test_a_cell_runs_reloads_and_trains(package_of, tmp_path, style):
    package = package_of(HEAD + "  - RNN: {cell: {Leaky: 2}}", CHAIN_STYLES)
    model = reloaded(build(package, style), tmp_path)
    before = values(package, model)
    assert model.output_shape == (None, 5)
    assert_allclose(run(model, X), unrolled(before.values(), X)[0][:, -1], atol=1e-4)
    model.compile("sgd", "mse")
    model.fit(X, np.zeros((2, 5), "float32"), verbose=0)
    assert all(x != before[key] for key, x in values(package, model).items())


@each_style
def test_a_cell_runs_both_ways_under_mixed_precision(package_of, tmp_path, style):
    layer = "{RNN: {cell: {Leaky: 2}}}"
    package = package_of(HEAD + f"  - {{Bidirectional: {{layer: {layer}}}}}")
    with policy("mixed_float16"):
        source = build(package, "functional")
        model = build(package, style)
    package.copy_weights(source, model)
    weights = list(values(package, source).values())
    both = unrolled(weights[:4], X)[0], unrolled(weights[4:], X[:, ::-1])[0]
    expected = np.concatenate(both, -1)[:, -1]
    assert_allclose(run(reloaded(model, tmp_path), X), expected, 0.02, 0.02)


@each_style
def test_a_cell_takes_and_gives_its_states(package_of, style):
    package = package_of(HEAD + """
  - RNN: {cell: {Leaky: 2}, return_sequences: true, return_state: true}
    from: {sequences: _, initial_state: ["x[:, 0, :2]", "0 * x[:, 0, :1]"]}
    as: [y, h, total]
    trainable: false
outputs: [y, h]""")
    model = build(package, style)
    y, h = unrolled(values(package, model).values(), X, X[:, 0, :2])
    got = run(model, X)
    assert_allclose(got["y"], y, atol=1e-4)
    assert_allclose(got["h"], h, atol=1e-4)
    assert model.trainable_weights == []


@pytest.mark.parametrize("unroll", [False, True])
def test_cells_can_be_stacked(package_of, unroll):
    cell = "{StackedRNNCells: {cells: [{Leaky: 2}, Sum]}}"
    spec = HEAD.replace("null", "4") + f"  - RNN: {{cell: {cell}, unroll: {unroll}}}"
    package = package_of(spec)
    model = build(package, "subclass")
    outputs, _ = unrolled(values(package, model).values(), X)
    expected = (outputs * X.any(-1, keepdims=True)).sum(1)
    assert_allclose(run(model, X), expected, atol=1e-4)


@pytest.mark.parametrize("first", ["Identity", "Masking"])
def test_each_step_and_each_call_draws_other_numbers(package_of, first):
    package = package_of(f"""
        inputs: {{x: [4, 32]}}
        blocks: {{Noisy: {{states: {{h: 32}}, layers: [{{Dropout: 0.5, as: h}}]}}}}
        layers: [{first}, {{RNN: {{cell: Noisy, return_sequences: true}}}}, Dense: 32]
    """)
    model, x = build(package, "functional"), np.ones((2, 4, 32), "float32")
    x[0, 2:] = x[1, :2] = 0
    model.compile("sgd", "mse")
    model.fit(x, x, verbose=0)
    calls = [run(model, x, training=True) for _ in range(2)]
    steps = [y[row, step] for y in calls for row, step in np.argwhere(x[..., 0])]
    assert len({step.tobytes() for step in steps}) == 8
