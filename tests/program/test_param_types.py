"""What the checker lets through, the generated Pydantic class must take as it stands."""

import ast
from pathlib import Path
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from codegen.findings import Place
from codegen.program.nodes import Parameter
from codegen.program.param_types import TypeChecker

TYPES = {
    "int": int,
    "float | None": float | None,
    "bool | str": bool | str,
    "Literal['a', 2, None]": Literal["a", 2, None],
    "list[int | float]": list[int | float],
    "int | tuple[int, int]": int | tuple[int, int],
    "tuple[float, ...]": tuple[float, ...],
    "dict[str, list[int]]": dict[str, list[int]],
}
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 2, -3, 0.5, 4.0, "a", "1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("k"), inner),
    max_leaves=4,
)


@pytest.mark.parametrize("text", TYPES)
@given(value=VALUES)
def test_agrees_with_pydantic(text, value):
    checker, adapter = TypeChecker({}), TypeAdapter(TYPES[text])
    annotation = ast.parse(text, mode="eval").body
    parameter = Parameter("p", annotation, None, {}, None, Place(Path()))
    converted = checker.conform(value, parameter, ("p",))
    if checker.problems:
        with pytest.raises(ValidationError):
            adapter.validate_python(value, strict=True)
    else:
        assert repr(adapter.validate_python(value)) == repr(converted)
