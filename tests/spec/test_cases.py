"""Each file in cases/ holds a few specs and what loading the first of them gives.

That is its findings, or else what `show` prints. `UPDATE_CASES=1` rewrites the results.
"""

import os
import re
from pathlib import Path

import pytest

from codegen.api import show
from codegen.spec.loader import load_spec

CASES = sorted(Path(__file__).with_name("cases").rglob("*.case"))
RESULT = "=== result\n"


def write_files(text, folder):
    _, *parts = re.split(r"^=== (.+)\n", text, flags=re.MULTILINE)
    paths = [folder / name for name in parts[::2]]
    for path, content in zip(paths, parts[1::2], strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content, encoding="utf-8")
    return paths[0]


def report(finding, folder):
    path, line, column, length = finding.place
    yield f"{path.relative_to(folder).as_posix()}:{line}:{column}: {finding.message}"
    if line:
        source = path.read_text(encoding="utf-8").split("\n")[line - 1]
        yield f"  at: {source[column - 1 :][:length]!r}"
    yield from (f"  note: {note}" for note in finding.notes)
    if finding.help:
        yield f"  help: {finding.help}"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case(case, tmp_path):
    files, _, expected = case.read_text(encoding="utf-8").partition(RESULT)
    path = write_files(files, tmp_path)
    findings = sorted(load_spec(path).findings, key=lambda finding: finding.place)
    lines = [f"{line}\n" for finding in findings for line in report(finding, tmp_path)]
    result = "".join(lines) or str(show(path))
    if os.environ.get("UPDATE_CASES"):
        case.write_text(files + RESULT + result, encoding="utf-8")
        expected = result
    assert bool(findings) == (case.parent.name == "refused")
    assert result == expected
