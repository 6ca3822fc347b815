"""Each weight is loaded into the layer of its name, or nothing changes."""

import copy
import itertools
import pickle
import random
import warnings

import h5py
import keras
import numpy as np
import pytest
from keras import layers
from numpy.testing import assert_allclose, assert_array_equal

from tests.templates.models import (
    CHAIN,
    CHAIN_STYLES,
    KERAS,
    STYLES,
    TOWERS,
    build,
    each_chain_style,
    each_style,
    on_tensorflow,
    randomised,
    reloaded,
    run,
    sample,
    saved,
    values,
)

each_format = pytest.mark.parametrize(
    "suffix", [".weights.h5", ".weights.json", ".keras"]
)
LEFT = "{Dense: 4, name: left, from: inputs, as: left}"
RIGHT = "{Dense: 4, name: right, from: inputs, as: right}"


def branches(first, second, inside=None):
    """Two steps that can swap places: at the top, in a block or in a custom layer."""
    steps = f"{first}, {second}, {{op: left - 2 * right}}"
    if inside is None:
        return f"{{inputs: {{inputs: [4]}}, layers: [{steps}]}}"
    steps += ", {loss: ops.mean(_)}" * (inside == "custom layer")
    return f"{{inputs: {{x: [4]}}, blocks: {{Part: {{layers: [{steps}]}}}}, layers: [Part]}}"


@each_format
def test_a_step_without_weights_moves_no_weights(package_of, tmp_path, suffix):
    package = package_of(TOWERS)
    for one, other in itertools.product(STYLES, repeat=2):
        source, target = build(package, one), build(package, other, {"dropout": 0})
        target.load_weights(saved(source, tmp_path, suffix))
        assert values(package, target) == values(package, source)


@pytest.mark.parametrize("inside", [None, "block", "custom layer"])
@each_style
def test_steps_may_swap_places(package_of, tmp_path, style, inside):
    source = build(package_of(branches(LEFT, RIGHT, inside)), style)
    whole, weights = saved(source, tmp_path, ".keras"), saved(source, tmp_path)
    package_of.forget()
    package = package_of(branches(RIGHT, LEFT, inside))
    targets = [build(package, style) for _ in range(3)]
    targets[0].load_weights(weights)
    keras.saving.load_weights(targets[1], weights)
    package.copy_weights(source, targets[2])
    for target in [*targets, keras.saving.load_model(whole)]:
        assert_array_equal(run(target, sample(2, 4)), run(source, sample(2, 4)))


def test_a_custom_layers_weights_may_swap_places(package_of, tmp_path):
    spec = """
        inputs: {x: [4]}
        blocks: {Affine: {weights: {%s: {shape: [4]}, %s: {shape: [4]}}, layers: [{op: _ * w_1 + w_2}]}}
        layers: [Affine]
    """
    source = build(package_of(spec % ("w_1", "w_2")), "functional")
    target = build(package_of(spec % ("w_2", "w_1")), "subclass")
    target.load_weights(saved(source, tmp_path))
    assert_array_equal(run(target, sample(2, 4)), run(source, sample(2, 4)))


def test_weights_of_one_shape_and_another_role_are_refused(package_of, tmp_path):
    spec = "{inputs: {x: [4]}, layers: [{BatchNormalization: {%s: false}, name: norm}]}"
    path = saved(build(package_of(spec % "center"), "functional"), tmp_path)
    with pytest.raises(ValueError, match=r"(?s)source: norm/beta.*model: norm/gamma"):
        build(package_of(spec % "scale"), "functional").load_weights(path)


@each_format
@each_chain_style
def test_a_file_that_does_not_fit_changes_nothing(package_of, tmp_path, style, suffix):
    package = package_of(CHAIN, CHAIN_STYLES)
    path = saved(build(package, style, {"depth": 3}), tmp_path, suffix)
    for params, message in [
        ({"depth": 2}, "Not in the model: dense_2/kernel, dense_2/bias"),
        ({"depth": 4}, "Not in the source: dense_3/kernel, dense_3/bias"),
        ({"depth": 3, "classes": 2}, r"head/kernel is \(4, 4\), not \(4, 2\)"),
    ]:
        model = build(package, style, params)
        before = values(package, model)
        with pytest.raises(ValueError, match=message):
            model.load_weights(path)
        with pytest.raises(ValueError, match=message):
            keras.saving.load_weights(model, path)
        with pytest.raises(ValueError, match=message):
            package.copy_weights(path, model)
        assert values(package, model) == before


