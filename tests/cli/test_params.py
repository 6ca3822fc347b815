import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from codegen import api
from codegen.cli.main import main
from codegen.findings import FindingsError

SPEC = """
types:
  Stage: {units: {type: int, ge: 1}}
params:
  stages: {type: "list[Stage]", default: [{units: 2}]}
  bias: true
inputs: {x: [3]}
layers:
  - for: stage in stages
    do:
      - Dense: {units: =stage.units, use_bias: =bias}
"""


@pytest.fixture(autouse=True)
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("net.yaml").write_text(SPEC)


def run(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def test_files_apply_in_order_and_then_the_settings():
    Path("a.json").write_text('{"stages": [{"units": 5}, {"units": 1}], "bias": true}')
    Path("b.yaml").write_text("bias: false")
    options = "--set stages.1.units=7 --params a.json --params b.yaml --format json"
    result = run("summary", "net.yaml", *options.split())
    assert json.loads(result.stdout)["total_params"] == 3 * 5 + 5 * 7
    assert "(None, 5)" in run("graph", "net.yaml", "--params", "a.json").stdout


def test_the_api_takes_a_dict_a_path_and_a_mixture():
    params = {"stages": [{"units": 4}]}
    Path("a.json").write_text(json.dumps(params))
    assert api.summary("net.yaml", params).total_params == 16
    assert api.summary("net.yaml", Path("a.json")).total_params == 16
    assert api.summary("net.yaml", [params, "bias=false"]).total_params == 12
    with pytest.raises(FindingsError, match="there is no parameter `bais`"):
        api.summary("net.yaml", {"bais": False})
    with pytest.raises(FindingsError, match="cannot read the parameters"):
        api.summary("net.yaml", Path("missing.json"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('{\n "stages": [{"units": 0}]}', "2:23: error: `stages.0.units` must be at"),
        ('{"bais": true}', "1:3: error: there is no parameter `bais`"),
        ('{"stages": [{}]}', "1:13: error: `stages.0` needs `units`"),
        ("[1]", " error: expected a mapping"),
        ("", " error: expected a mapping"),
        ('{"bias": }', "1:10: error:"),
    ],
)
def test_a_mistake_is_reported_in_the_file(text, expected):
    Path("a.json").write_text(text)
    result = run("summary", "net.yaml", "--params", "a.json")
    assert result.exit_code == 1
    assert result.stderr.startswith(f"a.json:{expected}")
