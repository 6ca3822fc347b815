import ast
import itertools
import math

import numpy as np
import pytest

from codegen.expr.arguments import bind
from codegen.expr.functions import (
    FUNCTIONS,
    Builtin,
    Elementwise,
    Returns,
)
from codegen.findings import FindingsError
from tests.support import compiled, generated

X = np.array([[0.126, 1.5, 24.987, 2.5]], "float32")
Y = np.array([[3.0, 0.25, 7.0, 2.0]], "float32")
# Each means on tensors what it means to Python for one element.
EXPRESSIONS = [
    *("round(x)", "round(x, 2)", "round(x, ndigits=2)", "round(x, ndigits=-1)"),
    *("round(number=x, ndigits=digits)", "round(x, None)", "round(x, ndigits=None)"),
    *("abs(-x)", "ceil(x)", "floor(x)", "log2(x)", "sqrt(x)"),
    *("exp(y)", "log(x)", "log10(x) * pi", "min(x, inf)", "prod([x, y], start=2)"),
    *("max(x, y, 2.2)", "min(1, x, y)", "sum([x, y], start=x)", "sum([1, 2], start=x)"),
    "sum(i * t for i, t in enumerate(iterable=[x, y], start=3))",
    "sum(a * b for a, b in zip([x, y], [2, 3], strict=True))",
    *("round([*[x, y]][0], 1)", "round({'a': x, 'b': y}['a'], 1)"),
    *("x // y", "-x % y", "x ** 2", "2 ** y", "1 < x <= y", "[*[y]][0] == 2"),
    *("(x > 1) & (y > 2)", "(x > 1) ^ flag", "(x > 1) | (digits > 1)"),
]


def in_python(expression):
    def element(x, y):
        names = vars(math) | {"x": x, "y": y, "digits": 1, "flag": True}
        return float(eval(expression, names))

    return [[*map(element, X[0].tolist(), Y[0].tolist())]]


def test_tensor_forms_compute_what_python_does(tmp_path):
    labels = [f"result{i}" for i in range(len(EXPRESSIONS))]
    spec = "params: {digits: 1, flag: true}\ninputs: {x: [4], y: [4]}\n"
    spec += f"outputs: {labels}\nlayers:\n"
    for label, expression in zip(labels, EXPRESSIONS, strict=True):
        spec += f'- {{op: "{expression}", as: {label}}}\n'
    with generated(spec, tmp_path) as package:
        for style in ("functional", "subclass"):
            results = getattr(package, style).build_model()({"x": X, "y": Y})
            for label, expression in zip(labels, EXPRESSIONS, strict=True):
                result = np.asarray(results[label], "float32")
                expected = in_python(expression)
                np.testing.assert_allclose(result, expected, 1e-6, err_msg=expression)


def test_a_seed_is_kept_whether_given_by_position_or_by_keyword(tmp_path):
    spec = """
        inputs: {x: [4]}
        blocks:
          Noise:
            layers:
              - op: random.shuffle(_, 1, 7) - random.shuffle(_, axis=1, seed=7)
        layers: [Noise]
    """
    with generated(spec, tmp_path) as package:
        assert not np.any(package.functional.build_model()(np.tile(X, (8, 1))))


def refusal(expression, is_taken, folder):
    """Return the message for an expression under an `if`, and the part that it points at."""
    line = f'  then: [op: "_ + ({expression})"]'
    spec = f"params: {{taken: {is_taken}, n: 3}}\ninputs: {{x: [4]}}\nlayers:\n"
    with pytest.raises(FindingsError) as raised:
        compiled(f"{spec}- Dense: 4\n- if: taken\n{line}\n", folder)
    [finding] = raised.value.findings
    assert finding.place.line == 6
    return finding.message, line[finding.place.column - 1 :][: finding.place.length]


