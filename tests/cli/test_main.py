import json
import os
import pty
import subprocess
import sys
from importlib.metadata import version

import pytest

from codegen.cli.main import main
from tests.project.projects import BROKEN, spec

COMMANDS = main.list_commands(None)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(project, command):
    assert f"\n  {command} " in project.cli("--help").stdout
    _, examples = project.cli(command, "--help").stdout.split("Example")
    assert f"keras-codegen {command}" in examples


def test_version(project):
    output = project.run(sys.executable, "-m", "codegen", "--version")
    assert output == f"keras-codegen {version('keras-codegen')}\n"


@pytest.mark.parametrize(
    "arguments",
    [
        "genrate",
        "generate missing.yaml",
        "generate --style fancy",
        "generate --watch --hook",
        "check --format xml",
    ],
)
def test_wrong_usage_is_status_2(project, arguments):
    assert "Usage:" in project.cli(*arguments.split(), status=2).stderr


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("ge", "generate"),
        ("generate --wa", "--watch"),
        ("check --style su", "subclass"),
    ],
)
def test_completion(project, words, expected):
    env = {
        "_KERAS_CODEGEN_COMPLETE": "bash_complete",
        "COMP_WORDS": f"keras-codegen {words}",
        "COMP_CWORD": str(len(words.split())),
    }
    assert project.cli(env=env).stdout.split() == [f"plain,{expected}"]


def test_a_finding_that_ends_a_command_has_its_format(project):
    project.configure("ouput = 1")
    data = json.loads(project.cli("generate", "--format", "json", status=1).stdout)
    assert data["findings"][0]["line"] == 2
    text = project.cli("check", "--format", "github", status=1).stdout
    assert text.startswith("::error file=pyproject.toml,line=2,")


def test_a_refusal_by_the_system_is_a_finding(project):
    project.write("specs/net.yaml", spec())
    project.write("file", "")
    result = project.cli("graph", "specs/net.yaml", "-o", "file/out", status=1)
    assert result.stderr == "file/out: error: `file` is not a folder\n"


@pytest.mark.parametrize(
    ("terminal", "no_color", "coloured"),
    [(True, "", True), (True, "1", False), (False, "", False)],
)
def test_colour_is_for_terminals(project, terminal, no_color, coloured):
    project.configure("ouput = 1")
    reader, writer = pty.openpty() if terminal else os.pipe()
    env = {"NO_COLOR": no_color}
    project.run("keras-codegen", "check", stderr=writer, env=env, status=1)
    output = os.read(reader, 10_000)
    os.close(reader)
    os.close(writer)
    assert b"ouput" in output
    assert (b"\x1b[" in output) == coloured


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_any_text_prints_in_any_encoding(project, encoding):
    project.write("specs/模型.yaml", BROKEN.replace("Dence", "层"))
    env = {"PYTHONIOENCODING": encoding}
    assert ".yaml:3:5: error" in project.run(
        "keras-codegen", "check", env=env, status=1
    )


def test_a_closed_pipe_ends_the_command_quietly(project):
    project.write("specs/net.yaml", spec())
    reader, writer = os.pipe()
    os.close(reader)
    pipes = {"stdout": writer, "stderr": subprocess.PIPE}
    assert project.run("keras-codegen", "check", **pipes, status=1) == ""
    os.close(writer)
