"""`import --input` and `import --module`."""

import sys
import zipfile

import keras
import pytest
import yaml
from click.testing import CliRunner

from codegen import api
from codegen.cli.import_ import command
from codegen.findings import FindingsError
from tests.importer.tracing.checks import assert_same_outputs, sample_for

CODE = """
import keras
import numpy as np


class Gate(keras.layers.Layer):
    def __init__(self, units, **kwargs):
        super().__init__(**kwargs)
        self.units = units
        self.dense = keras.layers.Dense(units, activation="sigmoid")

    def build(self, shape):
        self.dense.build(shape)

    def call(self, x):
        return x * self.dense(x)


class Tagger(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.embedding, self.gate = keras.layers.Embedding(9, 4), Gate(4)

    def call(self, words):
        return self.gate(self.embedding(words))


class Paired(keras.Model):
    def call(self, x, keep):
        return keras.ops.where(keep, x, 0.0)


def paired():
    model = Paired()
    model(np.ones((2, 3)), np.ones((2, 3), bool))
    return model


def functional():
    return keras.Sequential([keras.Input((4,)), Gate(4), keras.layers.Dense(1)])
"""


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "traced_code.py").write_text(CODE)
    (tmp_path / "empty_code.py").write_text("")
    yield __import__("traced_code")
    sys.modules.pop("traced_code", None)


def run(*arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def test_a_class_needs_its_input_declared(mine):
    with pytest.raises(FindingsError, match="has not been called") as error:
        api.import_model("traced_code:Tagger")
    assert "--input" in error.value.findings[0].help
    spec = yaml.safe_load(run("traced_code:Tagger", "--input", "words=[null]").stdout)
    assert spec["inputs"] == {"words": {"shape": [None], "dtype": "int32"}}


@pytest.mark.parametrize(
    "value", ["3", [0], {"shape": [3], "dtype": "real"}, {"size": 3}]
)
def test_a_wrong_input_is_refused(mine, value):
    with pytest.raises(FindingsError, match="the input `words` must be a shape"):
        api.import_model("traced_code:Tagger", inputs={"words": value})


def test_inputs_come_from_the_call_that_built_the_model(mine):
    spec = yaml.safe_load(run("traced_code:paired").stdout)
    assert spec["inputs"] == {"x": [3], "keep": {"shape": [3], "dtype": "bool"}}


@pytest.mark.parametrize(
    "form", ["functional.keras", "subclass.keras", "functional.h5"]
)
def test_a_module_defines_the_classes_of_a_file(mine, form):
    model = mine.functional() if "functional" in form else mine.Tagger()
    model(keras.ops.ones((2, 4)))
    model.compile("sgd", "mse")
    model.save(form)
    spec = yaml.safe_load(run(form, "--module", "traced_code").stdout)
    assert spec["blocks"]["Gate"]["layers"][1] == {"op": "inputs * _"}
    assert spec["compile"]["optimizer"] == "sgd"
    assert_same_outputs(model, spec, sample_for(spec))


def test_an_old_file_keeps_its_old_meanings(mine, tmp_path):
    layers = [
        {
            "class_name": "Dense",
            "config": {
                "name": "dense",
                "units": 4,
                "activation": "hard_sigmoid",
                "batch_input_shape": [None, 3],
            },
        },
        {"class_name": "Gate", "config": {"name": "gate", "units": 4}},
    ]
    config = {
        "class_name": "Sequential",
        "config": {"layers": layers},
        "keras_version": "2.4.0",
    }
    (tmp_path / "old.yaml").write_text(yaml.safe_dump(config))
    imported = api.import_model("old.yaml", modules=["traced_code"])
    assert imported.ok
    assert "0.2 *" in imported.text and "Gate:" in imported.text


def test_no_module_that_a_file_names_is_imported(mine, tmp_path):
    mine.functional().save("net.keras")
    with (
        zipfile.ZipFile("net.keras") as old,
        zipfile.ZipFile("other.keras", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(
                name,
                (
                    old.read(name).replace(b"traced_code", b"unasked_code")
                    if "config" in name
                    else old.read(name)
                ),
            )
    (tmp_path / "unasked_code.py").write_text(CODE)
    with pytest.raises(
        FindingsError, match="none of the modules defines `Gate`"
    ) as error:
        api.import_model("other.keras", modules=["empty_code"])
    assert "unasked_code" in error.value.findings[0].help
    assert api.import_model("other.keras", modules=["traced_code"]).ok
    assert "unasked_code" not in sys.modules


@pytest.mark.parametrize("file", ["net.keras", "net.h5"])
def test_no_bytecode_of_a_file_is_run(mine, file):
    steps = [keras.Input((4,)), mine.Gate(4), keras.layers.Lambda(lambda x: x * 2)]
    keras.Sequential(steps).save(file)
    with pytest.raises(FindingsError, match="Lambda"):
        api.import_model(file, modules=["traced_code"])
