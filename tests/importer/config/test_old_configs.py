"""What Keras 1 and 2 saved becomes steps that mean the same."""

import pytest

from codegen import api
from tests.importer.checks import counts_and_shapes, spec_of
from tests.importer.saved import functional, given, layer, sequential, write_json

OLD_GATE = {"OldHardSigmoid": {}}
GLOROT = {"scale": 1.0, "mode": "fan_avg", "distribution": "uniform", "seed": None}

# The version, the input's shape, the class, what was saved, and the step.
LAYERS = [
    ("1.2.2", [4], "Dense", {"output_dim": 3, "bias": False, "init": "uniform"},
     {"Dense": {"units": 3, "use_bias": False, "kernel_initializer": "random_uniform"}}),
    ("1.2.2", [4], "Dense",
     {"output_dim": 3, "W_regularizer": {"name": "L1L2Regularizer", "l1": 0.0, "l2": 0.10000000149011612},
      "W_constraint": {"name": "MaxNorm", "m": 3, "axis": 0}},
     {"Dense": {"units": 3, "kernel_regularizer": {"L2": 0.1}, "kernel_constraint": {"MaxNorm": {"max_value": 3}}}}),
    (None, [1, 8, 8], "Convolution2D",
     {"nb_filter": 2, "nb_row": 3, "nb_col": 1, "subsample": [2, 2], "border_mode": "same", "dim_ordering": "th"},
     {"Conv2D": {"filters": 2, "kernel_size": [3, 1], "strides": 2, "padding": "same", "data_format": "channels_first"}}),
    ("1.2.2", [9, 2], "AtrousConvolution1D", {"nb_filter": 2, "filter_length": 3, "atrous_rate": 2},
     {"Conv1D": {"filters": 2, "kernel_size": 3, "dilation_rate": 2}}),
    ("1.2.2", [9, 2], "MaxPooling1D", {"pool_length": 3, "stride": 3}, {"MaxPooling1D": 3}),
    ("1.2.2", [4, 4, 1], "ZeroPadding2D", {"padding": [1, 2, 3, 4]}, {"ZeroPadding2D": [[1, 2], [3, 4]]}),
    ("1.2.2", [4], "Dropout", {"p": 0.25}, {"Dropout": 0.25}),
    ("1.2.2", [4, 2], "GRU", {"output_dim": 3, "inner_activation": "hard_sigmoid", "inner_init": "orthogonal", "consume_less": "cpu"},
     {"GRU": {"units": 3, "recurrent_activation": OLD_GATE, "recurrent_initializer": {"Orthogonal": {"gain": 1.1}}, "reset_after": False}}),
    ("2.2.4", [4], "Dense", {"units": 3, "activation": "linear", "kernel_initializer": {"class_name": "VarianceScaling", "config": GLOROT}},
     {"Dense": 3}),
    ("2.2.4", [4, 2], "LSTM", {"units": 3, "activation": "linear", "implementation": 1, "time_major": False},
     {"LSTM": {"units": 3, "activation": "linear"}}),
    ("2.2.4", [4, 2], "CuDNNGRU", {"units": 3}, {"GRU": 3}),
    ("2.2.4", [4], "ReLU", {"max_value": {"type": "ndarray", "value": 6.0}}, {"ReLU": {"max_value": 6.0}}),
    ("2.2.4", [4], "ThresholdedReLU", {"theta": 0.5}, {"ReLU": {"threshold": 0.5}}),
    ("2.4.0", [4, 2], "BatchNormalization", {"axis": [2]}, "BatchNormalization"),
    ("2.4.0", [4, 2], "BatchNormalization", {"axis": [1]}, {"BatchNormalization": {"axis": 1}}),
    ("2.15.0", [4], "Activation", {"activation": "hard_sigmoid"}, {"Activation": {"activation": OLD_GATE}}),
    ("3.3.0", [4], "Activation", {"activation": "hard_sigmoid"}, {"Activation": "hard_sigmoid"}),
    ("2.15.0", [4], "Dense", {"units": 3, "dtype": {"class_name": "Policy", "config": {"name": "mixed_float16"}}},
     {"Dense": {"units": 3, "dtype": "mixed_float16"}}),
]  # fmt: skip


