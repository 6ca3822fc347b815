import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codegen.program.compiler import compile_spec
from codegen.program.interpret.trace import MEASURES
from codegen.program.interpret.walk import walk
from codegen.spec.text.yaml_writer import dump_spec

X = "inputs: {x: [8]}\n"


def names(trace):
    return [node.name for node in trace.nodes if node.role == "layer"]


def totals(trace):
    return [known if whole else None for known, whole in map(trace.total, MEASURES)]


def shapes(trace):
    return [flow.shape for flows in trace.outputs.values() for flow in flows]


def test_flat_names(program_of):
    program = program_of(X + """
blocks:
  Unit: {layers: [{repeat: 2, do: [ReLU]}, {Dense: 8, name: '=f"fc{1}"'}]}
layers:
  - repeat: 2
    do: [{repeat: 1, do: [Unit]}]
  - for: i in [5]
    do: [{Dense: 8, name: '=f"head{i}"'}]
""")
    assert names(walk(program, {})) == [
        *("unit_0_0_relu_0", "unit_0_0_relu_1", "unit_0_0_fc1"),
        *("unit_1_0_relu_0", "unit_1_0_relu_1", "unit_1_0_fc1"),
        "head5",
    ]


STEPS = st.recursive(
    st.lists(st.sampled_from(["ReLU", "Unit"]), min_size=1, max_size=3),
    lambda inner: st.lists(
        st.sampled_from(["ReLU", "Unit"]) | inner.map(lambda s: {"repeat": 3, "do": s}),
        min_size=1,
        max_size=4,
    ),
    max_leaves=4,
)


@settings(max_examples=60)
@given(
    STEPS,
    st.sampled_from(["relu", "relu_1", "relu_0_1", "unit_2", "other"]),
    st.booleans(),
)
def test_default_names_never_collide(tmp_path_factory, steps, written, in_loop):
    named = {"ReLU": None, "name": written}
    path = tmp_path_factory.mktemp("names") / "net.yaml"
    spec = {
        "inputs": {"x": [8]},
        "blocks": {"Unit": {"layers": ["ReLU"]}},
        "layers": [*steps, {"repeat": 3, "do": [named]} if in_loop else named],
    }
    path.write_text(dump_spec(spec))
    assert compile_spec(path).findings == []


def test_shared_weights_count_once_and_each_call_costs(program_of):
    program = program_of(X + """
blocks:
  Unit: {layers: [{Dense: 8}]}
layers:
  - {Unit: , name: unit}
  - repeat: 2
    do: [{use: unit}]
""")
    assert totals(walk(program, {})) == [72, 72, 72 * 4, 3 * 64]


def test_frozen_blocks_and_own_weights(program_of):
    program = program_of("params: {tune: false}\n" + X + """
blocks:
  Scale:
    weights:
      kernel: {shape: ["=inputs.shape[-1]", 2]}
      count: {shape: [], trainable: false, dtype: int8, initializer: zeros}
    layers: [{op: inputs @ kernel}, {Dense: 1}]
layers:
  - {Scale: , trainable: =tune}
""")
    assert totals(walk(program, {})) == [20, 0, 77, 18]
    assert totals(walk(program, {"tune": True})) == [20, 19, 77, 18]


def test_a_wrapped_block_counts_as_its_wrapper(program_of):
    program = program_of("""
inputs: {x: [5, 8]}
blocks:
  Unit: {params: {n: int}, layers: [{Dense: =n}, BatchNormalization]}
layers: [{TimeDistributed: {layer: {Unit: 3}}}]
""")
    trace = walk(program, {})
    assert names(trace) == ["time_distributed"]
    assert (shapes(trace), totals(trace)) == ([(None, 5, 3)], [39, 33, 156, 120])


def test_edges_follow_lists_loops_and_expressions(program_of):
    program = program_of(X + """
layers:
  - {op: "ops.split(x, 2, axis=-1)", as: halves}
  - for: i, half in enumerate(halves)
    do: [{Dense: =i + 1, from: half, append: parts}]
  - {Concatenate: , from: ["parts[-1]", "parts[0] * 2"]}
""")
    trace = walk(program, {})
    assert {
        node.name: [each.name for each in node.sources()] for node in trace.nodes
    } == {
        "x": [],
        "ops.split(x, 2, axis=-1)": ["x"],
        "dense_0": ["ops.split(x, 2, axis=-1)"],
        "dense_1": ["ops.split(x, 2, axis=-1)"],
        "parts[0] * 2": ["dense_0"],
        "concatenate": ["dense_1", "parts[0] * 2"],
    }
    assert shapes(trace) == [(None, 3)]


