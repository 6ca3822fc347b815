"""Differences that the outputs on ordinary inputs do not show."""

import keras
import numpy as np
import pytest
from keras import layers

from codegen import api
from codegen.findings import FindingsError
from codegen.verify.against.compare import compare
from tests.importer.checks import (
    against,
    assert_matches,
    generated,
    imported_spec,
    said,
    written,
)
from tests.importer.saved import arrays, layer, sequential, write_h5
from tests.verify.against.test_verdicts import ROWS, saved

TWO_ENDS = """\
inputs: {left: [4], right: [4]}
layers:
  - {Subtract: null, from: [left, right], as: gap}
  - {Dense: 2, name: z, as: z}
  - {Dense: 2, name: a, as: a, from: gap}
outputs: [z, a]
structure: list
"""


@pytest.mark.parametrize(
    ("side", "old", "new"),
    [
        ("inputs", "left: [4], right: [4]", "right: [4], left: [4]"),
        ("outputs", "[z, a]", "[a, z]"),
    ],
)
def test_lists_must_agree_by_position(tmp_path, side, old, new):
    inputs = [keras.Input((4,), name=name) for name in ("left", "right")]
    gap = layers.Subtract()(inputs)
    model = keras.Model(inputs, [layers.Dense(2, name=name)(gap) for name in "za"])
    model.save(path := tmp_path / "model.keras")
    swapped = TWO_ENDS.replace(old, new)
    outcome = against(written(tmp_path, swapped), path)
    assert outcome.status == "failed"
    assert f"list their {side} in different orders" in said(outcome)
    keyed = written(tmp_path, swapped.replace("structure: list\n", ""))
    assert against(keyed, path).status == "equivalent"


def normalised(*middle):
    last = layers.Dense(2, "softmax", name="head")
    return [layers.LayerNormalization(), *middle, last]


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        ("Dense: 4, {Activation: relu, name: cap}", "cap"),
        ("{Dense: {units: 4, activation: relu}, name: wide}", "wide"),
        ("Dense: 4, op: ops.relu(_)", "head"),
        ("Dense: 4, Activation: relu6", None),
    ],
)
def test_a_ceiling_behind_a_normalisation(tmp_path, steps, name):
    parts = normalised(layers.Dense(4), layers.ReLU(6.0, name="cap"))
    head = "{Dense: {units: 2, activation: softmax}, name: head}"
    text = f"inputs: {{x: [4]}}\nlayers: [LayerNormalization, {steps}, {head}]"
    outcome = against(written(tmp_path, text), saved(tmp_path, *parts)[0])
    assert outcome.status == ("failed" if name else "equivalent")
    assert outcome.layer == name


def test_assert_equivalent_finds_a_ceiling_behind_a_normalisation():
    def model(*middle):
        return keras.Sequential([keras.Input((4,)), *normalised(*middle)])

    capped = model(layers.Dense(4, name="wide"), layers.ReLU(6.0))
    with pytest.raises(AssertionError, match=r"at layer `wide` with .* as large"):
        api.assert_equivalent(capped, model(layers.Dense(4, "relu")))
    api.assert_equivalent(capped, model(layers.Dense(4, "relu6")))


def recorded(folder, model, rows):
    np.savez(data := folder / "data.npz", x0=rows, y0=model(rows))
    return data


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("{Activation: relu, name: cap}", "failed"),
        ("op: ops.relu(_)", "failed"),
        ("op: 'ops.clip(_, 0, 60)'", "inconclusive"),
        ("op: 'ops.clip(_, 0, 6)'", "equivalent"),
        ("Activation: relu6", "equivalent"),
    ],
)
def test_a_ceiling_that_recordings_do_not_reach(tmp_path, step, status):
    parts = layers.Lambda(lambda x: x / 2), layers.ReLU(6.0, name="cap")
    path, model = saved(tmp_path, *parts, layers.Dense(2))
    text = f"inputs: {{x: [4]}}\nlayers: [op: _ / 2, {step}, Dense: 2]"
    data = recorded(tmp_path, model, ROWS)
    outcome = against(written(tmp_path, text), path, data=data)
    assert outcome.status == status
    assert "`cap`" in said(outcome)


CAPPED = """\
import keras

class Capped(keras.Layer):
    def __init__(self, cap=60.0, **kwargs):
        super().__init__(**kwargs)
        self.cap = cap

    def call(self, x):
        return keras.ops.minimum(x, self.cap)
"""


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("{cap: 60.0}", "failed"), ("null", "failed"), ("{cap: 6}", "equivalent")],
)
def test_the_arguments_of_a_custom_layer(tmp_path, monkeypatch, arguments, status):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "caps.py").write_text(CAPPED)
    (tmp_path / "pyproject.toml").write_text('[tool.keras-codegen]\nmodules = ["caps"]')
    weights = arrays(0, kernel=(4, 2), bias=(2,))
    parts = layer("Capped", "capped", cap=6.0), layer("Dense", "head", units=2)
    stored = {"head": {f"head/{key}:0": value for key, value in weights.items()}}
    path = write_h5(tmp_path, sequential([4], *parts, version="2.15.0"), stored)
    data = recorded(tmp_path, lambda x: x @ weights["kernel"] + weights["bias"], ROWS)
    text = f"inputs: {{x: [4]}}\nlayers: [caps.Capped: {arguments}, Dense: 2]"
    spec = written(tmp_path, text)
    outcome = compare(spec, ["caps"], generated(spec), {}, path, None, data=data)
    assert outcome.status == status
    assert ("cap=6.0 in the original" in said(outcome)) == (status == "failed")
    assert "settings were not compared" not in said(outcome)


