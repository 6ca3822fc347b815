"""Each test is a way in which hand-written Keras goes wrong without a word."""

import subprocess
import sys
import warnings

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from codegen.findings import FindingsError
from codegen.render.identifiers import RESERVED_ATTRIBUTES
from tests.support import SPECS, compiled, generated
from tests.templates.models import on_tensorflow, run

STYLES = ("functional", "subclass")
each_style = pytest.mark.parametrize("style", STYLES)

# Branches of one shape, which a functional model orders by depth and not as written.
BRANCHES = """
    inputs: {x: [4]}
    layers:
      - {Dense: 4, name: short, as: a}
      - {Dense: 4, name: long1, from: x}
      - {Dense: 4, name: long2}
      - op: a + 2 * _
"""
FROZEN = """
    inputs: {x: [3, 4]}
    blocks:
      Late:
        layers: [{Dense: "=inputs.shape[-1]"}]
      Scale:
        weights: {gain: {shape: [4]}}
        layers: [{Dense: 4}, {op: _ * gain}]
    layers:
      - {Late: , trainable: false}
      - {Scale: , trainable: false}
      - {MultiHeadAttention: {num_heads: 1, key_dim: 2}, from: [_, _], trainable: false}
      - {TimeDistributed: {layer: {Dense: 4}}, trainable: false}
      - {Dense: 4, name: head}
"""


