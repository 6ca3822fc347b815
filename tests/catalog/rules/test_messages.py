"""A refusal says what was expected and what was received, and names the argument."""

import pytest

from codegen.catalog.apply import apply_index, apply_layer, apply_op
from codegen.catalog.tensor import Instance, InvalidCallError, Tensor

LARGE, SMALL = Tensor((None, 32, 32, 16)), Tensor((None, 16, 16, 32))


def refusal(apply, *args):
    with pytest.raises(InvalidCallError) as caught:
        apply(*args)
    return caught.value


@pytest.mark.parametrize(
    ("name", "arguments", "inputs", "message"),
    [
        (
            "Add",
            {},
            [LARGE, SMALL],
            "Add needs inputs of the same shape, got (None, 32, 32, 16) and (None, 16, 16, 32)",
        ),
        (
            "Concatenate",
            {},
            [LARGE, SMALL],
            "Concatenate needs inputs that differ only on axis 3,"
            " got (None, 32, 32, 16) and (None, 16, 16, 32)",
        ),
        ("Add", {}, LARGE, "Add takes a list of tensors, got one tensor"),
        ("ReLU", {}, [LARGE, SMALL], "ReLU takes one tensor, got a list of 2"),
        (
            "MaxPool1D",
            {},
            LARGE,
            "MaxPooling1D needs an input with 3 axes, the batch axis included,"
            " got (None, 32, 32, 16)",
        ),
        (
            "Conv2D",
            {"filters": 1, "kernel_size": 17},
            SMALL,
            "Conv2D cannot fit a window of 17x17 into (None, 16, 16, 32)",
        ),
        (
            "Dense",
            {"units": 1},
            Tensor((None, None)),
            "Dense needs a fixed length on axis 1, got (None, None)",
        ),
    ],
)
def test_shape_mistakes(name, arguments, inputs, message):
    assert refusal(apply_layer, name, arguments, {"inputs": inputs}).message == message


@pytest.mark.parametrize(
    ("name", "arguments", "argument", "ending"),
    [
        ("Dense", {"units": 0}, "units", "to be at least 1, got 0"),
        ("Dense", {"units": 4.0}, "units", "to be a whole number, got 4.0"),
        (
            "Dense",
            {"units": 1, "use_bias": "no"},
            "use_bias",
            "true or false, got 'no'",
        ),
        ("Dropout", {"rate": 2}, "rate", "to be between 0 and 1, got 2"),
        ("Conv2D", {"filters": 1, "kernel_size": "a"}, "kernel_size", "got 'a'"),
        ("Conv2D", {"filters": 1, "kernel_size": [3]}, "kernel_size", "got [3]"),
        ("MaxPool2D", {"padding": "SAME"}, "padding", "valid, same, got 'SAME'"),
        ("ReLU", {"dtype": "float"}, "dtype", "a known dtype, got 'float'"),
        (
            "TimeDistributed",
            {"layer": Instance("Dense", {"units": 0})},
            "layer",
            "got 0",
        ),
    ],
)
def test_bad_arguments_are_found_whatever_the_input(name, arguments, argument, ending):
    error = refusal(apply_layer, name, arguments, {})
    assert error.argument == argument
    assert error.message.endswith(ending)


def test_help_names_the_nearest_spelling():
    error = refusal(apply_layer, "Activation", {"activation": "rleu"}, {})
    assert error.help == "did you mean `relu`?"
    error = refusal(apply_op, "op", "sum", [LARGE], {"axes": 1})
    assert (error.message, error.help) == (
        "ops.sum has no argument `axes`",
        "did you mean `axis`?",
    )


def test_index_out_of_range():
    error = refusal(apply_index, SMALL, (slice(None), 16))
    assert error.message == "indexing has no item 16 on axis 1 of (None, 16, 16, 32)"
