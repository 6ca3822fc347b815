"""`--against` proves a spec against a model with code of its own, in both modes."""

from importlib import import_module

import numpy as np
import pytest

from codegen.findings import FindingsError
from codegen.verify.against.compare import compare
from codegen.verify.package_loader import loaded_package
from tests.importer.checks import against, generated, imported_spec, said, written
from tests.importer.tracing import models
from tests.verify.against import live_models

LIVE = live_models.__name__
IN_CI = ("running_statistics", "siamese", "vae", "wrapped_layers")
MIXER = """
inputs: {x: [4]}
blocks:
  Mixer:
    weights:
      gain: {shape: [4], initializer: random_normal}
      shift: {shape: [4], initializer: random_normal}
    layers:
      - {Dense: 4, name: query, as: q}
      - {Dense: 4, name: key, from: inputs, as: k}
      - {Dense: 4, name: value, from: inputs, as: v}
      - op: ops.tanh(q - 2 * k) * v * gain + shift
      - Dropout: 0.3
"""
NET = f"""{MIXER}
layers:
  - {{Mixer: null, name: blocks_0}}
  - {{Mixer: null, name: blocks_1}}
  - op: _ / 2
  - BatchNormalization
  - Dense: 2
"""
EDITED = """
params: {depth: 2, width: 4}
inputs: {features: [4]}
blocks:
  Gated:
    params: {width: int}
    weights:
      factor: {shape: [=width], initializer: random_normal}
      bias: {shape: [=width], initializer: random_normal}
    layers:
      - {Dense: =width, name: a, as: q}
      - {Dense: =width, name: b, from: inputs, as: v}
      - {Dense: =width, name: c, from: inputs}
      - op: ops.tanh(q - 2 * _) * v * factor + bias
layers:
  - repeat: =depth
    do: [Gated: =width, Dropout: 0.3]
  - Rescaling: 0.5
  - {BatchNormalization: null, name: norm}
  - {Dense: 2, name: score}
"""
TIED = """
inputs: {scale: [1], ids: {shape: [null], dtype: int32}}
blocks:
  Tied:
    inputs: [ids, scale]
    outputs: [code, logits]
    weights:
      words: {shape: [7, 3], initializer: uniform}
      bias: {shape: [7], initializer: zeros}
    layers:
      - {op: "ops.take(words, ids, axis=0) * scale[:, None]", as: code}
      - loss: ops.mean(code**2)
      - {op: "ops.matmul(code, ops.transpose(words)) + bias", as: logits}
layers: [{Tied: null, from: [ids, scale], as: [code, logits]}]
outputs: [logits, code]
"""
PAIR = """
inputs: {steps: {shape: [3, 2], batch_size: 2}, bias: {shape: [2], batch_size: 2}}
layers:
  - {GRU: {units: 2, stateful: true}, from: steps}
  - {op: _ - bias, as: first}
  - {Identity: null, from: bias, as: second}
outputs: [first, second]
structure: list
"""


@pytest.mark.parametrize("text", [NET, EDITED], ids=["as imported", "edited"])
def test_the_weights_move(tmp_path, text):
    spec, weights = written(tmp_path, text), tmp_path / "net.weights.h5"
    outcome = against(spec, f"{LIVE}:net", weights)
    assert (outcome.status, outcome.findings) == ("equivalent", ())
    rows = np.random.default_rng(0).normal(size=(5, 4)).astype("float32")
    with loaded_package(generated(spec)) as package:
        model = import_module(".subclass", package.__name__).build_model()
        model.load_weights(weights)
        np.testing.assert_allclose(model(rows), live_models.net()(rows), 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("2 * k", "3 * k", "differ at layer `blocks_0` with random weights"),
        ("Dropout: 0.3", "Dropout: 0.2", "in training"),
        ("- Dropout: 0.3", "", "in training"),
        ("BatchNormalization", "BatchNormalization: {momentum: 0.5}", "momentum=0.5"),
        ("Dense: 2", "Dense: {units: 2, bias_initializer: ones}", "bias_initializer"),
        ("gain: {shape: [4]", "gain: {trainable: false, shape: [4]", "trainable=False"),
    ],
)
def test_a_difference_is_found(tmp_path, right, wrong, words):
    weights = tmp_path / "net.weights.h5"
    spec = written(tmp_path, NET.replace(right, wrong))
    outcome = against(spec, f"{LIVE}:net", weights)
    assert outcome.status == "failed"
    assert words in said(outcome)
    assert not weights.exists()


def test_other_sizes_are_listed(tmp_path):
    with pytest.raises(FindingsError) as raised:
        against(written(tmp_path, NET.replace("Dense: 2", "Dense: 3")), f"{LIVE}:net")
    assert "`head_1/kernel [4, 2]`" in raised.value.findings[0].notes[0]


def test_tied_weights_dicts_and_added_losses(tmp_path):
    outcome = against(written(tmp_path, TIED), f"{LIVE}:tied")
    assert outcome.status == "equivalent"
    assert "do not depend on `spare`" in said(outcome)
    spec = written(tmp_path, TIED.replace("code**2", "code**4"))
    assert "different losses" in said(against(spec, f"{LIVE}:tied"))


def test_a_weight_of_zeros_that_the_spec_lacks_is_missed(tmp_path):
    text = TIED.replace("bias: {shape: [7], initializer: zeros}", "").replace(
        " + bias", ""
    )
    with pytest.raises(FindingsError) as raised:
        against(written(tmp_path, text), f"{LIVE}:tied")
    assert "`offset [7]`" in raised.value.findings[0].notes[0]


def test_an_unbuilt_model_of_two_arguments_has_no_weights_to_save(tmp_path):
    spec = written(tmp_path, PAIR)
    assert against(spec, f"{LIVE}:Pair").status == "equivalent"
    with pytest.raises(FindingsError, match="not built"):
        against(spec, f"{LIVE}:Pair", tmp_path / "net.weights.h5")


def test_a_file_whose_classes_come_from_a_named_module(tmp_path):
    live_models.functional().save(file := tmp_path / "model.keras")
    spec = written(tmp_path, f"{MIXER}layers: [Mixer, Dense: 2]")
    weights = tmp_path / "net.weights.h5"
    outcome = compare(spec, (), generated(spec), {}, file, weights, True, None, [LIVE])
    assert outcome.status == "equivalent"
    assert weights.exists()


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in IN_CI else pytest.mark.sweep)
        for name in models.MODELS
    ],
)
def test_a_traced_import_is_ok(tmp_path, name):
    spec = imported_spec(tmp_path, model := f"{models.__name__}:{name}")
    outcome = against(spec, model, tmp_path / "net.weights.h5")
    assert (outcome.status, outcome.findings) == ("equivalent", ())
