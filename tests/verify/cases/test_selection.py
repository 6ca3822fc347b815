import pytest

from codegen.program.compiler import compile_spec
from codegen.verify.cases.selection import choose_cases
from tests.support import compiled

SPEC = """\
params:
  units: 8
  head: true
  words: [red, blue]
  padding: {choices: [same, valid], default: same}
  weights: {type: str | None, default: null}
inputs: {x: [6, 2]}
layers:
  - Conv1D: {filters: =units + len(words), kernel_size: 3, padding: =padding}
  - {if: head, then: [{Dense: 2}]}
  - {if: units < 0, then: [ReLU]}
"""
MOVED = {"units": 4, "words": ["red2", "blue"], "padding": "valid"}


def cases(tmp_path, base, **options):
    (tmp_path / "net.yaml").write_text(
        SPEC.replace("8", "{default: 8, ge: 1}"), "utf-8"
    )
    found, missed = choose_cases(
        compile_spec(tmp_path / "net.yaml").program, base, **options
    )
    assert not missed
    return [case.params for case in found if case.kind != "edge"]


def test_one_case_takes_the_other_branch_and_moves_the_rest(tmp_path):
    assert cases(tmp_path, {}) == [{}, {"head": False, **MOVED}]
    assert cases(tmp_path, {}, merge=False) == [{}, {"head": False}, MOVED]


def test_what_the_user_set_is_not_moved(tmp_path):
    assert [case["units"] for case in cases(tmp_path, {"units": 5})] == [5, 5]


BLOCK = "blocks: {Pick: {params: {i: int}, layers: [Dense: '=[2, 3][i]']}}"


@pytest.mark.parametrize(
    ("parameter", "rest", "others"),
    [
        ("false", "layers: [Dense: 2]\ncompile: {loss: \"='mae' if k else 'mse'\"}", [True]),
        ("{choices: [mse, mae, huber], default: mse}", "layers: [Dense: 2]\ncompile: {loss: =k}", ["mae", "huber"]),
        ("{choices: [mse, typo], default: mse}", "layers: [Dense: 2]\ncompile: {loss: =k}", ["typo"]),
        ("1", "layers: [Dense: '=[2, 3, 4][k]']", [0, 2]),
        ("{default: 1, ge: 1}", "layers: [Dense: '=sum([2, 3, 4][:k])']", [2, 3]),
        ("a", """layers: [Dense: '={"a": 2, "b": 3}[k]']""", ["b"]),
        ("0", "layers: [let: {sizes: [2, 3], i: =k}, Dense: '=sizes[i]']", [1]),
        ("1", "layers: [{Dense: 3, as: h}, Dense: 3, op: '[h, _][k]']", [0]),
        ("0", f"{BLOCK}\nlayers: [Pick: =k]", [1]),
        ("0", f"layers: [Dense: '={[*range(1, 10)]}[k]']", []),
        ("0", "layers: [Dense: '=[2, 10**7][k]']", []),
    ],
)  # fmt: skip
def test_each_value_that_chooses_is_tried(tmp_path, parameter, rest, others):
    spec = f"params: {{k: {parameter}}}\ninputs: {{x: [3]}}\n{rest}"
    found, _ = choose_cases(compiled(spec, tmp_path), {})
    assert [case.params["k"] for case in found if case.kind == "branch"] == others


def kinds(tmp_path, spec):
    found, missed = choose_cases(compiled(f"inputs: {{x: [3]}}\n{spec}", tmp_path), {})
    assert not missed
    return [(case.kind, case.params) for case in found[1:]]


@pytest.mark.parametrize(
    "rest",
    [
        "layers: [Dense: 2]\nentry_points: {e: {layers: [use: dense, {if: k == 7, then: [ReLU]}]}}",
        "blocks: {B: {params: {k: int}, layers: [{if: training and k == 7, then: [op: _ * 2]}]}}\nlayers: [B: =k]",
        "blocks: {B: {params: {k: int}, inputs: [x], optional: [y], layers: [Dense: 3, {if: y is not None and k == 7, then: [op: _ + y]}]}}\n"
        "layers: [{B: =k, name: b}]\nentry_points: {e: {layers: [{use: b, from: [x, x]}]}}",
        "functions: {twice: {params: {n: int}, value: 2 * n}}\nlayers: [Dense: 2, {if: twice(k) == 14, then: [ReLU]}]",
    ],
    ids=["entry point", "training", "optional input", "function"],
)  # fmt: skip
def test_a_branch_is_found_behind_each_construct(tmp_path, rest):
    assert kinds(tmp_path, f"params: {{k: 2}}\n{rest}") == [("branch", {"k": 7})]


def test_values_that_an_assert_refuses_are_not_compared(tmp_path):
    spec = """\
params: {big: false, sizes: [2]}
layers:
  - assert: len(sizes) > 0 and not big
  - {if: big, then: [ReLU]}
  - {for: size in sizes, do: [Dense: =size]}
"""
    found = kinds(tmp_path, spec)
    assert [kind for kind, _ in found] == ["branch", "refused"]
    assert len(found[0][1]["sizes"]) > 1


def test_only_the_main_case_has_every_layer_of_a_deep_model(tmp_path):
    spec = """\
params: {depth: 100, head: true}
layers:
  - {repeat: =depth, do: [Dense: 3]}
  - {if: head, then: [ReLU]}
"""
    assert kinds(tmp_path, spec)[0] == (
        "branch",
        {"head": False, "depth": 2},
    )
