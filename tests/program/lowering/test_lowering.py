import ast

import pytest

from codegen.expr.kinds import Kind, kind_of
from codegen.program.nodes import Call, Entries, Foreign, Object, all_steps
from codegen.program.param_types import constant
from codegen.spec.default_names import snake_case

X = "inputs: {x: [4, 8]}\n"


def calls(block):
    return [step for step in all_steps(block.steps) if isinstance(step, Call)]


def test_names_take_the_spelling_of_keras(program_of):
    program = program_of(
        X
        + "layers: [{conv1d: {filters: 2, kernel_size: 1, padding: SAME, activation: ReLU}},"
        " MaxPool1D, keras.layers.Flatten]"
    )
    convolution, *others = calls(program.model)
    assert [call.layer.maker.name for call in others] == ["MaxPooling1D", "Flatten"]
    assert [call.name for call in others] == ["max_pooling1d", "flatten"]
    arguments = convolution.layer.arguments
    assert (constant(arguments["padding"]), constant(arguments["activation"])) == (
        "same",
        "relu",
    )


def test_a_block_wins_over_a_layer_of_its_name(program_of):
    program = program_of(
        X + "blocks: {Attention: {layers: [ReLU]}}\nlayers: [Attention]"
    )
    assert calls(program.model)[0].layer.maker is program.blocks[0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Conv2DTranspose", "conv2d_transpose"),
        ("LeakyReLU", "leaky_relu"),
        ("PReLU", "prelu"),
        ("LSTMCell", "lstm_cell"),
        ("MBConv", "mb_conv"),
    ],
)
def test_snake_case(name, expected):
    assert snake_case(name) == expected


@pytest.mark.parametrize(
    ("written", "annotation", "default"),
    [
        ("0.2", "float", 0.2),
        ("=1 / 4", "float", 0.25),
        ("==a", "str", "=a"),
        ("[[64, 0.5]]", "list[list[int | float]]", [[64, 0.5]]),
        ("[1, null]", "list[int | None]", [1, None]),
        ("{default: {a: 1}}", "dict[str, int]", {"a": 1}),
        ("{type: float, default: 1}", "float", 1.0),
        ("{type: int, default: 1e3}", "int", 1000),
        (
            '{type: "int | tuple[int, int]", default: [3, 3]}',
            "int | tuple[int, int]",
            (3, 3),
        ),
        ("{choices: [a, null], default: null}", "Literal['a', None]", None),
    ],
)
def test_a_default_has_its_type(program_of, written, annotation, default):
    program = program_of(f"params:\n  p: {written}\n{X}layers: [ReLU]")
    [parameter] = program.model.parameters
    assert ast.unparse(parameter.annotation) == annotation
    assert repr(constant(parameter.default)) == repr(default)


def test_only_what_is_in_use_is_kept_and_comes_before_its_users(program_of):
    program = program_of("""
types:
  Outer: {inner: {type: Inner, default: {}}}
  Inner: {size: {type: "tuple[int, int]", default: [1, 1]}}
  Spare: {size: 1}
inputs: {x: [8]}
blocks:
  Top:
    params: {outer: {type: Outer}}
    layers: [Bottom]
  Bottom: {layers: [ReLU]}
  Idle: {layers: [ReLU]}
layers:
  - Top: {outer: {inner: {size: [2, 3]}}}
""")
    assert [record.name for record in program.records] == ["Inner", "Outer"]
    assert [block.name for block in program.blocks] == ["Bottom", "Top"]
    outer = calls(program.model)[0].layer.arguments["outer"]
    assert outer.arguments["inner"].maker is program.records[0]
    assert constant(outer) == {"inner": {"size": (2, 3)}}


def test_which_blocks_are_custom_layers(program_of):
    program = program_of(X + """
blocks:
  Inner: {layers: [ReLU]}
  Noisy: {layers: [Inner, {op: "_ + random.normal((8,))"}]}
  Sized: {layers: [{op: "ops.reshape(_, ops.shape(_))"}]}
  Wrapped: {layers: [ReLU]}
  Gate: {layers: [{op: "ops.clip(inputs, 0, 1)"}]}
  Plain: {layers: [Noisy, Sized, {TimeDistributed: Wrapped}, {Activation: {activation: {Gate: {}}}}]}
layers: [Plain]
""")
    assert [block.name for block in program.blocks if not block.is_layer] == ["Plain"]


