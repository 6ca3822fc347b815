"""A shared block works on every size that its weights allow, and reads each call's."""

import re
import subprocess
import sys

import keras
import numpy as np
import pytest
from keras import ops
from numpy.testing import assert_allclose

from codegen.findings import FindingsError
from tests.support import compiled, generated

GAIN = "weights: {gain: {shape: [], initializer: ones}}"
MEAN = "op: 'ops.sum(_, axis=1) / _.shape[1]'"
ROWS = "Reshape: ['=_.shape[1] * 2', 1]"
TWICE = """
inputs: {a: [4, 2], b: [6, 2]}
layers:
  - {Part: , name: part, from: %s, as: first%s}
  - {use: part, from: b, as: second}
outputs: [first, second]
blocks:
"""
PLAIN = TWICE % ("a", "")
# All weights are set to 1, so this is what `Dense: 2` computes.
DENSE = lambda x: x @ np.ones((2, 2)) + 1  # noqa: E731


def rows(x):
    return x.reshape(len(x), -1, 1)


CASES = {
    "no shape": ("Part: {layers: [Dense: 2, Reshape: [-1, 1]]}", lambda x: rows(DENSE(x))),
    "op": (f"Part: {{layers: [Dense: 2, {MEAN}]}}", lambda x: DENSE(x).mean(1)),
    "argument": (f"Part: {{layers: [Dense: 2, {ROWS}]}}", lambda x: rows(DENSE(x))),
    "condition": (
        "Part: {layers: [Dense: 2, {if: '_.shape[1] > 4', then: [Cropping1D: 1]}]}",
        lambda x: DENSE(x)[:, 1:-1] if x.shape[1] > 4 else DENSE(x),
    ),
    "custom op": (f"Part: {{{GAIN}, layers: [op: _ * gain, {MEAN}]}}", lambda x: x.mean(1)),
    "custom argument": (f"Part: {{{GAIN}, layers: [{ROWS}, op: _ * gain]}}", rows),
    "custom in a block": (
        f"Part: {{layers: [Dense: 2, Inner]}}\n  Inner: {{{GAIN}, layers: [op: _ * gain, {MEAN}]}}",
        lambda x: DENSE(x).mean(1),
    ),
    "custom in custom": (
        f"Part: {{{GAIN}, layers: [op: _ * gain, Inner]}}\n  Inner: {{layers: [Dense: 2, {MEAN}]}}",
        lambda x: DENSE(x).mean(1),
    ),
    "inner argument": (
        "Part: {layers: [Inner: '=_.shape[1]']}\n  Inner: {params: {n: int}, layers: [Dense: 2, op: _ / n]}",
        lambda x: DENSE(x) / x.shape[1],
    ),
    "shared in shared": (
        "Part: {layers: [{Inner: , name: inner}, use: inner]}\n  Inner: {layers: [Dense: 2, op: '_ / _.shape[1]']}",
        lambda x: DENSE(DENSE(x) / x.shape[1]) / x.shape[1],
    ),
    "two sizes in an inner block": (
        "Part: {layers: [Outer: '=_.shape[1]']}\n  Outer: {params: {n: int}, layers: [{Inner: =n, name: inner}, {op: '_[:, 1:]'}, use: inner]}"
        "\n  Inner: {params: {n: int}, layers: [Dense: 2, Rescaling: '=1 / (n + _.shape[1])']}",
        lambda x: DENSE(DENSE(x)[:, 1:] / (2 * x.shape[1])) / (2 * x.shape[1] - 1),
    ),
    "a regularizer that holds a tensor, in a custom layer": (
        f"Part: {{{GAIN}, layers: [op: _ * gain, {{Inner: , name: inner}}, {{op: '_[:, 1:]'}}, use: inner]}}"
        "\n  Inner: {weights: {gain: {shape: [], regularizer: {L1: 0.1}}}, layers: [op: '_ * gain / _.shape[1]']}",
        lambda x: x[:, 1:] / x.shape[1] / (x.shape[1] - 1),
    ),
    "equal nested objects": (
        f"Part: {{layers: [TimeDistributed: {{layer: {{Dense: {{units: 2, kernel_initializer: {{HeNormal: }}, kernel_regularizer: {{L2: '=1 / _.shape[2]'}}}}}}}}, {MEAN}]}}",
        lambda x: DENSE(x).mean(1),
    ),
    "fewer layers": (
        "Part: {layers: [{repeat: '=4 - _.shape[1] // 2', do: [Dense: 2]}]}",
        lambda x: DENSE(x) if x.shape[1] > 4 else DENSE(DENSE(x)),
    ),
}  # fmt: skip

