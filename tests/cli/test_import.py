"""`keras-codegen import`, as a user meets it."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from codegen.cli.main import main
from tests.importer.saved import layer, sequential, write_json

DENSE = layer("Dense", "dense", units=3)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, words, catch_exceptions=False)


def test_a_spec_is_not_overwritten_without_force(run, tmp_path):
    write_json(tmp_path, sequential([4], DENSE))
    (spec := tmp_path / "net.yaml").write_text("mine")
    result = run("import", "model.json", "-o", "net.yaml")
    assert (result.exit_code, spec.read_text()) == (1, "mine")
    assert "--force" in result.stderr
    assert run("import", "model.json", "-o", "net.yaml", "--force").exit_code == 0
    assert spec.read_text() == run("import", "model.json").stdout


def test_the_model_is_never_overwritten(run, tmp_path):
    before = write_json(tmp_path, sequential([4], DENSE)).read_text()
    assert run("import", "model.json", "-o", "model.json", "--force").exit_code == 1
    assert (tmp_path / "model.json").read_text() == before


@pytest.mark.parametrize("spec", ["net.yaml", "net.json"])
def test_a_lambda_is_a_step_to_fill_in(run, tmp_path, spec):
    function = layer("Lambda", "halve", function=["4wEAAAA=", None, None])
    write_json(tmp_path, sequential([4], DENSE, function))
    result = run("import", "model.json", "-o", spec, "--format", "json")
    (finding,) = json.loads(result.stdout)["findings"]
    assert result.exit_code == 1
    text = (tmp_path / spec).read_text()
    assert text.splitlines()[finding["line"] - 1][finding["column"] - 1 :][:4] == "TODO"
    assert "4wEAAAA" not in text
    refused = run("generate", spec)
    assert refused.exit_code == 1
    assert "Lambda `halve`" in refused.stderr
    assert not (tmp_path / "generated" / "net").exists()


def test_a_missing_input_shape_is_a_todo(run, tmp_path):
    write_json(tmp_path, {"class_name": "Sequential", "config": [DENSE]})
    result = run("import", "model.json", "-o", "net.yaml")
    assert result.exit_code == 1
    assert "input's shape" in result.stderr
    assert run("generate", "net.yaml").exit_code == 1


def test_custom_layers_are_mapped_and_not_imported(run, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own.py").write_text("raise SystemExit('imported')")
    gate = layer("Dense", "gate", width=3, dtype="float32")
    model = sequential([4], gate)
    model["config"][0]["module"] = "own"
    write_json(tmp_path, model)
    assert "- TODO:" in run("import", "model.json").stdout
    result = run("import", "model.json", "--custom", "Dense=own.Dense")
    assert result.exit_code == 0
    assert "- own.Dense: {width: 3}\n    name: gate" in result.stdout
    misspelt = run("import", "model.json", "--custom", "Dens=own.Dense")
    assert "did you mean `Dense`?" in misspelt.stderr
    assert run("import", "model.json", "--custom", "Dense").exit_code == 2


def test_a_file_needs_none_of_the_heavy_libraries(tmp_path):
    path = write_json(tmp_path, sequential([4], DENSE))
    script = f"""\
import sys
from codegen.cli.main import main
main(["import", {str(path)!r}], standalone_mode=False)
assert not {{"black", "h5py", "jinja2", "keras", "numpy", "pydantic"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
