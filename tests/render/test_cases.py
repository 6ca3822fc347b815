"""Each spec in `tests/cases` stands beside the package that it gives.

`make cases` rewrites the packages, so that a change to a template shows as a diff.
"""

import os
import shutil

import pytest

from codegen.verify.cases.coverage import parameter_cases
from codegen.verify.package import verify_package
from tests.render.linters import assert_formatted, assert_lints, assert_typed
from tests.support import ROOT, SPECS, compiled, written

CASES = sorted(path for path in (ROOT / "tests/cases").iterdir() if path.is_file())
each_case = pytest.mark.parametrize("spec", CASES, ids=lambda path: path.stem)


def sources(package):
    """`_support.py` is left out, since `templates/` has its text."""
    paths = (path for path in package.glob("*.py") if path.name != "_support.py")
    return {path.name: path.read_text(encoding="utf-8") for path in paths}


@each_case
def test_a_case_gives_its_committed_package(spec, tmp_path):
    package, expected = written(spec, tmp_path), spec.with_suffix("")
    if os.environ.get("UPDATE_CASES"):
        shutil.rmtree(expected, ignore_errors=True)
        shutil.copytree(package, expected, ignore=shutil.ignore_patterns("_support.py"))
    assert sources(package) == sources(expected)


@each_case
def test_a_case_verifies_on_every_branch(spec, tmp_path):
    package = written(spec, tmp_path)
    outcomes = [verify_package(package)] + [
        verify_package(package, params, level="light")
        for params in parameter_cases(compiled(spec, tmp_path)).cases
    ]
    assert [each.findings for each in outcomes if each.status != "equivalent"] == []


def test_all_output_passes_black_ruff_and_mypy(tmp_path):
    models = [path for path in SPECS.iterdir() if path.stem != "blocks"]
    packages = [written(spec, tmp_path) for spec in [*models, *CASES]]
    assert_formatted(tmp_path)
    assert_lints(tmp_path)
    assert_typed(*packages, cache=tmp_path / "cache")


def test_a_loop_gives_the_same_code_whatever_its_length(tmp_path):
    spec = (
        "{params: {n: %d}, inputs: {x: [2]}, layers: [{repeat: =n, do: [{Dense: 2}]}]}"
    )
    short, long = (sources(written(spec % n, tmp_path)) for n in (2, 1000))
    assert [name for name in short if short[name] != long[name]] == ["params.py"]
