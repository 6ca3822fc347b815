"""Sparse checkouts, submodules, linked worktrees and links, with real git."""

import shlex
import shutil

import pytest

from codegen import api
from tests.project.projects import IMPORTER, LIBRARY, Project, spec

CODE = "generated/net/functional.py"
SUBMODULE = ("git", "-c", "protocol.file.allow=always", "submodule")


@pytest.fixture(autouse=True)
def committed(project):
    """A current project, configured with the hook that `init` adds."""
    project.variables["PRE_COMMIT_HOME"] = str(project.root.parent / "home")
    project.write("specs/net.yaml", spec())
    api.init()
    api.generate()
    project.commit()


def add_submodule(project, path, files):
    origin = Project(project.root.parent / "origin")
    for name, text in files.items():
        origin.write(name, text)
    origin.commit()
    project.run(*SUBMODULE, "add", origin.root, path)
    return Project(project / path)


def generate_and_commit(project):
    assert api.generate().ok
    project.commit()


def stopped(project):
    """Stage the generated code, and return the hook's only finding."""
    assert api.generate().ok
    project.run("git", "add", "generated")
    findings = api.check(hook=True).findings
    (finding,) = (one for one in findings if one.severity == "error")
    return finding


def follow(project, help):
    """Run the commands that a finding advises."""
    for command in help.split("`")[1::2]:
        project.run(*shlex.split(command))


def assert_a_clone_passes(project):
    assert api.check(hook=True).ok
    project.run("git", "commit", "--allow-empty", "-m", "Try")
    project.run(*SUBMODULE, "foreach", "git push origin HEAD:refs/heads/shared")
    clone = project.root.parent / "clone"
    project.run(*SUBMODULE[:-1], "clone", "--recurse-submodules", ".", clone)
    outcome = api.check(clone / "specs", clone / "generated")
    assert outcome.ok, outcome


class TestSparseCheckout:
    @pytest.fixture(autouse=True)
    def with_a_spec_to_leave_out(self, project, committed):
        project.write("lib/heads.yaml", LIBRARY)
        project.write("lib/base.yaml", IMPORTER)
        project.write("specs/far/away.yaml", "extends: ../../lib/base.yaml")
        generate_and_commit(project)

    def leave_out(self, project, *folders):
        patterns = ["/*", *(f"!/{folder}/" for folder in folders)]
        project.run("git", "sparse-checkout", "set", "--no-cone", *patterns)
        assert not any((project / folder).exists() for folder in folders)

    def test_a_commit_keeps_the_package(self, project):
        self.leave_out(project, "specs/far")
        project.run("pre-commit", "install")
        project.replace("specs/net.yaml", "37", "38")
        assert api.generate().ok
        assert "Passed" in project.commit()
        assert project.names() == {"net", "away"}
        assert_a_clone_passes(project)

    @pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
    @pytest.mark.parametrize("cone", ["generated", "lib"])
    def test_all_specs_may_be_left_out(self, project, index, cone):
        project.run("git", "sparse-checkout", "set", "--cone", index, cone)
        before = project.snapshot()
        for arguments in ([], ["--hook"], ["--hook", "specs"]):
            assert "not checked out" in project.cli("generate", *arguments).stderr
        assert project.snapshot() == before

    def test_the_name_of_its_package_stays_taken(self, project):
        self.leave_out(project, "specs/far")
        before = project.snapshot("generated")
        project.write("specs/away.yaml", spec())
        assert "specs/far/away.yaml" in project.cli("generate", status=1).stderr
        assert project.snapshot("generated") == before

    def test_a_merge_may_bring_new_code_for_it(self, project):
        project.run("git", "switch", "-c", "side")
        project.replace("lib/heads.yaml", "21", "22")
        generate_and_commit(project)
        project.run("git", "switch", "main")
        self.leave_out(project, "specs/far")
        project.run("pre-commit", "install", "--hook-type", "pre-merge-commit")
        assert "Passed" in project.run("git", "merge", "--no-ff", "side", "-m", "Merge")

    def test_a_deleted_spec_still_loses_its_package(self, project):
        self.leave_out(project, "specs/far")
        (project / "specs/net.yaml").unlink()
        assert api.generate().ok
        assert project.names() == {"away"}

    @pytest.mark.parametrize(
        ("path", "old", "new"),
        [("lib/heads.yaml", "21", "22"), ("pyproject.toml", ', "subclass"', "")],
    )
    def test_what_the_spec_depends_on_cannot_change(self, project, path, old, new):
        self.leave_out(project, "specs/far")
        project.replace(path, old, new)
        project.run("git", "add", path)
        finding = stopped(project)
        assert "specs/far/away.yaml" in finding.notes[0]

    def test_other_settings_can_change(self, project):
        self.leave_out(project, "specs/far")
        project.write("pyproject.toml", project.read("pyproject.toml") + "[tool.x]\n")
        project.run("git", "add", "-u")
        assert_a_clone_passes(project)

    def test_a_spec_cannot_go_without_a_package_that_is_left_out(self, project):
        self.leave_out(project, "generated/net")
        project.run("git", "rm", "specs/net.yaml")
        assert "generated/net" in stopped(project).notes[0]

    def test_a_package_that_is_left_out_can_be_staged(self, project):
        self.leave_out(project, "generated")
        assert api.generate(hook=True).ok
        project.replace("specs/net.yaml", "37", "38")
        project.run("git", "add", "specs")
        (finding,) = api.generate(hook=True).findings
        follow(project, finding.help)
        assert_a_clone_passes(project)


