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
    cases, unreached = parameter_cases(program)
    traces = [walk(program, case) for case in cases]
    assert (cases[0], len(cases), unreached) == ({}, count, [])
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


@pytest.mark.parametrize(
    ("params", "steps", "what"),
    [
        (
            "{n: {default: 2, ge: 1}}",
            when("n < 1", when("n")),
            "make this condition true",
        ),
        ("{a: false}", when("a", "{Reshape: [3]}"), "make this condition true"),
        (
            "{n: {default: 1, le: 1}}",
            "{repeat: =n, do: [ReLU]}",
            "run this loop more than once",
        ),
    ],
)
def test_what_no_valid_value_reaches_is_reported(program_of, params, steps, what):
    cases, [finding] = parameter_cases(
        program_of(SPEC.format(params=params, steps=steps))
    )
    assert (cases, finding.severity) == ([{}], "warning")
    assert what in finding.message
