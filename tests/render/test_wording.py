"""The generated code says things as a person would."""

import inspect
import re
from textwrap import dedent

import keras
import pytest
from keras.src.utils.naming import to_snake_case

from codegen.catalog import lookup
from codegen.render.op_names import OPERATION_NAMES
from tests.support import ROOT, generated, written


def source(tmp_path, layers, file="subclass", start="inputs: {features: [4]}"):
    """Return a file of the spec's package without its indentation."""
    package = written(f"{dedent(start)}\nlayers: {layers}", tmp_path)
    return re.sub(r"(?m)^ +", "", (package / f"{file}.py").read_text())


def test_no_layer_call_is_split_at_its_tensor(tmp_path):
    steps = [
        f"{{Dense: 4, name: {'n' * length}{length}, append: all}}"
        for length in range(30, 80)
    ]
    nested = f"[{{repeat: 2, do: [{', '.join(steps[::2])}]}}, {', '.join(steps[1::2])}]"
    layers = f"[{{if: deep, then: {nested}}}, {{Concatenate: , from: 'all + [_]'}}]"
    start = "params: {deep: true}\ninputs: {x: [4]}"
    text = source(tmp_path, layers, "functional", start)
    committed = [path.read_text() for path in ROOT.glob("generated/*/functional.py")]
    assert committed
    assert not re.search(r"\)\($", "".join([text, *committed]), re.MULTILINE)


def test_a_layers_variable_hides_no_builtin(tmp_path):
    spec = """
        params: {widths: [2, 3]}
        inputs: {features: [4]}
        layers:
          - {Dense: =max(widths), name: max, as: first}
          - {use: max, from: 2 * features}
          - op: _ + first
    """
    with generated(spec, tmp_path) as package:
        assert package.functional.build_model().output_shape == (None, 3)


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        ("[op: 'sum(_ * n for n in range(2))']", "sum(features * n for n in range(2))"),
        ("[op: _ + 0.00001]", "features + 1e-5"),
        ("[op: features, op: _ + features]", "return features + features"),
        (
            "[{for: i in range(2), do: [{op: _ * i, as: main}]}, ReLU, op: _ + main]",
            "x = x * i\nmain = x",
        ),
        (
            "[{repeat: 2, do: [{Dense: 4, as: main}]}, ReLU, op: _ + main]",
            "x = main = dense(x)",
        ),
        (
            "[{Dense: 4, as: gate}, {Dense: 4, from: features}, op: gate * _]",
            "gate = self.gate_dense(features)\nx = self.dense_1(features)",
        ),
        (
            "[{repeat: 2, do: [Dense: 4, Dense: 4]}]",
            "x = first_dense(x)\nx = second_dense(x)",
        ),
        (
            "[{Dense: 4, as: a}, {Dense: 4, name: dense_1, as: b}, op: a + b]",
            "b = self.dense_1(a)",
        ),
        (
            "[{if: '_.shape[-1] != 2', then: [{Dense: 2, name: projection}]}]",
            "self.projection is not None",
        ),
        (
            "[{if: len(_.shape) == 2, then: [Dense: 2], else: [Flatten, Dense: 3]}]",
            "if len(self.features_shape) == 2:\nreturn self.dense(features)",
        ),
        (
            "[{for: i in range(3), do: [ReLU, {if: i < 2, then: [Dense: 4]}]}]",
            "x = self.dense_layers[i](x)",
        ),
        (
            "[{for: i in range(3), do: [ReLU, {if: i != 1, then: [Dense: 4]}]}]",
            "x = next(dense_layers)(x)",
        ),
    ],
)
def test_the_subclass_has(tmp_path, layers, expected):
    assert expected in source(tmp_path, layers)


@pytest.mark.parametrize(
    ("structure", "expected"),
    [("dict", 'a, b = inputs["a"], inputs["b"]'), ("list", "\na, b = ")],
)
@pytest.mark.parametrize("style", ["functional", "subclass"])
def test_inputs_are_unpacked_on_one_line(tmp_path, style, structure, expected):
    start = f"structure: {structure}\ninputs: {{a: [4], b: [4]}}"
    assert expected in source(tmp_path, "[op: a + b]", style, start)


def test_layers_of_nested_loops_are_tracked_in_the_order_that_they_run(tmp_path):
    spec = """
        inputs: {x: [4]}
        layers:
          - for: i in range(2)
            do:
              - for: j in range(2)
                do: [{Dense: 4, name: a}, {if: i != j, then: [{Dense: 4, name: b}]}]
              - {if: i > 0, then: [{Dense: 4, name: c}]}
    """
    order = ["a_0_0", "a_0_1", "b_0_1", "a_1_0", "b_1_0", "a_1_1", "c_1"]
    with generated(spec, tmp_path) as package:
        functional = package.functional.build_model()
        subclass = package.subclass.build_model()
        package.copy_weights(functional, subclass)
    assert [layer.name for layer in subclass.layers] == order
    x = keras.ops.ones((1, 4))
    assert keras.ops.all(keras.ops.isclose(subclass(x), functional(x)))


@pytest.mark.parametrize(
    ("layers", "is_renamed"),
    [
        ("[{ReLU: , append: all}, {Add: , from: '[all[-1], _]'}]", False),
        ("[op: _ * 2, {Add: , from: '[_, features]'}]", False),
        ("[op: _ + 2, {Add: , from: '[_, features]'}]", True),
        ("[op: 'sum([_, _])', {Add: , from: '[_, features]'}]", True),
        ("[op: ops.swish(_), {Dense: 2, name: silu}]", True),
        ("[op: _ / 2, {Dense: 2, name: true_divide}]", True),
        ("[op: 'ops.stack([t[:1] for t in [_]])', {ReLU: , name: get_item}]", True),
        ("[op: _ + 2, {Dense: 2, name: \"=f'stage{1}'\"}]", False),
        ("[op: _ + 2, {Dense: 2, name: \"=f'add_{1}'\"}]", True),
    ],
)
def test_ops_are_renamed_only_where_a_name_can_clash(tmp_path, layers, is_renamed):
    assert ("rename_ops" in source(tmp_path, layers, "functional")) == is_renamed


def test_every_op_makes_an_operation_of_the_name_that_we_expect():
    made = set()
    for path in lookup.names("op"):
        function = keras.ops
        for part in path.split("."):
            function = getattr(function, part)
        name = path.rpartition(".")[2]
        call = r"\b([A-Z]\w+)\((?:[^()]|\([^()]*\))*\)\s*\.symbolic_call"
        classes = re.findall(call, inspect.getsource(function))
        made |= {(name, to_snake_case(each)) for each in classes}
    assert ("add", "add") in made
    assert {pair for pair in made if pair[0] != pair[1]} <= OPERATION_NAMES.items()
