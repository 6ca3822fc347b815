"""Valid inputs and telling weights are found for awkward models."""

import keras
import numpy as np
import pytest
from keras import layers, ops

from codegen.findings import FindingsError
from codegen.verify.layer_match import as_units
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.search import find_probes


def probe(inputs, outputs, data=None):
    model = keras.Model(inputs, outputs)
    probes = find_probes(as_units("model", model), Inputs(model, data))
    assert not probes.empty and not probes.weak
    return probes


def test_each_input_gets_the_ids_of_its_own_embedding_and_some_padding():
    words, kinds = (
        keras.Input((None,), dtype="int32", name=name) for name in ("words", "kinds")
    )
    x = layers.Embedding(500, 4, mask_zero=True)(words) + layers.Embedding(2, 4)(kinds)
    probes = probe({"words": words, "kinds": kinds}, x)
    assert 100 < probes.first["words"].max() < 500
    assert set(probes.first["kinds"].flat) == {0, 1}
    assert probes.first["words"][0, -1] == 0 and probes.first["words"][1:].all()
    first, second = probes.first["words"].shape, probes.second["words"].shape
    assert first[0] != second[0] and first[1] != second[1]


def test_lookups_get_their_own_words():
    color, code = keras.Input((8,), dtype="string"), keras.Input((8,), dtype="int64")
    strict = layers.StringLookup(vocabulary=["red", "blue"], num_oov_indices=0)
    x = strict(color) + layers.IntegerLookup(vocabulary=[700, 900])(code)
    colors, codes = probe([color, code], layers.Embedding(5, 2)(x)).first
    assert set(colors.flat) == {"red", "blue"}
    assert set(codes.flat) == {700, 900, 901}


def test_unknown_axes_get_the_divisor_and_minimum_that_the_model_needs():
    image = keras.Input((None, None, 2))
    x = layers.UpSampling2D(8)(layers.MaxPooling2D(8)(image))
    probes = probe(image, layers.Conv2D(1, 20)(layers.Concatenate()([x, image])))
    assert [probes.first.shape[1], probes.second.shape[1]] == [32, 64]


def test_unknown_axes_differ_where_they_may():
    image = keras.Input((None, None, 2))
    _, height, width, _ = probe(image, layers.Dense(2)(image)).first.shape
    assert height != width


def test_a_fixed_batch_size_is_kept():
    steps = keras.Input((4, 2), batch_size=5)
    probes = probe(steps, layers.GRU(3, stateful=True)(steps))
    assert len(probes.first) == len(probes.second) == 5


@pytest.mark.parametrize(
    "function",
    [
        lambda x: ops.log(layers.Dense(3)(x)),
        lambda x: ops.tanh(3000 * layers.Dense(3)(x)),
        lambda x: layers.Dense(3, "sigmoid")(x * 1e6),
        lambda x: ops.argmax(layers.Dense(3)(x), axis=-1),
    ],
    ids=["NaN", "saturated", "huge inputs", "classes"],
)
def test_weights_are_rescaled_until_the_output_tells(function):
    features = keras.Input((4,))
    probe(features, function(features))


def test_a_deep_network_neither_blows_up_nor_fades():
    x = features = keras.Input((8,))
    for _ in range(60):
        x = 3 * x + layers.Dense(8)(layers.BatchNormalization()(x))
        x = layers.Dense(8, "leaky_relu")(x)
    model = keras.Model(features, x)
    probes = find_probes(as_units("model", model), Inputs(model))
    assert not probes.empty
    assert 0.01 < np.abs(model(probes.first)).max() < 100
    assert all(np.ptp(weight.numpy()) > 0 for weight in model.weights)


def test_real_data_is_used_as_it_is():
    features = keras.Input((2,), name="features")
    rows = np.arange(10.0).reshape(5, 2)
    probes = probe(features, layers.Dense(2)(features), {"arr_0": rows})
    assert probes.first.tolist() == rows[:3].tolist()


def test_one_example_is_enough():
    features = keras.Input((2,), name="features")
    probes = probe(features, layers.Dense(1)(features), {"features": np.ones((1, 2))})
    assert probes.first.tolist() == [[1, 1]] * 3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": np.ones((2, 3)), "c": np.ones(2)}, "no array `b`, only: a, c"),
        ({"a": np.ones((2, 4)), "b": np.ones(2)}, r"has float64 of shape \(2, 4\)"),
        ({"a": np.ones((0, 3)), "b": np.ones(0)}, r"of shape \(0, 3\)"),
        ({"a": np.full((2, 3), "x"), "b": np.ones(2)}, "takes float32"),
        ({"a": np.ones((2, 3)), "b": np.ones(3)}, "unequal numbers of rows"),
    ],
)
def test_data_that_does_not_fit_is_explained(data, message):
    a, b = keras.Input((3,), name="a"), keras.Input((1,), name="b")
    with pytest.raises(FindingsError, match=message):
        Inputs(keras.Model({"a": a, "b": b}, a + b), data)
