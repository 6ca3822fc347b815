from types import SimpleNamespace

import pytest

from codegen.catalog.tensor import UNKNOWN, InvalidCallError, Tensor
from codegen.expr.evaluator import Evaluator
from codegen.expr.parser import parse_expression, parse_loop
from codegen.findings import FindingsError
from tests.spec.helpers import place_for

VARIABLES = {
    "sizes": [8, 16],
    "stage": SimpleNamespace(filters=4),
    "x": Tensor((None, 3), "float32"),
    "shapeless": Tensor(),
    "unknown": UNKNOWN,
}


class Recorder(Evaluator):
    def __init__(self):
        super().__init__()
        self.calls = []

    def apply_operator(self, symbol, *operands):
        self.calls.append((symbol, *operands))
        return VARIABLES["x"]

    def apply_index(self, tensor, index):
        return self.apply_operator("[]", index)

    def apply_op(self, family, name, args, kwargs):
        if name == "bad":
            raise InvalidCallError("it does not fit")
        return self.apply_operator(family, name, args, kwargs)


def value_of(text, evaluator=None):
    tree = parse_expression(text, place_for(text))
    return (evaluator or Recorder()).evaluate(tree, VARIABLES, place_for(text))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("stage.filters * sizes[-1] // 3", 21),
        ("(*x.shape[1:], len(x.shape))", (3, 2)),
        ("x.shape[0] is None and x is not None", True),
        ("[i * n for i, n in enumerate(reversed(sizes)) if n]", [0, 8]),
        ("[sizes for sizes in sizes] + sizes", [8, 16, 8, 16]),
        ("ceil(log2(9)) + floor(sqrt(8)) + round(2.5)", 8),
        ("prod([1, 2], start='a')", "aa"),
        ("f's{sizes[0]}_{0.5}'", "s8_0.5"),
        ("0 and 1 / 0", 0),
        ("2 < 1 < 1 / 0", False),
        ("sum([sizes, sizes], [])", [8, 16, 8, 16]),
        ("len([unknown, 1])", 2),
        ("1 or unknown", 1),
    ],
)
def test_value(text, value):
    result = value_of(text)
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    "text",
    [
        *("shapeless.shape[-1] * 2", "not unknown", "1 if unknown else 2"),
        *("sizes[:unknown]", "max(1, unknown)", "sum([1, unknown])", "f'{unknown}'"),
        *("[i for i in unknown]", "[i for i in sizes if unknown]", "[*unknown]"),
        *("(1, unknown) == (1, 2)", "3 in [unknown]", "unknown is None"),
    ],
)
def test_unknown_spreads(text):
    assert value_of(text) is UNKNOWN


def test_tensors_go_to_the_subclass():
    x, recorder = VARIABLES["x"], Recorder()
    value_of("ops.linalg.norm(2 * x[..., :1], axis=sizes[0]) + sum([x])", recorder)
    assert recorder.calls == [
        ("[]", (..., slice(None, 1))),
        ("*", 2, x),
        ("op", "linalg.norm", [x], {"axis": 8}),
        ("+", 0, x),
        ("+", x, x),
    ]


@pytest.mark.parametrize(
    ("text", "message", "part"),
    [
        ("1 + 4 // 0", "division by zero", "4 // 0"),
        ("-sizes[2]", "index 2 is out of range for [8, 16]", "sizes[2]"),
        ("x.shape[0] * 2", "`*` cannot take null and 2", "x.shape[0] * 2"),
        ("sizes.first", "[8, 16] has no `.first`", "sizes.first"),
        ("range(2.5)", "`range` cannot take 2.5", "range(2.5)"),
        ("(-8) ** 0.5", "the result is not a real number", "(-8) ** 0.5"),
        ("10.0 ** 999", "the number is too large", "10.0 ** 999"),
        ("'%9999999999d' % 1", "`%` cannot format text", "'%9999999999d' % 1"),
        ("[a for a, b in sizes]", "cannot unpack 8 into 2 variables", "a, b"),
        (
            "sum(['a'], '')",
            "`sum` cannot start from text",
            "sum(['a'], '')",
        ),
        ("[not x]", "a tensor is neither true nor false", "not x"),
        ("1 + ops.bad(x)", "it does not fit", "ops.bad(x)"),
    ],
)
def test_error(text, message, part):
    with pytest.raises(FindingsError) as raised:
        value_of(text)
    (finding,) = raised.value.findings
    assert finding.message == message
    assert text[finding.place.column - 1 :][: finding.place.length] == part


def test_loop():
    text, evaluator = "i, (a, b) in enumerate(zip(sizes, 'xy'))", Evaluator()
    place = place_for(text)
    target, over = parse_loop(text, place)
    items = evaluator.rounds(evaluator.evaluate(over, VARIABLES, place), place)
    assert [evaluator.unpack(target, item, place) for item in items] == [
        {"i": 0, "a": 8, "b": "x"},
        {"i": 1, "a": 16, "b": "y"},
    ]
