import ast
import json

import pytest

from codegen.api import show
from codegen.findings import FindingsError
from codegen.spec.loader import load_spec
from tests.support import compiled

TYPES = [
    *("int", "str | None", "None|float", "int | float", "list[int]", "Literal['a', 1]"),
    *("tuple[int, ...]", "dict[str, float]", "int | tuple[int, int]"),
    *("Stage", "Stage | None", "Stage | int", "list[Stage]", "Imported | Stage"),
]
TEXTS = [
    *(
        "relu",
        "HeNormal",
        "None",
        "list",
        "float32",
        "Int",
        "stage",
        "Part",
        "",
        " int",
    ),
    *("mean|max", "int|out", "list[0]", "x[i]", "[UNK]", "a|", "|", "(int)", "int-1|2"),
]


def spec_with(folder, **sections):
    (folder / "library.yaml").write_text("types: {Imported: {size: 1}}")
    spec = {"imports": ["library.yaml"], "inputs": {"x": [4]}, "layers": ["ReLU"]}
    sections["types"] = {"Stage": {"units": 1}, **sections.get("types", {})}
    path = folder / "net.json"
    path.write_text(json.dumps(spec | sections))
    return path


def declared(written, owner, folder):
    """Return the type and the default of a parameter, as read and as `show` prints it."""
    sections = {
        "block": {"blocks": {"Part": {"params": {"p": written}, "layers": ["ReLU"]}}},
        "record": {"types": {"Outer": {"p": written}}},
        "model": {"params": {"p": written}},
    }
    path, shown = spec_with(folder, **sections[owner]), folder / "shown.yaml"
    shown.write_text(str(show(path)))
    found = set()
    for spec in (load_spec(path).spec, load_spec(shown).spec):
        owners = [*spec.blocks.values(), spec]
        parameters = (
            spec.types["Outer"].fields if owner == "record" else owners[0].params
        )
        p = parameters["p"]
        found.add((p.type and p.type.value, p.default and p.default.value))
    [only] = found
    return only


@pytest.mark.parametrize("owner", ["block", "record"])
@pytest.mark.parametrize("text", TYPES)
def test_a_type_is_a_type(text, owner, tmp_path):
    assert declared(text, owner, tmp_path) == (text, None)
    assert declared({"default": text}, owner, tmp_path) == (None, text)


@pytest.mark.parametrize("owner", ["block", "record", "model"])
@pytest.mark.parametrize("text", TEXTS)
def test_other_text_is_a_default(text, owner, tmp_path):
    assert declared(text, owner, tmp_path) == (None, text)


def test_in_a_model_a_records_name_is_text(tmp_path):
    assert declared("Stage", "model", tmp_path) == (None, "Stage")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Stag | None", "unknown type `Stag`"),
        ("list[integer]", "unknown type `integer`"),
        ("Optional[int]", "`Optional[int]` is not valid in a type"),
        ("List[Stage]", "`List[Stage]` is not valid in a type"),
    ],
)
def test_a_mistaken_type_is_reported(text, message, tmp_path):
    with pytest.raises(FindingsError) as raised:
        compiled(spec_with(tmp_path, types={"Outer": {"p": text}}), tmp_path)
    assert [finding.message for finding in raised.value.findings] == [message]


def test_a_models_type_needs_a_default(tmp_path):
    with pytest.raises(FindingsError, match="`rate` needs a default"):
        compiled(spec_with(tmp_path, params={"rate": "float | None"}), tmp_path)


def test_a_records_description_is_a_field_only_if_it_cannot_be_prose(tmp_path):
    written = {
        "A": "Stage",
        "B": "str | None",
        "C": {"default": "x"},
        "D": {"type": "Stage"},
    }
    types = {name: {"description": each, "n": 1} for name, each in written.items()}
    path, shown = spec_with(tmp_path, types=types), tmp_path / "shown.yaml"
    shown.write_text(str(show(path)))
    for spec in (load_spec(path).spec, load_spec(shown).spec):
        assert [spec.types[name].description for name in written] == [
            "Stage",
            *[None] * 3,
        ]


def test_short_types_reach_the_program(tmp_path):
    spec = """
        types:
          Stage: {filters: int}
        inputs: {x: [8]}
        blocks:
          Part:
            params: {stage: Stage, norm: str | None}
            layers:
              - if: norm is not None
                then: [LayerNormalization]
              - Dense: =stage.filters
        layers:
          - Part: {stage: {filters: 4}, norm: null}
    """
    [block] = compiled(spec, tmp_path).blocks
    found = [(ast.unparse(p.annotation), p.default) for p in block.parameters]
    assert found == [("Stage", None), ("str | None", None)]