@pytest.mark.parametrize(("version", "shape", "kind", "config", "step"), LAYERS)
def test_layers(tmp_path, version, shape, kind, config, step):
    saved = layer(kind, f"{kind.lower()}_1", **config)
    spec = spec_of(tmp_path, sequential(shape, saved, version=version))
    assert spec["layers"] == [step]


@pytest.mark.parametrize(
    ("version", "kind", "config", "said"),
    [
        ("2.4.0", "LSTM", {"units": 2, "time_major": True}, "time_major=True"),
        ("1.2.2", "BatchNormalization", {"mode": 2}, "mode=2"),
        ("2.4.0", "BatchNormalization", {"axis": [1, 2]}, "one axis"),
        ("2.4.0", "Dense", {"units": 2, "activation": "my_own"}, "`my_own`"),
        ("2.4.0", "Attention", {"step_dim": 4}, "step_dim=4"),
        ("2.4.0", "LocallyConnected1D", {"filters": 2}, "--custom LocallyConnected1D="),
        ("2.4.0", "LayerScale", {"init_values": 1, "projection_dim": 2}, "--custom"),
        ("3.3.0", "Dense", {"units": 2, "dtype": "int8_from_float32"}, "quantized"),
        ("2.4.0", "TimeDistributed", {"layer": layer("Lambda", "f")}, "wraps Lambda"),
    ],
)
def test_what_has_no_equivalent_is_a_todo(tmp_path, version, kind, config, said):
    model = sequential([4, 2], layer(kind, "odd", **config), version=version)
    imported = api.import_model(write_json(tmp_path, model))
    assert not imported.ok
    assert said in imported.findings[0].message
    assert "- TODO:" in imported.text


def test_what_changed_in_training_only_is_a_warning(tmp_path):
    saved = layer("Embedding", "words", input_dim=9, output_dim=2, dropout=0.2)
    model = sequential([4], saved, version="1.2.2")
    (finding,) = api.import_model(write_json(tmp_path, model)).findings
    assert finding.severity == "warning"
    assert "`dropout=0.2`" in finding.message


def test_keras_1_merge_of_sequential_branches(tmp_path):
    branches = [
        sequential([size], layer("Dense", f"dense_{size}", output_dim=3, init="one"))
        for size in (4, 5)
    ]
    merge = {"layers": branches, "mode": "mul", "concat_axis": -1, "dot_axes": -1}
    model = {"class_name": "Sequential", "config": [layer("Merge", "merge_1", **merge)]}
    spec = spec_of(tmp_path, model)
    assert spec["layers"][-1] == {"Multiply": None, "from": ["gate", "_"]}
    assert counts_and_shapes(tmp_path / "net.yaml") == (33, [[None, 3]])


def test_states_passed_as_inputs(tmp_path):
    model = functional(
        given("source", None, 2),
        given("target", None, 2),
        layer("LSTM", "encoder", "source", units=3, return_state=True),
        layer(
            "LSTM", "decoder", "target", ["encoder", 0, 1], ["encoder", 0, 2], units=3
        ),
    )
    encoder, decoder = spec_of(tmp_path, model)["layers"]
    assert encoder["as"] == ["output", "state_h", "state_c"]
    states = {"sequences": "target", "initial_state": ["state_h", "state_c"]}
    assert decoder["from"] == states


def test_tensors_among_keywords(tmp_path):
    keywords = {"value": ["memory", 0, 0], "use_causal_mask": True, "training": None}
    attention = layer(
        "MultiHeadAttention", "cross", "x", keywords=keywords, num_heads=1, key_dim=2
    )
    model = functional(given("x", 3, 2), given("memory", 3, 2), attention)
    (step,) = spec_of(tmp_path, model)["layers"]
    assert step["from"] == {"query": "x", "value": "memory", "use_causal_mask": True}


