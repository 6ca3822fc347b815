"""`training` and `assign`, held to layers written directly in Keras."""

import keras
import numpy as np
import pytest
from keras import layers, ops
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

CENTRE = """
    params: {frozen: false}
    inputs: {x: [4]}
    blocks:
      Centre:
        weights:
          mean: {shape: ["=inputs.shape[-1]"], initializer: ones, trainable: false}
          calls: {shape: [], initializer: zeros, trainable: false}
        layers:
          - {op: mean, as: old}
          - if: training
            then:
              - assign:
                  mean: 0.9 * mean + 0.1 * ops.mean(inputs, axis=0)
                  calls: calls + 1
          - op: inputs * old - mean
    layers:
      - {Dense: 4, name: dense}
      - {Centre: , name: centre, trainable: =not frozen}
"""
X, Y = sample(2, 4), -sample(2, 4)
WEIGHTS = ("kernel", "bias")


class Centre(keras.Layer):
    def build(self, shape):
        self.mean = self.add_weight(shape[1:], "ones", trainable=False)

    def call(self, x, training=False):
        old = new = ops.copy(self.mean)
        if training:
            new = ops.stop_gradient(0.9 * old + 0.1 * ops.mean(x, axis=0))
            self.mean.assign(new)
        return x * old - new


def fitted(model, steps=2):
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.fit(X, Y, epochs=steps, verbose=0, shuffle=False)
    return model


@each_chain_style
def test_fit_moves_the_state_and_the_weights_as_by_hand(package_of, tmp_path, style):
    package = package_of(CENTRE, CHAIN_STYLES)
    model = getattr(package, style).build_model()
    by_hand = keras.Sequential([keras.Input((4,)), layers.Dense(4), Centre()])
    by_hand.layers[0].set_weights(model.get_layer("dense").get_weights())
    model(X), model.predict_on_batch(X)
    assert values(package, model)["centre/calls"] == 0
    got = values(package, reloaded(fitted(model), tmp_path))
    kernel, _, mean = fitted(by_hand).get_weights()
    assert got["centre/calls"] == 2
    assert_allclose(got["centre/mean"], mean, atol=1e-5)
    assert_allclose(got["dense/kernel"], kernel, atol=1e-5)


@each_style
def test_a_frozen_layer_keeps_its_state(package_of, style):
    package = package_of(CENTRE)
    model = getattr(package, style).build_model({"frozen": True})
    model(X, training=True)
    assert values(package, model)["centre/calls"] == 0
    model.get_layer("centre").trainable = True
    model(X, training=True)
    assert values(package, model)["centre/calls"] == 1


@each_style
def test_a_state_keeps_its_precision_under_mixed_precision(package_of, style):
    package = package_of(CENTRE)
    with policy("mixed_float16"):
        model = getattr(package, style).build_model()
    package.named_weights(model)["centre/calls"].assign(4096.0)
    model(X, training=True)
    assert values(package, model)["centre/calls"] == 4097


@each_style
def test_each_call_of_a_shared_layer_assigns_until_it_is_frozen(package_of, style):
    package = package_of("""
        inputs: {x: [4]}
        blocks:
          Count:
            weights: {seen: {shape: [2], initializer: zeros, trainable: false}}
            layers:
              - if: training
                then: [assign: {seen: "seen + inputs.shape[1]"}]
                else: [assign: {seen: 0}]
              - op: inputs
        layers:
          - {Count: , name: count}
          - {use: count, from: "_[:, :3]"}
    """)
    model = getattr(package, style).build_model()
    model(X, training=True)
    assert values(package, model) == {"count/seen": [7, 7]}
    model.trainable = False
    model(X, training=True)
    assert values(package, model) == {"count/seen": [7, 7]}
    model.trainable = True
    model(X)
    assert values(package, model) == {"count/seen": [0, 0]}


@each_style
def test_the_layers_of_both_modes_are_built(package_of, tmp_path, style):
    package = package_of("""
        params: {extra: false}
        inputs: {x: [4]}
        blocks:
          Fork:
            params: {extra: bool}
            layers:
              - {op: inputs, as: h}
              - if: training
                then:
                  - {Dense: 6, name: wide, as: h}
                  - {Dense: 3, name: narrow}
                else:
                  - {Dense: "=h.shape[-1] - 1", name: direct, from: h}
              - if: training and extra
                then: [{Dense: 3, name: extra}]
              - op: _ * (1 + training)
          Outer:
            params: {extra: bool}
            weights: {gain: {shape: [], initializer: ones}}
            layers: [{Fork: =extra, name: fork}, op: _ * gain]
        layers: [{Outer: =extra, name: outer}]
    """)
    model = reloaded(build(package, style), tmp_path)
    outer = model.get_layer("outer")
    fork, gain = outer.fork, outer.gain.numpy()
    assert len(model.weights) == 7
    assert_allclose(run(model, X), run(fork.direct, X) * gain, 1e-5)
    trained = run(fork.narrow, fork.wide(X)) * 2 * gain
    assert_allclose(run(model, X, training=True), trained, 1e-5)
    assert len(build(package, style, {"extra": True}).weights) == 9


@pytest.mark.parametrize(("plain", "weights"), [(True, 0), (False, 2)])
def test_a_layer_that_no_mode_reaches_is_not_built(package_of, plain, weights):
    package = package_of("""
        params: {plain: false}
        inputs: {x: [4]}
        blocks:
          Either:
            params: {plain: bool}
            layers:
              - {if: training and plain, then: [op: _ * 2]}
              - {elif: training, then: [Dense: 4]}
        layers: [Either: =plain]
    """)
    model = build(package, "functional", {"plain": plain})
    assert len(model.weights) == weights
    assert run(model, X, training=True).shape == X.shape


@pytest.mark.parametrize(("training", "rounds"), [(True, [0, 1, 2]), (False, [1])])
def test_a_mode_that_skips_rounds_calls_each_rounds_own_layer(
    package_of, training, rounds
):
    package = package_of("""
        inputs: {x: [4]}
        blocks:
          Skips:
            layers:
              - for: i in range(3)
                do:
                  - if: training or i == 1
                    then:
                      - {Dense: =4 + i, name: dense}
                      - op: _[:, :4] * _.shape[-1]
        layers: [{Skips: , name: skips}]
    """)
    model = build(package, "functional")
    weights, expected = values(package, model), X
    for i in rounds:
        kernel, bias = (weights[f"skips/{x}" + f"_{i}" * bool(i)] for x in WEIGHTS)
        expected = (expected @ np.array(kernel) + bias)[:, :4] * (4 + i)
    assert_allclose(run(model, X, training=training), expected, 1e-5)
