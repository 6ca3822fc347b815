"""Models made with today's Keras come back as themselves, from each form."""

import json
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import yaml
from keras import layers, ops

from codegen import api
from codegen.findings import FindingsError
from codegen.program.compiler import compile_spec
from codegen.verify.package_loader import loaded_package
from tests.catalog import test_every_layer as every_layer
from tests.importer.checks import assert_matches, generated, imported_spec, trace_of
from tests.releases.installed import RELEASE


def operations():
    x, ids = keras.Input((4, 6), name="x"), keras.Input((4,), dtype="int32", name="ids")
    a, b = ops.split(layers.Dense(6)(x) * np.arange(6, dtype="float32"), 2, axis=-1)
    c = ops.einsum("abc,abc->ab", a, keras.activations.relu(b, max_value=0.5))
    d = ops.concatenate([ops.unstack(a, axis=1)[1], x[:, 0, 1:3]], axis=1)
    e = ops.where(c > 0, 1 - c, ids * 0.5)
    return keras.Model({"x": x, "ids": ids}, {"e": e, "d": ops.mean(d, axis=-1)})


def nested():
    parts = [
        keras.Input((4,)),
        layers.Dense(5),
        layers.BatchNormalization(),
        layers.Dense(4),
    ]
    encoder = keras.Sequential(parts, name="encoder")
    encoder.trainable = False
    u, v = keras.Input((4,)), keras.Input((4,))
    ends = [layers.Dense(3)(u), layers.Dense(3)(layers.Subtract()([u, v]))]
    head = keras.Model([u, v], ends, name="head")
    left, right = keras.Input((4,), name="left"), keras.Input((4,), name="right")
    first, second = head([encoder(left, training=False), encoder(right)])
    return keras.Model([left, right], [second, head([right, left])[0] + first])


def recurrent():
    tokens = keras.Input((None,), dtype="int32")
    x = layers.Embedding(9, 4, mask_zero=True)(tokens)
    _, *states = layers.LSTM(3, return_state=True)(x)
    x = layers.LSTM(3, return_sequences=True)(x, initial_state=states)
    x = layers.Bidirectional(layers.GRU(2, return_sequences=True))(x)
    inner = [
        keras.Input((4,)),
        layers.Dense(4),
        layers.Dense(4, activation=layers.ELU(0.5)),
    ]
    x = layers.TimeDistributed(keras.Sequential(inner))(x)
    return keras.Model(tokens, layers.SimpleRNN(2)(x))


def save(model, path):
    if path.suffix == ".json":
        path.write_text(model.to_json())
    else:
        model.save(path)
    return path


@pytest.mark.parametrize(
    ("build", "suffix"),
    [(operations, ".json"), (operations, ".keras"), (nested, ".keras"), (recurrent, ".keras")],
)  # fmt: skip
def test_files(tmp_path, build, suffix):
    path = save(build(), tmp_path / f"model{suffix}")
    assert_matches(imported_spec(tmp_path, path), path)


def test_operations_in_an_h5_file_which_names_no_modules(tmp_path):
    x = keras.Input((4,))
    model = keras.Model(x, ops.tanh(layers.Add()([layers.Dense(4)(x) + x, x])) * 2)
    assert yaml.safe_load(api.import_model(save(model, tmp_path / "m.h5")).text)[
        "layers"
    ] == [
        {"Dense": 4},
        {"op": "_ + features"},
        {"Add": None, "from": ["_", "features"]},
        {"op": "ops.tanh(_) * 2"},
    ]


def assert_comes_back(folder, model):
    spec = imported_spec(folder, model)
    with loaded_package(generated(spec)) as package:
        api.assert_equivalent(model, package.functional.build_model())


def test_a_layer_shared_with_a_nested_model_stays_shared(tmp_path):
    shared, x = layers.Dense(4), keras.Input((4,))
    parts = [keras.Input((4,)), layers.Dense(4), shared, layers.ReLU()]
    assert_comes_back(
        tmp_path, keras.Model(x, shared(keras.Sequential(parts, name="part")(x)))
    )


def test_a_training_flag_that_keras_3_0_saved_unasked_is_dropped(tmp_path):
    x = keras.Input((4,))
    saved = json.loads(keras.Model(x, layers.Dropout(0.5)(x, training=False)).to_json())
    steps = []
    for version in ("3.3.3", "3.16.0"):
        (path := tmp_path / "model.json").write_text(
            json.dumps(saved | {"keras_version": version})
        )
        steps += yaml.safe_load(api.import_model(path).text)["layers"]
    pinned = {"inputs": "_", "training": False}
    assert steps == [{"Dropout": 0.5}, {"Dropout": 0.5, "from": pinned}]


def test_adapted_vocabularies_are_written(tmp_path):
    words, numbers = layers.TextVectorization(), layers.IntegerLookup()
    words.adapt(["b a b"])
    numbers.adapt([7, 7, 3])
    inputs = [keras.Input((1,), dtype="string"), keras.Input((1,), dtype="int64")]
    model = keras.Model(inputs, [words(inputs[0]), numbers(inputs[1])])
    for source in (model, save(model, tmp_path / "model.keras")):
        first, second = yaml.safe_load(api.import_model(source).text)["layers"]
        assert first["TextVectorization"] == {"vocabulary": ["b", "a"]}
        assert second["IntegerLookup"] == {"vocabulary": [7, 3]}


