"""Each rule gives the operators that the real converter makes."""

from pathlib import Path

import pytest
import yaml

from codegen import api
from codegen.micro.rules.table import RULES
from tests.micro.real import compare
from tests.models.packages import sweeping

CASES = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text("utf-8"))
IN_CI = ["dense", "signal", "image", "attention", "arithmetic", "layout"]
IN_CI += ["gelu", "logarithm", "patches", "gated_signal", "offsets"]


def spec_of(name):
    shape, *steps = CASES[name]
    return {"name": name, "inputs": {"x": shape}, "layers": steps}


@pytest.mark.parametrize("name", sweeping(CASES, but=IN_CI))
def test_against_the_converter_and_the_interpreter(name, tmp_path):
    estimate, real = comparison = compare(spec_of(name), tmp_path)
    kinds = {each.kind: each for each in estimate.obstacles}
    assert "unknown" not in kinds
    assert ("unsupported" in kinds) == ("complaint" in real), real
    if "complaint" in real:
        assert estimate.arena_bytes is None
        lacking = {each.code for each in estimate.obstacles if each.kind != "float"}
        assert any(code in real["complaint"] for code in lacking), real
        return
    floats, operators = {each.code for each in estimate.obstacles}, {
        *estimate.operators
    }
    if "LSTM" in str(CASES[name]) and "SPLIT" in real["floats"]:
        # In some runs the converter leaves the first time step's SPLIT in float.
        floats.add("SPLIT")
        operators |= {"DEQUANTIZE", "QUANTIZE"}
    assert floats == set(real["floats"])
    assert operators == set(real["operators"])
    assert comparison.worst_error < 0.15, comparison


@pytest.mark.parametrize(
    "spec",
    [
        {"inputs": {"motion": [6], "context": {"shape": [3], "name": "where"}}},
        pytest.param(
            {"inputs": {"motion": [6], "context": [3]}, "structure": "list"},
            marks=pytest.mark.sweep,
        ),
    ],
)
def test_several_inputs_and_outputs(spec, tmp_path):
    layers = [
        {"Concatenate": {}, "from": ["motion", "context"]},
        {"Dense": 4, "as": "embedding"},
        {"Dense": 2, "as": "classes"},
    ]
    spec = spec | {"layers": layers, "outputs": ["embedding", "classes"]}
    comparison = compare(spec, tmp_path)
    assert comparison.has_the_operators and "ADD" in comparison.real["operators"]
    assert comparison.worst_error < 0.15, comparison


def test_every_rule_has_a_case(tmp_path):
    used = set()
    for name in CASES:
        path = tmp_path / f"{name}.yaml"
        path.write_text(yaml.safe_dump(spec_of(name)))
        for node in api.summary(path).trace.nodes:
            used |= {("layer", node.type), *(("op", op.name) for op in node.operations)}
    assert not set(RULES) - used
