"""Follows each page of the manual from the top, in an empty folder."""

import shutil

import pytest

from tests.docs.pages import PAGES, Block, blocks
from tests.docs.reader import Reader
from tests.importer import saved
from tests.project.projects import Project
from tests.support import SPECS


def old_model(project):
    model = saved.functional(
        saved.given("x", 4), saved.layer("Dense", "head", "x", units=2)
    )
    weights = {"head": saved.arrays(0, **{"kernel:0": (4, 2), "bias:0": (2,)})}
    saved.write_h5(project.root, model, weights).rename(project / "old.h5")


def example_specs(project):
    shutil.copytree(SPECS, project / "specs")


# What a page takes its reader to have already.
GIVEN = {
    "README.md": old_model,
    "importing.md": old_model,
    "architectures.md": example_specs,
}


@pytest.fixture
def reader(tmp_path, monkeypatch):
    project = Project(tmp_path / "project")
    project.root.mkdir()
    project.variables["PRE_COMMIT_HOME"] = str(tmp_path / "pre-commit")
    monkeypatch.chdir(project.root)
    return Reader(project)


@pytest.mark.parametrize(
    "page", list(filter(blocks, PAGES)), ids=lambda page: page.name
)
def test_a_page_does_what_it_says(page, reader):
    if page.name in GIVEN:
        GIVEN[page.name](reader.project)
    for block in blocks(page):
        try:
            reader.follow(block)
        except AssertionError as error:
            error.add_note(f"at {page}:{block.line}")
            raise
    reader.finish()


@pytest.mark.parametrize(
    ("language", "marker", "text"),
    [
        ("yaml", "", "layers: [Flatten]\n"),
        ("console", "", "$ keras-codegen layers\n"),
        ("", "", "keras-codegen layers\n"),
        ("sh", "unrun", "keras-codegen layers\n"),
        ("sh", "unrun", "make nothing\n"),
        ("sh", "fials", "true\n"),
        ("sh", "fails", "true\n"),
        ("sh", "", "false\ntrue\n"),
        ("yaml", "fragment", "inputs: {x: [1]}\n"),
        ("yaml", "", "# specs/a.yaml\ninputs: {x: [1]}\nlayers: [Flaten]\n"),
        ("python", "", "# never_run.py\n"),
        ("python", "", "def test_it():\n    assert False\n"),
        ("text", "output", "one\n"),
        ("text", "output", "...\nthree\n"),
        ("text", "source=Makefile", "PYTHON ?= python2\n"),
    ],
)
def test_a_wrong_or_unmarked_block_fails(reader, language, marker, text):
    reader.command("echo one; echo two")
    with pytest.raises(AssertionError):
        reader.follow(Block(1, language, marker, text))
        reader.finish()
