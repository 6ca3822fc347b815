"""The cache saves time, and never gives a wrong "up to date"."""

import os
import shutil
import sys

import pytest

from codegen import api
from codegen.findings import Finding, Place
from codegen.project.builds import builder, cache
from codegen.project.settings import settings_for
from tests.project.projects import IMPORTER, LIBRARY, REPOSITORY, spec


@pytest.fixture(autouse=True)
def generated(project):
    project.write("lib/heads.yaml", LIBRARY)
    project.write("specs/importer.yaml", IMPORTER)
    project.write("specs/net.yaml", spec())
    project.write("specs/variant.yaml", "extends: net.yaml\nname: variant\n")
    assert rendered() == {"importer", "net", "variant"}


def rendered(**options):
    """Return the specs that a run renders, having seen that its output is right."""
    outcome = api.generate(**options)
    assert outcome.ok, outcome.findings
    assert api.check(**{**options, "cache": False}).ok
    return {path.stem for path in outcome.rendered}


def test_only_what_a_change_affects_is_rendered(project):
    assert not rendered()
    project.replace("lib/heads.yaml", "21", "22")
    assert rendered() == {"importer"}
    project.replace("specs/net.yaml", "37", "38")
    assert rendered() == {"net", "variant"}
    assert not rendered(output="elsewhere")


def test_a_change_that_keeps_size_and_time_is_seen(project):
    before = (project / "lib/heads.yaml").stat()
    project.replace("lib/heads.yaml", "21", "22")
    os.utime(project / "lib/heads.yaml", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert rendered() == {"importer"}


@pytest.mark.parametrize("path", ["lib/heads.yaml", "specs/net.yaml"])
def test_a_link_that_is_pointed_elsewhere_is_seen(project, path):
    text = project.read(path)
    for number in ("8", "9"):
        target = project.write(
            f"{number}.yaml", text.replace("Dense: ", f"Dense: {number}")
        )
        (project / path).unlink()
        (project / path).symlink_to(target)
        assert rendered()


def test_a_deleted_import_is_seen(project):
    (project / "lib/heads.yaml").unlink()
    assert not api.check().ok


def test_a_deleted_output_is_restored_from_the_cache(project):
    (project / "generated/net/params.py").unlink()
    assert not api.check().ok
    assert not rendered()


@pytest.mark.parametrize(
    "setting", ['header = "MIT"', 'styles = ["subclass"]', 'modules = ["mine"]']
)
def test_the_settings_count(project, setting):
    project.configure("")
    api.generate()
    project.configure(setting)
    assert len(rendered()) == 3


def test_the_style_option_counts():
    assert len(rendered(styles=["subclass"])) == 3
    assert len(rendered()) == 3


def test_templates_count(project):
    project.configure('templates = "templates"')
    for text in ("first = 1\n", "second = 2\n"):
        project.write("templates/weights.py.jinja", text)
        assert len(rendered()) == 3
        assert project.read("generated/net/weights.py").endswith(text)


def test_a_template_that_is_saved_during_the_run_is_not_cached(project, monkeypatch):
    def save_first(*arguments, build=builder.build_spec, **options):
        project.write("templates/weights.py.jinja", "second = 2\n")
        return build(*arguments, **options)

    project.configure('templates = "templates"')
    project.write("templates/weights.py.jinja", "first = 1\n")
    with monkeypatch.context() as patch:
        patch.setattr(builder, "build_spec", save_first)
        api.generate()
    project.write("templates/weights.py.jinja", "first = 1\n")
    assert len(rendered()) == 3


def test_the_tools_source_data_templates_and_libraries_count(project):
    site = project / "site"
    for folder, place in (("codegen", "codegen"), ("templates", "codegen/templates")):
        shutil.copytree(REPOSITORY / folder, site / place)
    project.write("site/black/__init__.py", "")
    (site / "black-1.dist-info").mkdir()
    script = (
        "from codegen.project import settings\n"
        "from codegen.project.builds import builder\n"
        "print(builder.build_key(settings.settings_for([], None)))"
    )

    def fingerprint():
        return project.run(sys.executable, "-c", script, cwd=site)

    seen = {fingerprint(), fingerprint()}
    for pattern in ("render/*.py", "catalog/data/*", "templates/*.jinja"):
        path = next((site / "codegen").glob(pattern))
        path.write_bytes(path.read_bytes() + b"\n")
        seen.add(fingerprint())
    (site / "black-1.dist-info").rename(site / "black-2.dist-info")
    assert len({*seen, fingerprint()}) == 5


def test_a_copied_project_does_not_trust_the_originals_cache(project, monkeypatch):
    copy = shutil.copytree(project.root, project.root.with_name("copy"))
    monkeypatch.chdir(copy)
    (copy / "specs/net.yaml").write_text(spec(38))
    assert not api.check().ok


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"Dense", b"Dence"),
        lambda content: b"\xff\x00" * 50,
    ],
)
def test_a_damaged_cache_is_a_missing_one(project, damage):
    for path in (project / cache.FOLDER).iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert len(rendered()) == 3
    assert not rendered()


