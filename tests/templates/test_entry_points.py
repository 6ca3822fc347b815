"""Entry points, as models over the layers of any style and as the subclass's methods."""

import sys

import keras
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

AUTOENCODER = """
    params: {depth: 2, latent: 2}
    inputs: {x: [4]}
    blocks:
      Unit:
        params: {units: int}
        layers:
          - {Dense: =units, name: dense}
          - {Dropout: 0.5, name: drop}
    layers:
      - {Unit: =latent, name: encoder, as: code}
      - for: i in range(depth)
        do: [{Unit: "=_.shape[-1] + i", name: up}]
      - {Dense: 4, name: head}
    entry_points:
      encode: {outputs: [code]}
      decode:
        description: Turns codes into features.
        inputs: {z: [=latent]}
        layers:
          - for: i in range(depth)
            do: [use: '=f"up_{i}"']
          - use: head
      sample:
        layers:
          - use: encoder
            from: {inputs: x, training: true}
          - Rescaling: 2
"""
X, Z = sample(3, 4), sample(3, 2)


def dense(weights, x, *names):
    for name in names:
        x = x @ np.array(weights[f"{name}/kernel"]) + weights[f"{name}/bias"]
    return x


def decoded(weights):
    return dense(weights, Z, "up_0_dense", "up_1_dense", "head")


@each_chain_style
def test_an_entry_point_runs_the_models_own_layers(package_of, tmp_path, style):
    package = package_of(AUTOENCODER, CHAIN_STYLES)
    model = reloaded(build(package, style), tmp_path)
    before, names = model.to_json(), [name for name, _ in package.named_layers(model)]
    encoder, decoder = package.encode_model(model), package.decode_model(model)
    weights, own = values(package, model), package.named_weights(model)
    assert_allclose(run(encoder, X), dense(weights, X, "encoder_dense"), 1e-5)
    assert_allclose(run(decoder, Z), decoded(weights), 1e-5)
    assert_allclose(run(reloaded(decoder, tmp_path), Z), decoded(weights), 1e-5)
    assert all(own[key] is w for key, w in package.named_weights(decoder).items())
    assert model.to_json() == before
    assert [name for name, _ in package.named_layers(model)] == names


@each_style
def test_training_an_entry_point_trains_that_part_of_the_model(package_of, style):
    package = package_of(AUTOENCODER)
    model = build(package, style)
    before, encoder = values(package, model), package.encode_model(model)
    encoder.compile("sgd", "mse")
    encoder.fit(sample(32, 4), sample(32, 2), verbose=0)
    changed = [key for key, x in values(package, model).items() if x != before[key]]
    assert changed == ["encoder_dense/kernel", "encoder_dense/bias"]


@each_style
def test_an_entry_point_may_fix_the_mode_and_add_layers(package_of, tmp_path, style):
    package = package_of(AUTOENCODER)
    with policy("mixed_float16"):
        model = build(package, style)
    model, x = reloaded(model, tmp_path), np.ones((50, 4), "float32")
    kept = 4 * dense(values(package, model), x, "encoder_dense")
    got = run(model.sample if style == "subclass" else package.sample_model(model), x)
    assert got.dtype == "float16"
    assert 0 < np.mean(got == 0) < 1
    assert_allclose(got[got != 0], kept[got != 0], 1e-2)


@pytest.mark.parametrize("styles", [("subclass",), ("sequential",)])
def test_an_entry_point_needs_no_functional_style(package_of, styles):
    package = package_of(AUTOENCODER, styles)
    model = build(package, styles[0])
    got = run(package.decode_model(model), Z)
    assert_allclose(got, decoded(values(package, model)), 1e-5)


def test_a_method_conforms_its_inputs_and_takes_the_mode(package_of):
    package = package_of(AUTOENCODER)
    model = package.subclass.Net()
    got = run(model.decode, Z.astype("float64"))
    assert model.built
    assert_allclose(got, decoded(values(package, model)), atol=1e-5)
    assert (run(model.encode, sample(50, 4), training=True) == 0).any()
    with pytest.raises(ValueError, match="shape"):
        model.decode(X)


