"""Steps that `import` adds so that today's layers compute what the saved ones did."""

import json

import keras
import numpy as np
import pytest
import yaml
from keras import layers

from codegen import api
from codegen.importer.config.differences import DROPS_RECURRENT_MASKS
from codegen.verify.package_loader import loaded_package
from tests.importer.checks import (
    FILES,
    assert_matches,
    generated,
    imported_spec,
    spec_of,
)
from tests.importer.saved import functional, given, layer, sequential, write_json

WORDS = layer("Embedding", "words", "ids", input_dim=9, output_dim=4, mask_zero=True)


def attending(version, *after, **options):
    keywords = {"value": ["words", 0, 0]}
    options |= dict.fromkeys(("query_shape", "key_shape", "value_shape"), (None, 6, 4))
    attention = layer(
        "MultiHeadAttention",
        "attention",
        "words",
        keywords=keywords,
        num_heads=1,
        key_dim=2,
        **options,
    )
    return functional(
        given("ids", 6, dtype="int32"), WORDS, attention, *after, version=version
    )


def test_attention_had_no_mask_before_keras_2_10(tmp_path):
    steps = spec_of(tmp_path, attending("2.9.0"))["layers"]
    assert steps[1] == {"op": "ops.copy(_)"}
    assert len(spec_of(tmp_path, attending("2.10.0"))["layers"]) == 2


@pytest.mark.parametrize(
    ("pooling", "is_averaged"), [("Average", False), ("Max", True)]
)
def test_padded_steps_of_attention_are_restored_where_they_show(
    tmp_path, pooling, is_averaged
):
    last = layer(f"Global{pooling}Pooling1D", "pool", "attention")
    path = write_json(tmp_path, attending("2.15.0", last, dropout=0.1))
    spec = imported_spec(tmp_path, path)
    assert ("use: attention" in spec.read_text()) == is_averaged
    assert_matches(spec, path)


def test_the_loss_keeps_its_mask(tmp_path):
    spec = imported_spec(tmp_path, FILES / "tfkeras_lossmask.h5")
    ids, labels = np.array([[1, 2, 3, 0, 0, 0]]), np.zeros((1, 6))
    with loaded_package(generated(spec)) as package:
        for style in (package.functional, package.subclass):
            model = style.build_model()
            model.compile(loss="sparse_categorical_crossentropy", run_eagerly=True)
            expected = -np.log(model(ids)[0, :3, 0]).mean()
            assert model.test_on_batch(ids, labels) == pytest.approx(expected, 1e-5)


def test_keras_3_16_0_dropped_the_mask_after_a_recurrent_layer(tmp_path):
    parts = layers.Masking(), layers.GRU(2, return_sequences=True), layers.GRU(2)
    saved = json.loads(keras.Sequential([keras.Input((6, 4)), *parts]).to_json())
    for release in ("3.15.1", DROPS_RECURRENT_MASKS):
        path = write_json(tmp_path, saved | {"keras_version": release})
        spec = imported_spec(tmp_path, path)
        assert ("ops.copy(_)" in spec.read_text()) == (release == DROPS_RECURRENT_MASKS)
        assert_matches(spec, path)


def test_a_config_of_keras_1_can_be_told_that_it_is_theanos(tmp_path):
    conv = layer(
        "Convolution2D", "conv", nb_filter=1, nb_row=2, nb_col=2, border_mode="same"
    )
    model = sequential([4, 4, 1], conv, version="1.2.2")
    (warning,) = api.import_model(write_json(tmp_path, model)).findings
    assert '"backend": "theano"' in warning.help
    steps = spec_of(tmp_path, model | {"backend": "theano"})["layers"]
    assert steps[0] == {"ZeroPadding2D": [[1, 0], [1, 0]]}


def operation(name, function, first, kind="TFOpLambda", **keywords):
    return layer(kind, name, function=function) | {
        "inbound_nodes": [[first, 0, 0, keywords]]
    }