@pytest.mark.parametrize(
    ("step", "theirs", "ours", "status"),
    [
        ("Dropout: 0.2", None, "false", "failed"),
        ("BatchNormalization: null", None, "false", "failed"),
        ("BatchNormalization: null", False, None, "failed"),
        ("BatchNormalization: null", False, "false", "equivalent"),
        ("BatchNormalization: null, trainable: false", None, "false", "equivalent"),
    ],
)
def test_a_pinned_mode(tmp_path, step, theirs, ours, status):
    norm = layers.BatchNormalization(trainable="trainable" not in step)
    part = layers.Dropout(0.2) if "Dropout" in step else norm
    x = keras.Input((4,))
    y = part(x) if theirs is None else part(x, training=theirs)
    keras.Model(x, y).save(path := tmp_path / "model.keras")
    pin = f", from: {{inputs: x, training: {ours}}}" if ours else ""
    text = f"inputs: {{x: [4]}}\nlayers: [{{{step}{pin}}}]"
    outcome = against(written(tmp_path, text), path)
    assert outcome.status == status, outcome.findings
    assert status == "equivalent" or "training=False" in said(outcome)


def test_recordings_of_a_masked_model_need_padding(tmp_path):
    same = layers.Lambda(lambda x: x, mask=lambda _, mask: mask, name="same")
    path, model = saved(tmp_path, layers.Masking(), same, layers.GRU(2), shape=(5, 4))
    right, wrong = (
        written(tmp_path, f"inputs: {{x: [5, 4]}}\nlayers: [{steps}GRU: 2]")
        for steps in ("Masking, ", "")
    )
    rows = ROWS.reshape(8, 5, 4).copy()
    for spec in (right, wrong):
        outcome = against(spec, path, data=recorded(tmp_path, model, rows))
        assert outcome.status == "inconclusive"
        assert "with padding in some rows" in said(outcome)
    rows[0, 3:] = 0
    data = recorded(tmp_path, model, rows)
    assert against(wrong, path, data=data).status == "failed"
    outcome = against(right, path, data=data)
    assert outcome.status == "equivalent"
    assert "recorded outputs alone, of 8 rows" in said(outcome)
    assert "settings were not compared for `same`" in said(outcome)


def test_a_difference_in_a_long_sequence(tmp_path):
    """Its loop runs as a graph, which must read each set of weights anew."""
    parts = [keras.Input((40, 2)), layers.Masking(), layers.SimpleRNN(3)]
    keras.Sequential(parts).save(path := tmp_path / "model.keras")
    text = "inputs: {x: [40, 2]}\nlayers: [Masking, SimpleRNN: 3]"
    assert against(written(tmp_path, text), path).status == "equivalent"
    unmasked = written(tmp_path, text.replace("Masking", "Identity"))
    assert against(unmasked, path).status == "failed"


def test_dropout_that_only_the_spec_has(tmp_path):
    path, _ = saved(tmp_path, layers.Dense(2))
    text = "inputs: {x: [4]}\nlayers: [Dense: 2, Dropout: 0.5]"
    assert "only the spec has the Dropout" in said(
        against(written(tmp_path, text), path)
    )
    idle = written(tmp_path, text.replace("0.5", "0"))
    assert against(idle, path).status == "equivalent"


def test_a_vocabulary_that_the_file_lacks_proves_nothing(tmp_path):
    lookup = layers.IntegerLookup()
    lookup.adapt([7, 7, 3])
    model = keras.Sequential([keras.Input((1,), dtype="int64"), lookup])
    (path := tmp_path / "model.json").write_text(model.to_json())
    text = "inputs: {x: {shape: [1], dtype: int64}}\nlayers: [IntegerLookup: {vocabulary: [7, 3]}]"
    outcome = against(written(tmp_path, text), path)
    assert outcome.status == "inconclusive"
    assert "lacks a vocabulary" in said(outcome)


class Sampling(keras.Layer):
    def call(self, inputs):
        return inputs[0] * keras.ops.exp(0.5 * inputs[1])


@pytest.mark.parametrize(
    "join",
    [
        lambda a, b: a * keras.ops.exp(0.5 * b),
        lambda a, b: keras.ops.concatenate([a, -b], axis=1),
        lambda a, b: layers.MultiHeadAttention(1, 2)(value=a, query=b),
    ],
)
def test_branches_that_differ_only_in_where_they_are_read(tmp_path, join):
    x = keras.Input((3, 4))
    model = keras.Model(x, join(layers.Dense(2)(x), layers.Dense(2)(x)))
    model.save(path := tmp_path / "model.keras")
    assert_matches(imported_spec(tmp_path, path), path)


def test_such_branches_into_a_block_are_not_guessed(tmp_path):
    x = keras.Input((4,))
    model = keras.Model(x, Sampling()([layers.Dense(2)(x), layers.Dense(2)(x)]))
    model.save(path := tmp_path / "model.keras")
    text = """
inputs: {x: [4]}
blocks:
  Sampling: {inputs: [a, b], layers: [op: a * ops.exp(0.5 * b)]}
layers: [{Dense: 2, as: a}, {Dense: 2, from: x}, {Sampling: null, from: [a, _]}]
"""
    with pytest.raises(FindingsError, match="no certain partner"):
        against(written(tmp_path, text), path)