def test_a_users_own_call_may_use_the_methods(package_of):
    package = package_of(AUTOENCODER)

    class Noisy(package.subclass.Net):
        def call(self, x, training=None):
            return self.decode(self.encode(x, training) + 1, training=training)

    model = Noisy()
    model.compile("sgd", "mse")
    model.fit(X, X, verbose=0)
    weights = values(package, model)
    code = dense(weights, X, "encoder_dense") + 1
    expected = dense(weights, code, "up_0_dense", "up_1_dense", "head")
    assert_allclose(model.predict_on_batch(X), expected, atol=1e-5)


def test_an_entry_points_own_seeds_and_losses_count_in_a_users_call(package_of):
    package = package_of("""
        inputs: {x: [4]}
        blocks: {Noise: {layers: [loss: ops.mean(random.uniform(ops.shape(inputs))), op: _]}}
        layers: [{Dense: 4, name: dense}]
        entry_points: {noisy: {layers: [use: dense, Noise]}}
    """)

    class Noisy(package.subclass.Net):
        def call(self, x, training=None):
            return 0 * self.noisy(x, training)

    model = Noisy()
    model.compile("sgd", "mse")
    losses = model.fit(X, 0 * X, epochs=3, verbose=0).history["loss"]
    assert len(set(losses)) == 3


CACHED = """
    structure: list
    inputs: {x: [null, 4], gain: [1, 1]}
    blocks:
      Running:
        inputs: [x]
        optional: [past]
        outputs: [y, seen]
        layers:
          - {Dense: "=x.shape[-1]", name: dense, as: new}
          - if: past is not None
            then: [{Concatenate: {axis: 1}, from: [past, new]}]
          - {op: _, as: seen}
          - op: ops.cumsum(seen, axis=1)
          - {op: "_ if past is None else _[:, -1:]", as: y}
    layers:
      - {Running: , name: running, from: x, as: [y, seen]}
      - {op: y * gain}
    entry_points:
      start: {outputs: [y, seen]}
      extend:
        inputs: {x: [1, 4], past: [null, 4]}
        layers: [{use: running, from: [x, past], as: [y, seen]}]
        outputs: [y, seen]
"""


@pytest.mark.parametrize("way", ["functional", "subclass", "method"])
def test_step_by_step_with_a_cache_gives_the_whole_pass(package_of, way):
    package, x = package_of(CACHED), sample(2, 4, 4)
    model = build(package, "subclass" if way == "method" else way)
    if way == "method":
        start, extend = model.start, model.extend
    else:
        start, extend = package.start_model(model), package.extend_model(model)
    expected = dense(values(package, model), x, "running_dense").cumsum(axis=1)
    y, past = run(start, x[:, :1])
    for step in range(1, 4):
        y, past = run(extend, [x[:, step : step + 1], past])
        assert_allclose(y[:, 0], expected[:, step], atol=1e-5)


def test_a_method_may_first_be_called_inside_a_trace(package_of):
    package = package_of("""
        inputs: {x: [null, 2]}
        blocks:
          Ramp:
            optional: [past]
            layers:
              - op: inputs if past is None else ops.concatenate([past, inputs], axis=1)
              - op: ops.arange(ops.shape(_)[1], dtype="float32")[:, None] * _
              - op: _ * ops.arange(inputs.shape[-1], dtype="float32")
        layers: [{Ramp: , name: ramp}]
        entry_points:
          twice: {layers: [{use: ramp, from: [x, x]}]}
    """)
    model, x = package.subclass.build_model(), np.ones((1, 1, 2), "float32")
    backend = keras.backend.backend()
    tracer = {"jax": "jit", "tensorflow": "function"}.get(backend)
    traced = (
        getattr(sys.modules[backend], tracer)(model.twice) if tracer else model.twice
    )
    for method in (traced, model.twice):
        assert run(method, x).tolist() == [[[0, 0], [0, 1]]]


@each_style
def test_an_entry_point_takes_a_model_that_was_changed_since(package_of, style):
    package = package_of(CACHED)
    model = build(package, style)
    dict(package.named_layers(model))["running_dense"].enable_lora(2)
    model.trainable = False
    extend = package.extend_model(model)
    assert (len(extend.weights), extend.trainable_weights) == (4, [])


