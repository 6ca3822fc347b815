"""A block's plain checks accept, convert and refuse what Pydantic does."""

import json
from typing import Annotated, Literal

import pytest
from pydantic import Field, TypeAdapter, ValidationError

from tests.render.linters import assert_lints, assert_typed
from tests.support import generated

# A type, its bounds, and a value that it takes.
PLAIN = [
    ("Literal['a', 'b', None]", {}, "a"),
    ("Literal['a'] | None", {}, "a"),
    ("Literal[1, 2, None]", {}, 1),
    ("int", {"ge": 2, "lt": 8}, 2),
    ("int | None", {"multiple_of": 2}, 2),
    ("float", {"gt": 0, "le": 2}, 1.0),
    ("tuple[int, int]", {}, [1, 2]),
    ("tuple[float, ...]", {"max_length": 2}, [1.0]),
    ("list[int]", {"min_length": 2}, [1, 2]),
    ("Stage", {}, {"units": 1}),
    ("list[Stage] | None", {}, [{"units": 1}]),
]
RARE = [
    ("dict[str, tuple[int, Stage]]", {}, {"a": [1, {"units": 1}]}),
    ("int | tuple[int, int]", {}, 1),
    ("str", {"min_length": 2}, "ab"),
    ("float", {"multiple_of": 0.5}, 1.0),
]
TYPES = PLAIN + RARE
VALUES = [
    *(None, True, "a", "ab", 0, 1, 2, 8, 2.0, 2.5, float("nan"), float("inf")),
    *([], [1], [1, 2.0], (1, 2), [1, 2.5], [1, 2, 3], range(2), ["a", "b"]),
    *({"units": 2.0}, {"units": 1, "other": 1}, [{"units": 1}], ({"units": "a"},)),
    {"a": [1.0, {"units": 1}]},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("checks")


@pytest.fixture(scope="module")
def package(folder):
    spec = {
        "styles": ["functional", "subclass", "sequential"],
        "types": {"Stage": {"units": "int"}},
        "inputs": {"x": [2]},
        "blocks": {
            f"B{n}": {"params": {"p": {"type": kind, **bounds}}, "layers": ["ReLU"]}
            for n, (kind, bounds, _) in enumerate(TYPES)
        },
        "layers": [{f"B{n}": {"p": value}} for n, (*_, value) in enumerate(TYPES)],
    }
    with generated(json.dumps(spec), folder) as package:
        yield package


@pytest.mark.parametrize("number", range(len(TYPES)), ids=[each[0] for each in TYPES])
def test_a_block_treats_its_argument_as_pydantic_does(package, number):
    text, bounds, _ = TYPES[number]
    kind = eval(text, {"Literal": Literal, "Stage": package.Stage})
    adapter = TypeAdapter(Annotated[kind, Field(**bounds)])
    block = getattr(package.subclass, f"B{number}")
    for value in VALUES:
        try:
            expected = adapter.validate_python(value)
        except ValidationError:
            with pytest.raises((TypeError, ValueError)):
                block(value)
        else:
            assert repr(block(value).p) == repr(expected)


def test_a_refusal_names_the_parameter_and_the_value(package):
    with pytest.raises(ValueError, match="`p` must be `a`, `b` or `None`, got c"):
        package.functional.b0("c", name="block")
    with pytest.raises(ValueError, match="`p` must be below 8, got 9"):
        package.functional.b3(9, name="block")


def test_only_rare_types_have_an_adapter_and_it_is_made_once(package, folder):
    for style in ("functional", "subclass", "sequential"):
        lines = (folder / "net" / f"{style}.py").read_text().splitlines()
        starts = [line[0] for line in lines if "TypeAdapter(" in line]
        assert starts == ["_"] * len(RARE)


def test_the_checks_pass_ruff_and_mypy(package, folder):
    assert_lints(folder / "net")
    assert_typed(folder / "net", cache=folder / "cache")
