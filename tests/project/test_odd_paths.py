"""A message about a path names the real cause."""

import os

import pytest

from codegen import api
from tests.project.projects import IMPORTER, spec

BROKEN_LINK = "is a link to `nowhere`, which does not exist"


@pytest.fixture(autouse=True)
def net(project):
    project.write("specs/net.yaml", spec())


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.symlink_to("nowhere"), BROKEN_LINK),
        (lambda path: path.symlink_to(path.name), "is a link in a loop of links"),
        (os.mkfifo, "is not a file"),
    ],
)
def test_a_spec_that_cannot_be_read_stops_only_itself(project, make, cause):
    make(project / "specs/odd.yaml")
    (finding,) = api.generate().findings
    assert cause in finding.message
    assert finding.help is None
    assert project.names() == {"net"}


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda lib: lib.symlink_to("nowhere"), f"`lib` {BROKEN_LINK}"),
        (lambda lib: lib.touch(), "`lib` is not a folder"),
        (lambda lib: (lib / "heads.yaml").mkdir(parents=True), "is not a file"),
    ],
)
def test_an_import(project, make, cause):
    project.write("specs/net.yaml", IMPORTER)
    make(project / "lib")
    (finding,) = api.generate().findings
    assert cause in finding.message
    assert finding.help is None


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("generate odd", 2),
        ("summary odd", 2),
        ("summary odd/net.yaml", 2),
        ("generate -o odd", 1),
        ("generate -o odd/models", 1),
        ("check -o odd", 1),
        ("show chained", 2),
        ("verify --data odd", 2),
        ("import odd", 1),
    ],
)
def test_an_argument_that_is_a_broken_link(project, arguments, status):
    (project / "odd").symlink_to("nowhere")
    (project / "chained").symlink_to("odd")
    assert BROKEN_LINK in project.cli(*arguments.split(), status=status).stderr


@pytest.mark.parametrize("setting", ["specs", "output", "templates"])
def test_a_setting_that_is_a_broken_link(project, setting):
    (project / "odd").symlink_to("nowhere")
    project.configure(f'{setting} = "odd"')
    assert BROKEN_LINK in project.cli("generate", status=1).stderr


def test_settings_behind_a_broken_link_are_not_taken_for_none(project):
    (project / "pyproject.toml").symlink_to("nowhere")
    assert BROKEN_LINK in project.cli("generate", status=1).stderr
    assert not project.names()


def test_a_package_whose_spec_is_behind_a_broken_link_is_kept(project):
    project.write("drive/far.yaml", spec())
    (project / "specs/odd").symlink_to("../drive")
    assert api.generate().ok
    (project / "drive").rename(project / "moved")
    (finding,) = api.generate().findings
    assert "`odd` is a link to `../drive`" in finding.message
    assert project.names() == {"net", "far"}


def test_advice_works_for_a_path_that_looks_like_an_option(project):
    project.write("-net.yaml", spec())
    project.cli(*api.check("-net.yaml").fix.split()[1:])
    assert api.check("-net.yaml").ok
