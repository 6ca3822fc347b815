from textwrap import dedent

import pytest

from codegen import api
from tests.project.conftest import project as project
from tests.templates.conftest import package_of as package_of


@pytest.fixture
def compared(project):
    """Return a function that gives the diff of a spec and the same with replacements."""

    def compare(text, *replacements):
        project.write("old.yaml", dedent(text))
        project.write("new.yaml", dedent(text))
        for old, new in zip(replacements[::2], replacements[1::2], strict=True):
            project.replace("new.yaml", old, new)
        result = api.diff("old.yaml", "new.yaml")
        assert result.ok, result.findings
        return result

    return compare
