"""Whatever is passed, a rule gives an answer or a `InvalidCallError`, never a traceback."""

import contextlib

import pytest

from codegen.catalog import lookup
from codegen.catalog.apply import (
    apply_application,
    apply_layer,
    apply_op,
    apply_weight,
)
from codegen.catalog.rules.weights import ADD_WEIGHT
from codegen.catalog.tensor import UNKNOWN, Applied, Instance, InvalidCallError, Tensor
from tests.catalog.rules.draws import layer_case
from tests.catalog.rules.op_draws import op_case
from tests.catalog.rules.test_layers import USABLE
from tests.catalog.rules.test_ops import FUNCTIONS

VECTOR = Tensor((None, 4), "float32")
ODD_VALUES = [
    *(None, True, 0, -1, 10**400, 0.5, float("nan"), float("inf"), "", "a", UNKNOWN),
    *([], [None], [0], [-7, 10**30], [0.5, 1e400], ["a", "b"], [[]], [[1], [2, 3]]),
    *({}, {"a": 1}, [{}, {}], [UNKNOWN, 1], range(1, 3), slice(1), ...),
    *(VECTOR, Tensor(), Tensor(()), Tensor((None,)), Tensor((0, 0, 0)), [VECTOR]),
    *([VECTOR, Tensor()], [VECTOR, 1], [[VECTOR], [VECTOR]]),
    *(Instance("Dense", {"units": 1}), Instance("LSTM", {}), Instance("L2", {})),
    lambda tensor: Applied(UNKNOWN),
]


def accepted(apply, cases):
    """Return the first few cases that are not refused as they stand."""
    found = []
    for case in cases:
        with contextlib.suppress(InvalidCallError):
            apply(*case)
            found.append(case)
    assert found
    return found[:3]


def try_odd_values(apply, names, values):
    for name in names:
        for odd in ODD_VALUES:
            try:
                assert isinstance(apply(values | {name: odd}), Applied)
            except InvalidCallError as error:
                assert error.message
            except Exception as error:
                error.add_note(f"{name}={odd!r} among {values}")
                raise


@pytest.mark.parametrize("name", USABLE)
def test_layer(name):
    signature = lookup.find("layer", name)
    cases = ((name, *layer_case(name, seed)) for seed in range(30))
    for _, arguments, inputs in accepted(apply_layer, cases):
        try_odd_values(
            lambda odd, inputs=inputs: apply_layer(name, odd, inputs),
            signature.arguments,
            arguments,
        )
        try_odd_values(
            lambda odd, arguments=arguments: apply_layer(name, arguments, odd),
            signature.call,
            inputs,
        )


@pytest.mark.parametrize(("family", "name"), FUNCTIONS)
def test_function(family, name):
    names = list(lookup.find(family, name).arguments)
    cases = ((family, name, *op_case(family, name, seed)) for seed in range(30))
    for _, _, args, kwargs in accepted(apply_op, cases):

        def apply(odd, count=len(args)):  # noqa: B008
            rest = {key: odd[key] for key in odd if key not in names[:count]}
            return apply_op(family, name, [odd[key] for key in names[:count]], rest)

        try_odd_values(apply, names, dict(zip(names, args, strict=False)) | kwargs)


def test_weight():
    try_odd_values(apply_weight, ADD_WEIGHT.arguments, {"shape": [2, 3]})


@pytest.mark.parametrize("include_top", [True, False])
def test_application(include_top):
    image = {"inputs": Tensor((None, 224, 224, 3), "float32")}
    try_odd_values(
        lambda odd: apply_application("MobileNet", odd, image),
        lookup.find("application", "MobileNet").arguments,
        {"include_top": include_top},
    )


@pytest.mark.parametrize("name", USABLE)
def test_an_unknown_input_is_never_refused(name):
    cases = ((name, *layer_case(name, seed)) for seed in range(30))
    for _, arguments, inputs in accepted(apply_layer, cases):
        unknown = dict.fromkeys(lookup.find("layer", name).call, UNKNOWN)
        apply_layer(name, arguments, dict.fromkeys(inputs, UNKNOWN))
        apply_layer(name, arguments, unknown)
        for changed in with_one_unknown(arguments):
            apply_layer(name, changed, inputs)
            apply_layer(name, changed, unknown | inputs)


def with_one_unknown(arguments):
    """Make each argument unknown in turn, those of a wrapped layer too."""
    for name, value in arguments.items():
        yield arguments | {name: UNKNOWN}
        if isinstance(value, Instance):
            for inner in with_one_unknown(value.arguments):
                yield arguments | {name: Instance(value.name, inner)}


def test_states_for_a_sequence_of_unknown_shape():
    arguments = {"layer": Instance("GRU", {"units": 4})}
    inputs = {"sequences": Tensor(), "initial_state": [VECTOR, VECTOR]}
    result = apply_layer("Bidirectional", arguments, inputs).result
    assert result == Tensor(None, "float32")