def test_a_round_may_read_what_an_earlier_round_assigned(program_of):
    program = program_of(X + """
layers:
  - for: i in range(3)
    do:
      - if: i
        then: [{op: _ + earlier}]
      - {Dense: 8, as: earlier}
      - ReLU
""")
    assert totals(walk(program, {}))[0] == 3 * 72


def test_what_follows_a_foreign_layer_is_unknown_and_no_error(program_of):
    program = program_of(
        X + """
layers:
  - {Dense: 2, name: first}
  - {mine.Split: , as: [a, b]}
  - {mine.Many: , from: [a, b], as: many}
  - for: each in many
    do: [{Dense: 2, from: each, name: late, append: parts}]
  - {Concatenate: , from: parts}
  - if: _.shape[-1] > len(many)
    then: [{Dense: 3, name: maybe}]
  - use: maybe
  - {op: "ops.mean(_, axis=-1)"}
""",
        modules=["mine"],
    )
    trace = walk(program, {})
    assert trace.total("params") == (18, False)
    assert shapes(trace) == [None]
    assert all(node.sources() for node in trace.nodes[1:])


def test_a_budget_cannot_pass_on_an_unknown_total(compile_text):
    text = X + "layers: [mine.Layer]\nbudget: {params: 1000}"
    [finding] = compile_text(text, ["mine"]).findings
    assert finding.message.startswith("the budget cannot be checked")


def test_wrong_overrides_are_findings(program_of):
    program = program_of("params: {units: 2}\n" + X + "layers: [{Dense: =units}]")
    findings = walk(program, {"units": "many", "unit": 1}).findings
    assert [finding.message for finding in findings] == [
        "there is no parameter `unit`",
        "`units` must be `int`, got 'many'",
    ]


def nested_blocks(count, calls):
    lines = (
        f"  B{i}: {{layers: [{', '.join([f'B{i - 1}'] * calls)}]}}\n"
        for i in range(1, count)
    )
    return f"blocks:\n  B0: {{layers: [ReLU]}}\n{''.join(lines)}layers: [B{count - 1}]"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (nested_blocks(30, 3), "the model takes over 25,000 steps"),
        (nested_blocks(1200, 1), "blocks nest more than 32 deep"),
        ("layers: [{repeat: 20000, do: [ReLU]}]", "the loop has over 10,000 rounds"),
        (
            "layers: [" + "{repeat: 1, do: [" * 17 + "ReLU" + "]}" * 17 + "]",
            "loops nest more than 16 deep",
        ),
        (
            "layers: [{op: 'sum([x] * 20000)'}]",
            "the expression takes over 10,000 operations",
        ),
        (
            "layers: [{repeat: 99, do: [{let: {a: '=sum(i for i in range(90000))'}}, {Dense: =1 + 1}]}]",
            "the spec's expressions take over",
        ),
    ],
    ids=["doubling", "deep", "rounds", "loops", "operations", "work"],
)
def test_limits(compile_text, text, message):
    [finding] = compile_text(X + text).findings
    assert finding.message.startswith(message)


def test_let_names_tensors_and_copies_their_lists(program_of):
    program = program_of(X + """
layers:
  - let: {first: =_, parts: [=_], grown: []}
  - let: {saved: =parts}
  - repeat: 2
    do:
      - {Dense: 1, append: parts}
      - let: {grown: "=grown + [_ * 2]"}
  - {Concatenate: , from: "parts[1:] + saved + grown + [first]"}
""")
    assert shapes(walk(program, {})) == [(None, 2 + 8 + 2 + 8)]


def test_a_block_call_may_have_a_layers_name(program_of):
    spec = """
params: {depth: 0}
inputs: {x: [8]}
blocks:
  Norm: {layers: [{BatchNormalization: {name: BN}}]}
layers:
  - for: d in range(depth)
    do:
      - {Dense: 8, name: '=f"D{d}"'}
      - {Norm: , name: '=f"D{d}"'}
"""
    trace = walk(program_of(spec), {"depth": 1})
    assert trace.findings == []
    assert [node.name for node in trace.nodes] == ["x", "D0", "D0_BN"]
    # A frozen block is a layer of the functional model.
    frozen = program_of(spec.replace("Norm: ,", "Norm: , trainable: false,"))
    [finding] = walk(frozen, {"depth": 1}).findings
    assert finding.message == "two layers would be named `D0`"
