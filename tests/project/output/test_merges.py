"""A merge is no edit, and hides none."""

import re
import shutil

import pytest

from codegen import api
from tests.project.projects import spec

CODE = "generated/net/functional.py"
ACTIVATIONS = "  - ReLU\n" * 6


def commit(project, first, last, edit=""):
    project.write("specs/net.yaml", f"{spec(first)}{ACTIVATIONS}  - Dense: {last}\n")
    assert api.generate().ok
    project.write(CODE, project.read(CODE) + edit)
    project.commit()


def conflict(project, command="merge side", style="merge", their_edit=""):
    """Change one layer on each of two branches, so that only the code conflicts."""
    commit(project, 41, 51)
    project.run("git", "switch", "-c", "side")
    commit(project, 42, 51, their_edit)
    project.run("git", "switch", "main")
    commit(project, 41, 52)
    project.run("git", "-c", f"merge.conflictStyle={style}", *command.split(), status=1)
    assert "<<<<<<<" in project.read(CODE)


def assert_regenerated(project):
    assert api.generate().ok
    assert "Dense(42" in project.read(CODE)
    assert "Dense(52" in project.read(CODE)
    assert api.check().ok


def assert_kept(project):
    before = project.snapshot()
    (finding,) = api.generate().findings
    assert project.snapshot() == before
    assert "--force" in finding.help
    return finding


@pytest.mark.parametrize(
    ("command", "style"),
    [
        ("merge side", "merge"),
        ("merge side", "diff3"),
        ("rebase side", "zdiff3"),
        ("cherry-pick side", "merge"),
    ],
)
def test_a_conflict_is_regenerated(project, command, style):
    conflict(project, command, style)
    assert_regenerated(project)


@pytest.mark.parametrize("step", ["add -A", "commit -am Merge"])
def test_a_staged_or_committed_conflict_is_regenerated(project, step):
    conflict(project)
    project.run("git", *step.split())
    assert_regenerated(project)


def test_a_conflict_that_the_index_has_forgotten_is_regenerated(project):
    conflict(project)
    project.commit()
    (project / ".git/index").unlink()
    project.run("git", "reset")
    assert_regenerated(project)


def test_taking_one_side_of_a_conflict_is_no_edit(project):
    conflict(project)
    text = re.sub(r"<{7}.*\n|={7}\n(.*\n)*?>{7}.*\n", "", project.read(CODE))
    project.write(CODE, text)
    project.write("specs/net.yaml", project.read("specs/net.yaml") + "  - ReLU\n")
    assert_regenerated(project)


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("import keras\n", "import keras\nimport mine\n", "+import mine"),
        ("import keras\n", "import keras\nimport keras\n", "+import keras"),
        ("import keras\n", "", "-import keras"),
        ("<<<<<<< HEAD\n", "<<<<<<< HEAD\nmine = 1\n", "+mine = 1"),
        ("=======\n", "=======\nmine = 1\n", "+mine = 1"),
        ("=======\n", "mine = 1\n=======\n", "+mine = 1"),
    ],
)
def test_an_edit_beside_or_in_a_conflict_is_kept_and_shown(project, old, new, shown):
    conflict(project, style="diff3")
    project.replace(CODE, old, new)
    (note,) = assert_kept(project).notes
    assert shown in note
    assert api.generate(force=True).ok


def test_an_edit_that_the_other_branch_made_is_kept(project):
    conflict(project, their_edit="mine = 1\n")
    assert "+mine = 1" in assert_kept(project).notes[0]


def test_a_conflict_is_kept_where_git_cannot_vouch_for_it(project):
    conflict(project)
    shutil.rmtree(project / ".git")
    before = project.snapshot()
    assert "conflict markers" in api.generate().findings[0].message
    assert project.snapshot() == before


def test_a_conflict_of_two_generated_files_needs_no_git(project):
    sides = []
    for units in (41, 42):
        project.write("specs/net.yaml", spec(units))
        api.generate()
        sides.append(project.read(CODE))
    text = "<<<<<<< a\n{}=======\n{}>>>>>>> b\n".format(*sides)
    project.write(CODE, text + "mine = 1\n")
    assert_kept(project)
    project.write(CODE, text)
    assert api.generate().ok
    assert project.read(CODE) == sides[1]