@pytest.mark.parametrize("kind", ["file", "link", "folders"])
def test_a_cache_that_cannot_be_written_is_no_error(project, kind):
    folder = project / cache.FOLDER
    names = project.names(cache.FOLDER)
    shutil.rmtree(folder)
    (project / "outside").mkdir()
    if kind == "file":
        folder.touch()
    elif kind == "link":
        folder.symlink_to(project / "outside")
    else:
        for name in names:
            (folder / name).mkdir(parents=True)
    assert len(rendered()) == 3
    assert not project.names("outside")


def test_check_and_no_cache_write_no_cache(project):
    assert len(rendered(cache=False)) == 3
    shutil.rmtree(project / cache.FOLDER)
    api.generate(cache=False)
    api.check()
    assert not (project / cache.FOLDER).exists()


def test_entries_of_deleted_specs_are_dropped(project):
    count = len(project.names(cache.FOLDER))
    (project / "specs/variant.yaml").rename(project / "specs/renamed.yaml")
    assert rendered() == {"renamed"}
    assert len(project.names(cache.FOLDER)) == count


def test_git_ignores_the_cache(project):
    assert (project / cache.FOLDER).is_dir()
    assert cache.FOLDER not in project.commit()


@pytest.mark.parametrize("command", ["generate", "check"])
def test_a_run_with_nothing_to_do_imports_nothing_heavy(project, command):
    project.configure("")
    project.run("keras-codegen", "generate")
    output = project.run("keras-codegen", command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    modules = {line.rpartition("|")[2].strip() for line in output.splitlines()}
    assert {"click", "3 packages up to date."} <= modules
    heavy = {"black", "jinja2", "pydantic", "yaml", "keras", "importlib.metadata"}
    assert not modules & {*heavy, "dataclasses", "subprocess", "difflib"}


def test_a_warning_is_the_same_from_the_cache(project, monkeypatch):
    def warn(*arguments, build=builder.build_spec, **options):
        return build(*arguments, **options)._replace(findings=(warning,))

    place = Place(project / "specs/net.yaml", 2, 3, 4)
    warning = Finding("é", place, "help", ("note",), "warning")
    project.replace("specs/net.yaml", "37", "38")
    monkeypatch.setattr(builder, "build_spec", warn)
    api.generate()
    outcome = api.generate()
    assert (outcome.rendered, outcome.findings) == ((), (warning,))


def test_each_slot_has_its_own_entry_for_as_long_as_the_spec_lives(project):
    settings, path = settings_for([], None), project / "specs/variant.yaml"
    cache.write_entries(settings, "key", {path: [1]}, slot="mine")
    project.replace("specs/net.yaml", "37", "38")
    assert rendered() == {"net", "variant"}
    assert cache.read_entry(settings, path, "key", "mine") == [1]
    path.rename(project / "specs/renamed.yaml")
    assert rendered() == {"renamed"}
    assert cache.read_entry(settings, path, "key", "mine") is None


def test_an_entry_leaves_out_the_support_code_that_all_packages_share(project):
    project.write("specs/net.yaml", spec())
    api.generate()
    sizes = [path.stat().st_size for path in (project / cache.FOLDER).glob("*.entry")]
    assert max(sizes) < len(project.read("generated/net/_support.py")) / 4