@each_chain_style
def test_skip_mismatch_loads_what_fits_and_warns_once(package_of, tmp_path, style):
    package = package_of(CHAIN, CHAIN_STYLES)
    source, target = build(package, style), build(package, style, {"depth": 3})
    path, expected = saved(source, tmp_path), values(package, target)
    with pytest.warns(UserWarning, match="dense_2/kernel, dense_2/bias") as caught:
        target.load_weights(path, skip_mismatch=True)
    assert [warning.filename for warning in caught] == [__file__]
    assert values(package, target) == expected | values(package, source)


@pytest.mark.parametrize("suffix", [None, ".weights.h5", ".keras"])
def test_copy_weights_reports_on_another_package(package_of, tmp_path, suffix):
    spec = """
        inputs: {x: [4]}
        blocks: {Decoder: {layers: [{Dense: 4}]}}
        layers: [Decoder, {Dense: %d, name: head}, {Dense: 1, name: %s}]
    """
    old, new = package_of(spec % (4, "old")), package_of(spec % (2, "new"))
    source, target = build(old, "subclass"), build(new, "functional")
    before = values(new, target)
    given = saved(source, tmp_path, suffix) if suffix else source
    report = new.copy_weights(given, target, skip_mismatch=True)
    assert report.copied == ["decoder_dense/kernel", "decoder_dense/bias"]
    assert report.fresh == ["head/kernel", "head/bias", "new/kernel", "new/bias"]
    assert sorted(report.unused) == [
        "head/bias",
        "head/kernel",
        "old/bias",
        "old/kernel",
    ]
    copied = {key: values(old, source)[key] for key in report.copied}
    assert values(new, target) == before | copied


@pytest.mark.parametrize("copier", ["load_model", "pickle", "deepcopy"])
@each_style
def test_a_copy_of_a_model_loads_by_name_too(package_of, tmp_path, style, copier):
    package = package_of(TOWERS)
    model = build(package, style, {"dropout": 0})
    model = {
        "load_model": lambda: reloaded(model, tmp_path),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
        "deepcopy": lambda: copy.deepcopy(model),
    }[copier]()
    source = build(package, "functional")
    model.load_weights(saved(source, tmp_path))
    assert values(package, model) == values(package, source)
    assert model.params == package.NetParams(dropout=0)


@pytest.mark.parametrize("style", ["functional", "sequential"])
def test_a_graph_style_opens_in_plain_keras(package_of, tmp_path, style):
    spec = """
        params: {width: 4}
        inputs: {x: [4]}
        blocks: {Base: {layers: [{Dense: 4}]}}
        layers: [{Base: , trainable: false}, {Dense: =width}]
    """
    package = package_of(spec, CHAIN_STYLES)
    source = build(package, style)
    path = saved(source, tmp_path, ".keras")
    subclass_weights = saved(build(package, "subclass"), tmp_path)
    package_of.forget()
    model = keras.saving.load_model(path)
    assert {type(x).__qualname__ for x in (model, model.get_layer("base"))} <= {
        "Functional",
        "Sequential",
    }
    assert_array_equal(run(model, sample(2, 4)), run(source, sample(2, 4)))
    with pytest.raises(ValueError, match="could not be loaded"):
        model.load_weights(subclass_weights)


@each_style
def test_a_generated_model_inside_another_loads_by_name(package_of, tmp_path, style):
    def outer(inner):
        inputs = keras.Input((4,))
        shared = inner.get_layer("left")(inputs)
        return randomised(keras.Model(inputs, layers.Dense(1)(inner(shared))))

    source = outer(build(package_of(TOWERS), style))
    weights = saved(source, tmp_path)
    package_of.forget()
    target = outer(build(package_of(TOWERS), style, {"dropout": 0}))
    target.load_weights(weights)
    assert_array_equal(run(target, sample(2, 4)), run(source, sample(2, 4)))