SCALE = f"\n  Scale: {{params: {{k: int}}, {GAIN}, layers: [op: _ * gain / k]}}"
BY_LENGTH = "Dense: {units: 2, activation: \"='relu' if _.shape[1] > 4 else 'tanh'\"}"
# The block, and what the refusal of its second call says of the layer.
CONFLICTS = {
    "units": ("{layers: [Dense: '=_.shape[1]']}", "`part_dense` with `units` set to 6, but its first call sets 4"),
    "activation": (f"{{layers: [{BY_LENGTH}]}}", "`part_dense` with `activation` set to 'relu'"),
    "strides": ("{layers: [Conv1D: {filters: 2, kernel_size: 1, strides: '=_.shape[1] // 2'}]}", "`part_conv1d` with `strides`"),
    "regularizer": ("{layers: [Dense: {units: 2, activity_regularizer: {L2: '=1 / _.shape[1]'}}]}", "`part_dense` with `activity_regularizer.l2`"),
    "dtype": ("{layers: [Dense: {units: 2, dtype: \"='float16' if _.shape[1] > 4 else 'float32'\"}]}", "`part_dense` with `dtype` set to 'float16'"),
    "trainable": ("{layers: [{Dense: 2, trainable: '=_.shape[1] > 4'}]}", "`part_dense` with `trainable`"),
    "weights at first only": ("{layers: [{LayerNormalization: {center: false, scale: '=_.shape[1] < 5'}, name: norm}]}", "`part_norm` with `scale`"),
    "custom parameter": ("{layers: [Scale: '=_.shape[1]']}" + SCALE, "`part_scale` with `k` set to 6"),
    "through a block": ("{layers: [Mid: '=_.shape[1]']}\n  Mid: {params: {n: int}, layers: [Scale: =n]}" + SCALE, "`part_mid_scale` with `k`"),
    "wrapped block": ("{layers: [{TimeDistributed: {layer: {Scale: '=_.shape[1]'}}, name: each}]}" + SCALE, "`part_each` with `layer.k`"),
    "inside a custom layer": (f"{{{GAIN}, layers: [op: _ * gain, {BY_LENGTH}]}}", "`part_dense` with `activation`"),
    "own weight": ("{weights: {gain: {shape: [], initializer: {Constant: '=inputs.shape[1]'}}}, layers: [op: _ * gain]}", "`part_gain` with `initializer.value`"),
    "more rounds": ("{layers: [{repeat: '=_.shape[1] // 2', do: [Dense: 2]}]}", "the layer `part_dense_2`, which has weights"),
    "other arm": ("{layers: [{if: '_.shape[1] > 4', then: [{Dense: 2, name: long}], else: [Dense: 2]}]}", "the layer `part_long`, which has weights"),
}  # fmt: skip


def inputs():
    random = np.random.default_rng(0)
    sizes = {"a": (3, 4, 2), "b": (3, 6, 2)}
    return {key: random.normal(size=sizes[key]).astype("float32") for key in sizes}


def with_ones(model):
    for weight in model.weights:
        weight.assign(np.ones(weight.shape, "float32"))
    return model


def assert_gives(outputs, right):
    given = inputs()
    assert_allclose(outputs["first"], right(given["a"]), atol=1e-5)
    assert_allclose(outputs["second"], right(given["b"]), atol=1e-5)


@pytest.mark.parametrize("case", CASES)
def test_each_call_reads_its_own_shapes(tmp_path, case):
    blocks, right = CASES[case]
    with generated(f"{PLAIN}  {blocks}", tmp_path) as package:
        keys = []
        for style in (package.functional, package.subclass):
            model = with_ones(style.build_model())
            assert_gives(model.predict(inputs(), verbose=0), right)
            model.save(tmp_path / "model.keras")
            assert_gives(
                keras.saving.load_model(tmp_path / "model.keras")(inputs()), right
            )
            keys.append(sorted(package.named_weights(model)))
            assert len(keys[-1]) == len(model.weights)
    assert keys[0] == keys[1]
    assert all(key.startswith("part") and "." not in key for key in keys[0])


def test_the_functional_file_opens_without_the_package(tmp_path):
    with generated(f"{PLAIN}  {CASES['argument'][0]}", tmp_path) as package:
        package.functional.build_model().save(tmp_path / "model.keras")
    code = "import keras; print(keras.saving.load_model('model.keras').output_shape)"
    run = subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=True,
    )
    assert run.stdout.strip() == "[(None, 8, 1), (None, 12, 1)]"