@pytest.mark.parametrize(
    ("expression", "message", "part"),
    [
        ("round(x, digits=2)", "`round` does not take these arguments", None),
        ("sqrt(x, 2)", "`sqrt` does not take these arguments", None),
        ("abs(x, out=x)", "`abs` does not take these arguments", None),
        ("sum([x], axis=1)", "`sum` does not take these arguments", None),
        ("round(2.5, ndigits=x)", "this argument of `round` cannot be a tensor", "x"),
        ("enumerate([x], x)", "this argument of `enumerate` cannot be a tensor", "x"),
        ("zip([1], strict=x)", "this argument of `zip` cannot be a tensor", "x"),
        ("int('1', base=x)", "`int` cannot take a tensor", None),
        ("abs([x, x])", "`abs` cannot take a list of tensors", None),
        ("max(x, [x])", "Python's `max` cannot compare tensors", None),
        ("max(x, 0, default=1)", "with tensors, `max` takes no `default`", "1"),
        ("x & 3", "`&` does not work on the bits of a tensor", None),
        ("n | x", "`|` does not work on the bits of a tensor", None),
        ("x ^ 1 << n", "`^` does not work on the bits of a tensor", None),
        ("x >> x", "`>>` does not work on the bits of a tensor", None),
    ],
)
def test_what_no_op_can_do_is_refused_in_any_branch(
    expression, message, part, tmp_path
):
    assert refusal(expression, False, tmp_path) == (message, part or expression)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("round(x, n / 2)", "`decimals` to be a whole number"),
        ("sum(x & bit for bit in [1, 2])", "`&` does not work on the bits"),
    ],
)
def test_computed_arguments_are_checked(expression, message, tmp_path):
    assert message in refusal(expression, True, tmp_path)[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parameters_admit_every_call_that_python_takes(name):
    function, accepted = FUNCTIONS[name], 0
    values = ["2", "[2]", "'2'", *(["int"] if name == "isinstance" else [])]
    keywords = [
        "base",
        "default",
        "iterable",
        "key",
        "ndigits",
        "number",
        "start",
        "strict",
        "x",
    ]
    extras = [[], *([f"{key}={value}"] for key in keywords for value in ("3", "[3]"))]
    for count, extra in itertools.product(range(4), extras):
        for positional in itertools.product(values, repeat=count):
            text = f"{name}({', '.join([*positional, *extra])})"
            try:
                eval(text, {name: function.compute})
            except (TypeError, ValueError):
                continue
            accepted += 1
            assert bind(function.parameters, ast.parse(text, mode="eval").body), text
    assert accepted


def test_a_new_function_is_one_entry(monkeypatch, tmp_path):
    spec = "inputs: {x: [4]}\nlayers: [op: tanh(x) * tanh(1)]"
    with pytest.raises(FindingsError, match="cannot call `tanh`"):
        compiled(spec, tmp_path)
    entry = Builtin(
        math.tanh, "x, /", Returns.NUMBER, Elementwise("tanh"), python="math.tanh"
    )
    monkeypatch.setitem(FUNCTIONS, "tanh", entry)

    with generated(spec, tmp_path) as package:
        for style in (package.functional, package.subclass):
            expected = np.tanh(X) * math.tanh(1)
            np.testing.assert_allclose(style.build_model()(X), expected, 1e-5)


def test_products_and_sorting(tmp_path):
    spec = """
        params: {sizes: [2, 3]}
        inputs: {x: [4]}
        layers:
          - op: prod([exp(x / 10), x], start=exp(sizes[0]))
            as: scaled
          - for: size in sorted(sizes, reverse=True)
            do: [Dense: "=prod(n for n in [size, 5])"]
          - {Identity: null, as: last}
        outputs: [scaled, last]
    """
    with generated(spec, tmp_path) as package:
        for style in (package.functional, package.subclass):
            results = style.build_model({"sizes": [1, 4]})(X)
            np.testing.assert_allclose(
                results["scaled"], np.exp(X / 10) * X * math.e, 1e-5
            )
            assert results["last"].shape == (1, 5)
    assert (
        refusal("exp(x, 2)", False, tmp_path)[0]
        == "`exp` does not take these arguments"
    )
    assert refusal("sorted(x)", False, tmp_path)[0] == "`sorted` cannot take a tensor"
    assert "over 1,024 bits" in refusal("prod([2**1000, 2**1000])", True, tmp_path)[0]
    assert "broadcast" in refusal("prod([x, x[:, :3]])", True, tmp_path)[0]
    assert "one argument" in refusal("log(x, 2)", False, tmp_path)[0]
