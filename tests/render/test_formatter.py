"""Formatting by statement must give what Black gives for the whole file."""

import pytest
import yaml

from codegen.render.package import render_package
from codegen.render.python.formatter import formatted, formatted_by_statement
from codegen.spec.loader import load_spec
from tests.oracle.random_specs import random_case
from tests.support import ROOT, SPECS, compiled

MODELS = sorted(p for p in SPECS.glob("*.yaml") if load_spec(p).spec.layers)
LONG = "a_long_name_for_a_value"
SOURCES = [
    "x = a ** 2 + f(b) ** -c.d + 1e+16 * 7 - 1E-5 + 0XFF + y[i + 1:n]\n",
    f"x = 1e+16 + {LONG} + 2 * {LONG} + 3 * {LONG} + 4 * {LONG}\n",
    f'x = call("a b", f"{{a}} c", \'"\', "é" * 3, {LONG}, {LONG}, {LONG})\n',
    f'def f():\n    # Why.\n    return (a, "#", match, {LONG}, {LONG}, {LONG})\n',
    f"if a:\n    pass\nelif {LONG} and {LONG} and {LONG} or {LONG}:  # Why.\n    b\n",
    '""" Text. """\n\n\n\nimport a\n\n@a.b(1,)\nclass C:\n    x: int=1\n\n\n\ny = 2\n# End.\n',
    "for (i, x) in (a):\n    del (x)\nelse:\n    with (a as b):\n        (b)\n",
]


@pytest.mark.parametrize("source", SOURCES)
def test_awkward_statements(source):
    assert formatted_by_statement(source) == formatted(source)


def assert_same_as_black(program, folder):
    """With a folder of templates, even an empty one, Black gets whole files."""
    styles = program.styles or ("functional", "subclass")
    assert render_package(program, styles) == render_package(program, styles, folder)


@pytest.mark.parametrize(
    "spec",
    [*MODELS, *sorted(ROOT.glob("tests/cases/*.yaml"))],
    ids=lambda path: path.stem,
)
def test_specs(spec, tmp_path):
    assert_same_as_black(compiled(spec, tmp_path), tmp_path)


def test_random_specs(tmp_path):
    for case in map(random_case, range(30)):
        if not case.may_be_refused:
            spec = yaml.safe_dump(case.spec, sort_keys=False)
            assert_same_as_black(compiled(spec, tmp_path), tmp_path)
