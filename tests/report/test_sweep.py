import csv
import json
import os
import pty

import numpy as np
import pytest

from codegen import api
from codegen.findings import FindingsError
from tests.project.conftest import project as project

SPEC = """\
types:
  Stage: {filters: {type: int, ge: 1}}
params:
  stages: {type: "list[Stage]", default: [{filters: 4}]}
  kernel: 3
  activation: {type: "str | None", default: relu}
  note: ""
inputs: {x: [8, 2]}
layers:
  - for: stage in stages
    do:
      - Conv1D: {filters: =stage.filters, kernel_size: =kernel, activation: =activation}
budget: {params: 50}
"""


@pytest.fixture(autouse=True)
def spec(project):
    project.write("net.yaml", SPEC)


def rows(project, *words, status=0):
    result = project.cli("sweep", "net.yaml", *words, "--format", "json", status=status)
    return json.loads(result.stdout)["candidates"]


def test_a_row_per_combination_agrees_with_summary(project):
    found = rows(project, "--vary", "stages.0.filters=[2, 8]", "kernel=range(1, 4, 2)")
    assert [(r["total_params"], r["fits"]) for r in found] == [
        (6, True),
        (14, True),
        (24, True),
        (56, False),
    ]
    assert found[3]["params"] == {"kernel": 3, "stages": [{"filters": 8}]}
    assert "over its budget of 50" in found[3]["problems"][0]
    for row in found:
        assert api.summary("net.yaml", row["params"]).macs == row["macs"]


def test_an_invalid_row_shows_its_cause(project):
    output = project.cli("sweep", "net.yaml", "--vary", "kernel=[3, 9, 1.5]").stdout
    _, fine, too_wide, fraction, total = output.splitlines()
    assert fine.split() == ["3", "28", "112", "144", "yes"]
    assert "invalid: Conv1D" in too_wide and too_wide.endswith("(net.yaml:12)")
    assert "invalid: `kernel` must be `int`, got 1.5" in fraction
    assert total == "3 candidates, 1 within the limits, 2 invalid."
    [row] = rows(project, "--vary", "kernel=[9]", status=1)
    assert (row["valid"], row["fits"], row["macs"]) == (False, False, None)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("activation=[relu, null]", ["relu", None]),
        ("activation=relu,gelu", ["relu", "gelu"]),
        ("activation=['tanh', None]", ["tanh", None]),
        ("kernel=[2**n for n in range(2)]", [1, 2]),
        ("stages=[[{filters: 1}], []]", [[{"filters": 1}], []]),
    ],
)
def test_values_are_an_expression_or_a_yaml_list(project, text, values):
    name = text.partition("=")[0]
    assert [row["varied"][name] for row in rows(project, "--vary", text)] == values


def test_each_file_starts_its_own_rows(project):
    project.write("a.json", '{"kernel": 1, "activation": "tanh"}')
    project.write("b.yaml", "kernel: 2")
    project.write("c.json", '{"kernal": 2}')
    words = "--params a.json b.yaml --params c.json --set activation=gelu --vary stages.0.filters=[1,2]"
    found = rows(project, *words.split())
    assert [row["total_params"] for row in found] == [3, 6, 5, 10, None, None]
    assert [row["file"] for row in found[::2]] == ["a.json", "b.yaml", "c.json"]
    assert found[0]["params"]["activation"] == "gelu"
    assert found[4]["problems"] == ["there is no parameter `kernal` (c.json:1)"]
    output = project.cli("sweep", "--params", "a.json", "b.yaml", "net.yaml").stdout
    assert "2 candidates" in output
    result = api.sweep(
        "net.yaml", {"kernel": np.arange(1, 3)}, params=[{"stages": [{"filters": 1}]}]
    )
    assert [each.figure("total_params") for each in result.candidates] == [3, 5]


def test_sorting_puts_unknown_figures_last(project):
    vary = "--vary", "kernel=[2, 9, 1, 5]"
    for key, order in {
        "params": [1, 2, 5, 9],
        "-macs": [5, 2, 1, 9],
        "-kernel": [9, 5, 2, 1],
    }.items():
        assert [
            r["params"]["kernel"] for r in rows(project, *vary, "--sort", key)
        ] == order


def test_csv_holds_no_formula(project):
    words = "sweep", "net.yaml", "--vary", "note=['=1+1', 'a,b']", "kernel=[1, 9]"
    table = [
        *csv.DictReader(project.cli(*words, "--format", "csv").stdout.splitlines())
    ]
    assert [(row["note"], row["macs"], row["fits"]) for row in table] == [
        ('"=1+1"', "64", "true"),
        ('"=1+1"', "", "false"),
        ("a,b", "64", "true"),
        ("a,b", "", "false"),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": {"kernal": [1]}}, "there is no parameter `kernal`"),
        ({"vary": {"kernel": "3"}}, "expected a list, got 3"),
        ({"vary": {"kernel": "range(0)"}}, "the list is empty"),
        ({"vary": {"kernel": "range(n)"}}, "unknown name `n`"),
        ({"vary": {"kernel": "open('x')"}}, "open"),
        ({"vary": {"kernel": range(101), "note": ["a"] * 100}}, "10,100 combinations"),
        ({"sort": "size"}, "no column `size`"),
        ({"overrides": "kernel=a"}, "--set `kernel=a`"),
    ],
)
def test_a_wrong_request_stops_the_run(options, message):
    with pytest.raises(FindingsError, match=message):
        api.sweep("net.yaml", **options)


def test_progress_shows_on_a_terminal_only(project):
    words = "keras-codegen", "sweep", "net.yaml", "--vary", "kernel=range(1, 40)"
    assert "of 39 candidates" not in project.run(*words)
    ours, theirs = pty.openpty()
    project.run(*words, stderr=theirs)
    assert b"\r26 of 39 candidates" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_a_target_adds_its_figures_and_its_limits(project):
    vary = "--vary", "activation=[relu, gelu]"
    fine, lacking = rows(project, *vary, "--target", "litert-micro")
    summary = api.summary("net.yaml", target="litert-micro").as_json()
    for name in ("flash_bytes", "arena_bytes", "min_arena_bytes"):
        assert fine[name] == summary[name] > 0
    assert (fine["fits"], lacking["fits"]) == (True, False)
    assert "lacks GELU" in lacking["problems"][0]
    budget = f"target: litert-micro, flash_bytes: {fine['flash_bytes']}"
    project.replace("net.yaml", "params: 50", budget)
    found = rows(project, "--vary", "stages.0.filters=[4, 64]")
    assert [row["fits"] for row in found] == [True, False]


def test_a_parameter_named_file_hides_no_column(project):
    project.replace("net.yaml", "note:", "file:")
    project.write("a.json", "{}")
    words = ("--params", "a.json", "--vary", "file=[x]", "--format", "csv")
    heading, row = project.cli("sweep", "net.yaml", *words).stdout.splitlines()
    assert heading.startswith("--params,file,") and row.startswith("a.json,x,")


def test_a_row_shows_the_list_that_its_varied_item_went_into(project):
    found = rows(
        project, "--vary", "stages.0.filters=[2]", "stages=[[{filters: 5}], []]"
    )
    used = {"stages.0.filters": 2, "stages": [{"filters": 2}]}
    assert [row["varied"] for row in found] == [used, used]
