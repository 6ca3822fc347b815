import json
import subprocess
import sys
from pathlib import Path

from codegen import api
from tests.report.samples import NET, ODD

TABLE = """\
Model: "net"
Layer (type)                                        Output shape  Params   MACs  Connected to
=========================================================================================================================================
left (InputLayer)                                   (None, 8)          0      0
right (InputLayer)                                  (None, 8)          0      0
encoder (Encoder)                                   (None, 16)     [208]  [128]
  encoder_dense (Dense)                             (None, 16)       144    128  left
  encoder_batch_normalization (BatchNormalization)  (None, 16)        64      0
encoder (Encoder)                                   (None, 16)    shared  [128]
  encoder_dense (Dense)                             (None, 16)    shared    128  right
  encoder_batch_normalization (BatchNormalization)  (None, 16)    shared      0
op#1 (ops.abs(a - _))                               (None, 16)         0      0  encoder_batch_normalization, encoder_batch_normalization
head (Dense)                                        (None, 1)         17     16
=========================================================================================================================================
Total params: 225
Trainable params: 176
Non-trainable params: 49
Weight bytes: 900
MACs per example: 272
"""


def test_the_table(run):
    result = run("summary", NET)
    assert (result.exit_code, result.output) == (0, TABLE)


def test_json_with_other_parameters(run):
    data = json.loads(
        run("summary", NET, "--format", "json", "--set", "width=4").output
    )
    totals = [
        data[key]
        for key in ("total_params", "trainable_params", "weight_bytes", "macs")
    ]
    assert (totals, data["complete"]) == ([57, 44, 228, 68], True)
    assert data["outputs"] == {"output": [{"shape": [None, 1], "dtype": "float32"}]}
    assert sum(layer["params"] for layer in data["layers"]) == 57
    assert data["layers"][-2]["inputs"] == ["encoder_batch_normalization"] * 2
    assert api.summary("net.yaml", ["width=4"]).total_params == 57


def test_an_unknown_total_is_a_lower_bound(run):
    Path("pyproject.toml").write_text('[tool.keras-codegen]\nmodules = ["mine"]\n')
    spec = "inputs: {x: [2]}\nlayers: [{Dense: 1}, mine.Layer]"
    assert "Total params: at least 3\n" in run("summary", spec).output
    data = json.loads(run("summary", spec, "--format", "json").output)
    assert (data["total_params"], data["complete"]) == (None, False)
    assert data["at_least"]["total_params"] == 3


def test_a_model_over_budget_gets_its_table_and_an_error(run):
    spec = NET + "budget: {params: 100}"
    result = run("summary", spec)
    assert (result.exit_code, result.stdout) == (1, TABLE)
    assert "225 parameters, over its budget of 100" in result.stderr
    assert run("summary", spec, "--set", "width=4").exit_code == 0


def test_mistakes_give_no_table(run):
    for spec, options, message in [
        (NET, ["--set", "width=0"], "Dense needs `units`"),
        (NET, ["--set", "widht=1"], "did you mean `width`?"),
        (NET.replace("Dense: 1", "Dens: 1"), [], "unknown layer `Dens`"),
        ("blocks: {Unit: {layers: [ReLU]}}", [], "it is a library"),
    ]:
        result = run("summary", spec, *options)
        assert (result.exit_code, result.stdout) == (1, "")
        assert message in result.stderr


def test_a_name_cannot_steer_the_terminal(run):
    assert "\\n%% end\\x1b[31m (Dense)" in run("summary", ODD).output


def test_it_loads_nothing_heavy(tmp_path):
    (spec := tmp_path / "net.yaml").write_text(NET)
    code = "import sys; from codegen import api; api.summary(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code, spec], text=True
    ).split()
    assert "codegen.report.summary" in loaded
    assert {"black", "jinja2", "keras", "numpy"}.isdisjoint(loaded)


def test_an_entry_point_has_a_table_and_totals_of_its_own(tmp_path):
    spec = tmp_path / "coder.yaml"
    spec.write_text(
        "inputs: {x: [4]}\n"
        "layers: [{Dense: 2, as: code}, Dense: 4]\n"
        "entry_points: {encode: {outputs: [code]}}\n"
    )
    summary = api.summary(spec)
    model, encode = str(summary).split('Entry point: "encode"')
    assert "Total params: 22" in model and "dense_1" not in encode
    assert encode.endswith("Params used: 10\nMACs per example: 8")
    data = summary.as_json()["entry_points"]["encode"]
    assert data["outputs"] == {"code": [{"shape": [None, 2], "dtype": "float32"}]}
