"""`summary --measure`, through its own processes. The manual runs it on a model that fits."""

import json

import pytest

from codegen.measure import run as measuring
from tests.report.conftest import run as run

pytest.importorskip("tflite_micro", reason="it has wheels for few platforms")


def spec(*steps, budget=""):
    return f"inputs: {{x: [6, 4]}}\nlayers: [{', '.join(steps)}]\n{budget}"


def measured(run, text):
    result = run("summary", text, "--measure", "--format", "json")
    return result.exit_code, json.loads(result.output)


def test_measuring_needs_no_rule_and_judges_the_budget(run):
    budget = "budget: {target: litert-micro, flash_bytes: 1KiB, arena_bytes: 64KiB}"
    status, found = measured(run, spec("GroupNormalization: 2", budget=budget))
    assert (status, found["measured"]) == (1, True)
    assert found["min_arena_bytes"] >= found["arena_bytes"] > 1000
    assert "SQUARE" in found["operators"]
    assert [finding["message"] for finding in found["findings"]] == [
        "`net` is not all int8: a SQUARE stays in float",
        f"the model's int8 file needs {found['flash_bytes']:,} bytes, over its budget of 1,024",
    ]


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("step", "line", "said"),
    [("Activation: gelu", 2, "lacks GELU"), ("Activation: selu", 0, "'SELECT'")],
)
def test_a_model_that_cannot_run(run, step, line, said):
    status, found = measured(run, spec(step))
    [obstacle] = found["obstacles"]
    assert (status, found["arena_bytes"], obstacle["line"]) == (0, None, line)
    assert obstacle["kind"] == "unsupported" and said in obstacle["message"]


@pytest.mark.sweep
def test_a_model_that_cannot_be_converted(run):
    result = run(
        "summary", spec("{Dense: {units: 2, dtype: mixed_float16}}"), "--measure"
    )
    assert result.exit_code == 1
    assert (
        "no operator for TensorFlow's `BiasAdd`" in result.output
        and "Traceback" not in result.output
    )


def test_a_missing_library_names_the_extra(run, monkeypatch):
    monkeypatch.setattr(measuring, "_NEEDED", ("keras", "no_such_library"))
    result = run("summary", spec("Flatten"), "--measure")
    assert result.exit_code == 1
    assert (
        "not installed: no_such_library" in result.output and "[micro]" in result.output
    )