class TestSubmodule:
    @pytest.fixture
    def lib(self, project):
        lib = add_submodule(project, "lib", {"heads.yaml": LIBRARY, "notes": ""})
        project.write("specs/net.yaml", IMPORTER)
        generate_and_commit(project)
        return lib

    @pytest.fixture
    def shared(self, project):
        shared = add_submodule(project, "specs/shared", {"far.yaml": spec(), "a": ""})
        generate_and_commit(project)
        return shared

    @pytest.mark.parametrize("commit", [["commit"], ["commit", "-a"]])
    def test_an_uncommitted_edit_stops_the_commit(self, project, lib, commit):
        project.run("pre-commit", "install")
        lib.replace("heads.yaml", "21", "22")
        api.generate()
        project.run("git", "add", "generated")
        assert "lib/heads.yaml" in project.run("git", *commit, "-m", "Try", status=1)
        lib.commit()
        assert "Passed" in project.commit()

    @pytest.mark.parametrize("step", [["add", "-u"], ["commit", "-am", "Edit"]])
    def test_an_edit_counts_once_its_commit_is_staged(self, project, lib, step):
        lib.replace("heads.yaml", "21", "22")
        lib.run("git", *step)
        help = stopped(project).help
        lib.run("git", "commit", "--allow-empty", "-m", "Edit")
        follow(project, help)
        assert_a_clone_passes(project)

    def test_a_new_file_must_be_committed(self, project, lib):
        lib.write("new.yaml", LIBRARY)
        project.replace("specs/net.yaml", "heads", "new")
        project.run("git", "add", "specs")
        assert "lib/new.yaml" in stopped(project).notes[0]

    def test_other_edits_stop_nothing(self, project, lib):
        lib.write("notes", "mine")
        project.write("specs/net.yaml", IMPORTER + "  - ReLU\n")
        api.generate()
        project.run("git", "add", "-A")
        assert_a_clone_passes(project)

    @pytest.mark.parametrize("hook", [False, True])
    def test_one_that_is_not_initialised_keeps_its_packages(
        self, project, shared, hook
    ):
        project.run(*SUBMODULE, "deinit", "--all")
        assert api.generate(hook=hook).ok
        assert project.names() == {"net", "far"}

    def test_one_that_is_behind_keeps_its_packages(self, project, shared):
        shared.write("new.yaml", spec())
        shared.commit()
        generate_and_commit(project)
        shared.run("git", "checkout", "HEAD~")
        assert api.generate().ok
        assert project.names() == {"net", "far", "new"}

    def test_one_that_is_behind_is_not_staged_by_the_advice(self, project, lib):
        lib.replace("heads.yaml", "21", "22")
        lib.commit()
        generate_and_commit(project)
        lib.run("git", "checkout", "HEAD~")
        follow(project, stopped(project).help)
        assert "22" in lib.read("heads.yaml")

    def test_an_import_from_one_that_is_not_initialised(self, project, lib):
        project.run(*SUBMODULE, "deinit", "--all")
        assert "not checked out" in project.cli("generate", status=1).stderr

    def test_templates_in_one(self, project):
        files = {"weights.py.jinja": "mine = 1\n", "notes": ""}
        templates = add_submodule(project, "templates", files)
        project.configure('templates = "templates"')
        generate_and_commit(project)
        before = project.snapshot("generated")
        (templates / "weights.py.jinja").unlink()
        assert "weights.py.jinja" in stopped(project).notes[0]
        project.run("git", "reset", "--hard")
        project.run(*SUBMODULE, "deinit", "--all", "--force")
        assert "not checked out" in project.cli("generate", status=1).stderr
        assert project.snapshot("generated") == before

    def test_a_deletion_must_be_committed(self, project, shared):
        (shared / "far.yaml").unlink()
        assert api.generate(hook=True).ok
        assert project.names() == {"net", "far"}
        help = stopped(project).help
        assert project.names() == {"net"}
        shared.commit()
        follow(project, help)
        assert_a_clone_passes(project)


