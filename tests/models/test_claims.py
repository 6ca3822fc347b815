"""What the specs say of themselves in their comments and descriptions."""

import numpy as np
import pytest
from keras import ops, tree

from codegen.verify.probes.random_weights import randomise
from tests.models.packages import every_style


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def pad(tokens, token=0):
    return np.pad(tokens, [(0, 0), (0, 4)], constant_values=token)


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


@pytest.mark.parametrize("name", ["transformer", "custom_cell"])
def test_padding_does_not_change_a_classifier(load, name):
    tokens = np.array([[5, 17, 30], [9, 9, 2]])
    for model in every_style(load(name)):
        randomise(model)
        padded, longer = pad(tokens), pad(tokens, token=1)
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


def test_padding_changes_neither_the_translators_logits_nor_its_loss(load):
    texts = {"source": np.array([[5, 17, 30]]), "target": np.array([[1, 4]])}
    words = np.array([[4, 2]])
    package = load("translator")
    for model in every_style(package):
        randomise(package.compile_model(model))
        model.run_eagerly = True
        padded, padded_words = tree.map_structure(pad, (texts, words))
        np.testing.assert_allclose(model(padded)[:, :2], model(texts), atol=1e-5)
        losses = (
            model.evaluate(*each, verbose=0)
            for each in ((texts, words), (padded, padded_words))
        )
        np.testing.assert_allclose(*losses, rtol=1e-5)
        longer = texts | {"source": pad(texts["source"], token=1)}
        assert not np.allclose(model(longer), model(texts), atol=1e-2)


def test_only_training_moves_the_codebook(load):
    """With no momentum, a code moves to the mean of its vectors, and an idle one stays."""
    package, images = load("vq_vae"), random(2, 16, 16, 1)
    for model in every_style(package, {"decay": 0, "codes": 64}):
        randomise(model)
        codebook = package.named_weights(model)["quantizer/codebook"]
        expected = codebook.numpy()
        codes = np.array(package.encode_model(model)(images))
        z = images
        for name in "down_0", "down_1", "project":
            z = np.array(model.get_layer(name)(z))
        model(images)
        model.get_layer("quantizer").trainable = False
        model(images, training=True)
        np.testing.assert_array_equal(codebook, expected)

        model.get_layer("quantizer").trainable = True
        model(images, training=True)
        assert 1 < len(np.unique(codes)) < 64
        for code in np.unique(codes):
            expected[code] = z[codes == code].mean(axis=0)
        np.testing.assert_allclose(codebook, expected, atol=1e-5)


def test_swin_makes_its_tables_once(load, monkeypatch):
    for model in every_style(load("swin")):
        with monkeypatch.context() as patch:
            patch.delattr(ops, "arange")
            assert model(random(1, 16, 16, 3)).shape == (1, 10)


def test_swin_drops_paths_by_example_and_only_in_training(load):
    copies = np.repeat(random(1, 16, 16, 3), 64, axis=0)
    for model in every_style(load("swin"), {"depths": [2], "drop_path": 0.5}):
        randomise(model)
        # The first block drops nothing, and the second has two branches.
        for training, outcomes in (False, 1), (True, 4):
            logits = np.array(model(copies, training=training))[:, 0]
            assert 1 + sum(np.diff(np.sort(logits)) > 1e-4) == outcomes


def test_experts_are_chosen_in_float32(load, mixed_float16):
    """In half precision the last two logits would be equal."""
    package = load("mixture_of_experts")
    params = {"width": 2, "experts": 3, "active": 1, "balance": 1.0}
    for model in every_style(package, params):
        router = dict(package.named_layers(model))["block_0_experts_router"]
        router.set_weights([np.array([[0, 1, 1.0001], [0, 0, 0]])])
        shares = router(np.ones((1, 1, 2), "float16"))
        np.testing.assert_array_equal(shares, np.float32([[[0, 0, 1]]]), strict=True)
        np.testing.assert_allclose(router.losses, [3 / (2 + 1 / np.e)], rtol=1e-3)
        assert ops.dtype(model(np.array([[1, 2]]))) == "float16"


def test_the_noise_depends_on_the_time(load):
    images = np.repeat(random(1, 8, 8, 3), 3, axis=0)
    for model in every_style(load("diffusion_unet")):
        randomise(model)
        noise = np.array(model({"image": images, "time": np.array([7, 7, 900])}))
        np.testing.assert_allclose(noise[0], noise[1], atol=1e-5)
        assert not np.allclose(noise[0], noise[2], atol=1e-2)


def test_the_pyramid_has_one_head_and_no_layer_past_its_taps(load):
    package = load("feature_pyramid")
    for model in every_style(package):
        heads = [key for key in package.named_weights(model) if key.startswith("head")]
        assert len(heads) == 6
        assert model.get_layer("backbone").layers[-1].name == "conv_pw_11_relu"
        assert model.output_shape == (None, 2 * 2 + 4 * 4 + 8 * 8, 3)
