"""Each spec in mistakes/ stands beside all that is printed for it.

`make cases` rewrites the expected files.
"""

import os
from pathlib import Path

import pytest

from codegen.cli.printing import print_findings
from codegen.program.compiler import compile_spec

FOLDER = Path(__file__).with_name("mistakes")


@pytest.mark.parametrize("spec", sorted(FOLDER.glob("*.yaml")), ids=lambda p: p.stem)
def test_findings_are_the_expected_ones(spec, capsys, monkeypatch):
    monkeypatch.chdir(FOLDER)
    compiled = compile_spec(Path(spec.name))
    print_findings(compiled.findings)
    printed, expected = capsys.readouterr().err, spec.with_suffix(".txt")
    if os.environ.get("UPDATE_CASES"):
        expected.write_text(printed, encoding="utf-8")
    assert printed == expected.read_text(encoding="utf-8")
    assert (compiled.program is None) == (": error: " in printed)
