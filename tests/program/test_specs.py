import re
from pathlib import Path

import pytest

from codegen.program.compiler import compile_spec
from codegen.program.interpret.walk import walk

SPECS = Path(__file__).parents[2] / "specs"


@pytest.mark.parametrize("spec", sorted(SPECS.rglob("*.*")), ids=lambda p: p.stem)
def test_a_spec_has_the_parameters_that_it_states(spec):
    text = spec.read_text(encoding="utf-8")
    program, findings, _ = compile_spec(spec)
    assert findings == []
    if program is None:
        assert not re.search(r"^(layers|extends):", text, re.MULTILINE)
        return
    stated = int(re.search(r"([\d,]+) parameters", text)[1].replace(",", ""))
    assert walk(program, {}).total("params") == (stated, True)


def test_a_trace_prints_without_following_every_path():
    program = compile_spec(SPECS / "resnet50.yaml").program
    assert len(repr(walk(program, {}).nodes[-1])) < 5000
