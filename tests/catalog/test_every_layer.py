"""Every usable layer can be named in a spec, and gives a pair that verifies.

The cases are in cases.yaml. A group of them makes one model, with an output for each.
"""

import json
import re
from pathlib import Path

import keras
import pytest
import yaml

from codegen.api import generate
from codegen.catalog import lookup
from codegen.program.compiler import compile_spec
from codegen.program.interpret.walk import walk
from codegen.verify.package import verify_package
from codegen.verify.package_loader import loaded_package
from tests.catalog import oracle
from tests.catalog.rules.test_layers import USABLE

GROUPS = yaml.safe_load(Path(__file__).with_name("cases.yaml").read_text("utf-8"))
INPUTS = GROUPS.pop("inputs")
CASES = {
    next(iter(step)): {**step, "from": step.get("from", group)}
    for group, steps in GROUPS.items()
    for step in steps
}


def layers_of(group):
    return [next(iter(step)) for step in GROUPS[group]]


def spec_for(layers):
    steps = []
    for layer in layers:
        name = layer.lower()
        # A cell gives its new state as well, and only its output is returned.
        labels = [name, "state"] if "as" in CASES[layer] else name
        steps.append({**CASES[layer], "name": name, "as": labels})
    read = re.findall(r"\w+", json.dumps([step["from"] for step in steps]))
    return {
        "inputs": {label: form for label, form in INPUTS.items() if label in read},
        "layers": steps,
        "outputs": [layer.lower() for layer in layers],
    }


def check_pair(layers, folder, level):
    path = folder / "case.json"
    path.write_text(json.dumps(spec_for(layers)), encoding="utf-8")
    generated = generate(path, folder, cache=False)
    assert generated.ok, generated.findings

    trace = walk(compile_spec(path).program, {})
    nodes = [node for node in trace.nodes if node.role == "layer"]
    assert [node.type for node in nodes] == layers
    with loaded_package(folder / "case") as package:
        model = package.functional.build_model()
    for node in nodes:
        layer = model.get_layer(node.name)
        output = layer.output[0] if "as" in CASES[node.type] else layer.output
        ours, cost = node.outputs[0], node.cost
        assert (ours.shape, ours.dtype) == (output.shape, output.dtype), node.type
        counts = cost.params, cost.trainable_params, cost.weight_bytes
        assert counts == oracle.weight_counts(layer), node.type
        assert cost.macs is not None, node.type

    outcome = verify_package(folder / "case", level=level)
    assert outcome.status == "equivalent", outcome.findings
    assert outcome.params == trace.total("params").known


def test_each_usable_layer_has_a_case():
    assert sorted(name for group in GROUPS for name in layers_of(group)) == USABLE


def test_a_layer_that_only_one_backend_runs_says_so():
    limited = {s.name: s.backends for s in lookup.signatures("layer") if s.backends}
    assert limited == dict.fromkeys(layers_of("tensorflow_only"), ("tensorflow",))


@pytest.mark.parametrize("group", GROUPS)
def test_group_verifies(group, tmp_path):
    check_pair(layers_of(group), tmp_path, "light")


@pytest.mark.sweep
@pytest.mark.parametrize("layer", CASES)
def test_layer_verifies_alone_with_training_and_saving(layer, tmp_path):
    backends = lookup.find("layer", layer).backends
    if backends and keras.backend.backend() not in backends:
        pytest.skip(f"{layer} runs on {backends[0]} only")
    check_pair([layer], tmp_path, "full")
