"""SavedModels that tf-keras wrote are imported, and judged by their own graphs."""

import random
import shutil
import subprocess
import sys
from importlib import import_module

import keras
import numpy as np
import pytest
import tensorflow as tf
import yaml
from tensorflow.core.protobuf import saved_model_pb2

from codegen import api
from codegen.findings import FindingsError
from codegen.verify.against.computing_ops import COMPUTING_OPS
from codegen.verify.package_loader import loaded_package
from tests.importer.checks import against, generated, imported_spec, said, written

CUSTOM = """
inputs: {x: [3]}
blocks:
  Gate:
    weights: {gain: {shape: [2]}}
    layers:
      - loss: ops.mean(inputs**2)
      - {Dense: {units: 2, activation: sigmoid}, name: gate, as: gate}
      - {Dense: 2, name: value, from: inputs}
      - op: _ * gate * gain
layers: [Gate, op: _ / 2]
"""
SUBCLASS = """
inputs: {b: [3], a: [3]}
layers:
  - {Dense: 2, name: right, from: b, as: right}
  - {Dense: 2, name: left, from: a, as: left}
  - {op: left * right, as: product}
  - {op: left - right, as: difference}
outputs: [product, difference]
"""


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved_models")
    command = [sys.executable, "-m", "tests.importer.saved_models.write", folder]
    subprocess.run(command, check=True, capture_output=True)
    return folder


def assert_ok(spec, model):
    """The graph alone proves it, and the moved weights give what tf-keras gave."""
    weights = spec.with_suffix(".weights.h5")
    outcome = against(spec, model, weights)
    assert outcome.status == "equivalent", outcome.findings
    recorded = np.load(model.with_suffix(".npz"))
    with loaded_package(generated(spec)) as package:
        moved = import_module(".functional", package.__name__).build_model()
        moved.load_weights(weights)
        inputs = [tf.constant(recorded[key]) for key in recorded if key[0] == "x"]
        outputs = moved(keras.tree.pack_sequence_as(moved.input, inputs))
    for number, output in enumerate(keras.tree.flatten(outputs)):
        np.testing.assert_allclose(output, recorded[f"y{number}"], 1e-4, 1e-5)
    return outcome


@pytest.mark.parametrize(
    "name", ["nested", "recurrent", "stateful", "lookups", "tf_idf", "untraced"]
)
def test_an_import_is_ok(models, tmp_path, name):
    assert not assert_ok(imported_spec(tmp_path, models / name), models / name).findings


def test_importing_needs_no_tensorflow(models):
    code = (
        "import sys; from codegen import api; print(api.import_model(sys.argv[1]).text);"
        "assert not {'tensorflow', 'keras', 'google.protobuf'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", code, models / "recurrent" / "saved_model.pb"]
    spec = yaml.safe_load(
        subprocess.run(command, check=True, capture_output=True).stdout
    )
    assert spec["layers"][0]["StringLookup"]["vocabulary"] == ["é", "b", "a"]


def test_custom_layers_are_compared_with_their_graph(models, tmp_path):
    model = models / "custom"
    assert len(api.import_model(model).findings) == 2
    assert_ok(written(tmp_path, CUSTOM), model)
    for right, wrong in ("_ / 2", "_ / 3"), ("inputs**2", "inputs**4"):
        spec = written(tmp_path, CUSTOM.replace(right, wrong))
        assert against(spec, model).status == "failed"


def test_a_subclass_is_not_imported_but_proves_a_spec(models, tmp_path):
    with pytest.raises(FindingsError, match="`Towers` is a subclassed model"):
        api.import_model(model := models / "subclass")
    assert "only inference" in said(assert_ok(written(tmp_path, SUBCLASS), model))
    swapped = written(tmp_path, SUBCLASS.replace("left - right", "right - left"))
    assert against(swapped, model).status == "failed"
    mixed = written(tmp_path, f"dtype: mixed_float16{SUBCLASS}")
    assert "dtype=float32 in the original" in said(against(mixed, model))


def test_a_graph_that_writes_a_file_is_not_run(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = written(tmp_path, "inputs: {x: [3]}\nlayers: [Identity]")
    outcome = against(spec, models / "writing")
    assert outcome.status == "inconclusive"
    assert "the op `WriteFile`" in said(outcome)
    assert not (tmp_path / "written").exists()


def test_a_table_that_loading_would_fill_from_a_file(models, tmp_path):
    spec = imported_spec(tmp_path, models / "from_file")
    assert "vocabulary: [a, b]" in spec.read_text()
    outcome = against(spec, models / "from_file")
    assert outcome.status == "inconclusive"
    assert "`InitializeTableFromTextFileV2`" in said(outcome)


def test_the_files_own_code_for_restoring_is_not_run(models, tmp_path):
    shutil.copytree(models / "stateful", model := tmp_path / "model")
    file = model / "saved_model.pb"
    saved = saved_model_pb2.SavedModel.FromString(file.read_bytes())
    functions = saved.meta_graphs[0].graph_def.library.function
    (restore,) = (x for x in functions if "traced_restore" in x.signature.name)
    restore.node_def.add(name="unknown", op="NoSuchOp")
    file.write_bytes(saved.SerializeToString())
    assert against(imported_spec(tmp_path, model), model).status == "equivalent"


def test_the_allowed_ops_exist():
    assert not COMPUTING_OPS - set(dir(tf.raw_ops))


@pytest.mark.parametrize(
    "part",
    [
        "keras_metadata.pb",
        "saved_model.pb",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
    ],
)
@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "another model's"])
def test_a_damaged_folder_is_refused(models, tmp_path, part, damage):
    spec = imported_spec(tmp_path, models / "lookups")
    shutil.copytree(models / "lookups", model := tmp_path / "model [1]")
    content = (file := model / part).read_bytes()
    file.unlink()
    if damage == "another model's":
        shutil.copy(models / "custom" / part, file)
    elif damage != "missing":
        file.write_bytes(content[: len(content) // 2 * (damage == "cut")])
    with pytest.raises(FindingsError) as raised:
        against(spec, model)
    assert raised.value.findings[0].place.path.is_relative_to(model)


def test_changed_bytes_give_a_spec_or_a_message(models, tmp_path):
    shutil.copytree(models / "lookups", model := tmp_path / "model")
    draws, refused = random.Random(0), 0
    for file in [model / "keras_metadata.pb", model / "saved_model.pb"] * 40:
        changed = bytearray(content := file.read_bytes())
        for _ in range(len(content) // 3000):
            changed[draws.randrange(len(content))] = draws.randrange(128)
        file.write_bytes(changed)
        try:
            api.import_model(model)
        except FindingsError:
            refused += 1
        file.write_bytes(content)
    assert 0 < refused < 80
