from codegen.program.compiler import compile_spec
from codegen.verify.cases.selection import choose_cases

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
