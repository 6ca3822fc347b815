"""An application that is cut at its taps has the shapes and weights that Keras gives."""

import keras
import pytest

from codegen.catalog import lookup
from codegen.catalog.apply import apply_application
from codegen.catalog.tensor import InvalidCallError, Tensor
from tests.catalog import oracle

PYRAMID = ["conv_pw_3_relu", "conv_pad_6", "conv_pw_11_relu"]
BARE = {"include_top": False, "weights": None}


def tapped(name, taps, shape=(64, 64, 3), **arguments):
    image = Tensor((None, *shape), "float32")
    return apply_application(name, BARE | arguments, {"inputs": image}, taps)


def assert_agrees(name, taps, shape, **arguments):
    whole = getattr(keras.applications, name)(**BARE, input_shape=shape, **arguments)
    model = keras.Model(whole.input, [whole.get_layer(tap).output for tap in taps])
    ours = tapped(name, taps, shape, **arguments)
    assert [each.shape for each in ours.result] == [x.shape for x in model.outputs]
    cost = ours.cost
    counts = cost.params, cost.trainable_params, cost.weight_bytes
    assert counts == oracle.weight_counts(model)


@pytest.mark.parametrize("shape", [(64, 96, 3), (None, None, 3)])
def test_a_pyramid_agrees_with_keras(shape):
    assert_agrees("MobileNet", PYRAMID, shape, alpha=0.25)


def test_a_parallel_branch_is_no_part_of_the_cut():
    taps = ["expanded_conv_squeeze_excite_conv", "expanded_conv_2_add"]
    assert_agrees("MobileNetV3Small", taps[:1], (64, 64, 3))
    assert_agrees("MobileNetV3Small", taps, (64, 64, 3), include_preprocessing=False)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "name", [each.name for each in lookup.signatures("application") if not each.refusal]
)
def test_every_application_agrees_with_keras(name):
    layers, _ = lookup.inner_layers(name, None)
    named = [each.name for each in layers if each.growth and "#" not in each.name]
    if not named:
        assert tapped(name, layers[1].name).result.shape is None
        return
    with keras.StatelessScope(initialize_variables=False):
        assert_agrees(name, named[2 : -1 : len(named) // 5 + 1], (96, 160, 3))


def test_the_multiply_accumulates_are_those_of_the_convolutions():
    ours = tapped("VGG16", "block1_pool", (32, 32, 3))
    assert ours.result == Tensor((None, 16, 16, 64), "float32")
    assert ours.cost.macs == 32 * 32 * 9 * (3 * 64 + 64 * 64)


def test_what_was_not_measured_is_unknown():
    odd = tapped("MobileNet", "conv_pw_3_relu", (50, 50, 3))
    assert (odd.result.shape, odd.cost.macs) == (None, None)
    assert odd.cost.params == tapped("MobileNet", "conv_pw_3_relu").cost.params
    for other in ({"alpha": 0.3}, {"depth_multiplier": 2}):
        ours = tapped("MobileNet", PYRAMID, **other)
        assert [each.shape for each in ours.result] == [None] * 3
        assert ours.cost.params is None
    assert tapped("VGG16", "fc1", include_top=True).cost.params is None


@pytest.mark.parametrize(
    ("name", "tap", "words"),
    [
        ("VGG16", "block1_pol", "did you mean `block1_pool`?"),
        ("VGG16", "fc1", "part of the classifier"),
        ("InceptionV3", "conv2d_12", "depend on what was built before"),
    ],
)
def test_a_name_that_cannot_be_tapped_is_refused(name, tap, words):
    with pytest.raises(InvalidCallError) as caught:
        tapped(name, [tap], (96, 96, 3))
    assert caught.value.argument == "taps"
    assert words in f"{caught.value.message} {caught.value.help}"