def test_adapted_idf_weights_are_written(tmp_path):
    words = layers.TextVectorization(output_mode="tf_idf")
    words.adapt(["b a b", "b c", "b c"])
    model = keras.Sequential([keras.Input((), dtype="string"), words])
    text = keras.ops.convert_to_tensor(["b b a", "c unknown"])
    for source in (model, save(model, tmp_path / "model.keras")):
        (step,) = yaml.safe_load(api.import_model(source).text)["layers"]
        again = layers.TextVectorization(**step["TextVectorization"])
        np.testing.assert_allclose(again(text), words(text), rtol=1e-6)


@pytest.mark.parametrize("token", ["None", "a\u2028b", "a\nb"])
def test_a_saved_vocabulary_is_whole_or_left_out(tmp_path, token):
    lookup = layers.StringLookup()
    lookup.adapt([token, token, "z"])
    model = keras.Sequential([keras.Input((1,), dtype="string"), lookup])
    imported = api.import_model(save(model, tmp_path / "model.keras"))
    (step,) = yaml.safe_load(imported.text)["layers"]
    if "\n" in token:
        assert step == "StringLookup"
        assert "vocabulary cannot be read" in imported.findings[0].message
    else:
        assert step == {"StringLookup": {"vocabulary": [token, "z"]}}


def test_a_copy_still_takes_the_mask_off(tmp_path):
    ids = keras.Input((4,), dtype="int32")
    bare = ops.copy(layers.Embedding(5, 2, mask_zero=True)(ids))
    path = save(keras.Model(ids, layers.SimpleRNN(2)(bare)), tmp_path / "model.keras")
    assert_matches(imported_spec(tmp_path, path), path)


def test_code_is_named_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "builders.py").write_text("""\
import keras

def chain():
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)])

class Mine(keras.Model):
    pass
""")
    assert yaml.safe_load(api.import_model("builders:chain").text)["layers"] == [
        {"Dense": 2}
    ]
    for name, said in {
        "builders:Mine": "subclassed model",
        "builders:chian": "has no `chian`",
        "builders:keras": "not a Keras 3 model",
        "keras.applications.Resnet50": "has no `Resnet50`",
    }.items():
        with pytest.raises(FindingsError, match=said):
            api.import_model(name)


_IN_CI = ("siamese", "three_ways", "transformer", "unet")


@pytest.mark.parametrize(
    "spec",
    [
        pytest.param(
            spec, id=spec.stem, marks=() if spec.stem in _IN_CI else pytest.mark.sweep
        )
        for spec in sorted(Path(__file__).parents[2].glob("specs/*.*"))
    ],
)
def test_round_trip(tmp_path, spec):
    program = compile_spec(spec).program
    if program is None or any(block.is_layer for block in program.blocks):
        pytest.skip("a library, or it has a custom layer")
    assert api.generate([spec], tmp_path / "first", styles=["functional"]).ok
    with loaded_package(tmp_path / "first" / program.name) as package:
        model = package.functional.build_model()
    assert_comes_back(tmp_path, model)
    (again,) = tmp_path.glob("*.yaml")
    assert trace_of(again).total("params") == trace_of(spec).total("params")


PINNED = """\
inputs: {x: [4]}
blocks:
  Noisy:
    layers: [Dense: 4, BatchNormalization, Dropout: 0.5]
layers:
  - {Noisy: null, name: noisy, from: {inputs: _, training: false}}
  - {use: noisy}
  - {Dropout: 0.5, from: {inputs: _, training: true}}
  - {Dense: 4, trainable: false}
"""


def test_pinned_modes_of_generated_code_come_back(tmp_path):
    (spec := tmp_path / "first.yaml").write_text(PINNED)
    with loaded_package(generated(spec)) as package:
        model = package.functional.build_model()
    assert_comes_back(tmp_path, model)


@pytest.mark.parametrize("group", every_layer.GROUPS)
def test_every_layer_keeps_its_settings(tmp_path, group):
    if group == "cells" and RELEASE < (3, 16):
        pytest.skip("this release declares a tensor times a number sparse")

    def settings(spec):
        with loaded_package(generated(spec)) as package:
            model = package.functional.build_model()
        own = (x for x in model.layers if not isinstance(x, layers.InputLayer))
        # Made-up names are not kept, and an unstated seed is drawn.
        texts = (
            json.dumps([type(x).__name__, x.get_config()], default=str) for x in own
        )
        return model, sorted(
            re.sub(r'"(name|seed)": [^,}]+', "", text) for text in texts
        )

    spec = tmp_path / "first.json"
    spec.write_text(json.dumps(every_layer.spec_for(every_layer.layers_of(group))))
    model, expected = settings(spec)
    assert settings(imported_spec(tmp_path, model))[1] == expected
