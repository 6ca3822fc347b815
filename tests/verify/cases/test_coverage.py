import pytest

from codegen.findings import has_errors
from codegen.program.interpret.walk import walk
from codegen.program.nodes import For, If, all_steps
from codegen.verify.cases.coverage import parameter_cases

SPEC = """
types:
  Stage: {{width: int, gated: false}}
params: {params}
inputs: {{x: [8]}}
blocks:
  Unit:
    params: {{units: int}}
    layers:
      - if: inputs.shape[-1] != units
        then: [{{Dense: =units}}]
layers: [{{Dense: 8}}, {steps}]
"""


def when(condition, steps="ReLU"):
    return f'{{if: "{condition}", then: [{steps}]}}'


@pytest.mark.parametrize(
    ("params", "steps", "count"),
    [
        ("{a: false, b: true, c: false}", f"{when('a')}, {when('b')}, {when('c')}", 2),
        ("{a: false, b: false, c: 0}", when("a and b and c > 40"), 2),
        ("{a: false, b: false}", when("a", when("b")), 3),
        (
            "{rate: {default: 0.0, ge: 0, lt: 1}}",
            when("rate > 0", "{Dropout: =rate}"),
            2,
        ),
        (
            "{n: {type: int | None, default: null}}",
            when("n is not None", "{Dense: =n}"),
            2,
        ),
        (
            "{act: {type: str | None, default: null}}",
            when("act", "{Activation: =act}"),
            2,
        ),
        ("{norm: batch}", when("norm == 'layer'"), 2),
        (
            "{norm: {choices: [a, b, c], default: a}}",
            f"""{when("norm == 'b'")}, {when("norm == 'c'")}""",
            3,
        ),
        ("{depth: 1}", "{repeat: =depth, do: [ReLU]}", 2),
        (
            "{sizes: {type: 'list[int]', default: []}}",
            "{for: n in sizes, do: [{Dense: =n}]}",
            2,
        ),
        ("{width: 8}", "{Unit: =width}", 2),
        ("{width: 100}", "{Unit: =width}", 2),
        (
            "{head: {type: Stage | None, default: null}}",
            when("head", when("head.gated", "{Dense: =head.width}")),
            3,
        ),
        (
            "{stages: {type: 'list[Stage]', default: [{width: 4}]}}",
            f"{{for: stage in stages, do: [{when('stage.gated')}]}}",
            2,
        ),
    ],
)
def test_few_valid_cases_take_every_branch(program_of, params, steps, count):
    program = program_of(SPEC.format(params=params, steps=steps))
    cases, _, missed, _ = parameter_cases(program)
    traces = [walk(program, case) for case in cases]
    assert (cases[0], len(cases), missed) == ({}, count, [])
    assert not any(has_errors(trace.findings) for trace in traces)
    for block in [program.model, *program.blocks]:
        for step in all_steps(block.steps):
            if isinstance(step, If):
                assert {way for t in traces for way in t.branches.get(step, ())} == {
                    True,
                    False,
                }
            elif isinstance(step, For):
                assert max(trace.rounds.get(step, 0) for trace in traces) > 1


def test_the_base_is_kept_in_every_case(program_of):
    program = program_of(SPEC.format(params="{a: false, n: 1}", steps=when("a")))
    assert parameter_cases(program, {"n": 7}).cases == [{"n": 7}, {"n": 7, "a": True}]


FLAGS = ", ".join(f"p{i}: false" for i in range(30))
EVERY_FLAG = ", ".join(f"p{i}" for i in range(30))
ALTERNATE = " and ".join(f"p{i} != p{i + 1}" for i in range(29))


@pytest.mark.parametrize(
    ("params", "steps"),
    [
        (FLAGS.replace("p23: false", "p23: true"), when("p16 and not p23")),
        (FLAGS, when(EVERY_FLAG.replace(",", " and"))),
        (FLAGS, when(f"sum([{EVERY_FLAG}]) == 17")),
        (FLAGS, when(ALTERNATE)),
        (FLAGS, when("p1 and p2", when("p3 and p4", when("p5 and p6 and not p7")))),
        (
            FLAGS,
            f"{{let: {{on: =p3 and p9 and p12 and p20 and p27 and p28}}}}, {when('on')}",
        ),
        (
            FLAGS,
            "{let: {on: false}}, "
            + when("p3 and p9 and p12 and p20 and p27", "{let: {on: true}}")
            + f", {when('on')}",
        ),
        (FLAGS, "{Unit: '=4 if p2 and p11 and p19 and p25 else 8'}"),
        (f"flags: [{'false, ' * 29}false]", when("flags[16] and flags[7]")),
        (
            f"flags: [{'false, ' * 29}false]",
            when("len(flags) == 30 and sum(flags) == 30"),
        ),
        ("n: 1", when("3 * n + 1 == 3703")),
        ("n: 1, m: 1", when("n + m == 1000 and n > 2 * m > 500")),
        ("n: 1", when("n % 7 == 3 and n > 100")),
        ("n: {default: 8, multiple_of: 8}", when("300 < n < 310")),
        ("rate: 0.1", when("0.31 < rate < 0.32")),
        ("sizes: [4]", when("len(sizes) == 12")),
        ("words: [a]", when("'z' in words and 'a' in words")),
        ("depth: 2", f"{{for: i in range(depth), do: [{when('i == 40')}]}}"),
        (
            "depth: 2",
            "{let: {n: 0}}, {repeat: =depth, do: [{let: {n: =n + 3}}]}, "
            + when("n == 27"),
        ),
        # Each builds only with a second change, and then a third.
        ("a: false, n: 3", when("a", "{Reshape: [=n, 4]}")),
        ("a: false, n: 3, m: 3", when("a", "{Reshape: [=n, 4]}, {Reshape: [=m, 2]}")),
        ("width: 8", when("width > 300000", "{Dense: =width}")),
    ],
    ids=lambda text: text[-40:],
)
def test_conditions_are_solved(program_of, params, steps):
    program = program_of(SPEC.format(params=f"{{{params}}}", steps=steps))
    cases, _, missed, _ = parameter_cases(program)
    traces = [walk(program, case) for case in cases]
    assert not missed and not any(has_errors(trace.findings) for trace in traces)
    conditions = {step for trace in traces for step in trace.branches}
    assert conditions
    for step in conditions:
        assert {way for t in traces for way in t.branches.get(step, ())} == {
            True,
            False,
        }


