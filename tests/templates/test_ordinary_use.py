"""The ordinary things that people do with a model work alike in every style.

Each is also done to a model written by hand, which gives the expected result.
"""

import copy
import pickle

import keras
import numpy as np
import pytest
from keras import layers, ops
from keras.ops import convert_to_numpy
from numpy.testing import assert_allclose, assert_array_equal

from tests.templates.models import (
    CHAIN,
    CHAIN_STYLES,
    build,
    each_chain_style,
    each_style,
    on_tensorflow,
    randomised,
    reloaded,
    run,
    sample,
    saved,
)

SPEC = """
    params: {depth: 1}
    inputs: {ids: {shape: [3], dtype: int32}}
    blocks:
      Unit: {layers: [{Dense: "=inputs.shape[-1]"}, BatchNormalization]}
    layers:
      - Embedding: {input_dim: 9, output_dim: 2}
      - {Flatten: , name: flat}
      - {repeat: =depth, do: [Unit]}
      - {Dense: "=_.shape[-1] - 2", name: head}
"""
X = np.arange(24).reshape(8, 3) % 9
Y = sample(8, 4)


def written_by_hand():
    ids = keras.Input((3,), dtype="int32", name="ids")
    x = layers.Embedding(9, 2, name="embedding")(ids)
    x = layers.Flatten(name="flat")(x)
    x = layers.Dense(6, name="unit_0_dense")(x)
    x = layers.BatchNormalization(name="unit_0_batch_normalization")(x)
    return keras.Model(ids, layers.Dense(4, name="head")(x))


def compiled(model):
    model.compile("adam", "mse", metrics=["mae"])
    return model


def fit(model, folder):
    history = compiled(model).fit(
        X, Y, batch_size=4, validation_data=(X, Y), shuffle=False, verbose=0
    )
    return history.history, model.predict(X, verbose=0)


def fit_by_names(model, folder):
    model.compile("sgd", {"head": "mse"}, run_eagerly=True)
    return model.train_on_batch({"ids": X}, Y)


def fine_tune(model, folder):
    model.get_layer("embedding").trainable = False
    model = reloaded(model, folder)
    model.compile("sgd", "mse", run_eagerly=True)
    model.train_on_batch(X, Y)
    return len(model.trainable_weights), model(X)


def freeze(model, folder):
    model.trainable = False
    return len(reloaded(model, folder).trainable_weights), len(model.weights)


def cut_open(model, folder):
    return keras.Model(model.inputs[0], model.get_layer("flat").output)(X)


def nest(model, folder):
    inputs = keras.Input((3,), dtype="int32")
    outer = keras.Model(inputs, layers.Softmax()(model(inputs)))
    return outer.output_shape, reloaded(outer, folder)(X)


def stack(model, folder):
    return keras.Sequential([model, layers.ReLU()])(X)


def clone(model, folder):
    other = keras.models.clone_model(model)
    other.set_weights(model.get_weights())
    return other(X)


def through_json(model, folder):
    other = keras.models.model_from_json(model.to_json())
    other.load_weights(saved(model, folder))
    return other(X)


def through_a_folder(model, folder):
    model.save(folder / "unzipped", zipped=False)
    return keras.saving.load_model(folder / "unzipped")(X)


def summarise(model, folder):
    lines = []
    model.summary(print_fn=lines.append)
    return ["?" in "".join(lines), "(None, 4)" in "".join(lines), model.count_params()]


def call_statelessly(model, folder):
    trained, others = model.trainable_variables, model.non_trainable_variables
    return model.stateless_call(trained, others, [ops.convert_to_tensor(X)])[0]


def refuse(*inputs):
    def call(model, folder):
        for x in inputs:
            with pytest.raises(ValueError, match=r"(?i)input"):
                model(x)
        return model(X)

    return call


def inner_gradient(model, folder):
    import tensorflow as tf

    outputs = [model.get_layer(name).output for name in ("embedding", "head")]
    with tf.GradientTape() as tape:
        inner, last = keras.Model(model.inputs[0], outputs)(X)
    return tape.gradient(last, inner)


def serve(path):
    import tensorflow as tf

    function = (loaded := tf.saved_model.load(path)).signatures["serving_default"]
    ((name, spec),) = function.structured_input_signature[1].items()
    (output,) = function(**{name: tf.constant(X, "int32")}).values()
    assert loaded
    return name, spec.dtype.name, spec.shape.as_list(), output


def export(model, folder):
    reloaded(model, folder).export(str(folder / "exported"), verbose=False)
    return serve(folder / "exported")


def save_with_tensorflow(model, folder):
    import tensorflow as tf

    tf.saved_model.save(model, folder / "saved")
    return serve(folder / "saved")


def litert(model):
    import tensorflow as tf
    from ai_edge_litert.interpreter import Interpreter

    flatbuffer = tf.lite.TFLiteConverter.from_keras_model(model).convert()
    (interpreter := Interpreter(model_content=flatbuffer)).allocate_tensors()
    return interpreter