@pytest.mark.parametrize("first", [0, 1])
def test_calls_of_a_shared_model_count_from_zero_or_one(tmp_path, first):
    tower = functional(
        given("x", 4), layer("Dense", "dense", "x", units=3), name="tower"
    )
    tower |= {"name": "tower", "inbound_nodes": [[["a", 0, 0, {}]], [["b", 0, 0, {}]]]}
    gap = layer("Subtract", "subtract", ["tower", first + 1, 0], ["tower", first, 0])
    spec = spec_of(tmp_path, functional(given("a", 4), given("b", 4), tower, gap))
    assert spec["layers"] == [
        {"Tower": None, "name": "tower", "from": "b", "as": "tower"},
        {"use": "tower", "from": "a"},
        {"Subtract": None, "from": ["tower", "_"]},
    ]


def _function(name, node, kind="TFOpLambda"):
    return layer(kind, "tf.op", function=name) | {"inbound_nodes": [node]}


def _kernel(name, constants, **attributes):
    definition = {"op": name, "attr": {"T": {"type": "DT_FLOAT"}, **attributes}}
    return layer(
        "TensorFlowOpLayer", "op", "x", node_def=definition, constants=constants
    )


X, WHOLE = ["x", 0, 0], {"start": None, "stop": None, "step": None}
OPERATIONS = {
    "1.0 - _": _function("math.subtract", ["_CONSTANT_VALUE", -1, 1.0, {"y": X}]),
    "_ + _": _function("__operators__.add", [*X, {"y": X, "name": None}]),
    "ops.gelu(_, approximate=False)": _function("nn.gelu", [*X, {}]),
    "ops.argmax(_, axis=0)": _function("math.argmax", [*X, {}]),
    "ops.concatenate([_, _], axis=1)": _function("concat", [[*X, {"axis": 1}]] * 2),
    "ops.matmul(_, ops.swapaxes(_, -1, -2))": _function(
        "linalg.matmul", [*X, {"b": X, "transpose_b": True}]
    ),
    "_[:, -1]": _function(
        "__operators__.getitem", [*X, {"slice_spec": [WHOLE, -1]}], "SlicingOpLambda"
    ),
    "ops.reshape(_, [-1, 6])": _kernel("Reshape", {"1": [-1, 6]}),
    "2.0 / _": _kernel("RealDiv", {"0": 2.0}),
    "ops.mean(_, axis=1, keepdims=True)": _kernel(
        "Mean", {"1": 1}, keep_dims={"b": True}
    ),
    "_[:, 1]": _kernel(
        "StridedSlice",
        {"1": [0, 1], "2": [0, 2], "3": [1, 1]},
        begin_mask={"i": "1"},
        end_mask={"i": "1"},
        shrink_axis_mask={"i": "2"},
    ),
}


@pytest.mark.parametrize("source", OPERATIONS)
def test_tensorflow_operations(tmp_path, source):
    model = functional(given("x", 2, 3), OPERATIONS[source])
    assert spec_of(tmp_path, model)["layers"] == [{"op": source}]


def test_an_argument_of_an_operation_is_not_dropped(tmp_path):
    saved = _function("math.cumsum", [*X, {"axis": 1, "reverse": True}])
    imported = api.import_model(write_json(tmp_path, functional(given("x", 2), saved)))
    assert "`reverse`" in imported.findings[0].message
    assert not imported.ok


def test_compile(tmp_path):
    heads = [layer("Dense", name, "x", units=1) for name in ("age", "size")]
    model = functional(given("x", 2), *heads, outputs=["age", "size"])
    adam = {"class_name": "Adam", "config": {"lr": 0.009999999776482582, "decay": 0.0}}
    model["training_config"] = {
        "optimizer_config": adam,
        "loss": ["mse", "mae"],
        "loss_weights": {"size": 0.5, "age": 1.0},
    }
    assert spec_of(tmp_path, model)["compile"] == {
        "optimizer": {"Adam": {"learning_rate": 0.01}},
        "loss": {"age": "mse", "size": "mae"},
        "loss_weights": {"age": 1.0, "size": 0.5},
    }
