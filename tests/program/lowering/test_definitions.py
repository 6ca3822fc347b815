"""Aliases, functions and the steps that `use` finds by an expression."""

import ast
import math

import pytest

from codegen.program.interpret.walk import walk
from codegen.program.nodes import Use, all_steps

X = "inputs: {x: [4]}\n"
FUNCTIONS = """
types:
  Size: int | tuple[int, int]
  Stage: {width: int}
functions:
  area: {params: {size: Size}, value: prod(pair(size))}
  pair:
    params: {size: Size}
    value: (size, size) if isinstance(size, int) else size
  divisible:
    params: {width: float, by: 8}
    value: max(by, int(width + by / 2) // by * by)
  widths: {params: {stage: Stage}, value: [stage.width, stage.width * 2]}
  unused: {value: 1}
params:
  size: {type: Size, default: [2, 5]}
  stage: {type: Stage, default: {width: 3}}
  table: {default: {b: 2, a: 7}}
  turn: =2 * pi
"""


def units(program, params=None):
    nodes = walk(program, params or {}).nodes
    return [node.arguments["units"] for node in nodes if node.type == "Dense"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("area(size)", 10),
        ("area(3)", 9),
        ("divisible(20)", 24),
        ("divisible(by=5, width=12)", 10),
        ("sum(widths(stage))", 9),
        ("table.get('a') + table.get('c', 1)", 8),
        ("[n for key, n in sorted(table.items())][0]", 7),
        ("int(turn * 100)", int(200 * math.pi)),
        ("min(inf, 6)", 6),
        ("[pi for pi in [5]][0]", 5),
        ("round(log(81, 3)) + int(all([]))", 5),
    ],
)
def test_a_value_is_the_one_that_python_gives(program_of, expression, expected):
    program = program_of(f'{FUNCTIONS}{X}layers: [Dense: "={expression}"]')
    assert units(program) == [expected]


def test_only_functions_in_use_are_kept_each_after_those_it_calls(program_of):
    program = program_of(f"{FUNCTIONS}{X}layers: [Dense: =area(size)]")
    assert [function.name for function in program.functions] == ["pair", "area"]
    assert units(program, {"size": 4}) == [16]


def test_a_parameter_may_be_named_like_a_constant(program_of):
    assert units(program_of(X + "params: {pi: 3}\nlayers: [Dense: =pi]")) == [3]


def test_aliases_are_written_out_without_repeats(program_of):
    types = "types: {A: int | None, B: 'list[A] | A'}\n"
    params = "params: {n: {type: B | None, default: 1}}\n"
    [parameter] = program_of(types + params + X + "layers: [ReLU]").model.parameters
    assert ast.unparse(parameter.annotation) == "list[int | None] | int | None"


def test_aliases_that_double_are_refused(compile_text):
    types = "".join(f"  T{i + 1}: tuple[T{i}, T{i}]\n" for i in range(30))
    [finding] = compile_text(f"types:\n  T0: int\n{types}").findings
    assert "over 500 characters" in finding.message


def test_functions_that_double_are_refused(compile_text):
    calls = "".join(f"  f{i + 1}: {{value: f{i}() + f{i}()}}\n" for i in range(23))
    spec = f"functions:\n  f0: {{value: 1}}\n{calls}{X}layers: [Dense: =f23()]"
    [finding] = compile_text(spec).findings
    assert "1,500,000 operations" in finding.message
    assert len(finding.message) < 200


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ('=f"block_{1}"', [3]),
        ("block_1", [3]),
        ('=f"stage{0}_conv"', [4]),
        ("stage1_conv", [4]),
        ('=f"head_{side}"', [5, 6]),
        ('="head_left" if side else "head_right"', [2, 5, 6]),
    ],
)
def test_use_finds_the_step_by_the_form_of_its_name(program_of, name, lines):
    program = program_of(f"""layers:
        - {{Dense: 4, name: block_norm}}
        - {{repeat: 2, do: [{{Dense: 4, name: block}}]}}
        - {{for: i in range(2), do: [{{Dense: 4, name: '=f"stage{{i}}_conv"'}}]}}
        - {{Dense: 4, name: head_left}}
        - {{Dense: 4, name: head_right}}
        - use: {name}\n{X}params: {{side: left}}""")
    uses = [step for step in all_steps(program.model.steps) if isinstance(step, Use)]
    assert [use.origin.place.line for use in uses] == lines


def test_use_finds_the_step_whose_name_is_the_same_expression(program_of):
    program = program_of(
        f"""layers:
        - {{Dense: 4, name: first}}
        - {{for: key in keys, do: [{{Dense: 4, name: =key}}]}}
        - {{for: key in reversed(keys), do: [use: =key]}}\n{X}params: {{keys: [a, b]}}"""
    )
    [use] = [step for step in all_steps(program.model.steps) if isinstance(step, Use)]
    assert use.origin.place.line == 3
