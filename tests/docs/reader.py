"""Does what a page's code blocks say. docs/architecture.md lists their forms."""

import re
from subprocess import PIPE, STDOUT

from codegen import api
from tests.support import ROOT

FILE_NAME = re.compile(r"\{?# ([\w./-]+\.(?:yaml|toml|py|jinja))(?: #\})?\n")
RUNNABLE = re.compile(r"^\W*keras-codegen |^inputs:|^extends:", re.MULTILINE)
TARGETS = re.findall(r"^([a-z][\w-]*):", (ROOT / "Makefile").read_text(), re.MULTILINE)


def is_shown(shown, actual, *, whole):
    """Whether the lines match. An excerpt may stand anywhere, at any indentation."""
    lines = [
        (
            r"(?:.*\n)*?"
            if line.strip() == "..."
            else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        )
        for line in shown.splitlines()
    ]
    if whole:
        return bool(re.fullmatch("".join(lines), actual))
    indents = ("", " " * 4, " " * 8)
    blank = (r"\n", r"(?:.*\n)*?")
    patterns = (
        "".join(line if line in blank else indent + line for line in lines)
        for indent in indents
    )
    return any(re.search(f"^{each}", actual, re.MULTILINE) for each in patterns)


class Reader:
    def __init__(self, project):
        self.project = project
        self.printed = None
        self.specs = set()
        # Other files that were written, and that no command has used yet.
        self.unused = set()

    def follow(self, block):
        named = FILE_NAME.match(block.text)
        match block.language, *block.marker.split("="):
            case (_, "unrun" | "fragment"):
                assert not RUNNABLE.search(block.text), "this block could be run"
                check_make(block.text)
            case (_, "output"):
                assert is_shown(block.text, self.printed, whole=True), self.printed
            case (_, "from" | "source" as where, path):
                root = self.project.root if where == "from" else ROOT
                actual = (root / path).read_text(encoding="utf-8")
                assert is_shown(block.text, actual, whole=False), actual
            case ("sh", "" | "fails" as marker):
                *first, last = block.text.splitlines()
                for line in first:
                    self.command(line)
                self.command(last, status=1 if marker else 0)
            case ("diff", "") if named:
                old, new = (
                    "".join(re.findall(f"^[ {sign}](.*\n)", block.text, re.MULTILINE))
                    for sign in "-+"
                )
                self.project.replace(named[1], old, new)
            case (_, "") if named:
                self.project.write(named[1], block.text)
                is_spec = named[1].startswith("specs/")
                (self.specs if is_spec else self.unused).add(named[1])
            case ("python", ""):
                self.project.write("example.py", block.text)
                runner = "-m pytest" if "def test_" in block.text else ""
                self.command(f"python {runner} example.py")
            case _:
                raise AssertionError("no test would run this block; mark it")

    def command(self, line, status=0):
        if line.startswith("make "):
            check_make(line)
            return
        # Keras and TensorFlow log to standard error, which no page shows for a script.
        errors = PIPE if line.startswith("python ") else STDOUT
        process = self.project.start("sh", "-c", line, stderr=errors)
        self.printed, logged = process.communicate(timeout=900)
        assert process.returncode == status, f"{line}\n{self.printed}{logged or ''}"
        assert "Traceback" not in self.printed
        self.unused -= {name for name in self.unused if uses(line, name)}

    def finish(self):
        assert not self.unused, "no command used these"
        if self.specs:
            outcome = api.generate(sorted(self.specs), "checked")
            assert outcome.ok, outcome.findings


def uses(command, name):
    """A script is used by its name or its module's; settings and templates by any command of ours."""
    if name.endswith(".py"):
        return name in command or f" {name.removesuffix('.py')}:" in command
    return "keras-codegen " in command


def check_make(text):
    assert set(re.findall(r"^make ([\w-]+)", text, re.MULTILINE)) <= set(TARGETS)