@pytest.mark.parametrize(
    ("params", "steps"),
    [
        ("{n: {default: 2, ge: 1}}", when("n < 1", when("n"))),
        ("{n: 4}", when("n > 5 and n < 3")),
        ("{n: {default: 1, le: 1}}", "{repeat: =n, do: [ReLU]}"),
        ("{n: 4}", "{Unit: 8}, {Dense: =n}"),
        # The model raises before it gets there.
        ("{n: 4}", "{Dense: =n}, " + when("n < 1")),
    ],
)
def test_a_branch_that_the_model_cannot_reach_is_left_out(program_of, params, steps):
    coverage = parameter_cases(program_of(SPEC.format(params=params, steps=steps)))
    assert (coverage.cases, coverage.missed) == ([{}], [])


@pytest.mark.parametrize(
    ("params", "steps", "values", "cause"),
    [
        ("{a: false}", when("a", "{Reshape: [3]}"), {"a": True}, "Reshape"),
        (
            "{a: false, b: false, n: 3}",
            "{Dense: =n}, "
            + when("a", when("b", "{Conv2D: {filters: 1, kernel_size: 1}}")),
            {"a": True, "b": True},
            "Conv2D needs an input with 4 axes",
        ),
        (
            "{a: true}",
            when("a", "{Reshape: [4, 2]}") + ", GlobalMaxPooling1D",
            {"a": False},
            "GlobalMaxPooling1D needs an input with 3 axes",
        ),
        (
            "{n: 1}",
            "{Reshape: [4, 2]}, {repeat: =n, do: [GlobalMaxPooling1D]}",
            {"n": 2},
            "GlobalMaxPooling1D needs an input with 3 axes",
        ),
    ],
)
def test_a_branch_that_cannot_be_built_has_its_cause(
    program_of, params, steps, values, cause
):
    [missed] = parameter_cases(
        program_of(SPEC.format(params=params, steps=steps))
    ).missed
    assert missed.params == values
    assert cause in missed.error.message


def test_a_branch_that_is_too_large_to_run_is_missed(program_of):
    steps = when("n > 20000", "{Dense: =n}, {Dense: =n}")
    [missed] = parameter_cases(
        program_of(SPEC.format(params="{n: 4}", steps=steps))
    ).missed
    assert (missed.params, missed.error) == ({"n": 20001}, None)


@pytest.mark.parametrize(
    ("params", "steps", "edges"),
    [
        ("{n: 3}", "{repeat: =n - 1, do: [ReLU]}", [{"n": 1}]),
        ("{n: {default: 3, ge: 1}}", "{repeat: =n, do: [ReLU]}", []),
        (
            "{sizes: [4, 4], act: {type: str | None, default: relu}}",
            "{for: n in sizes, do: [{Dense: =n}]}, {Dense: {units: 2, activation: =act}}",
            [{"sizes": [], "act": None}],
        ),
        # The outer loop's edge would hide the inner one's.
        (
            "{n: 2, m: 2}",
            "{repeat: =n, do: [{repeat: =m, do: [ReLU]}]}",
            [{"n": 0}, {"m": 0}],
        ),
        # One that raises would hide any other.
        (
            "{a: [4], b: [4]}",
            "{Dense: '=a[0]'}, {Dense: '=b[0]'}",
            [{"a": []}, {"b": []}],
        ),
    ],
)
def test_the_edges_that_types_and_bounds_allow(program_of, params, steps, edges):
    program = program_of(SPEC.format(params=params, steps=steps))
    assert parameter_cases(program).edges == edges


def test_an_inputs_shape_is_never_emptied(program_of):
    spec = "{params: {shape: [4, 2]}, inputs: {x: =shape}, layers: [ReLU]}"
    assert parameter_cases(program_of(spec)).edges == []