@each_style
def test_an_entry_point_refuses_what_the_weights_cannot_serve(package_of, style):
    package = package_of("""
        params: {length: 4}
        inputs: {x: [4, 2]}
        blocks: {Fit: {layers: [{Dense: "=inputs.shape[1]", name: dense}]}}
        layers: [{Fit: , name: fit}]
        entry_points:
          other: {inputs: {y: [=length, 2]}, layers: [use: fit]}
    """)
    model = build(package, style, {"length": 3})
    with pytest.raises(ValueError, match="`fit_dense` with `units` set to 3"):
        package.other_model(model)


@each_style
def test_an_entry_point_reloads_with_a_fixed_mode_and_an_unread_input(
    package_of, tmp_path, style
):
    package = package_of("""
        inputs: {x: [4]}
        blocks:
          Unit:
            inputs: [x, position]
            optional: [past]
            layers:
              - {Dense: 4, name: dense, from: x}
              - Dropout: 0.5
              - {if: past is not None, then: [op: _ + past * position]}
        layers: [{Unit: , name: unit, from: [x, x]}]
        entry_points:
          fixed: {layers: [{use: unit, from: {x: x, position: x, training: false}}]}
    """)
    model = build(package, style)
    fixed = reloaded(package.fixed_model(model), tmp_path)
    expected = dense(values(package, model), X, "unit_dense")
    assert_allclose(run(fixed, X, training=True), expected, 1e-5)


def test_a_graph_from_before_an_edit_of_the_steps_is_refused(package_of, tmp_path):
    spec = """
        functions: {gain: {value: %d}}
        inputs: {x: [4]}
        layers: [Dense: 2, {op: _ * gain(), as: code}, Dense: 1]
    """
    entry_points = "    entry_points: {encode: {outputs: [code]}}"
    model = build(package_of(spec % 2), "functional")
    model.save(tmp_path / "old.keras")
    package_of.forget()
    extended = package_of(spec % 2 + entry_points)
    encoder = extended.encode_model(keras.saving.load_model(tmp_path / "old.keras"))
    assert_allclose(run(model.layers[-1], encoder(X)), run(model, X), 1e-5)
    package_of.forget()
    edited = package_of(spec % 3 + entry_points)
    with pytest.raises(ValueError, match="before the spec's steps were changed"):
        edited.encode_model(keras.saving.load_model(tmp_path / "old.keras"))


def test_a_subclass_of_another_version_of_the_spec_is_refused(package_of):
    model = build(package_of(AUTOENCODER), "subclass")
    edited = package_of(AUTOENCODER.replace("Dropout: 0.5", "Dropout: 0.25"))
    with pytest.raises(ValueError, match="before the spec's steps were changed"):
        edited.encode_model(model)


def test_a_model_that_has_lost_its_parameters_is_still_refused(package_of, tmp_path):
    spec = """
        params: {%s: 2}
        inputs: {x: [4]}
        layers: [Dense: 2, {op: _ * %s, as: code}, Dense: 1]
        entry_points: {encode: {outputs: [code]}}
    """
    build(package_of(spec % ("gain", "gain")), "functional").save(tmp_path / "a.keras")
    package_of.forget()
    edited = package_of(spec % ("scale", "scale * 2"))
    model = reloaded(keras.saving.load_model(tmp_path / "a.keras"), tmp_path)
    with pytest.raises(ValueError, match="the spec no longer takes them"):
        edited.encode_model(model)
    with pytest.raises(ValueError, match="before the spec's steps were changed"):
        edited.encode_model(model, {})


def test_an_entry_point_refuses_other_parameters_than_the_models(package_of):
    package = package_of(AUTOENCODER)
    with pytest.raises(ValueError, match="other parameters: depth=2"):
        package.decode_model(build(package, "functional"), {"depth": 1})
    with pytest.raises(TypeError, match="Expected a model"):
        package.decode_model({"depth": 1})


def test_a_cut_takes_the_inputs_that_the_model_was_built_on(package_of):
    package = package_of(AUTOENCODER)
    model = package.subclass.build_model(inputs=keras.Input((7,)))
    assert package.encode_model(model).input_shape == (None, 7)