def test_a_hand_written_models_file_is_refused_with_advice(package_of, tmp_path):
    package = package_of("{inputs: {x: [4]}, layers: [{Dense: 4}, {Dense: 4}]}")

    def written_by_hand(first, second, **keywords):
        parts = [layers.Dense(4, name=first), layers.Dense(4, name=second)]
        return randomised(keras.Sequential([keras.Input((4,)), *parts], **keywords))

    class Subclass(keras.Model):
        def build(self, input_shape):
            self.a, self.b = layers.Dense(4, name="dense_1"), layers.Dense(
                4, name="dense"
            )

        def call(self, x):
            return self.b(self.a(x))

    (subclass := Subclass())(sample(1, 4))
    model = build(package, "functional")
    before = values(package, model)
    for source in (
        subclass,
        written_by_hand("dense_1", "dense"),  # As Keras names them, in another order.
        written_by_hand("hidden", "out", name="mine"),
    ):
        for skip_mismatch in (False, True):
            with pytest.raises(ValueError, match="verify SPEC --against"):
                model.load_weights(saved(source, tmp_path), skip_mismatch)
    assert values(package, model) == before


def test_a_hand_written_model_with_the_specs_names_loads(package_of, tmp_path):
    inputs = keras.Input((4,))
    right, left = (layers.Dense(4, name=name)(inputs) for name in ("right", "left"))
    source = randomised(keras.Model(inputs, left - 2 * right))
    model = build(package_of(branches(LEFT, RIGHT)), "subclass")
    model.load_weights(saved(source, tmp_path))
    assert_array_equal(run(model, sample(2, 4)), run(source, sample(2, 4)))


@each_style
def test_a_legacy_file_loads_whole_or_says_how(package_of, tmp_path, style):
    package = package_of(branches(LEFT, RIGHT, "block"))
    source = build(package, style)
    path = str(saved(source, tmp_path, ".h5"))
    same, other = build(package, style), build(package, *set(STYLES) - {style})
    same.load_weights(path, by_name=True)
    with pytest.raises(ValueError, match="and pass that to `copy_weights`"):
        other.load_weights(path, by_name=True)
    package.copy_weights(same, other)
    assert values(package, same) == values(package, other) == values(package, source)


@each_style
def test_objects_to_skip_are_left_alone(package_of, tmp_path, style):
    package = package_of(CHAIN)
    source, target = build(package, style), build(package, style, {"classes": 2})
    head = {k: v for k, v in values(package, target).items() if k.startswith("head")}
    skipped = [target.get_layer("head")]
    target.load_weights(saved(source, tmp_path), objects_to_skip=skipped)
    assert values(package, target) == values(package, source) | head


def test_saving_draws_no_random_number(package_of, tmp_path):
    model = build(package_of(TOWERS), "subclass")
    state = random.getstate()
    model.load_weights(saved(model, tmp_path))
    assert random.getstate() == state


def test_adding_a_style_breaks_no_file(package_of, tmp_path):
    source = build(package_of(CHAIN, ["subclass"]), "subclass")
    path = saved(source, tmp_path)
    package = package_of(CHAIN, CHAIN_STYLES)
    for style in CHAIN_STYLES:
        (model := build(package, style)).load_weights(path)
        assert values(package, model) == values(package, source)


def test_of_two_packages_of_one_name_the_saver_loads_its_file(package_of, tmp_path):
    spec = "{inputs: {x: [4]}, layers: [{Dense: {units: 4, activation: %s}}]}"
    first, _ = package_of(spec % "relu"), package_of(spec % "tanh")
    assert type(reloaded(build(first, "subclass"), tmp_path)) is first.subclass.Net
    package_of.forget()
    package_of(spec % "relu"), package_of(spec % "tanh")
    with pytest.raises(ValueError, match="all have a class 'net>Net'"):
        keras.saving.load_model(tmp_path / "model.keras")


