"""The walk gives shapes and costs for modes, cells, policies and entry points."""

import ast

from codegen.program.interpret.walk import walk
from codegen.program.nodes import Call, Check, all_steps
from codegen.report.diagram import draw

NOISY = """
params: {p: true}
inputs: {x: [4]}
blocks:
  Noisy:
    params: {p: bool}
    layers:
      - {Dense: 4, name: first}
      - if: training
        then: [{Dense: 4, name: extra}]
      - {Dense: 2, name: last}
layers:
  - {Noisy: =p, name: noisy}
"""
TOWERS = """
params: {depth: 2}
inputs: {left: [4], right: [4], price: [3]}
layers:
  - {Dense: "=price.shape[-1]", name: shared, from: left, as: a}
  - {use: shared, from: right}
  - repeat: =depth
    do: [{Dense: 3, name: deep}]
  - {op: _ * 2, as: b}
  - {Dense: 1, name: head, from: a + b + price}
entry_points:
  embed: {outputs: [b]}
  again:
    inputs: {z: [7, 3]}
    layers:
      - for: i in reversed(range(depth))
        do: [{use: '=f"deep_{i}"'}]
      - use: deep_0
"""


def layers(trace):
    return {node.name: node for node in trace.nodes if node.role == "layer"}


def test_the_layers_of_both_modes_count_but_only_inference_computes(program_of):
    trace = walk(program_of(NOISY), {})
    assert [*layers(trace)] == ["noisy_first", "noisy_extra", "noisy_last"]
    assert (trace.total("params").known, trace.total("macs").known) == (50, 24)
    assert not layers(trace)["noisy_extra"].runs_in_inference
    assert len({node.group for node in layers(trace).values()}) == 1
    assert '"(None, 4) in training"' in draw(trace, "mermaid")


def test_a_pinned_mode_is_the_one_that_computes(program_of):
    pinned = NOISY.replace("noisy}", "noisy, from: {inputs: x, training: true}}")
    assert walk(program_of(pinned), {}).total("macs").known == 40


def test_a_check_holds_for_either_mode(program_of):
    steps = """\
      - if: p
        then: [{op: _ * 2, as: twice}]
      - op: twice if training else _
"""
    program = program_of(
        NOISY.replace("      - if: training\n", steps + "      - if: training\n")
    )
    checks = [s for s in all_steps(program.blocks[0].steps) if isinstance(s, Check)]
    assert [ast.unparse(check.failure.tree) for check in checks] == ["not p"]


def test_a_cell_costs_a_step_for_each_time_and_direction(program_of):
    program = program_of("""
inputs: {x: [5, 4]}
blocks:
  Cell:
    states: {h: 3}
    layers:
      - {Dense: 3, from: "ops.concatenate([inputs, h], axis=-1)", as: h}
      - Dense: 2
layers:
  - Bidirectional: {layer: {RNN: {cell: {Cell: {}}, return_state: true}}}
    as: [y, forward, backward]
outputs: [y, forward, backward]
""")
    trace = walk(program, {})
    assert [flows[0].shape[1] for flows in trace.outputs.values()] == [4, 3, 3]
    assert trace.total("params") == (2 * (24 + 8), True)
    assert trace.total("macs") == (2 * 5 * (21 + 6), True)


def test_a_policy_reaches_the_layers_and_weights_of_a_block(program_of):
    program = program_of("""
inputs: {x: [5, 4]}
blocks:
  Part:
    weights: {gain: {shape: [4]}}
    layers:
      - {TimeDistributed: {layer: {Dense: 2}}, from: inputs * gain}
      - Dense: {units: 1, dtype: float64}
      - Dense: 1
layers:
  - {Part: , dtype: float16}
""")
    trace = walk(program, {})
    assert trace.outputs["output"][0].dtype == "float16"
    assert trace.total("weight_bytes").known == 2 * (4 + 10 + 2) + 8 * 3


def test_the_model_and_its_entry_points_have_its_policy(program_of):
    trace = walk(program_of("dtype: float16" + TOWERS), {})
    assert trace.total("weight_bytes").known == 2 * trace.total("params").known
    assert trace.entry_points["again"].outputs["output"][0].dtype == "float16"


def test_a_cut_keeps_only_what_its_outputs_need(program_of):
    program = program_of(TOWERS)
    embed, _ = program.entry_points
    assert [each.label for each in embed.inputs] == embed.body.inputs == ["right"]
    calls = [step for step in all_steps(embed.body.steps) if isinstance(step, Call)]
    assert [call.name for call in calls] == ["deep"]
    trace = walk(program, {"depth": 3}).entry_points["embed"]
    assert [*layers(trace)] == ["shared", "deep_0", "deep_1", "deep_2"]
    assert trace.total("params") == (15 + 3 * 12, True)


def test_a_cut_uses_the_layers_of_a_loop_without_their_first_calls(program_of):
    program = program_of("""
inputs: {left: [4], right: [4]}
layers:
  - {op: left, as: a}
  - {op: right, as: b}
  - for: wide in [True, False, True]
    do:
      - if: wide
        then: [{Dense: 4, name: tower, from: a, as: a}]
      - {use: tower, from: b, as: b}
outputs: [a, b]
entry_points:
  second: {outputs: [b]}
""")
    names = [node.name for node in walk(program, {}).entry_points["second"].nodes]
    assert names == ["right", "tower_0", "tower_0", "tower_2"]


def test_an_entry_point_counts_each_weight_once_and_adds_none(program_of):
    trace = walk(program_of(TOWERS), {})
    again = trace.entry_points["again"]
    assert again.outputs["output"][0].shape == (None, 7, 3)
    assert (again.total("params").known, again.total("macs").known) == (24, 3 * 63)
    assert trace.total("params").known == 15 + 24 + 4
    diagram = draw(trace, "mermaid")
    assert '["entry point embed"]' in diagram and '["entry point again"]' in diagram


def test_a_guard_can_call_a_function_of_the_spec(program_of):
    program = program_of("""
params: {width: 8}
functions:
  is_wide: {params: {n: int}, value: n > 4}
inputs: {x: [4]}
layers:
  - {Dense: 4, name: gate, as: gate}
  - {op: x}
  - if: is_wide(width)
    then: [{op: _ * gate}]
""")
    counts = [walk(program, {"width": n}).total("params").known for n in (2, 8)]
    assert counts == [0, 20]


def test_an_unread_result_needs_a_check_only_if_layers_go_with_it(program_of):
    spec = """
params: {p: true}
inputs: {x: [4]}
blocks:
  Two:
    outputs: [y, extra]
    layers:
      - {Dense: 4, as: y}
      - {STEP, as: extra}
layers:
  - {Two: , as: [a, b]}
  - op: a + b if p else a
"""
    for step, may_leave in [("op: y * 2", False), ("Dense: 4", True)]:
        program = program_of(spec.replace("STEP", step))
        assert program.may_leave_layers_unread is may_leave
