import json
import tomllib

import jsonschema
import pytest
import yaml

from codegen import api
from codegen.findings import FindingsError
from codegen.project.init.hook_entry import hook_entry, with_hook
from tests.project.projects import spec

CONFIG = ".pre-commit-config.yaml"
OTHER = "- repo: meta\n  hooks:\n  - id: identity  # mine\n"
INDENTED = "".join(f"    {line}\n" for line in OTHER.splitlines())


def test_from_an_empty_folder_init_generate_and_verify_succeed(project):
    assert project.cli("init").stdout.count("created") == 4
    data = json.loads(project.cli("generate", "--verify", "--format", "json").stdout)
    assert data["ok"]
    assert [model["status"] for model in data["verify"]["models"]] == ["equivalent"]
    assert "classifier" in project.cli("verify").stdout


def test_the_starter_fits_the_schema_that_it_points_to(project):
    api.init()
    text = project.read("specs/classifier.yaml")
    target = text.split("\n")[0].removeprefix("# yaml-language-server: $schema=")
    schema = json.loads(project.read(f"specs/{target}"))
    assert schema == api.schema()
    jsonschema.Draft202012Validator(schema).validate(yaml.safe_load(text))


def test_a_second_run_changes_nothing(project):
    api.init()
    project.write("specs/classifier.yaml", "mine")
    before = project.snapshot()
    assert "already" in project.cli("init").stdout
    assert project.snapshot() == before


def test_a_project_with_specs_and_settings_keeps_them(project):
    project.configure('specs = ["models"]')
    project.write("models/net.yaml", spec())
    before = project.snapshot()
    api.init()
    assert project.snapshot().items() >= before.items()
    added = project.snapshot().keys() - before.keys()
    assert added == {CONFIG, "models/keras-codegen.schema.json"}


@pytest.mark.parametrize(
    "text", ["", "[tool.black]  # é\nline-length = 70", "[project]\r\nname = 'a'\r\n"]
)
def test_the_settings_are_added_at_the_end(project, text):
    project.write("pyproject.toml", text)
    api.init()
    written = project.read("pyproject.toml")
    assert written.startswith(text)
    assert written.count("\r\n") in (0, written.count("\n"))
    assert tomllib.loads(written)["tool"]["keras-codegen"]["output"] == "generated"


@pytest.mark.parametrize("text", ["[project", "tool = {black = {}}"])
def test_settings_that_cannot_be_added_leave_the_file_alone(project, text):
    project.write("pyproject.toml", text)
    assert "pyproject.toml" in project.cli("init", status=1).stderr
    assert project.read("pyproject.toml") == text


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "text",
    [
        "",
        "# mine",
        "fail_fast: true\n",
        "repos:  # mine\n",
        "repos: []  # mine\nfail_fast: true\n",
        f"\ufeffrepos:\n{OTHER}",
        f"---\n# é\nrepos:\n{INDENTED.rstrip()}",
        f"repos:\n{INDENTED}\n# About speed\nfail_fast: true\n",
        "repos:\n-   repo: meta\n    hooks: [{id: identity}]\n",
        "repos:\n  # first - mine\n  - &meta\n    repo: meta\n    hooks: []\n",
        "repos: [{repo: meta, hooks: [{id: identity}]}]  # mine\n",
    ],
)
def test_the_hook_is_added_and_nothing_is_taken(project, text, newline):
    text = text.replace("\n", newline)
    written = with_hook(text, project / CONFIG)
    *_, last = yaml.safe_load(written)["repos"]
    assert [last] == yaml.safe_load(hook_entry())
    characters = iter(written)
    assert all(c in characters for c in text.replace(" []  # mine", "  # mine"))
    assert written.count("\r\n") in (0, written.count("\n"))
    assert ("# About speed" in text) == (f"# About speed{newline}fail_fast" in written)
    assert with_hook(written, project / CONFIG) == written


@pytest.mark.parametrize("text", ["repos: [", "- a", "repos: 3", "{repos: null}"])
def test_a_file_that_cannot_take_the_hook_gets_it_to_paste(project, text):
    with pytest.raises(FindingsError) as raised:
        with_hook(text, project / CONFIG)
    assert hook_entry() in raised.value.findings[0].help


def test_below_the_top_of_a_repository_the_hook_is_only_suggested(project):
    project.write(".git", "")
    (finding,) = api.init("ml").findings
    assert finding.severity == "warning"
    assert 'args: ["ml/specs"]' in finding.help
    assert project.names(".") == {".git", "ml"}