def test_bfloat16_weights_load(package_of, tmp_path):
    package = package_of(
        "{inputs: {x: [4]}, layers: [{Dense: {units: 2, dtype: bfloat16}}]}"
    )
    source, target = build(package, "subclass"), build(package, "functional")
    target.load_weights(saved(source, tmp_path))
    assert values(package, target) == values(package, source)


def test_a_weight_that_refers_to_another_file_is_refused(package_of, tmp_path):
    model = build(package_of(CHAIN), "subclass")
    (tmp_path / "secret").write_bytes(bytes(16))
    with h5py.File(path := saved(model, tmp_path), "a") as file:
        del file["head/vars/1"]
        elsewhere = [(str(tmp_path / "secret"), 0, 16)]
        file.create_dataset("head/vars/1", (4,), "float32", external=elsewhere)
    with pytest.raises(ValueError, match="refers to another file"):
        model.load_weights(path)


@on_tensorflow
@each_style
def test_what_adapt_learns_follows_its_layers_name(package_of, tmp_path, style):
    # Before 3.14, Keras cannot load adapted `tf_idf` weights at all.
    mode = "tf_idf" if KERAS >= (3, 14) else "count"
    steps = [
        f"{{StringLookup: {{output_mode: {mode}}}, name: towns, from: town, as: a}}",
        "{StringLookup: , name: trades, from: trade, as: b}",
        "{Discretization: {num_bins: 2}, name: bins, from: age, as: c}",
        "{Normalization: , name: scale, from: age, as: d}",
    ]
    text = "{shape: [1], dtype: string}"
    inputs = f"inputs: {{town: {text}, trade: {text}, age: [1]}}"
    spec = f"{{{inputs}, layers: [%s], outputs: [a, b, c, d]}}"
    source = package_of(spec % ", ".join(steps))
    source = getattr(source, style).build_model()
    source.get_layer("towns").adapt([["oslo"], ["oslo"], ["lima"]])
    source.get_layer("trades").adapt(["cook", "smith", "smith"])
    for name in ("bins", "scale"):
        source.get_layer(name).adapt(np.array([[1.0], [2.0], [6.0]]))
    x = {"town": [["lima"]], "trade": [["cook"]], "age": [[3.0]]}
    x = {key: keras.ops.convert_to_tensor(value) for key, value in x.items()}
    path = saved(source, tmp_path, ".keras")
    package_of.forget()
    package = package_of(spec % ", ".join(reversed(steps)))
    targets = [getattr(package, each).build_model() for each in STYLES]
    package.copy_weights(path, targets[0])
    package.copy_weights(source, targets[1])
    with warnings.catch_warnings(action="error", category=UserWarning):
        if style == "subclass":
            warnings.filterwarnings("ignore", ".* before the spec's steps were changed")
        targets.append(keras.saving.load_model(path))
    for target in targets:
        for label, expected in run(source, x).items():
            assert_allclose(run(target, x)[label], expected)


@each_style
@pytest.mark.parametrize("is_undone", [False, True])
def test_weights_follow_a_block_that_becomes_a_custom_layer(
    package_of, tmp_path, style, is_undone
):
    spec = """
        inputs: {x: [4]}
        blocks:
          Inner: {layers: [{Dense: 4, name: a}, {Dense: 4, name: b}]}
          Outer:
            layers:
              - Normalization
              - {Inner: , name: inner}
              %s
        layers: [{Outer: , name: outer}]
    """
    packages = package_of(spec % ""), package_of(spec % "- loss: ops.sum(_)")
    old, new = packages[::-1] if is_undone else packages
    source, x = build(old, style), sample(5, 4)
    for layer in source._flatten_layers():
        if isinstance(layer, keras.layers.Normalization):
            layer.adapt(x)
    loaded, copied = build(new, style), build(new, style)
    loaded.load_weights(saved(source, tmp_path))
    assert new.copy_weights(source, copied).unused == []
    for model in (loaded, copied):
        np.testing.assert_allclose(run(model, x), run(source, x), 1e-5)


