"""The rules for functions, operators and indexing agree with real Keras."""

import operator

import keras
import pytest

from codegen.catalog.apply import apply_index, apply_op, apply_operator
from codegen.catalog.rules.table import RULES
from codegen.catalog.tensor import UNKNOWN, InvalidCallError, Tensor
from tests.catalog import oracle
from tests.catalog.oracle import REFUSED
from tests.catalog.rules.op_draws import op_case

FUNCTIONS = [
    (family, name)
    for family in ("op", "random")
    for names in RULES[family].values()
    for name in names.split()
    if name not in ("shape", "ndim", "dtype")
]
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "@": operator.matmul,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": keras.ops.equal,
    "!=": operator.ne,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}


def call_function(family, name, args, kwargs, tensor):
    module = keras.ops if family == "op" else keras.random
    function = operator.attrgetter(name)(module)
    return function(*oracle.converted(args, tensor), **oracle.converted(kwargs, tensor))


def agrees(*case):
    """Assert that we agree with Keras; return whether there was a shape to compare.

    A model declares its shapes and a custom layer runs, so either may be the judge.
    """
    ours = oracle.we_say(apply_op, *case)
    run = oracle.keras_says(call_function, *case, oracle.concrete)
    declared = oracle.keras_says(call_function, *case, oracle.symbolic)
    if isinstance(ours, InvalidCallError):
        assert run is REFUSED or declared is REFUSED
        return False
    if not oracle.is_known(ours.result):
        return False
    if run is not REFUSED:
        oracle.assert_fits(ours.result, run)
    if declared is not REFUSED and run is not REFUSED:
        oracle.assert_same_result(ours.result, declared)
    if declared is REFUSED and run is REFUSED:
        # We leave dtypes alone, so only what Keras refuses for floats too counts.
        floats = oracle.converted(case[2:], lambda x: Tensor(x.shape, "float32"))
        assert floats != case[2:]
    return run is not REFUSED


def check_draws(family, name, wanted):
    def draw(seed):
        return family, name, *op_case(family, name, seed)

    oracle.check_draws(draw, agrees, wanted)


@pytest.mark.parametrize(("family", "name"), FUNCTIONS)
def test_rule_agrees_with_keras(family, name):
    check_draws(family, name, 20)


@pytest.mark.sweep
@pytest.mark.parametrize(("family", "name"), FUNCTIONS)
def test_rule_agrees_with_keras_on_many_draws(family, name):
    check_draws(family, name, 150)


@pytest.mark.parametrize("symbol", OPERATORS)
def test_operator_agrees_with_keras(symbol):
    operands = Tensor((None, 1, 3), "int32"), Tensor((3, 3), "float32")
    ours = apply_operator(symbol, *operands).result
    theirs = OPERATORS[symbol](*map(oracle.symbolic, operands))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    with pytest.raises(InvalidCallError, match=r"\(None, 1, 3\) and \(4, 4\)"):
        apply_operator(symbol, operands[0], Tensor((4, 4), "float32"))


def test_unary_operators():
    x = Tensor((None, 3), "float32")
    assert apply_operator("-", x).result == x
    assert apply_operator("~", x).result == Tensor((None, 3), "bool")


def test_lengths_found_at_run_time_make_free_axes():
    x = Tensor((None, None, 8), "float32")
    batch, length, width = apply_op("op", "shape", [x], {}).result
    assert width == 8
    doubled = apply_operator("*", length, 2).result
    reshaped = apply_op("op", "reshape", [x, (batch, doubled, 4)], {})
    assert reshaped.result == Tensor((None, None, 4), "float32")
    assert apply_op("op", "arange", [length], {}).result == Tensor((None,), "int32")
    table = Tensor((32, 8), "float32")
    assert apply_index(table, slice(length)).result.shape == (None, 8)
    assert apply_op("op", "ndim", [x], {}).result == 3
    assert apply_op("op", "dtype", [x], {}).result == "float32"


def test_an_unknown_length_is_not_taken_for_a_free_one():
    x = Tensor((None, 6, 8), "float32")
    assert apply_op("op", "reshape", [x, (-1, UNKNOWN)], {}).result.shape is None
    assert apply_index(x, (..., slice(UNKNOWN))).result.shape is None
    assert apply_op("op", "shape", [Tensor()], {}).result is UNKNOWN
    assert apply_op("op", "linalg.svd", [x], {}).result is UNKNOWN
