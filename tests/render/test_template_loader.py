"""A project's templates that were written for release 0.1.0 say what replaced them."""

import pytest

from codegen.findings import FindingsError
from codegen.render.package import render_package
from tests.support import ROOT, SPECS, compiled


def finding_for(name, text, folder):
    (folder / name).write_text(text, encoding="utf-8")
    with pytest.raises(FindingsError) as caught:
        render_package(compiled(SPECS / "cnn.yaml", folder), ["subclass"], folder)
    (finding,) = caught.value.findings
    assert finding.place.path == folder / name
    return finding


@pytest.mark.parametrize("name", ["helpers.py.jinja", "saving.py.jinja"])
def test_a_template_that_is_gone_names_its_successor(tmp_path, name):
    finding = finding_for(name, f'{{% extends "builtin/{name}" %}}', tmp_path)
    assert "`_support.py.jinja`" in finding.help


@pytest.mark.parametrize(
    "text", ["from . import saving\nsaving.export", "from .helpers import Shape\nShape"]
)
def test_an_import_of_a_module_that_is_gone_names_its_successor(tmp_path, text):
    assert "`._support`" in finding_for("subclass.py.jinja", text, tmp_path).help


def test_an_override_adds_to_the_end_of_the_support_code(tmp_path):
    program = compiled(SPECS / "cnn.yaml", tmp_path)
    core = (ROOT / "templates/_support.py").read_text("utf-8")
    (tmp_path / "_support.py.jinja").write_text("MINE = {{ 1 + 1 }}", encoding="utf-8")
    files = render_package(program, ["subclass"], tmp_path)
    assert files["_support.py"] == f"{core}\n\nMINE = 2\n"
