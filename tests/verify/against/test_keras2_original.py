"""A file of Keras 2 is judged by tf-keras, which runs no code from it."""

import re

import pytest

from codegen.verify.against import keras2_original
from tests.importer.checks import (
    FILES,
    against,
    assert_matches,
    imported_spec,
    said,
    written,
)
from tests.importer.saved import functional, given, layer, write_json

NAMES = "concat_time crop encoder_op mulmask normnone norms preproc softmax2 tagger"


@pytest.mark.parametrize(
    "name",
    [
        "tf2_13_chain.keras",
        "tf2_13_shape.h5",
        *(f"tfkeras_{x}.h5" for x in NAMES.split()),
    ],
)
def test_an_import_is_ok(tmp_path, name):
    assert_matches(imported_spec(tmp_path, FILES / name), FILES / name)


def test_the_first_layer_that_differs_is_named(tmp_path):
    spec = imported_spec(tmp_path, path := FILES / "tfkeras_mulmask.h5")
    text = re.sub(r"op: (\w+) \* _", r"{Multiply: {}, from: [\1, _]}", spec.read_text())
    outcome = against(written(tmp_path, text), path)
    assert outcome.status == "failed"
    assert outcome.layer in ("multiply", "flatten", "dense_1")


def test_without_the_extra_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(keras2_original, "find_spec", lambda name: None)
    path, weights = FILES / "tf2_13_chain.keras", tmp_path / "net.weights.h5"
    outcome = against(imported_spec(tmp_path, path), path, weights)
    assert outcome.status == "inconclusive"
    assert "the `keras2` extra" in said(outcome)
    assert weights.exists()


def acting_layers(mark):
    writing = {
        "inbound_nodes": [["_CONSTANT_VALUE", -1, str(mark), {"contents": ["x", 0, 0]}]]
    }
    kernel = {"node_def": {"op": "WriteFile"}, "constants": {"0": str(mark)}}
    cell = {"class_name": "ResidualWrapper", "config": {"residual_fn_type": "lambda"}}
    return {
        "Lambda would run code": layer(
            "Lambda", "f", "x", function=["4wEAAAA=", None, None]
        ),
        "`tf.io.write_file`": layer("TFOpLambda", "f", function="io.write_file")
        | writing,
        "`tf.write_file`": layer("TensorFlowOpLayer", "f", "x", **kernel),
        "`ResidualWrapper`": layer("RNN", "f", "x", cell=cell),
        "vocabulary from another file": layer(
            "StringLookup", "f", "x", vocabulary=str(mark)
        ),
    }


@pytest.mark.parametrize("words", acting_layers(""))
def test_what_could_do_more_than_compute_is_not_loaded(tmp_path, words):
    mark = tmp_path / "written"
    path = write_json(tmp_path, functional(given("x", 4), acting_layers(mark)[words]))
    outcome = against(written(tmp_path, "inputs: {x: [4]}\nlayers: [ReLU]"), path)
    assert outcome.status == "inconclusive"
    assert words in said(outcome)
    assert not mark.exists()
