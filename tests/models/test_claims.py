"""What the specs say of themselves in their comments and descriptions."""

import numpy as np
import pytest

from codegen.verify.probes.random_weights import randomise
from tests.models.packages import every_style


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("name", "example", "output"),
    [
        ("two_branches", (10, 10), (10, 2)),
        ("unet", (32, 32, 3), (32, 32, 1)),
        ("tsmixer", (32, 3), (8, 3)),
        ("conformer", (20, 16), (5, 10)),
    ],
)
def test_output_shapes(load, name, example, output):
    for model in every_style(load(name)):
        assert model(np.ones((2, *example))).shape == (2, *output)


def test_custom_model_without_its_classifier(load):
    for model in every_style(load("custom_model"), {"num_classes": None}):
        assert model.count_params() == 10_864


def test_transfer_trains_only_its_head(load):
    for model in every_style(load("transfer")):
        assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == 771


def test_three_ways_has_three_styles(load):
    assert len([*every_style(load("three_ways"))]) == 3


def test_tabular_is_adapted_after_building(load):
    numbers = 5 + 3 * random(64, 3)
    for model in every_style(load("tabular")):
        scale = model.get_layer("scale")
        scale.adapt(numbers)
        expected = (numbers - numbers.mean(0)) / numbers.std(0)
        np.testing.assert_allclose(scale(numbers), expected, atol=1e-5)


def test_padding_does_not_change_the_transformer(load):
    tokens = np.array([[5, 17, 300], [9, 9, 2]])
    for model in every_style(load("transformer")):
        randomise(model)
        padded, longer = (
            np.pad(tokens, [(0, 0), (0, 4)], constant_values=n) for n in (0, 1)
        )
        np.testing.assert_allclose(model(padded), model(tokens), atol=1e-5)
        assert not np.allclose(model(longer), model(tokens), atol=1e-2)


@pytest.mark.parametrize(
    ("name", "params", "sequence"),
    [
        ("gpt", None, np.arange(1, 13)[None]),
        ("tcn", {"per_step": True}, random(1, 12, 3)),
    ],
    ids=["gpt", "tcn"],
)
def test_no_step_reads_a_later_one(load, name, params, sequence):
    changed = sequence.copy()
    changed[:, 7] += 1
    for model in every_style(load(name), params):
        randomise(model)
        moved = np.abs(model(changed) - model(sequence)).max(axis=(0, 2)) > 1e-5
        assert moved.tolist() == [False] * 7 + [True] * 5


def test_tsmixer_forecasts_on_the_scale_of_its_input(load):
    history = random(2, 32, 3)
    for model in every_style(load("tsmixer")):
        randomise(model)
        rescaled = (model(history * 50 + 1000) - 1000) / 50
        np.testing.assert_allclose(rescaled, model(history), atol=1e-3)


def test_a_mobileone_unit_is_one_convolution(load):
    """Its fused form can take any weights that the branches were trained to."""
    package = load("mobileone")
    trained = package.subclass.build_model()
    fused = package.functional.build_model({"fused": True})
    randomise(trained)
    parts = dict(package.named_layers(trained))
    for name, layer in package.named_layers(fused):
        if name.endswith("_fused_conv"):
            layer.set_weights(fold(parts, name.removesuffix("_fused_conv"), layer))
    fused.get_layer("classifier").set_weights(parts["classifier"].get_weights())
    images = random(2, 32, 32, 3)
    np.testing.assert_allclose(fused(images), trained(images), rtol=1e-4, atol=1e-4)


def fold(parts, unit, conv):
    """Return the kernel and bias of the sum of a unit's branches."""
    size, _, inputs, outputs = conv.kernel.shape
    depthwise = outputs == 1
    branches = [
        (layer.kernel.numpy(), parts[name.replace("branch", "norm")[: -len("_conv")]])
        for name, layer in parts.items()
        if name.startswith(f"{unit}_branch_") and name.endswith("_conv")
    ]
    if norm := parts.get(f"{unit}_identity"):
        same = np.ones((inputs, 1)) if depthwise else np.eye(inputs)
        branches.append((same[None, None], norm))
    kernel, bias = 0, 0
    for taps, norm in branches:
        gamma, beta, mean, variance = norm.get_weights()
        gain = gamma / np.sqrt(variance + norm.epsilon)
        margin = (size - len(taps)) // 2
        taps = np.pad(taps, [(margin, margin)] * 2 + [(0, 0)] * 2)
        kernel += taps * (gain[:, None] if depthwise else gain)
        bias += beta - mean * gain
    return kernel, bias
