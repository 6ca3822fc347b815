import ast

import pytest

from codegen.findings import FindingsError
from codegen.program.nodes import Call, If, all_steps
from tests.support import compiled, generated

STYLES = ("functional", "subclass")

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
        (f"- {{repeat: =n, do: [{{if: a, then: {READ}}}]}}", ["n > 0 and a"]),
        (f"- {{repeat: 2, do: [{{if: a, then: {READ}}}]}}", ["a"]),
        (f"- {{repeat: =n, do: {READ}}}", ["n > 0"]),
        (f"- {{repeat: =n * n + 1, do: {READ}}}", []),
        ("- op: _ + s if a else _", ["a"]),
        (f"- {{for: i in range(n), do: [{{if: i == 1, then: {READ}}}]}}", ["n > 0"]),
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


def test_a_guard_tests_for_none_first(tmp_path):
    spec = f"""
        params: {{n: {{type: int | None, default: 2}}}}
        inputs: {{x: [2]}}
        layers:
        - {{Dense: 2, as: s}}
        - op: x
        - {{if: n is None, then: {READ}}}
        - {{elif: n > 0, then: {READ}}}
    """
    with generated(spec, tmp_path) as package:
        for n, weights in [(None, 2), (1, 2), (0, 0)]:
            for style in STYLES:
                model = getattr(package, style).build_model({"n": n})
                assert len(model.weights) == weights


def test_a_layer_that_only_a_loop_reads_is_not_made_without_rounds(tmp_path):
    spec = f"{HEAD}{SIDE}- {{repeat: =n, do: {READ}}}"
    with generated(spec, tmp_path) as package:
        for style in STYLES:
            build = getattr(package, style).build_model
            assert [build({"n": n}).count_params() for n in (0, 1)] == [6, 12]


BLOCKS = """
blocks:
  Penalty: {layers: [{loss: ops.mean(inputs)}, {op: inputs * 2}]}
  Outer: {layers: [Penalty]}
  Decayed:
    weights: {gain: {shape: [], regularizer: l2}}
    layers: [{op: inputs * gain}]
"""


@pytest.mark.parametrize(
    ("layer", "effect"),
    [
        ("Penalty: ", "adds a loss"),
        ("Outer: ", "adds a loss"),
        ("Decayed: ", "adds a loss"),
        ("ActivityRegularization: {l1: 0.1}", "adds a loss"),
        ("ReLU: {activity_regularizer: l1}", "adds a loss"),
        ("Dense: {units: 2, kernel_regularizer: l2}", "adds a loss"),
        ("Pipeline: {layers: [{BatchNormalization: {}}]}", "updates state"),
        ("BatchNormalization: ", "updates state"),
    ],
)
def test_a_loss_or_state_is_never_dropped_silently(tmp_path, layer, effect):
    steps = f"- {{{layer}, name: side, as: s}}\n- op: x\n- {{if: a, then: {READ}}}"
    message = f"`side` {effect}, but its result is read only if `a`"
    with pytest.raises(FindingsError, match=f":4:.*{message}"):
        compiled(HEAD + steps + BLOCKS, tmp_path)
    spec = HEAD.replace("a: false", "a: true") + steps + BLOCKS
    with generated(spec, tmp_path) as package:
        for style in STYLES:
            with pytest.raises(ValueError, match=f"^{message}$"):
                getattr(package, style).build_model({"a": False})
