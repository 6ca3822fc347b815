import json
import math
from pathlib import Path

import pytest

from codegen.findings import FindingsError, Place
from codegen.spec.text.reader import read_value
from tests.spec.helpers import load, messages, read

YAML = "description: Réseau 模型 😀\ninputs: {x: [4]}\nlayers:\n  - Dense: 4\n"
DATA = {"description": "Réseau 模型 😀", "inputs": {"x": [4]}, "layers": [{"Dense": 4}]}
JSON = json.dumps(DATA, indent="\t")


@pytest.mark.parametrize(
    ("name", "text"), [("a.yaml", YAML), ("a.YML", YAML), ("a.JSON", JSON)]
)
@pytest.mark.parametrize("start", ["", "\ufeff", "\n\n"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_files_as_people_save_them(name, text, start, line_end):
    assert read((start + text).replace("\n", line_end), name).plain() == DATA


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("1e-4", 1e-4), ("1.", 1.0), ("-.5E+1", -5.0), ("-.inf", -math.inf)],
        *[("010", 10), ("0o10", 8), ("0x1F", 31), ("10_000", 10000), ("+1", 1)],
        *[("None", None), ("~", None), ("", None), ("True", True), ("FALSE", False)],
        *[(text, text) for text in ("no", "on", "none", "1:30", "2024-01-01", "1_")],
        *[("'1'", "1"), ('"None"', "None"), ("!!str 1", "1"), ("!!float 1", 1.0)],
        ("a\n  - b", "a - b"),
        ("|\n  a\n  b", "a\nb"),
        ("{1: a, null: b}", {"1": "a", "null": "b"}),
        ("[a (b, c]", ["a (b", "c"]),
    ],
)
def test_scalars_are_yaml_1_2(text, value):
    result = read(f"key: {text}").plain()["key"]
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", '\ufeff"é😀": 1\r\nkey: ["😀", "=x + 1", {b: 2}]'),
        ("a.json", '\ufeff{"é😀": 1,\r\n\t"key": ["😀", "=x + 1", {"b": 2}]}'),
    ],
)
def test_places_count_characters(name, text):
    def written(place):
        return text.splitlines()[place.line - 1][place.column - 1 :][: place.length]

    node = read(text, name).value["key"]
    assert written(node.key_place) == "key"
    assert written(node.value[1].place) == "=x + 1"
    assert written(node.value[2].place).replace('"', "") == "{b: 2}"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    loaded = load(tmp_path, "name: a\ndescription: é\n".encode(encoding))
    assert messages(loaded) == "the file is not UTF-8 text"


def test_half_a_surrogate_pair_is_refused(tmp_path):
    loaded = load(tmp_path, r'{"description": "\ud83d"}', "a.json")
    assert "surrogate" in messages(loaded)


@pytest.mark.parametrize(
    ("text", "value"),
    [("8", 8), ("", None), ("relu", "relu"), ("[{a: 1e3}]", [{"a": 1000.0}])],
)
def test_one_value(text, value):
    assert read_value(text, Place(Path("a.yaml"))).plain() == value


@pytest.mark.parametrize("text", ["[1, 2", "{a: 1, a: 2}", "\udcff"])
def test_one_bad_value(text):
    with pytest.raises(FindingsError):
        read_value(text, Place(Path("a.yaml")))
