"""`diff --base`, and the hook's warning, with real git."""

import json

import pytest

from codegen import api
from tests.project.projects import BROKEN, IMPORTER, LIBRARY, Project, spec

NOTHING = "No model changed.\n"


@pytest.fixture(params=["cached", "uncached"])
def committed(project, request):
    project.write("lib/heads.yaml", LIBRARY)
    project.write("specs/importer.yaml", IMPORTER)
    project.write("specs/net.yaml", spec())
    project.write("specs/variant.yaml", "extends: net.yaml\n")
    if request.param == "cached":
        api.generate()
    project.commit()
    return project


def changed(*specs, base="HEAD"):
    result = api.diff(*specs, base=base)
    assert result.ok, result.findings
    return {model.name: model.status for model in result.models}


def test_imports_and_bases_are_those_of_the_revision(committed):
    assert committed.cli("diff", "--base", "HEAD").stdout == NOTHING
    committed.replace("lib/heads.yaml", "21", "22")
    assert "lib/heads.yaml:4" in committed.cli("diff", "--base", "HEAD").stdout
    committed.commit()
    committed.replace("specs/net.yaml", "37", "38")
    assert changed() == {"net": "changed", "variant": "changed"}
    assert changed(base="HEAD~1").keys() == {"importer", "net", "variant"}
    assert changed("specs/variant.yaml", base="HEAD~1") == {"variant": "changed"}
    # A library stands for the models that use it.
    assert changed("lib/heads.yaml", base="HEAD~1") == {"importer": "changed"}


def test_specs_that_come_go_and_move(committed):
    (committed / "specs/variant.yaml").unlink()
    committed.write("specs/fresh.yaml", spec(5))
    (committed / "specs/more").mkdir()
    (committed / "specs/net.yaml").rename("specs/more/net.yaml")
    (committed / "specs/importer.yaml").rename("specs/user.yaml")
    assert changed() == {"fresh": "added", "user": "changed", "variant": "removed"}
    assert changed("specs/variant.yaml") == {"variant": "removed"}
    assert "+ name: user" in str(api.diff(base="HEAD"))


@pytest.mark.parametrize("path", ["specs/audio/net.yaml", "specs/renamed.yaml"])
def test_a_spec_that_is_moved_and_edited_keeps_its_history(project, path):
    project.write("specs/net.yaml", spec())
    project.commit()
    (project / "specs/net.yaml").unlink()
    project.write(path, spec().replace("layers:", "layers:\n  - Dense: 5"))
    project.write("specs/unrelated.yaml", BROKEN)
    for named in (path, "specs/net.yaml"):
        assert [*changed(named).values()] == ["changed"]
    project.run("git", "add", "specs/net.yaml", path)
    findings = api.check(hook=True).findings
    assert sum("default name `dense`" in each.message for each in findings) == 1


def test_each_version_takes_the_parameters_that_it_has(committed):
    def run(setting, status=0):
        return committed.cli("diff", "--base", "HEAD", "--set", setting, status=status)

    assert "no model has a parameter `width`" in run("width=8", 1).stderr
    committed.write("specs/net.yaml", spec("=width", params="{width: 37}"))
    committed.replace("lib/heads.yaml", "21", "22")
    result = run("width=8")
    assert "units 37 -> 8" in result.stdout and "3 models changed." in result.stdout
    assert "did you mean `width`" in run("widht=8", 1).stderr
    committed.commit()
    committed.write("specs/net.yaml", spec("=int(width)", params="{width: 37.0}"))
    assert "at HEAD, with these parameters" in run("width=8.5", 1).stderr


def test_line_ends_and_another_specs_setting_change_no_model(committed):
    committed.replace("specs/net.yaml", "\n", "\r\n")
    (committed / "specs").rename("models")
    committed.configure('specs = ["models"]')
    assert changed() == {}


def test_a_spec_with_errors_on_either_side(committed):
    committed.write("specs/importer.yaml", BROKEN)
    committed.replace("specs/net.yaml", "37", "38")
    result = committed.cli("diff", "--base", "HEAD", "--format", "json", status=1)
    data = json.loads(result.stdout)
    assert [model["name"] for model in data["models"]] == ["net", "variant"]
    assert [each["path"] for each in data["findings"]] == ["specs/importer.yaml"]
    committed.commit()
    committed.write("specs/importer.yaml", IMPORTER)
    result = committed.cli("diff", "--base", "HEAD")
    assert "has errors at HEAD" in result.stderr and "1 model added." in result.stdout


def test_wrong_revisions_and_paths(project):
    project.write("specs/net.yaml", spec())
    assert "not in a git" in project.cli("diff", "--base", "HEAD", status=1).stderr
    project.commit()
    for revision in ("nothing", "--all", "HEAD:specs", "HEAD..HEAD", "^HEAD", ""):
        result = project.cli("diff", f"--base={revision}", status=1)
        assert "git has no revision" in result.stderr
    result = project.cli("diff", "--base", "HEAD", "specs/nte.yaml", status=1)
    assert "no specs here" in result.stderr
    assert "--base REV" in project.cli("diff", "HEAD~1", "HEAD", status=2).stderr


def test_links_lead_where_they_led_then(project):
    project.write("first/heads.yaml", LIBRARY)
    project.write("second/heads.yaml", LIBRARY.replace("21", "22"))
    (project / "lib").symlink_to("first")
    project.write("elsewhere/importer.yaml", IMPORTER)
    (project / "specs").symlink_to("elsewhere")
    project.commit()
    assert changed() == {}
    (project / "lib").unlink()
    (project / "lib").symlink_to("second")
    assert changed() == {"importer": "changed"}


def test_a_submodule_is_read_at_its_recorded_commit(project, tmp_path):
    library = Project(tmp_path / "library")
    library.write("heads.yaml", LIBRARY)
    library.commit()
    project.write("specs/importer.yaml", IMPORTER)
    project.commit()
    project.run(
        "git",
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        library.root,
        "lib",
    )
    project.commit()
    assert changed() == {}
    project.replace("lib/heads.yaml", "21", "22")
    Project(project / "lib").commit()
    assert changed() == {"importer": "changed"}


def test_specs_outside_a_sparse_checkout_are_not_removed(project):
    project.write("specs/a/net.yaml", spec())
    project.write("specs/b/other.yaml", spec())
    project.commit()
    project.run("git", "sparse-checkout", "set", "specs/a")
    assert changed() == {}


def test_the_hook_warns_in_the_commit_that_shifts_a_name(project, tmp_path):
    project.variables["PRE_COMMIT_HOME"] = str(tmp_path / "home")
    project.run("git", "init", "-b", "main")
    project.write("lib/heads.yaml", LIBRARY)
    project.write("specs/importer.yaml", IMPORTER)
    api.init()
    api.generate()
    project.run("pre-commit", "install")
    assert "warning" not in project.commit()
    project.replace("lib/heads.yaml", "- Dense", "- Dense: 4\n      - Dense")
    api.generate()
    output = project.commit()
    assert "lib/heads.yaml:5:9: warning: the default name `dense` has passed" in output
    assert "write `name: dense` on this step" in output
    assert not api.check(hook=True).findings