HOLDERS = {
    "layer": ("weights: {w: {shape: []}}", "op: _ * w", "{G: , name: g}"),
    "wrapper": ("params: {}", "op: _", "{TimeDistributed: {layer: G}, name: g}"),
    "cell": ("states: {h: 2}", "{op: _ + h, as: h}", "{RNN: {cell: G}, name: g}"),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_the_layers_inside_a_custom_layer_go_by_their_own_names(
    package_of, tmp_path, holder
):
    def made(names, style="subclass"):
        key, last, call = HOLDERS[holder]
        steps = "".join(f"{{Dense: 2, name: {name}}}, " for name in names)
        package = package_of(f"""
            inputs: {{x: [3, 2]}}
            blocks: {{G: {{{key}, layers: [{steps}{last}]}}}}
            layers: [{call}]
        """)
        return package, build(package, style)

    def kernels(model):
        dense = (x for x in model._flatten_layers() if hasattr(x, "kernel"))
        return {layer.name: layer.kernel.numpy().tolist() for layer in dense}

    _, source = made("ab", "functional")
    path = saved(source, tmp_path)
    refusals = {
        "b": "Not in the model: g/a/kernel, g/a/bias",
        "a": "Not in the model: g/b/kernel, g/b/bias",
        "cab": "Not in the source: g/c/kernel, g/c/bias",
        "cb": "(?s)source: g/c/kernel.*model: g/a/kernel",
    }
    for names, message in refusals.items():
        package, model = made(names)
        with pytest.raises(ValueError, match=message):
            model.load_weights(path)
        with pytest.raises(ValueError, match=message):
            package.copy_weights(source, model)
    _, swapped = made("ba")
    swapped.load_weights(path)
    assert kernels(swapped) == kernels(source)


@pytest.mark.skipif(KERAS < (3, 16), reason="needs `use_gate`")
@pytest.mark.parametrize("from_file", [False, True])
def test_a_gate_added_to_attention_moves_no_weights(package_of, tmp_path, from_file):
    spec = """
        inputs: {x: [3, 2]}
        layers:
          - MultiHeadAttention: {num_heads: 2, key_dim: 2, use_gate: %s}
            from: [x, x]
    """
    source = build(package_of(spec % "false"), "subclass")
    target = build(package := package_of(spec % "true"), "functional")

    def by_layer(model):
        return {w.path.rsplit("/", 2)[1] + w.name: w.numpy() for w in model.weights}

    expected = by_layer(target) | by_layer(source)
    package.copy_weights(saved(source, tmp_path) if from_file else source, target, True)
    np.testing.assert_equal(by_layer(target), expected)


@pytest.mark.parametrize(
    ("style", "old", "new"),
    [("subclass", "width", "size"), ("functional", "gain", "factor")],
)
def test_a_file_with_a_renamed_parameter_names_the_way_out(
    package_of, tmp_path, style, old, new
):
    spec = """
        params: {width: 4}
        inputs: {x: [4]}
        blocks: {Cost: {params: {gain: 2}, layers: [loss: gain * ops.mean(_)]}}
        layers: [Dense: =width, Cost]
    """
    source = build(package_of(spec), style)
    path = saved(source, tmp_path, ".keras")
    package_of.forget()
    package = package_of(spec.replace(old, new))
    with pytest.raises(ValueError, match=f"(?s)pass the file to .*{old}"):
        keras.saving.load_model(path)
    target = build(package, style)
    target.load_weights(path)
    assert values(package, target) == values(package, source)


def test_a_subclass_warns_that_it_runs_edited_steps(package_of, tmp_path):
    spec = "{inputs: {x: [4]}, layers: [Dense: 2, {op: %s}]}"
    source, x = build(package_of(spec % "_ * 2"), "subclass"), sample(2, 4)
    path = saved(source, tmp_path, ".keras")
    package_of.forget()
    package_of(spec % "_ * 2, as: doubled")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        keras.saving.load_model(path)
    package_of.forget()
    package_of(spec % "_ * 6")
    with pytest.warns(UserWarning, match="before the spec's steps were changed"):
        model = keras.saving.load_model(path)
    assert_allclose(run(model, x), 3 * run(source, x), 1e-5)
