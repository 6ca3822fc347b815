"""A user's project in a temporary folder."""

import os
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from codegen.cli.main import main
from codegen.project.builds.cache import FOLDER

REPOSITORY = Path(__file__).parents[2]
# Every package of the default styles has these, and may have more.
FILES = {"__init__.py", "functional.py", "params.py", "subclass.py", "weights.py"}
LIBRARY = "blocks:\n  Head:\n    layers:\n      - Dense: 21\n"
IMPORTER = "imports: [../lib/heads.yaml]\ninputs: {x: [4]}\nlayers:\n  - Head\n"
BROKEN = "inputs: {x: [4]}\nlayers:\n  - Dence: 3\n"


def spec(units=37, **keys):
    lines = "".join(f"{key}: {value}\n" for key, value in keys.items())
    return f"{lines}inputs: {{x: [4]}}\nlayers:\n  - Dense: {units}\n"


def environment(**variables):
    """Return ours, with our commands first and without the git that may be running us."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "PRE_"))}
    return {
        **kept,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_AUTHOR_NAME": "Test",
        "GIT_AUTHOR_EMAIL": "test@example.invalid",
        "GIT_COMMITTER_NAME": "Test",
        "GIT_COMMITTER_EMAIL": "test@example.invalid",
        **variables,
    }


class Project:
    def __init__(self, root):
        self.root = root
        self.variables = {}

    def __truediv__(self, path):
        return self.root / path

    def write(self, path, text):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_bytes(text.encode())
        return self / path

    def read(self, path):
        return (self / path).read_bytes().decode()

    def replace(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new))

    def configure(self, settings):
        self.write("pyproject.toml", f"[tool.keras-codegen]\n{settings}\n")

    def names(self, folder="generated"):
        return {path.name for path in (self / folder).glob("*")}

    def snapshot(self, folder="."):
        """Return the bytes of each file, but for git's and the cache's."""
        return {
            path.relative_to(self / folder).as_posix(): path.read_bytes()
            for path in (self / folder).rglob("*")
            if path.is_file() and not {".git", FOLDER} & {*path.parts}
        }

    def cli(self, *arguments, status=0, **options):
        """Run our command in this process, in the current folder."""
        result = CliRunner().invoke(
            main, [*map(str, arguments)], catch_exceptions=False, **options
        )
        assert result.exit_code == status, result.output
        return result

    def start(self, *command, env=None, **options):
        defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(
            [*map(str, command)],
            env=environment(**{**self.variables, **(env or {})}),
            encoding="utf-8",
            **{"cwd": self.root, **defaults, **options},
        )

    def run(self, *command, status=0, **options):
        """Run a program to its end, and return all that it printed."""
        process = self.start(*command, **options)
        output = "".join(filter(None, process.communicate(timeout=900)))
        assert process.returncode == status, output
        assert "Traceback" not in output, output
        return output

    def commit(self):
        if not (self / ".git").exists():
            self.run("git", "init", "-b", "main")
        self.run("git", "add", "-A")
        return self.run("git", "commit", "-m", "Change")
