"""Checks a call's arguments against its signature."""

from typing import Any

from codegen.catalog import lookup
from codegen.catalog.rules.call import RuleCall
from codegen.catalog.rules.dtypes import POLICIES
from codegen.catalog.signature import Argument
from codegen.catalog.tensor import UNKNOWN
from codegen.findings import did_you_mean

_TYPE_WORDS = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "null": "null",
    "number": "a number",
    "string": "a string",
}


def check_arguments(call: RuleCall) -> None:
    signature = call.signature
    for name, value in call.written.items():
        if name in signature.arguments:
            _check(call, name, signature.arguments[name], value)
        elif signature.family in ("op", "random") and not signature.takes_any_keyword:
            help = did_you_mean(name, signature.arguments)
            raise call.refusal(f"has no argument `{name}`", name, help)
    for name, argument in signature.arguments.items():
        if argument.required and name not in call.written:
            raise call.refusal(f"needs the argument `{name}`")


def _check(call: RuleCall, name: str, argument: Argument, value: Any) -> None:
    if value is UNKNOWN:
        return
    if name == "dtype" and isinstance(value, str):
        _check_dtype(call, value)
    elif argument.family is not None:
        _check_object(call, name, argument, value)
    elif not _is_of_type(name, argument, value):
        words = [_TYPE_WORDS[kind] for kind in argument.types]
        error = call.bad(name, " or ".join(words))
        if isinstance(value, float) and "integer" in argument.types:
            error.help = "`/` gives a float; use `//` or `int(...)`"
        raise error
    elif isinstance(value, str) and not argument.takes_string(value):
        expected = "one of " + ", ".join(argument.choices)
        raise call.bad(name, expected, did_you_mean(value, argument.choices))
    elif isinstance(value, int | float) and argument.minimum is not None:
        low, high = argument.minimum, argument.maximum
        if high is None and value < low:
            raise call.bad(name, f"at least {low}")
        if high is not None and not low <= value <= high:
            raise call.bad(name, f"between {low} and {high}")


def _is_of_type(name: str, argument: Argument, value: Any) -> bool:
    # Expressions such as `a and b` give 0 for false and false for 0, as Python allows.
    if isinstance(value, bool) and "number" in argument.types:
        return True
    if argument.types == ("boolean",) and name != "trainable":
        return not isinstance(value, str)
    return argument.takes_type_of(value)


def _check_object(call: RuleCall, name: str, argument: Argument, value: Any) -> None:
    family = argument.family
    assert family is not None
    if family == "layer":
        return  # The wrapper's rule knows which layers it takes.
    if isinstance(value, str) and not lookup.is_string_name(family, value):
        help = did_you_mean(value, lookup.string_names(family))
        if value.lower() == "none":
            help = "write `null` for none"
        raise call.bad(name, f"a known {family}", help)
    if isinstance(value, int | float | list | tuple):
        raise call.bad(name, f"a known {family}, by name or as an object")


def _check_dtype(call: RuleCall, dtype: str) -> None:
    known = [*lookup.dtypes(), "int"]
    if call.signature.family == "layer" and call.name != "add_weight":
        known += POLICIES
        dtype = dtype.rpartition("_from_")[2]  # A quantized policy.
    if dtype not in known:
        raise call.bad("dtype", "a known dtype", did_you_mean(dtype, known))
