"""For any parameters that their class accepts, the styles agree or raise one error."""

import pytest

from codegen.program.nodes import Check, all_steps
from tests.support import compiled, generated

HEAD = """
types:
  Stage: {units: 2, depth: 1}
params:
  p: true
  n: 2
  sure: {default: 2, ge: 1}
  widths: [2, 3]
  filled: {default: [2], min_length: 1}
  rate: {type: float | None, default: 0.5}
  kind: {choices: [a, b], default: a}
  table: {type: "dict[str, int]", default: {a: 2}}
  stages: {type: "list[Stage]", default: [{}], min_length: 1}
inputs: {x: [2]}
blocks:
  Stack:
    params: {depth: int}
    layers: [{repeat: =depth, do: [{Dense: 2, as: h}]}]
    outputs: [h]
  Late: {params: {depth: int}, layers: [Dense: "=_.shape[-1] // depth"]}
  Outer: {params: {depth: int}, layers: [Late: =depth]}
layers:
"""
H = "[{Dense: 2, as: h}]"
COLLECT = "- {repeat: =n, do: [{Dense: 2, append: outs}]}\n"


def checks_of(steps, folder):
    program = compiled(HEAD + steps, folder)
    steps = (s for b in [*program.blocks, program.model] for s in all_steps(b.steps))
    return [step.message for step in steps if isinstance(step, Check)]


@pytest.mark.parametrize(
    ("steps", "params", "message"),
    [
        (f"- {{repeat: =n, do: {H}}}\n- op: h", {"n": 0}, "no step has assigned `h` when `n <= 0`"),
        (f"- {{for: w in widths, do: {H}}}\noutputs: [h]", {"widths": []}, "no step has assigned `h` when `not widths`"),
        (f"- {{if: p, then: {H}}}\n- op: h", {"p": False}, "no step has assigned `h` when `not p`"),
        (f"- {{for: i in range(n), do: [{{if: i == 1, then: {H}}}]}}\n- op: h", {"n": 1}, "no step has assigned `h` with these parameters"),
        ("- {for: w in widths, do: [ReLU]}\n- Dense: =w", {"widths": []}, "no step has assigned `w` when `not widths`"),
        ("- {if: p, then: [{Dense: 2, name: d}]}\n- use: d", {"p": False}, "no step has made the layer `d` when `not p`"),
        ("- Stack: =n", {"n": 0}, "no step has assigned `h` when `depth <= 0`"),
        ("- {for: s in stages, do: [Stack: =s.depth]}", {"stages": [{"depth": 0}]}, "no step has assigned `h` when `depth <= 0`"),
        (COLLECT + "- {Concatenate: , from: outs}", {"n": 0}, "`outs` is empty when `n <= 0`"),
        (COLLECT + "- op: sum(outs) / 2", {"n": 0}, "`outs` is empty when `n <= 0`"),
        (COLLECT + "- op: outs[-1]", {"n": 0}, "`outs` is empty when `n <= 0`"),
        (COLLECT + "- op: _ + outs[1]", {"n": 1}, "`outs` needs at least 2 items"),
        ("- Dense: =widths[0]", {"widths": []}, "`widths` must not be empty"),
        ("- Dense: =max(widths)", {"widths": []}, "`widths` must not be empty"),
        ("- {for: i in range(n), do: [Dense: '=widths[i]']}", {"n": 3}, "`widths` has no item `i`"),
        ("- Dense: =table[kind]", {"kind": "b"}, "`table` has no item `kind`"),
        ("- Outer: =n", {"n": 0}, "cannot divide by `depth`, which is 0"),
        ("- Dense: =8 // n", {"n": 0}, "cannot divide by `n`, which is 0"),
        ("- {if: rate > 0, then: [ReLU]}", {"rate": None}, "`rate` must not be None"),
        ("- Stack: =2 if p else None", {"p": False}, "`2 if p else None` must not be None"),
        ("- Dropout: =rate", {"rate": None}, "`rate` must not be None"),
        ("- op: _ * rate", {"rate": None}, "`rate` must not be None"),
    ],
)  # fmt: skip
def test_every_style_raises_the_same_error(tmp_path, steps, params, message):
    with generated(HEAD + steps, tmp_path) as package:
        for style in (package.functional, package.subclass):
            assert style.build_model().built
            with pytest.raises(ValueError) as raised:
                style.build_model(params)
            assert str(raised.value) == message


@pytest.mark.parametrize(
    "steps",
    [
        f"- {{repeat: 2, do: {H}}}\n- op: h",
        f"- {{repeat: =sure, do: {H}}}\n- op: h",
        f"- {{for: w in filled, do: {H}}}\n- op: h",
        f"- {{if: p, then: {H}}}\n- {{if: p, then: [op: h]}}",
        f"- {{if: kind == 'a', then: {H}}}\n- {{elif: kind == 'b', then: {H}}}\n- op: h",
        f"- {{repeat: =n, do: {H}}}\n- {{if: n >= 1, then: [op: h]}}",
        "- for: i in range(n)\n  do: [{if: i > 0, then: [op: _ + h]}, {ReLU: , as: h}]",
        "- Stack: =sure + 1",
        "- {if: n > 0, then: [Stack: =n]}",
        COLLECT + "- op: _ + sum(outs)",
        COLLECT + "- {repeat: =n, do: ['op': '_ + outs[-1]']}",
        COLLECT + "- {Concatenate: , from: '[x, *outs]'}",
        "- Dense: =filled[0] + stages[-1].units + 8 // sure",
        "- {for: i in range(len(widths)), do: [Dense: '=widths[i]']}",
        "- Dense: '=widths[0] if widths else 2'",
        "- {if: rate is not None and rate > 0, then: [Dropout: =rate]}",
        "- Dropout: =rate or 0.0",
    ],
)
def test_a_spec_that_cannot_fail_has_no_check(tmp_path, steps):
    assert checks_of(steps, tmp_path) == []


def test_every_style_refuses_names_that_clash(tmp_path):
    steps = """- {for: i in range(n), do: [{Dense: 2, name: '=f"d{i % 2}"'}]}"""
    styles = ["functional", "subclass", "sequential"]
    with generated(HEAD + steps, tmp_path, styles) as package:
        for style in styles:
            with pytest.raises(ValueError, match="d0"):
                getattr(package, style).build_model({"n": 3})


def test_a_check_is_made_once(tmp_path):
    steps = "- Dense: =8 // n\n- {if: p, then: [Dense: =4 // n]}"
    assert checks_of(steps, tmp_path) == ["cannot divide by `n`, which is 0"]
