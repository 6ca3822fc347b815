import pytest

from codegen.findings import FindingsError
from codegen.project.discovery import find_specs
from codegen.project.settings import Settings, settings_for


def test_the_defaults(project):
    root = project.root
    expected = Settings(root, (root / "specs",), root / "generated")
    assert settings_for([], None) == expected
    assert expected.styles == ("functional", "subclass")


@pytest.mark.parametrize(
    "saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")]
)
def test_every_setting_is_read_from_any_folder_below(project, saved, monkeypatch):
    text = """[tool.keras-codegen]
        specs = "models"
        output = "src/nets"
        styles = ["sequential"]
        templates = "mine"
        modules = ["a.b"]
        header = "©"
    """
    project.write("pyproject.toml", saved(text))
    project.write("mine/deep/pyproject.toml", "[project]\nname = 'keras-codegen-user'")
    monkeypatch.chdir(project / "mine/deep")
    assert settings_for([], None) == Settings(
        root=project.root,
        specs=(project / "models",),
        output=project / "src/nets",
        styles=("sequential",),
        templates=project / "mine",
        modules=("a.b",),
        header="©",
        is_configured=True,
    )


def test_the_search_ends_at_the_repository(project, monkeypatch):
    project.configure('output = "outer"')
    project.write("inner/.git", "")
    (project / "inner/src").mkdir()
    monkeypatch.chdir(project / "inner/src")
    assert settings_for([], None).output == project / "inner/generated"


def test_specs_in_a_configured_folder_below_take_its_settings(project):
    project.configure("")
    project.write("ml/pyproject.toml", '[tool.keras-codegen]\noutput = "nets"')
    path = project.write("ml/specs/net.yaml", "")
    assert settings_for([path], None).output == project / "ml/nets"


def test_another_projects_spec_is_generated_into_this_one(project, monkeypatch):
    project.write("theirs/pyproject.toml", "[tool.keras-codegen]")
    path = project.write("theirs/specs/net.yaml", "")
    monkeypatch.chdir(project.write("ours/pyproject.toml", "").parent)
    assert settings_for([path], None).output == project / "ours/generated"
    assert settings_for([path], project / "ours/out").root == project / "ours"
    assert settings_for([path], project / "theirs/out").root == project / "theirs"


@pytest.mark.parametrize(
    ("setting", "message", "column", "help"),
    [
        ('ouput = "x"', "unknown setting `ouput`", 1, "`output`"),
        ('styles = ["subclas"]', "unknown style `subclas`", 12, "`subclass`"),
        ("styles = []", "must not be empty", 1, "styles = ["),
        ('output = ""', "must not be empty", 1, "output = "),
        ("output = 3", "must be a string, got 3", 1, "output = "),
        ("specs = [1]", "must be a list of strings", 1, "specs = ["),
        ('modules = ["a-b"]', "not the name of a module", 13, "modules = ["),
        ('templates = "gone"', "no templates folder", 14, "create"),
        ("output = generated", "not valid TOML", 10, ""),
    ],
)
def test_a_mistake_has_a_place(project, setting, message, column, help):
    project.configure(f"# output, styles, ouput\n{setting}")
    with pytest.raises(FindingsError) as raised:
        settings_for([], None)
    (finding,) = raised.value.findings
    assert message in finding.message
    assert finding.place[:3] == (project / "pyproject.toml", 3, column)
    assert help in (finding.help or "")


@pytest.mark.parametrize(
    "text", ["[tool.keras_codegen]\n", "[tool]\nkeras-codegen = 1\n"]
)
def test_a_wrong_table_is_not_passed_over(project, text):
    project.write("pyproject.toml", text)
    with pytest.raises(FindingsError, match=r"tool\.keras-codegen"):
        settings_for([], None)


def test_all_mistakes_are_reported_at_once(project):
    project.configure('ouput = "x"\nstyles = ["a", "b"]')
    with pytest.raises(FindingsError) as raised:
        settings_for([], None)
    assert len(raised.value.findings) == 3


def test_which_files_are_specs(project):
    specs = ["a.yaml", "b.YML", "c d/e.json"]
    others = ["a.txt", ".hidden.yaml", ".git/a.yaml", "a.schema.json", "out/a.json"]
    for name in specs + others:
        project.write(f"specs/{name}", "")
    (project / "specs/c d/loop").symlink_to(project / "specs")
    settings = settings_for([], None)._replace(output=project / "specs/out")
    assert find_specs([], settings) == [project / "specs" / name for name in specs]
    named = [project / "specs/a.txt", project / "specs/c d/../a.txt"]
    assert find_specs(named, settings) == named[:1]


def test_a_folder_without_a_project_is_told_how_to_start(project):
    with pytest.raises(FindingsError) as raised:
        find_specs([], settings_for([], None))
    assert "keras-codegen init" in raised.value.findings[0].help
