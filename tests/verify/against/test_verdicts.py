"""`verify --against` says ok only where outputs were compared and agree."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
from click.testing import CliRunner
from keras import layers, ops

from codegen import api
from codegen.cli.main import main
from codegen.findings import FindingsError
from tests.importer.checks import (
    FILES,
    against,
    assert_matches,
    imported_spec,
    said,
    written,
)
from tests.importer.saved import write_json

SPECS = {
    path.stem: path.read_text() for path in Path(__file__).with_name("specs").iterdir()
}
LAMBDA = FILES / "keras3_16_lambda.keras"
MENDED = SPECS["not_the_lambda"].replace("tanh", "relu")
ROWS = np.random.default_rng(0).normal(size=(40, 4)).astype("float32")


def saved(folder, *parts, shape=(4,)):
    model = keras.Sequential([keras.Input(shape), *parts])
    model.save(folder / "model.keras")
    return folder / "model.keras", model


def test_a_setting_that_small_values_do_not_show(tmp_path):
    outcome = against(written(tmp_path, SPECS["relu"]), FILES / "keras3_16_relu6.keras")
    assert (outcome.status, outcome.layer) == ("failed", "act")
    assert "activation=relu6 in the original and activation=relu in the spec" in said(
        outcome
    )
    assert outcome.findings[0].place.line == 5


def test_an_operation_that_small_values_do_not_show(tmp_path):
    text = SPECS["relu"].replace("{Activation: relu, name: act}", "op: ops.relu(_)")
    outcome = against(written(tmp_path, text), FILES / "keras3_16_relu6.keras")
    assert (outcome.status, outcome.layer) == ("failed", "head")
    assert "times as large" in said(outcome)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ("Dense: 3, Dropout: 0.3", "rate=0.2 in the original"),
        ("Dense: 3", "only the original has the Dropout"),
        ("{Dense: 3, trainable: false}, Dropout: 0.2", "trainable=False in the spec"),
        (
            "Dense: {units: 3, bias_initializer: ones}, Dropout: 0.2",
            "bias_initializer=zeros",
        ),
    ],
)
def test_what_only_training_shows(tmp_path, steps, words):
    path, _ = saved(tmp_path, layers.Dense(3), layers.Dropout(0.2))
    outcome = against(written(tmp_path, f"inputs: {{x: [4]}}\nlayers: [{steps}]"), path)
    assert outcome.status == "failed"
    assert words in said(outcome)


def test_a_mask_that_the_spec_lacks(tmp_path):
    path, _ = saved(tmp_path, layers.Masking(-1.0), layers.GRU(2), shape=(6, 4))
    assert (
        against(written(tmp_path, "inputs: {x: [6, 4]}\nlayers: [GRU: 2]"), path).status
        == "failed"
    )


def test_every_row_of_the_data_runs_with_the_originals_weights(tmp_path):
    path, model = saved(tmp_path, layers.Dense(2))
    model.layers[0].kernel.assign(np.full((4, 2), 1e4))
    model.save(path)
    spec = written(
        tmp_path, "inputs: {x: [4]}\nlayers: [Dense: 2, op: 'ops.minimum(_, 1e6)']"
    )
    np.savez(data := tmp_path / "data.npz", x=np.vstack([ROWS, np.full((1, 4), 50)]))
    assert against(spec, path).status == "equivalent"
    assert "on the data" in said(against(spec, path, data=data))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SPECS["not_the_lambda"], "differ at layer `dense`"),
        (
            MENDED.replace("Dense: 2", "Dense: {units: 2, activation: relu}"),
            "layer `dense_1`",
        ),
        (MENDED.replace("[4]", "[2, 4]"), "differ at the input `features`"),
    ],
)
def test_an_original_that_cannot_run_is_compared_by_its_config(tmp_path, text, words):
    outcome = against(
        written(tmp_path, text), LAMBDA, weights := tmp_path / "a.weights.h5"
    )
    assert outcome.status == "failed"
    assert words in said(outcome)
    assert not weights.exists()


def test_unproven_exits_1_and_still_saves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api.generate([spec := written(tmp_path, MENDED)])
    (weights := tmp_path / "net.weights.h5").write_text("old")
    words = [
        "verify",
        str(spec),
        "--against",
        str(LAMBDA),
        "--save-weights",
        weights.name,
    ]
    result = CliRunner().invoke(main, [*words, "--force"])
    assert result.exit_code == 1
    assert result.output.startswith("UNPROVEN")
    assert "the weights were written to net.weights.h5" in result.output
    assert weights.read_bytes().startswith(b"\x89HDF")


def test_recorded_outputs_prove_a_lambda_or_refute_it(tmp_path):
    path, model = saved(tmp_path, layers.Dense(3), layers.Lambda(lambda x: x / 2))
    lines = api.import_model(path).text.splitlines()
    assert "write what it did as an `op` step" in lines[-1]
    right, wrong = (
        written(tmp_path, "\n".join([*lines[:-1], f"  - op: _ / {n}"])) for n in (2, 3)
    )
    outputs = model.predict(ROWS, verbose=0)
    np.savez(data := tmp_path / "data.npz", x0=ROWS, y0=outputs.astype("float64"))
    assert against(right, path, data=data).status == "equivalent"
    assert against(wrong, path, data=data).status == "failed"
    outputs[-1] += 0.01
    np.savez(data, features=ROWS, y0=outputs)
    assert against(right, path, data=data).status == "failed"
    np.savez(data, x0=ROWS, y1=outputs)
    with pytest.raises(FindingsError, match="outputs are y0, and the data has y1"):
        against(right, path, data=data)


def test_constant_recorded_outputs_prove_nothing(tmp_path):
    np.savez(data := tmp_path / "data.npz", x0=ROWS, y0=np.zeros((40, 2)))
    outcome = against(written(tmp_path, f"{MENDED}  - op: _ * 0"), LAMBDA, data=data)
    assert outcome.status == "inconclusive"
    assert "recorded outputs are constant" in said(outcome)


@pytest.mark.parametrize(
    "name",
    ["keras3_16_flip.keras", "keras3_13_stacked.keras", "keras_10.h5", "keras_164.h5"],
)
def test_an_import_of_keras_3_is_ok(tmp_path, name):
    assert_matches(imported_spec(tmp_path, FILES / name), FILES / name)


def test_a_block_and_a_layer_may_have_one_flat_name(tmp_path):
    parts = layers.Dense(8, name="a_dp"), layers.BatchNormalization(name="a_dp_bn")
    path, _ = saved(
        tmp_path, *parts, layers.ReLU(), layers.Dense(3, name="a_out"), shape=(8,)
    )
    assert_matches(written(tmp_path, SPECS["nested_names"]), path)


def test_rounding_that_a_model_magnifies_is_no_difference(tmp_path):
    x = keras.Input((4,))
    keras.Model(x, ops.sin(layers.Dense(4)(x) / 3 * 30)).save(
        path := tmp_path / "model.keras"
    )
    text = "inputs: {x: [4]}\nlayers: [Dense: 4, op: ops.sin(_ * 10)]"
    assert_matches(written(tmp_path, text), path)
    assert (
        against(written(tmp_path, text.replace("10", "10.001")), path).status
        == "failed"
    )


def test_the_manuals_lines_record_several_inputs_and_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = [keras.Input((4,)), keras.Input((2,))]
    z, a = (layers.Dense(3)(x) for x in inputs)
    model = keras.Model(inputs, {"z": z, "a": a})
    model.save(path := tmp_path / "model.keras")
    manual = (Path(__file__).parents[3] / "docs" / "importing.md").read_text("utf-8")
    lines = manual.partition("```python fragment\n")[2].partition("```")[0]
    exec(lines, {"model": model, "xs": [ROWS, ROWS[:, :2] * 2], "numpy": np})
    assert sorted(np.load("recorded.npz")) == ["x0", "x1", "y0", "y1"]
    outcome = against(
        imported_spec(tmp_path, path), path, data=tmp_path / "recorded.npz"
    )
    assert outcome.status == "equivalent", outcome.findings


def test_an_output_that_is_nan_is_unproven(tmp_path):
    y = layers.Dense(2)(x := keras.Input((4,)))
    keras.Model(x, [y, ops.sqrt(-1 - y * y)]).save(path := tmp_path / "model.keras")
    outcome = against(imported_spec(tmp_path, path), path)
    assert outcome.status == "inconclusive"
    assert "record" not in said(outcome)


def test_no_function_of_keras_that_a_file_names_is_called(tmp_path):
    _, model = saved(tmp_path, layers.ReLU())
    config = json.loads(model.to_json())
    config["config"]["layers"][1] |= {"module": "keras.utils", "class_name": "get_file"}
    spec = written(tmp_path, "inputs: {x: [4]}\nlayers: [ReLU]")
    assert "names the module `keras.utils`" in said(
        against(spec, write_json(tmp_path, config))
    )
