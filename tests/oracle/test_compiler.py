"""Holds the generated code to the interpreter."""

from pathlib import Path

import pytest
import yaml

from tests.oracle.judge import judge
from tests.oracle.random_specs import Case, random_case

CASES = sorted(Path(__file__).with_name("cases").glob("*.yaml"))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_a_spec_that_was_once_compiled_wrongly(path):
    """A second document in the file, if there is one, has the other fields of `Case`."""
    spec, *fields = yaml.safe_load_all(path.read_text(encoding="utf-8"))
    judge(Case(spec, **(fields[0] if fields else {"parameter_sets": [{}]})))


@pytest.mark.parametrize("seed", range(100))
def test_a_random_spec(seed):
    judge(random_case(seed))


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(2_000))
def test_many_random_specs(seed):
    judge(random_case(seed))