def convert_to_litert(model, folder):
    interpreter = litert(reloaded(model, folder))
    (given,), (result,) = (
        interpreter.get_input_details(),
        interpreter.get_output_details(),
    )
    interpreter.set_tensor(given["index"], X[:1].astype("int32"))
    interpreter.invoke()
    return interpreter.get_tensor(result["index"])


ACTIONS = {
    "predict": lambda model, _: model.predict(X, batch_size=3, verbose=0),
    "predict on a list": lambda model, _: model.predict([X], verbose=0),
    "predict on a dict": lambda model, _: model.predict({"ids": X}, verbose=0),
    "call on a tuple": lambda model, _: model((X,)),
    "call on floats": lambda model, _: model(X.astype("float64")),
    "call with a last axis of 1": lambda model, _: model(X[..., None]),
    "call in training": lambda model, _: model(X, training=True),
    "call statelessly": call_statelessly,
    "call on wrong inputs": refuse(X[:, :2], [X, X], {"other": X}),
    "evaluate": lambda model, _: compiled(model).evaluate(X, Y, verbose=0),
    "fit": fit,
    "fit by names": fit_by_names,
    "fine-tune": fine_tune,
    "freeze": freeze,
    "shapes": lambda model, _: (model.input_shape, model.output_shape),
    "compute the output's shape": lambda model, _: model.compute_output_shape((5, 3)),
    "inputs": lambda model, _: [(x.name, x.dtype, x.shape) for x in model.inputs],
    "outputs": lambda model, _: [(x.dtype, x.shape) for x in model.outputs],
    "summary": summarise,
    "cut open": cut_open,
    "nest": nest,
    "stack": stack,
    "clone": clone,
    "JSON": through_json,
    "folder": through_a_folder,
    "reload": lambda model, folder: reloaded(compiled(model), folder).predict([X]),
    "pickle": lambda model, _: pickle.loads(pickle.dumps(model))(X),
    "deepcopy": lambda model, _: copy.deepcopy(model)(X),
}
ON_TENSORFLOW = [inner_gradient, export, save_with_tensorflow, convert_to_litert]


@pytest.mark.parametrize(
    "action",
    [
        *(pytest.param(action, id=name) for name, action in ACTIONS.items()),
        *(pytest.param(action, marks=on_tensorflow) for action in ON_TENSORFLOW),
    ],
)
@pytest.mark.filterwarnings("ignore:The structure of `inputs`")
def test_every_style_does_what_a_hand_written_model_does(package_of, tmp_path, action):
    package, control = package_of(SPEC, CHAIN_STYLES), randomised(written_by_hand())
    models = {style: build(package, style) for style in CHAIN_STYLES}
    for model in models.values():
        package.copy_weights(control, model)
    results = {}
    for name, model in {"control": control, **models}.items():
        (tmp_path / name).mkdir()
        results[name] = keras.tree.flatten_with_path(action(model, tmp_path / name))
    for style in CHAIN_STYLES:
        for (path, got), (place, expected) in zip(
            results[style], results["control"], strict=True
        ):
            assert path == place, style
            if ops.is_tensor(expected) or isinstance(expected, np.ndarray | float):
                got, expected = convert_to_numpy(got), convert_to_numpy(expected)
                assert_allclose(got, expected, 1e-5, 1e-6, err_msg=style, strict=True)
            else:
                assert got == expected, style


@pytest.mark.parametrize("structure", ["dict", "list"])
@each_style
def test_several_inputs_go_by_name_or_in_order(package_of, style, structure):
    package = package_of(
        f"{{inputs: {{z: [1], a: [1]}}, structure: {structure}, layers: [{{op: z - a}}]}}"
    )
    model, z, a = build(package, style), np.full((1, 1), 5.0), np.ones((1, 1))
    assert model.predict({"a": a, "z": z}, verbose=0) == 4
    assert model.predict({"a": a, "extra": 2 * z, "z": z}, verbose=0) == 4
    if structure == "list":
        assert model.predict([z, a], verbose=0) == 4
    else:  # Keras would take the list in alphabetical order.
        with pytest.raises(ValueError, match="structure of `inputs`"):
            model.predict([z, a], verbose=0)


@on_tensorflow
@pytest.mark.parametrize("structure", ["dict", "list"])
@each_style
def test_each_input_keeps_its_dtype_in_litert(package_of, style, structure):
    package = package_of(f"""
        inputs: {{z: {{shape: [1], dtype: int32}}, a: [2], m: {{shape: [3], dtype: uint8}}}}
        structure: {structure}
        layers: [{{op: "ops.sum(a + z, axis=1, keepdims=True) * m"}}]
    """)
    details = litert(build(package, style)).get_input_details()
    assert {each["shape"][1]: each["dtype"] for each in details} == {
        1: np.int32,
        2: np.float32,
        3: np.uint8,
    }


