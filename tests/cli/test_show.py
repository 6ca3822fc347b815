import json

import pytest
from click.testing import CliRunner

from codegen.api import show
from codegen.cli.main import main
from tests.spec.helpers import ROOT, SPECS


@pytest.fixture
def run(monkeypatch):
    monkeypatch.chdir(ROOT)
    return lambda *words: CliRunner().invoke(main, ["show", *words])


@pytest.mark.parametrize("path", SPECS, ids=lambda path: path.name)
def test_what_is_shown_stands_alone(path, tmp_path):
    shown = show(path)
    (tmp_path / "copy.yaml").write_text(str(shown), encoding="utf-8")
    assert show(tmp_path / "copy.yaml").spec == shown.spec


def test_a_variant_as_json(run):
    result = run("specs/cnn_wide.yaml", "--format", "json")
    assert json.loads(result.stdout)["layers"] == [
        {"Conv2D": {"filters": 32, "kernel_size": [5, 5]}},
        {"Conv2D": {"filters": 64, "kernel_size": [3, 3]}},
        "Flatten",
        {"Dense": {"units": 100}},
    ]


@pytest.mark.parametrize("where", ["{type: conv*, index: -1}", "index: 1"])
def test_where_gives_the_place_in_the_base(run, where):
    assert run("specs/cnn_wide.yaml", "--where", where).stdout == (
        "specs/cnn.yaml:8:5: Conv2D: {filters: 64, kernel_size: [3, 3]}\n"
    )


def test_where_as_json(run):
    result = run("specs/small_resnet.yaml", "--where", "Add", "--format", "json")
    (found,) = json.loads(result.stdout)["steps"]
    assert found["block"] == "Residual"
    assert found["step"] == {"Add": None, "from": ["main", "shortcut"]}


@pytest.mark.parametrize(
    ("where", "words"),
    [("Dnse", "did you mean `Dense`?"), ("tpye: Dense", "did you mean `type`?")],
)
def test_a_selector_that_finds_nothing(run, where, words):
    result = run("specs/cnn.yaml", "--where", where)
    assert result.exit_code == 1
    assert words in result.stderr
