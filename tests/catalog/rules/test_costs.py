"""Multiply-accumulates, which Keras does not count, and what stays known."""

import keras
import pytest

from codegen.catalog.apply import apply_application, apply_layer, apply_op, apply_weight
from codegen.catalog.tensor import UNKNOWN, Applied, Cost, Instance, Tensor
from tests.catalog import oracle


def batch(*lengths):
    return Tensor((None, *lengths), "float32")


X, Y = batch(5, 8), batch(7, 8)
IMAGE = batch(8, 8, 4)
CONV = {"filters": 6, "kernel_size": 3}
GRU = Instance("GRU", {"units": 2})


@pytest.mark.parametrize(
    ("name", "arguments", "inputs", "macs"),
    [
        ("Dense", {"units": 3}, {"inputs": X}, 5 * 8 * 3),
        ("Dense", {"units": 3}, {"inputs": batch(None, 8)}, None),
        ("ReLU", {}, {"inputs": batch(None, 8)}, 0),
        ("BatchNormalization", {}, {"inputs": X}, 0),
        ("Conv2D", CONV, {"inputs": IMAGE}, 6 * 6 * 9 * 4 * 6),
        ("Conv2D", CONV | {"groups": 2}, {"inputs": IMAGE}, 6 * 6 * 9 * 2 * 6),
        ("Conv2DTranspose", CONV | {"strides": 2}, {"inputs": IMAGE}, 64 * 9 * 4 * 6),
        ("DepthwiseConv2D", {"kernel_size": 3}, {"inputs": IMAGE}, 6 * 6 * 9 * 4),
        ("SeparableConv2D", CONV, {"inputs": IMAGE}, 6 * 6 * (9 * 4 + 4 * 6)),
        ("ConvLSTM1D", CONV, {"sequences": IMAGE}, 8 * 6 * 3 * (4 + 6) * 4 * 6),
        ("LSTM", {"units": 2}, {"sequences": X}, 5 * 4 * (8 + 2) * 2),
        ("Bidirectional", {"layer": GRU}, {"sequences": X}, 2 * 5 * 3 * (8 + 2) * 2),
        (
            "RNN",
            {"cell": [Instance("SimpleRNNCell", {"units": 2})] * 2},
            {"sequences": X},
            5 * ((8 + 2) * 2 + (2 + 2) * 2),
        ),
        ("TimeDistributed", {"layer": GRU}, {"inputs": IMAGE}, 8 * 8 * 3 * (4 + 2) * 2),
        ("Dot", {"axes": 2}, {"inputs": [X, Y]}, 5 * 7 * 8),
        ("Attention", {}, {"inputs": [X, Y]}, 2 * 5 * 7 * 8),
        (
            "MultiHeadAttention",
            {"num_heads": 2, "key_dim": 3},
            {"query": X, "value": Y},
            (5 + 7 + 7) * 8 * 6 + 2 * 5 * 7 * 6 + 5 * 6 * 8,
        ),
        (
            "GroupedQueryAttention",
            {"head_dim": 3, "num_query_heads": 2, "num_key_value_heads": 1},
            {"query": X, "value": Y},
            5 * 8 * 6 + 2 * 7 * 8 * 3 + 2 * 5 * 7 * 6 + 5 * 6 * 8,
        ),
        (
            "EinsumDense",
            {"equation": "abc,cde->abde", "output_shape": [None, 2, 3]},
            {"inputs": X},
            5 * 8 * 2 * 3,
        ),
        (
            "ReversibleEmbedding",
            {"input_dim": 9, "output_dim": 8},
            {"inputs": X, "reverse": True},
            5 * 8 * 9,
        ),
        (
            "STFTSpectrogram",
            {"frame_length": 4},
            {"inputs": batch(8, 1)},
            3 * 4 * 3 * 2,
        ),
    ],
)
def test_macs_of_layers(name, arguments, inputs, macs):
    assert apply_layer(name, arguments, inputs).cost.macs == macs


def test_macs_of_products():
    assert apply_op("op", "matmul", [X, batch(8, 3)], {}).cost.macs == 5 * 8 * 3
    assert apply_op("op", "einsum", ["bqd,bkd->bqk", X, Y], {}).cost.macs == 5 * 7 * 8
    assert apply_op("op", "matmul", [X, Tensor()], {}).cost == Cost(macs=None)
    assert apply_op("op", "conv", [X, Y], {}).cost == Cost(macs=None)
    assert apply_op("op", "fft", [X], {}).cost.params == 0


def test_what_does_not_depend_on_the_input_stays_known():
    unknown = {"inputs": Tensor()}
    assert apply_layer("MaxPooling2D", {}, unknown).cost == Cost()
    embedded = apply_layer("Embedding", {"input_dim": 5, "output_dim": 2}, unknown)
    assert embedded.cost == Cost(10, 10, 40, 0)
    dense = apply_layer("Dense", {"units": 2}, unknown)
    assert dense == Applied(Tensor(), Cost(None, None, None, None))
    assert apply_layer("Dense", {"units": UNKNOWN}, {"inputs": X}) == dense


def test_a_wrapped_block_is_called_once_on_one_step():
    steps = []

    def block(tensor):
        steps.append(tensor)
        return Applied(batch(2), Cost(18, 18, 72, 16))

    applied = apply_layer("TimeDistributed", {"layer": block}, {"inputs": X})
    assert steps == [batch(8)]
    assert applied == Applied(batch(5, 2), Cost(18, 18, 72, 5 * 16))


def test_an_activation_with_weights_makes_the_count_unknown():
    def params(activation):
        arguments = {"units": 2, "activation": activation}
        return apply_layer("Dense", arguments, {"inputs": X}).cost.params

    assert params(Instance("LeakyReLU", {})) == params(Applied) == 18
    assert params(Instance("PReLU", {})) is None
    assert params(lambda tensor: Applied(tensor, Cost(params=1))) is None


def test_own_weights():
    weight = apply_weight({"shape": [2, 3], "dtype": "float16", "trainable": False})
    assert weight == Applied(Tensor((2, 3), "float16"), Cost(6, 0, 12, 0))


@pytest.mark.parametrize(
    ("side", "pooling"), [(64, None), (None, None), (50, "avg"), (50, None)]
)
def test_backbone_agrees_with_keras(side, pooling):
    image = batch(side, side, 3)
    arguments = {"include_top": False, "weights": None, "alpha": 0.25}
    arguments |= {"pooling": pooling, "input_shape": [side, side, 3]}
    ours = apply_application("MobileNet", arguments, {"inputs": image})
    model = keras.applications.MobileNet(**arguments)
    oracle.assert_same_result(ours.result, model(oracle.symbolic(image)))
    assert oracle.is_known(ours.result) == ((side, pooling) != (50, None))
    assert ours.cost == Cost(*oracle.weight_counts(model), macs=None)


@pytest.mark.parametrize("change", [{"alpha": 0.3}, {"depth_multiplier": 2}])
def test_a_backbone_that_was_not_measured_is_unknown(change):
    arguments = {"include_top": False, **change}
    ours = apply_application("MobileNet", arguments, {"inputs": batch(64, 64, 3)})
    assert (ours.result.shape, ours.cost.params) == (None, None)