class TestWhatACloneLacks:
    @pytest.fixture(autouse=True)
    def importer(self, project, committed):
        project.write("specs/net.yaml", IMPORTER)
        project.run("git", "add", "specs")

    def test_an_ignored_import(self, project, monkeypatch):
        monkeypatch.setenv("GIT_LITERAL_PATHSPECS", "1")
        project.write(".gitignore", "lib/")
        project.write("lib/heads.yaml", LIBRARY)
        follow(project, stopped(project).help)
        assert_a_clone_passes(project)

    def test_an_ignored_file_of_a_staged_package(self, project):
        project.write(".gitignore", "weights*")
        project.write("specs/new.yaml", spec())
        project.write("lib/heads.yaml", LIBRARY)
        project.run("git", "add", "-A")
        follow(project, stopped(project).help)
        assert_a_clone_passes(project)

    @pytest.mark.parametrize("staged", ["lib", "real"])
    @pytest.mark.parametrize("link", ["lib", "lib/heads.yaml"])
    def test_a_link_or_its_target(self, project, link, staged):
        project.write("real/heads.yaml", LIBRARY)
        (project / link).parent.mkdir(exist_ok=True)
        (project / link).symlink_to("real" if link == "lib" else "../real/heads.yaml")
        project.run("git", "add", staged)
        follow(project, stopped(project).help)
        assert_a_clone_passes(project)

    def test_a_file_outside_the_repository(self, project):
        project.write("../outside/heads.yaml", LIBRARY)
        (project / "lib").symlink_to("../outside")
        project.run("git", "add", "lib")
        assert "outside the repository" in stopped(project).message

    @pytest.mark.parametrize("hide", [[], ["--assume-unchanged"], ["--skip-worktree"]])
    def test_an_edit_that_is_not_staged(self, project, hide):
        project.write("lib/heads.yaml", LIBRARY)
        generate_and_commit(project)
        project.run("git", "update-index", *hide, *["lib/heads.yaml"] * len(hide))
        project.replace("lib/heads.yaml", "21", "22")
        finding = stopped(project)
        follow(project, " ".join([*finding.notes, finding.help]))
        assert_a_clone_passes(project)

    def test_code_that_was_regenerated_and_not_staged(self, project):
        project.write("lib/heads.yaml", LIBRARY)
        project.run("git", "add", "lib")
        api.generate()
        (finding,) = api.check(hook=True).findings
        follow(project, finding.help)
        assert_a_clone_passes(project)

    def test_a_removal_that_is_not_staged(self, project):
        project.write("specs/other.yaml", spec())
        project.run("git", "rm", "-f", "specs/net.yaml")
        api.generate()
        project.run("git", "add", "specs", "generated/other")
        (finding,) = api.check(hook=True).findings
        follow(project, finding.help)
        assert_a_clone_passes(project)


def test_unstaged_work_does_not_stop_a_commit_of_something_else(project):
    project.replace("specs/net.yaml", "37", "38")
    api.generate()
    project.run("git", "add", project.write("notes", "mine"))
    assert_a_clone_passes(project)


@pytest.mark.parametrize("autocrlf", ["true", "false"])
def test_converted_line_ends_are_no_unstaged_change(project, autocrlf):
    project.run("git", "config", "core.autocrlf", autocrlf)
    project.write("specs/net.yaml", spec(38).replace("\n", "\r\n"))
    api.generate()
    project.run("git", "add", "-A")
    project.run("git", "config", "core.autocrlf", "true")
    assert api.check(hook=True).ok


def test_the_hook_shows_an_edit_in_a_linked_worktree(project):
    project.run("pre-commit", "install")
    project.run("git", "worktree", "add", "../linked")
    linked = Project(project.root.parent / "linked")
    linked.variables = project.variables
    linked.write(CODE, linked.read(CODE) + "mine = 1\n")
    linked.replace("specs/net.yaml", "37", "38")
    output = linked.run("git", "commit", "-am", "Try", status=1)
    assert "the edit:" in output
    assert "+mine = 1" in output


def test_a_hook_may_change_folder_in_a_linked_worktree(project):
    script = "#!/bin/sh\ncd specs && keras-codegen check --hook\n"
    project.write(".git/hooks/pre-commit", script).chmod(0o755)
    project.run("git", "worktree", "add", "../linked")
    linked = Project(project.root.parent / "linked")
    linked.replace("specs/net.yaml", "37", "38")
    assert "out of date" in linked.run("git", "commit", "-am", "Try", status=1)


@pytest.mark.parametrize("path", ["specs/far", "../far"])
def test_specs_on_a_drive_that_is_gone_keep_their_packages(project, path):
    far = project.write("../far/away.yaml", spec()).parent
    if path == "specs/far":
        (project / path).symlink_to(far)
    project.configure(f'specs = ["specs", "{path}"]')
    assert api.generate().ok
    shutil.rmtree(far)
    project.cli("generate", status=1)
    assert project.names() == {"net", "away"}