def sample(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


def build(package, style, *arguments):
    model = getattr(package, style).build_model(*arguments)
    generator = np.random.default_rng(len(style))
    for weight in model.weights:
        weight.assign(generator.uniform(0.1, 0.6, weight.shape).astype(weight.dtype))
    return model


def pair(package, *arguments):
    functional, subclass = (build(package, style, *arguments) for style in STYLES)
    package.copy_weights(functional, subclass)
    return functional, subclass


def fit(model, x, y):
    model.compile("adam", "mse", run_eagerly=True)
    return model.fit(x, y, verbose=0, shuffle=False).history["loss"][0]


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras")


@pytest.fixture
def mixed_precision():
    keras.config.set_dtype_policy("mixed_float16")
    yield
    keras.config.set_dtype_policy("float32")


def test_weights_are_copied_by_name_where_positions_differ(tmp_path):
    with generated(BRANCHES, tmp_path) as package:
        functional, subclass = pair(package)
        x = sample(2, 4)
        assert_array_equal(run(functional, x), run(subclass, x))
        subclass.set_weights(functional.get_weights())
        assert not np.allclose(run(functional, x), run(subclass, x))


def test_copying_between_other_sizes_fails_and_changes_nothing(tmp_path):
    with generated(SPECS / "custom_model.yaml", tmp_path) as package:
        source = build(package, "functional", {"num_classes": 3})
        target = build(package, "subclass")
        before = target.get_weights()
        with pytest.raises(ValueError, match="classifier/kernel"):
            package.copy_weights(source, target)
        assert all(map(np.array_equal, before, target.get_weights()))


def test_a_subclass_reloads_with_its_weights_in_a_fresh_process(tmp_path):
    with generated(SPECS / "transformer.yaml", tmp_path) as package:
        model = build(package, "subclass")
        np.save(tmp_path / "expected.npy", run(model, np.array([[1, 2, 0]])))
        model.save(tmp_path / "model.keras")
    script = (
        "import keras, numpy as np, transformer\n"
        "model = keras.saving.load_model('model.keras')\n"
        "outputs = keras.ops.convert_to_numpy(model(np.array([[1, 2, 0]])))\n"
        "assert (outputs == np.load('expected.npy')).all()"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


def test_a_weights_file_fits_a_subclass_built_on_other_inputs(tmp_path):
    with generated(BRANCHES, tmp_path) as package:
        source, target = (build(package, s, None, keras.Input((7,))) for s in STYLES)
        source.save_weights(tmp_path / "a.weights.h5")
        target.load_weights(tmp_path / "a.weights.h5")
        assert_array_equal(run(source, sample(2, 7)), run(target, sample(2, 7)))


@each_style
def test_fit_turns_dropout_on_inside_a_block(tmp_path, style):
    spec = """
        inputs: {x: [64]}
        blocks: {Drop: {layers: [{Dropout: 0.5}]}}
        layers: [Drop, {Rescaling: 1.0}]
    """
    with generated(spec, tmp_path) as package:
        # Each value becomes 0 or 2, so each is off by exactly 1.
        assert fit(build(package, style), np.ones((2, 64)), np.ones((2, 64))) == 1


@pytest.mark.parametrize("style", [*STYLES, "sequential"])
@pytest.mark.parametrize("pin", [False, True])
def test_a_pinned_mode_does_not_reach_the_next_layer(tmp_path, style, pin):
    spec = f"""
        inputs: {{x: [256]}}
        layers:
          - {{Dropout: 0.5, from: {{inputs: _, training: {pin}}}}}
          - Dropout: 0.75
    """
    with generated(spec, tmp_path, [style]) as package:
        model = reloaded(build(package, style), tmp_path)
        outputs = model(np.ones((1, 256)), training=not pin)
    assert set(np.unique(outputs)) == {0, 2 if pin else 4}


@each_style
def test_a_mode_pinned_inside_a_custom_layer_stays_inside_it(tmp_path, style):
    spec = """
        inputs: {x: [256]}
        blocks:
          Calm:
            inputs: [a, b]
            layers:
              - {Dropout: 0.5, from: {inputs: a * b, training: false}}
              - loss: ops.mean(_)
        layers: [{Calm: , from: [x, x]}, {Dropout: 0.75}]
    """
    with generated(spec, tmp_path) as package:
        model = reloaded(build(package, style), tmp_path)
        assert set(np.unique(model(np.ones((1, 256)), training=True))) == {0, 4}
        assert model.losses == [1]


def test_parameters_survive_saving(tmp_path):
    params = {"stages": [{"filters": 4, "depth": 1}], "dropout": 0.5}
    with generated(SPECS / "small_resnet.yaml", tmp_path) as package:
        model = reloaded(build(package, "subclass", params), tmp_path)
        assert model.params == package.SmallResnetParams(**params)


def test_records_and_tuples_of_a_custom_layer_survive_saving(tmp_path):
    spec = """
        types: {Gain: {value: 1.0}}
        inputs: {x: [2]}
        blocks:
          Scale:
            params: {gain: {type: Gain}, shape: {type: "tuple[int]", default: [2]}}
            weights: {bias: {shape: "=(1,) + shape", initializer: zeros}}
            layers: [{op: _ * gain.value + bias}]
        layers: [{Scale: {gain: {value: 3.0}}}]
    """
    with generated(spec, tmp_path) as package:
        model = reloaded(package.functional.build_model(), tmp_path)
        assert_array_equal(run(model, np.ones((1, 2))), [[3, 3]])


@pytest.mark.parametrize("spec", ["small_resnet.yaml", "transfer.yaml"])
def test_a_mixed_precision_subclass_reloads_as_such(tmp_path, mixed_precision, spec):
    with generated(SPECS / spec, tmp_path) as package:
        package.subclass.build_model().save(tmp_path / "a.keras")
        keras.config.set_dtype_policy("float32")
        model = keras.saving.load_model(tmp_path / "a.keras")
    convolutions = [
        each for each in model._flatten_layers() if type(each) is keras.layers.Conv2D
    ]
    assert {layer.dtype_policy.name for layer in convolutions} == {"mixed_float16"}


def test_layers_may_have_the_names_of_a_models_attributes(tmp_path):
    names = ["layers", "input", "output", "metrics", "loss", "optimizer", "history"]
    steps = ", ".join(f"{{Dense: 2, name: {name}}}" for name in names)
    with generated(f"{{inputs: {{x: [2]}}, layers: [{steps}]}}", tmp_path) as package:
        model = build(package, "subclass")
        fit(model, sample(2, 2), sample(2, 2))
    assert [layer.name for layer in model.layers] == names


def test_every_attribute_of_a_trained_model_is_reserved():
    class Plain(keras.Model):
        def call(self, x):
            return x

    model = Plain()
    fit(model, sample(2, 2), sample(2, 2))
    assert {name for name in dir(model) if name[0] != "_"} <= RESERVED_ATTRIBUTES


def test_a_layer_is_made_only_where_it_is_called(tmp_path):
    with (
        generated(SPECS / "small_resnet.yaml", tmp_path) as package,
        warnings.catch_warnings(action="error", category=UserWarning),
    ):
        model = package.subclass.build_model()
        lines = []
        model.summary(print_fn=lines.append, expand_nested=True)
    assert all(layer.built for layer in model._flatten_layers())
    assert "?" not in "".join(lines)


@each_style
def test_inputs_and_losses_go_by_key(tmp_path, style):
    spec = """
        inputs: {z: [1], a: [1]}
        layers: [{op: z - a, as: second}, {op: 10 * z, as: first}]
        outputs: [second, first]
        compile: {loss: {first: mae, second: mse}, loss_weights: {first: 1, second: 2}}
    """
    with generated(spec, tmp_path) as package:
        model = package.compile_model(build(package, style), run_eagerly=True)
    x = {"a": np.ones((1, 1)), "z": np.full((1, 1), 4.0)}
    y = {"first": np.zeros((1, 1)), "second": np.zeros((1, 1))}
    assert model.evaluate(x, y, verbose=0, return_dict=True)["loss"] == 40 + 2 * 9
    assert model.run_eagerly


@pytest.mark.parametrize(
    ("inside", "keeps_mask"),
    [
        ("{Dense: 2}", True),
        ("{Conv1D: {filters: 2, kernel_size: 1}}", False),
        ("{MaxPooling1D: 2}", False),
        ("{op: _ * 2}", False),
    ],
)
@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_a_block_treats_a_mask_as_its_steps_do(tmp_path, inside, keeps_mask):
    spec = f"""
        inputs: {{tokens: {{shape: [null], dtype: int32}}}}
        blocks: {{Part: {{layers: [{inside}]}}}}
        layers:
          - Embedding: {{input_dim: 5, output_dim: 2, mask_zero: true}}
          - Part
          - GlobalAveragePooling1D
    """
    short, padded = np.array([[1, 2]]), np.array([[1, 2, 0, 0]])
    with generated(spec, tmp_path) as package:
        functional, subclass = pair(package)
        assert_array_equal(run(functional, padded), run(subclass, padded))
        assert np.allclose(run(subclass, short), run(subclass, padded)) == keeps_mask


@pytest.mark.parametrize(
    "attention",
    [
        "{MultiHeadAttention: {num_heads: 1, key_dim: 2}, from: [x, x]}",
        "{MultiHeadAttention: {num_heads: 1, key_dim: '=_.shape[-1]'}, from: [x, x]}",
        "{Attend: , from: x}",
    ],
)
def test_attention_leaves_a_parallel_branch_its_mask(tmp_path, attention):
    # The pooling is written first, and a functional model runs it last.
    spec = f"""
        inputs: {{tokens: {{shape: [null], dtype: int32}}}}
        blocks:
          Attend:
            layers: [{{MultiHeadAttention: {{num_heads: 1, key_dim: 2}}, from: [_, _]}}]
        layers:
          - {{Embedding: {{input_dim: 5, output_dim: 2, mask_zero: true}}, as: x}}
          - {{GlobalAveragePooling1D: , as: mean}}
          - {attention}
          - GlobalAveragePooling1D
          - op: _ + mean
    """
    short, padded = np.array([[1, 2]]), np.array([[1, 2, 0, 0]])
    with generated(spec, tmp_path) as package:
        functional, subclass = pair(package)
        assert_array_equal(run(functional, padded), run(subclass, padded))
        assert_allclose(run(functional, short), run(functional, padded), rtol=1e-6)


@on_tensorflow
def test_a_subclass_exports_its_inputs_own_dtype(tmp_path):
    import tensorflow as tf

    spec = "{inputs: {ids: {shape: [2], dtype: int32}}, layers: [{Dense: 1}]}"
    with generated(spec, tmp_path) as package:
        build(package, "subclass").export(str(tmp_path / "saved"), verbose=False)
    serve = tf.saved_model.load(tmp_path / "saved").signatures["serving_default"]
    assert serve.structured_input_signature[1]["ids"].dtype == tf.int32


@each_style
def test_shared_layers_and_blocks_reload_shared(tmp_path, style):
    spec = """
        inputs: {x: [2]}
        blocks: {Twice: {layers: [{Dense: 2, name: inner}, {use: inner}]}}
        layers: [{Twice: , name: part}, {Dense: 2, name: flat}, {use: part}, {use: flat}]
    """
    with generated(spec, tmp_path) as package:
        model = build(package, style)
        loaded = reloaded(model, tmp_path)
    assert loaded.count_params() == 12
    assert_array_equal(run(model, sample(2, 2)), run(loaded, sample(2, 2)))


@each_style
def test_frozen_parts_stay_as_they_are_through_loading_and_fit(tmp_path, style):
    with generated(FROZEN, tmp_path) as package:
        model = build(package, style)
        for each in (model, reloaded(model, tmp_path)):
            weights = package.named_weights(each)
            before = {key: weight.numpy() for key, weight in weights.items()}
            fit(each, sample(2, 3, 4), sample(2, 3, 4))
            changed = {k for k in before if not np.array_equal(before[k], weights[k])}
            assert changed == {"head/kernel", "head/bias"}


def test_a_class_made_frozen_freezes_what_its_build_makes(tmp_path):
    with generated(SPECS / "small_resnet.yaml", tmp_path) as package:
        model = package.subclass.SmallResnet(trainable=False)
        model(keras.Input((32, 32, 3)))
    assert (len(model.weights), model.trainable_variables) == (38, [])


@each_style
def test_inputs_are_cast_and_get_their_last_axis(tmp_path, style):
    spec = "{inputs: {a: [1], b: [1]}, layers: [{op: a + b}]}"
    x = {"a": np.array([200], "uint8"), "b": np.array([100], "uint8")}
    with generated(spec, tmp_path) as package:
        assert_array_equal(build(package, style)(x), [[300]], strict=False)


@each_style
def test_raw_values_are_not_halved_in_precision(tmp_path, mixed_precision, style):
    spec = """
        inputs: {price: [1]}
        blocks: {Shrink: {layers: [{op: _ / 1000}]}}
        layers: [{Shrink: , as: small}, {Rescaling: 1.0}, {op: _ + small}]
    """
    with generated(spec, tmp_path) as package:
        assert_array_equal(build(package, style)(np.array([[120000.0]])), [[240]])


@each_style
def test_tensors_compare_and_mix_dtypes_as_keras_ops_do(tmp_path, style):
    spec = """
        inputs: {ids: {shape: [3], dtype: int32}}
        layers: [{op: "(ids == 0) * 10 + ids * 0.5"}]
    """
    with generated(spec, tmp_path) as package:
        assert_array_equal(build(package, style)(np.array([[0, 1, 2]])), [[10, 0.5, 1]])


@each_style
def test_a_list_of_numbers_meets_a_tensor_as_a_tensor(tmp_path, style):
    spec = """
        params: {mean: [1.0, 2.0]}
        inputs: {x: [2]}
        layers: [{op: "ops.divide(x - mean, [2, 4])"}]
    """
    with generated(spec, tmp_path) as package:
        model = reloaded(build(package, style), tmp_path)
        assert_array_equal(model(np.full((1, 2), 4.0)), [[1.5, 0.5]])


def test_a_layer_called_on_a_constant_is_refused(tmp_path):
    spec = """
        inputs: {x: [3, 2]}
        layers: [{Embedding: {input_dim: 3, output_dim: 2}, from: ops.arange(3)}, {op: x + _}]
    """
    with pytest.raises(FindingsError, match="reads no tensor"):
        compiled(spec, tmp_path)


@each_style
def test_an_unknown_axis_is_none_on_every_call(tmp_path, style):
    spec = """
        inputs: {x: [null]}
        layers:
          - {if: "x.shape[1] is None", then: [{op: _ + 1}], else: [{op: _ - 1}]}
          - {repeat: 2, do: [{op: "_ * (_.shape[1] or 3)"}]}
    """
    with generated(spec, tmp_path) as package:
        assert_array_equal(build(package, style)(np.zeros((1, 2))), [[9, 9]])


def test_a_class_first_called_on_data_builds_as_the_spec_declares(tmp_path):
    spec = "{inputs: {x: [null]}, layers: [{op: '_ * (_.shape[1] or 3)'}]}"
    with generated(spec, tmp_path) as package:
        assert_array_equal(package.subclass.Net()(np.ones((1, 2))), [[3, 3]])
        for style in STYLES:
            model = build(package, style, None, keras.Input((2,)))
            assert_array_equal(model(np.ones((1, 2))), [[2, 2]])


@each_style
def test_an_added_loss_trains_in_mixed_precision(tmp_path, mixed_precision, style):
    spec = """
        inputs: {x: [1]}
        blocks: {Penalty: {layers: [{loss: ops.sum(_)}, {Dense: 1}]}}
        layers: [Penalty]
    """
    with generated(spec, tmp_path) as package:
        model = build(package, style)
        assert fit(model, np.full((1, 1), 2.0), model(np.full((1, 1), 2.0))) == 2


def test_two_applications_have_keys_of_their_own(tmp_path):
    step = (
        "keras.applications.MobileNet:"
        " {input_shape: [32, 32, 3], alpha: 0.25, include_top: false, weights: null}"
    )
    spec = f"""
        inputs: {{x: [32, 32, 3]}}
        layers: [{{{step}, as: a}}, {{{step}, from: x}}, {{op: a - 2 * _}}]
    """
    with generated(spec, tmp_path) as package:
        functional, subclass = (getattr(package, s).build_model() for s in STYLES)
        keys = [list(package.named_weights(model)) for model in (functional, subclass)]
    assert len(keys[0]) == 270
    assert set(keys[0]) == set(keys[1])


@pytest.mark.xfail(
    keras.backend.backend() == "torch",
    reason="Keras tries odd lengths for an axis of any length",
    strict=True,
)
@each_style
def test_a_custom_layer_builds_around_run_time_sizes(tmp_path, style):
    spec = """
        inputs: {x: [null, 2]}
        blocks:
          Pairs:
            layers:
              - op: ops.reshape(_, (ops.shape(_)[0], -1, 4))
              - Normalization
              - Dense: =_.shape[-1] + 1
              - loss: ops.mean(_)
        layers: [Pairs]
    """
    with generated(spec, tmp_path) as package:
        model = reloaded(build(package, style), tmp_path)
        assert model(sample(2, 6, 2)).shape == (2, 3, 5)
        assert len(model.losses) == 1


@on_tensorflow
def test_what_adapt_learns_is_copied_and_saved(tmp_path):
    spec = """
        inputs: {age: [1], city: {shape: [1], dtype: string}}
        layers:
          - {Normalization: , name: scale, from: age, as: scaled}
          - {Discretization: {num_bins: 2}, name: bins, from: age, as: bin}
          - {StringLookup: , name: lookup, from: city}
          - op: scaled + ops.cast(10 * bin + 100 * _, "float32")
    """
    with generated(spec, tmp_path) as package:
        source, target = (getattr(package, style).build_model() for style in STYLES)
        source.get_layer("scale").adapt(np.array([[1.0], [3.0]]))
        source.get_layer("bins").adapt(np.array([[1.0], [2.0], [3.0]]))
        source.get_layer("lookup").adapt(["oslo", "oslo", "lima"])
        package.copy_weights(source, target)
        x = {"age": np.array([[3.0]]), "city": np.array([["lima"]])}
        assert_allclose(target(x), [[1 + 10 + 200]])
        assert_allclose(reloaded(target, tmp_path)(x), [[1 + 10 + 200]])


def test_an_op_does_not_take_a_layers_name(tmp_path):
    spec = "{inputs: {x: [1]}, layers: [{Add: , from: [x, x + 1]}]}"
    with generated(spec, tmp_path) as package:
        keras.backend.clear_session()  # The next op is called `add` again.
        model = package.functional.build_model()
        keras.backend.clear_session()
        assert_array_equal(reloaded(model, tmp_path)(np.ones((1, 1))), [[3]])


@pytest.mark.parametrize("block", ["Model", "Inputs", "Apply", "Name", "Net"])
def test_a_block_may_be_named_like_a_variable_of_the_generated_code(tmp_path, block):
    spec = f"""
        inputs: {{x: [2]}}
        blocks:
          {block}: {{layers: [{{Dense: 2}}]}}
          Outer: {{layers: [{block}]}}
        layers: [{{{block}: , trainable: false}}, Outer]
    """
    styles = [*STYLES, "sequential"]
    with generated(spec, tmp_path, styles) as package:
        assert [build(package, style).count_params() for style in styles] == [12] * 3
