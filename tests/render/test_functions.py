"""A spec's functions, and the built-in ones, compute in generated code what Python does."""

import math

import pytest

from tests.render.linters import assert_lints
from tests.support import generated

SPEC = """
    types: {Stage: {units: 2}}
    params:
      size: {type: "int | tuple[int, int]", default: 3}
      stage: {type: Stage, default: {units: 5}}
      extra: {type: "dict[str, int]", default: {b: 2, a: 1}}
    functions:
      pair:
        params: {size: "int | tuple[int, int]"}
        value: (size, size) if isinstance(size, int) else size
      area:
        params: {size: "int | tuple[int, int]", layers: 1}
        value: prod(pair(size)) * layers
      units_of: {params: {stage: Stage}, value: stage.units}
    inputs: {x: ["=area(size)"]}
    layers:
      - Dense: =%s
"""


@pytest.mark.parametrize(
    ("expression", "units"),
    [
        ("area(size, layers=2) + units_of(stage)", 13),
        ('extra.get("a") + extra.get("c", 4)', 5),
        ("sorted([n for key, n in extra.items()], reverse=True)[0]", 2),
        (
            "ceil(exp(1) * log(pi) + log10(100))",
            math.ceil(math.e * math.log(math.pi) + 2),
        ),
        ("1 + any(n < inf for n in pair(size)) + all([size, 0])", 2),
    ],
)
def test_values_are_computed_from_the_given_parameters(tmp_path, expression, units):
    with generated(SPEC % expression, tmp_path) as package:
        for style in (package.functional, package.subclass):
            model = style.build_model({"size": (1, 4)})
            assert (model.input_shape, model.output_shape) == ((None, 4), (None, units))


def test_a_parameter_may_have_the_name_of_the_math_module(tmp_path):
    spec = "{params: {math: 2, top: =inf}, inputs: {x: [2]}, layers: [Dense: =math]}"
    with generated(spec, tmp_path) as package:
        assert package.NetParams().top == math.inf
    assert_lints(tmp_path)


def test_an_asserts_message_may_be_computed(tmp_path):
    spec = """
        params: {n: 2}
        inputs: {x: [2]}
        layers: [{assert: n < 3, message: '=f"n is {n}"'}, Dense: =n]
    """
    with generated(spec, tmp_path) as package:
        for style in (package.functional, package.subclass):
            with pytest.raises(ValueError, match=r"^n is 5$"):
                style.build_model({"n": 5})