def test_at_one_size_the_block_is_a_nested_model(tmp_path):
    spec = f"{PLAIN}  {CASES['op'][0]}".replace("[6, 2]", "[4, 2]")
    with generated(spec, tmp_path) as package:
        part = package.functional.build_model().get_layer("part")
        assert isinstance(part, keras.Model)
        assert part.count_params() == 6


def test_a_mode_and_freezing_hold_at_every_size(tmp_path):
    spec = TWICE % ("{inputs: a, training: false}", ", trainable: false")
    spec += "  Part: {layers: [Dense: 2, Dropout: 0.9]}"
    with generated(spec, tmp_path) as package:
        for style in (package.functional, package.subclass):
            model = with_ones(style.build_model())
            outputs = model(inputs(), training=True)
            assert_allclose(outputs["first"], DENSE(inputs()["a"]), atol=1e-5)
            assert ops.any(outputs["second"] == 0)
            assert (len(model.weights), model.trainable_weights) == (2, [])


def test_each_call_adds_its_loss(tmp_path):
    spec = f"{PLAIN}  Part: {{layers: [loss: 'ops.sum(_) * 0 + _.shape[1]', ReLU]}}"
    with generated(spec, tmp_path) as package:
        for style in (package.functional, package.subclass):
            model = style.build_model()
            model(inputs())
            assert sorted(map(float, model.losses)) == [4, 6]


def assert_refused(folder, block, at_generate, at_build):
    spec = f"{PLAIN}  Part: {block}"
    with pytest.raises(FindingsError, match=f":5:.*{at_generate}"):
        compiled(spec, folder)
    spec = "params: {size: 4}" + spec.replace("[6, 2]", "[=size, 2]")
    with generated(spec, folder) as package:
        for style in (package.functional, package.subclass):
            with pytest.raises(ValueError, match=at_build):
                style.build_model({"size": 6})


def test_a_size_that_needs_other_weights_is_refused(tmp_path):
    assert_refused(
        tmp_path,
        "{layers: [Flatten, Dense: 2]}",
        r"`part` has weights for \(None, 4",
        "dense",
    )


@pytest.mark.parametrize("case", CONFLICTS)
def test_a_layer_with_weights_has_one_set_of_arguments(tmp_path, case):
    block, need = CONFLICTS[case]
    message = re.escape(f"`part` needs {need}")
    assert_refused(tmp_path, block, message, message)


def test_a_layer_in_a_wrapped_block_has_one_set_of_arguments(tmp_path):
    block = "{layers: [Reshape: [1, -1, 2], {TimeDistributed: {layer: {Inner: }}, name: each}]}"
    block += f"\n  Inner: {{layers: [{BY_LENGTH}]}}"
    need = "dense` with `activation` set to 'relu'"
    assert_refused(tmp_path, block, f"`part` needs `part_each_{need}", need)


def test_an_application_is_compared_without_its_numbered_names(tmp_path):
    base = "keras.applications.VGG16: {weights: null, include_top: false}"
    spec = f"{PLAIN}  Part: {{layers: [{base}, {MEAN}]}}"
    spec = spec.replace("[4, 2]", "[32, 32, 3]").replace("[6, 2]", "[64, 64, 3]")
    with generated(spec, tmp_path) as package:
        for style in (package.functional, package.subclass):
            assert style.build_model().count_params() == 14_714_688


def test_a_layer_changed_since_the_build_takes_a_new_size(tmp_path):
    spec = f"{PLAIN}  {CASES['argument'][0]}"
    with generated(spec, tmp_path) as package:
        part = package.subclass.build_model().part
        part.dense.trainable = False
        part.dense.enable_lora(1)
        assert part(keras.Input((5, 2))).shape == (None, 10, 1)


def test_the_styles_train_and_swap_weight_files(tmp_path):
    spec = f"{PLAIN}  {CASES['argument'][0]}"
    targets = {"first": np.zeros((3, 8, 1)), "second": np.zeros((3, 12, 1))}
    with generated(spec, tmp_path) as package:
        styles = package.functional, package.subclass
        for one, other in (styles, styles[::-1]):
            trained, fresh = with_ones(one.build_model()), other.build_model()
            trained.compile("sgd", "mse")
            losses = trained.fit(inputs(), targets, epochs=2, verbose=0).history["loss"]
            assert losses[1] < losses[0]
            trained.save_weights(tmp_path / "model.weights.h5")
            fresh.load_weights(tmp_path / "model.weights.h5")
            assert_allclose(
                fresh(inputs())["second"], trained(inputs())["second"], 1e-6
            )
