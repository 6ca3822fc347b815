import pytest

from codegen.findings import FindingsError
from codegen.program.overrides import parse_overrides

SPEC = """
types:
  Stage: {filters: {type: int, ge: 1}, depth: 2}
params:
  stages: {type: "list[Stage]", default: [{filters: 16}, {filters: 32, depth: 3}]}
  head: {type: Stage | None, default: null}
  kernel: {type: "tuple[int, int]", default: [3, 3]}
  classes: {type: int | None, default: 10}
  title: net
  rate: 0.5
inputs: {x: [8]}
layers: [ReLU]
"""
SECOND = {"filters": 32, "depth": 3}


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        ([], {}),
        (["stages.0.filters=8"], {"stages": [{"filters": 8}, SECOND]}),
        (
            ["stages[0].depth = 1", "stages.0.filters=8"],
            {"stages": [{"filters": 8, "depth": 1}, SECOND]},
        ),
        (
            ["stages=[{filters: 1}]", "stages.1.filters=2", "stages.-1.depth=5"],
            {"stages": [{"filters": 1}, {"filters": 2, "depth": 5}]},
        ),
        (["head.filters=4"], {"head": {"filters": 4}}),
        (["kernel.1=5"], {"kernel": (3, 5)}),
        (["classes=null"], {"classes": None}),
        (["classes=None"], {"classes": None}),
        (["title=12"], {"title": "12"}),
        (["title=a=b: c"], {"title": "a=b: c"}),
        (["rate=1"], {"rate": 1.0}),
        (["rate=1e-4"], {"rate": 0.0001}),
    ],
)
def test_overrides(program_of, texts, expected):
    assert repr(parse_overrides(program_of(SPEC), texts)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "message", "help"),
    [
        ("rate", "expected NAME=VALUE", "for example"),
        (
            "stage.0.filters=8",
            "there is no parameter `stage`",
            "did you mean `stages`?",
        ),
        (
            "stages.0.filter=8",
            "`stages.0` has no field `filter`",
            "did you mean `filters`?",
        ),
        (
            "stages.5.filters=8",
            "`stages` has no item `5`; its length is 2",
            "they count from 0",
        ),
        (
            "stages.filters=8",
            "`stages` has no item `filters`; its length is 2",
            "they count from 0",
        ),
        ("stages.0.filters=0", "`stages.0.filters` must be at least 1, got 0", ""),
        ("head.depth=1", "`head` needs `filters`", ""),
        ("rate.x=1", "`rate` is 0.5, which has no part `x`", ""),
        ("rate=high", "`rate` must be `float`, got 'high'", ""),
        ("classes=true", "`classes` must be `int | None`, got true", ""),
    ],
)
def test_a_wrong_override_says_why(program_of, text, message, help):
    with pytest.raises(FindingsError) as raised:
        parse_overrides(program_of(SPEC), [text])
    [finding] = raised.value.findings
    assert finding.message == f"--set `{text}`: {message}"
    assert (finding.help or "").startswith(help)