@each_chain_style
def test_given_inputs_replace_the_declared_ones(package_of, tmp_path, style):
    spec = """
        inputs: {x: [128, 1]}
        layers:
          - {if: len(x.shape) == 3, then: [{Reshape: "=(1,) + x.shape[1:]"}]}
          - Conv2D: {filters: 4, kernel_size: 3, padding: same}
    """
    inputs = keras.Input((49, 10, 1), dtype="uint8", name="pixels")
    model = build(package_of(spec, CHAIN_STYLES), style, None, inputs)
    for each in (model, reloaded(model, tmp_path)):
        assert (each.count_params(), each.output_shape) == (40, (None, 49, 10, 4))
        assert [(x.name, x.dtype) for x in each.inputs] == [("pixels", "uint8")]


def test_a_class_first_fitted_on_one_length_takes_another(package_of):
    package = package_of("{inputs: {x: [null, 2]}, layers: [{Dense: 1}]}")
    model = package.subclass.Net()
    model.compile("sgd", "mse")
    model.fit(sample(3, 4, 2), sample(3, 4, 1), batch_size=2, verbose=0)
    assert run(model, sample(1, 7, 2)).shape == (1, 7, 1)


@each_chain_style
def test_every_stateful_layer_can_be_reset(package_of, style):
    spec = """
        inputs: {x: {shape: [3, 2], batch_size: 2}}
        blocks:
          Memory: {layers: [{GRU: {units: 2, stateful: true, return_sequences: true}}]}
        layers:
          - Memory
          - {Memory: , trainable: false}
          - {Memory: , from: {inputs: _, training: false}}
    """
    model = build(package_of(spec, CHAIN_STYLES), style)
    first = run(model, sample(2, 3, 2))
    assert not np.allclose(run(model, sample(2, 3, 2)), first)
    for layer in model.layers:
        if hasattr(layer, "reset_state"):
            layer.reset_state()
    assert_array_equal(run(model, sample(2, 3, 2)), first)


@each_style
def test_a_list_is_not_paired_with_outputs_in_another_order(
    package_of, tmp_path, style
):
    spec = """
        inputs: {x: [1]}
        layers: [{op: x * 1, as: z}, {op: x * 10, as: a}]
        outputs: [%s]
        compile: {loss: {z: mse, a: mae}}
    """
    x, z, a = (np.full((1, 1), value) for value in (1.0, 3.0, 20.0))
    package = package_of(spec % "z, a")
    model = package.compile_model(build(package, style), run_eagerly=True)
    for each in (model, reloaded(model, tmp_path)):
        assert each.evaluate(x, {"z": z, "a": a}, verbose=0)[0] == 4 + 10
        with pytest.raises(ValueError, match=r"`y` is a list.*\['z', 'a'\]"):
            each.evaluate(x, [z, a], verbose=0)
    model.compile(loss=["mse", "mae"], run_eagerly=True)
    with pytest.raises(ValueError, match="`loss` is a list"):
        model.evaluate(x, {"z": z, "a": a}, verbose=0)
    package = package_of(spec % "a, z")
    model = package.compile_model(build(package, style), run_eagerly=True)
    assert model.evaluate(x, [a, z], verbose=0)[0] == 4 + 10


@each_style
def test_metrics_go_by_the_outputs_labels(package_of, style):
    package = package_of("""
        inputs: {x: [1]}
        layers: [{Rescaling: 2, name: a, as: z}, {Rescaling: 5, name: z, as: a}]
        outputs: [z, a]
        compile: {loss: mse, metrics: {z: [mae]}}
    """)
    model = package.compile_model(build(package, style), run_eagerly=True)
    zeros = {"z": np.zeros((1, 1)), "a": np.zeros((1, 1))}
    logs = model.evaluate(np.ones((1, 1)), zeros, verbose=0, return_dict=True)
    assert logs == {"loss": 104, "z_loss": 4, "a_loss": 100, "z_mae": 2}


@each_chain_style
def test_compile_model_uses_the_models_own_parameters(package_of, tmp_path, style):
    spec = CHAIN.replace("depth: 2", "depth: 2, rate: 0.5")
    spec += "    compile: {optimizer: {SGD: {learning_rate: =rate}}, loss: mse}"
    package = package_of(spec, CHAIN_STYLES)
    model = build(package, style, {"rate": 0.25})
    for each in (model, reloaded(model, tmp_path)):
        assert package.compile_model(each).optimizer.learning_rate.numpy() == 0.25
    part = keras.Model(model.inputs, model.get_layer("dense_0").output)
    with pytest.raises(ValueError, match="does not know its parameters"):
        package.compile_model(part)
    assert package.compile_model(part, {"rate": 2}).optimizer.learning_rate.numpy() == 2