@pytest.mark.parametrize(
    ("written", "lowered"),
    [
        ("x == 0", "ops.equal(x, 0)"),
        ("0 < x <= 1", "ops.logical_and(ops.less(0, x), ops.less_equal(x, 1))"),
        (
            "not x > 0 or x != 2",
            "ops.logical_or(ops.logical_not(ops.greater(x, 0)), ops.not_equal(x, 2))",
        ),
        ("max(x, 0, abs(x))", "ops.maximum(ops.maximum(x, 0), ops.abs(x))"),
        ("x / sqrt(x.shape[-1])", "x / sqrt(x.shape[-1])"),
        ("x if x.shape[1] == 4 else -x", "x if x.shape[1] == 4 else -x"),
        ("sum(t == 0 for t in [x, x])", "sum((ops.equal(t, 0) for t in [x, x]))"),
    ],
)
def test_python_on_tensors_becomes_ops(program_of, written, lowered):
    program = program_of(f'{X}layers: [{{op: "{written}"}}]')
    assert ast.unparse(program.model.steps[0].value.tree) == lowered


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("x.shape[-1] + len(skips)", Kind.VALUE),
        ("[t.shape[-1] for t in skips]", Kind.VALUE),
        ("[x for x in range(n)]", Kind.VALUE),
        ("w", Kind.WEIGHT),
        ("w * 2", Kind.TENSOR),
        ("sum(skips)", Kind.TENSOR),
        ("skips[-1]", Kind.TENSOR),
        ("skips[1:] + [x]", Kind.TENSORS),
        ("ops.split(x, 2)", Kind.TENSORS),
        ("[t for i, t in enumerate(skips) if i]", Kind.TENSORS),
        ("[i for i, t in zip(range(n), skips)]", Kind.VALUE),
    ],
)
def test_kind_of(text, kind):
    variables = {"x": Kind.TENSOR, "skips": Kind.TENSORS, "w": Kind.WEIGHT}
    assert kind_of(ast.parse(text, mode="eval").body, variables) is kind


def test_a_list_spreads_only_over_several_tensor_arguments(program_of):
    program = program_of(X + """
layers:
  - {MultiHeadAttention: {num_heads: 2, key_dim: 2}, from: [x, x, x]}
  - {Attention: , from: "[_, x]"}
  - {LSTM: 2, from: {training: false, sequences: _}}
""")
    assert [[*call.inputs] for call in calls(program.model)] == [
        ["query", "value", "key"],
        ["inputs"],
        ["sequences", "training"],
    ]


def test_a_use_names_the_first_of_two_arms(program_of):
    program = program_of("params: {a: false}\n" + X + """
layers:
  - if: a
    then: [{Dense: 8, name: mix}]
    else: [{LSTM: {units: 8, return_sequences: true}, name: mix}]
  - use: mix
""")
    assert program.model.steps[1].origin is program.model.steps[0].then[0]


def test_foreign_classes_take_objects_and_their_own_call_arguments(program_of):
    program = program_of(
        X + """
layers:
  - my.pkg.Mix: {rate: 0.1, penalty: {L2: 0.1}, options: {size: 3}}
    from: {query: x, memory: x}
  - my.pkg.Scale: 2
""",
        modules=["my.pkg"],
    )
    mix, scale = calls(program.model)
    assert (mix.layer.maker, mix.name, [*mix.inputs]) == (
        Foreign("my.pkg.Mix"),
        "mix",
        ["query", "memory"],
    )
    assert isinstance(mix.layer.arguments["penalty"], Object)
    assert isinstance(mix.layer.arguments["options"], Entries)
    assert constant(scale.layer.first) == 2


def test_compile_is_by_label_for_several_outputs_only(program_of):
    steps = X + "layers: [{Dense: 1, as: a}, {Dense: 1, as: b}]\n"
    several = program_of(
        steps + "outputs: [a, b]\ncompile: {loss: [mse, mae], metrics: mae}"
    )
    assert constant(several.compile["loss"]) == {"a": "mse", "b": "mae"}
    assert constant(several.compile["metrics"]) == {"a": ["mae"], "b": ["mae"]}
    single = program_of(steps + "compile: {loss: {b: mse}, metrics: {AUC: {}}}")
    assert constant(single.compile["loss"]) == "mse"
    assert single.compile["metrics"].items[0].maker.name == "AUC"


def test_an_imported_model_is_a_block(program_of, tmp_path):
    (tmp_path / "text_encoder.yaml").write_text(
        "params: {n: 2}\ninputs: {ids: [8]}\nlayers: [{Dense: =n}]"
    )
    program = program_of(
        f"imports: [text_encoder.yaml]\n{X}layers: [{{TextEncoder: 3}}]"
    )
    assert [(block.name, block.inputs) for block in program.blocks] == [
        ("TextEncoder", ["ids"])
    ]


def test_a_library_is_checked_and_gives_no_program(compile_text):
    assert compile_text("blocks: {Unit: {layers: [ReLU]}}")[:2] == (None, [])
    [finding] = compile_text("blocks: {Unit: {layers: [Flaten]}}").findings
    assert finding.help == "did you mean `Flatten`?"


def test_awkward_but_valid_names_are_taken(program_of):
    program = program_of("""
params: {layers: 2, max: 3, größe: 4, range: 1}
inputs: {self: [8]}
layers:
  - repeat: =range
    do: [{Dense: =layers + max + größe, name: 1_conv.a, as: keras}]
outputs: [keras]
""")
    assert program.model.variables["keras"] is Kind.TENSOR
