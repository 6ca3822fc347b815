import ast

import pytest

from codegen.findings import FindingsError
from codegen.program.nodes import Call, If, all_steps
from tests.support import compiled

HEAD = "params: {a: false, b: false, n: 2}\ninputs: {x: [2]}\nlayers:\n"
SIDE = "- {Dense: 2, name: side, from: x, as: s}\n- {Dense: 2, from: x}\n"
READ = "[{op: _ + s}]"


def guard_of_side(steps, folder):
    """Return the conditions right around the step called `side`."""
    program = compiled(HEAD + steps, folder)
    return [
        ast.unparse(step.condition.tree)
        for step in all_steps(program.model.steps)
        if isinstance(step, If)
        and any(isinstance(each, Call) and each.name == "side" for each in step.then)
    ]


@pytest.mark.parametrize(
    ("steps", "guard"),
    [
        (f"- {{if: a, then: {READ}}}", ["a"]),
        (f"- {{if: a, then: [ReLU], else: {READ}}}", ["not a"]),
        (f"- {{if: a, then: {READ}, else: {READ}}}", []),
        (f"- {{if: a, then: [{{if: b, then: {READ}}}]}}", ["a and b"]),
        (f"- {{if: a, then: {READ}}}\n- {{if: b, then: {READ}}}", ["a or b"]),
        (f"- {{if: a, then: {READ}}}\n- op: _ + s", []),
        (f"- {{repeat: =n, do: [{{if: a, then: {READ}}}]}}", ["a"]),
        (f"- {{for: i in range(n), do: [{{if: i == 1, then: {READ}}}]}}", []),
        (f"- let: {{a: true}}\n- {{if: a, then: {READ}}}", []),
    ],
)
def test_a_step_runs_when_something_reads_it(tmp_path, steps, guard):
    assert guard_of_side(SIDE + steps, tmp_path) == guard


def test_a_step_under_its_readers_condition_gets_no_second_one(tmp_path):
    steps = (
        "- {if: a, then: [{Dense: 2, name: side, as: s}]}\n"
        f"- {{Dense: 2, from: x}}\n- {{if: a, then: {READ}}}"
    )
    assert guard_of_side(steps, tmp_path) == ["a"]


def test_a_layer_that_no_guard_can_save_is_an_error(tmp_path):
    steps = f"{SIDE}- {{if: '_.shape[-1] > 2', then: {READ}}}"
    with pytest.raises(FindingsError, match=r":4:.*nothing reads this step's result"):
        compiled(HEAD + steps, tmp_path)