def test_sizes_that_are_read_at_run_time_go_into_a_block(tmp_path):
    def size(name, axis):
        return operation(
            name, "__operators__.getitem", "shape", "SlicingOpLambda", slice_spec=axis
        )

    model = functional(
        given("x", None, 4),
        operation("shape", "compat.v1.shape", "x", out_type="int32"),
        size("batch", 0),
        size("steps", 1),
        operation("twice", "math.multiply", "steps", y=2),
        operation(
            "halves", "reshape", "x", shape=[["batch", 0, 0], ["twice", 0, 0], 2]
        ),
        layer("Dense", "dense", "halves", units=3),
    )
    spec = imported_spec(tmp_path, path := write_json(tmp_path, model))
    assert yaml.safe_load(spec.read_text())["layers"] == [
        "DynamicReshape",
        {"Dense": 3},
    ]
    assert_matches(spec, path)


@pytest.mark.parametrize("mask_zero", [True, False])
def test_a_todo_of_keras_2_says_how_to_keep_its_mask(tmp_path, mask_zero):
    words = layer(
        "Embedding", "words", "ids", input_dim=9, output_dim=4, mask_zero=mask_zero
    )
    parts = words, layer("Gate", "gate", "words"), layer("GRU", "gru", "gate", units=2)
    model = functional(given("ids", None, dtype="int32"), *parts, version="2.15.0")
    data = yaml.safe_load(api.import_model(write_json(tmp_path, model)).text)
    todo = data["layers"][1]["TODO"]
    assert ("has a mask" in todo) == mask_zero
    if mask_zero:
        data["layers"][1] = {"op": "_ * 2"}
        data["layers"][2] |= yaml.safe_load(todo.split("`")[-2])
        (spec := tmp_path / "net.yaml").write_text(json.dumps(data))
        with loaded_package(generated(spec)) as package:
            built = package.functional.build_model()
            short, padded = (built(np.array([ids])) for ids in ([1, 2], [1, 2, 0]))
        np.testing.assert_allclose(short, padded, atol=1e-6)


@pytest.mark.parametrize(
    ("reader", "has_lost_mask"),
    [("attention", True), ("pooling after", True), ("pooling before", False)],
)
def test_a_mask_that_attention_deleted_stays_deleted(tmp_path, reader, has_lost_mask):
    ids, query = keras.Input((6,), dtype="int32"), keras.Input((3, 4))
    memory = layers.Embedding(9, 4, mask_zero=True)(ids)
    x = layers.MultiHeadAttention(1, 2)(query, memory)
    if reader == "attention":
        x = layers.MultiHeadAttention(1, 2)(x, memory)
    else:
        pooled = layers.GlobalAveragePooling1D()(memory)
        for _ in range(2 * (reader == "pooling before")):
            pooled = layers.Dense(4)(pooled)
        x = layers.Add()([pooled, layers.GlobalAveragePooling1D()(x)])
    keras.Model([ids, query], x).save(path := tmp_path / "model.keras")
    spec = imported_spec(tmp_path, path)
    assert ("ops.copy" in spec.read_text()) == has_lost_mask
    assert_matches(spec, path)


@pytest.mark.parametrize("passes_on", [False, True])
def test_a_mask_that_an_initial_state_hid_stays_unused(tmp_path, passes_on):
    ids, state = keras.Input((6,), dtype="int32"), keras.Input((4,))
    x = layers.Embedding(9, 4, mask_zero=True)(ids)
    x = layers.SimpleRNN(4, return_sequences=True)(x, initial_state=state)
    model = keras.Model([ids, state], layers.GlobalAveragePooling1D()(x))
    release = "3.13.0" if passes_on else DROPS_RECURRENT_MASKS
    path = write_json(
        tmp_path, json.loads(model.to_json()) | {"keras_version": release}
    )
    spec = imported_spec(tmp_path, path)
    assert "ops.copy" in spec.read_text()
    assert_matches(spec, path)
