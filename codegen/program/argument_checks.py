"""Checks a plain value against one argument of a Keras class or function."""

from collections.abc import Sequence
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.rules.argument_checks import check_arguments
from codegen.catalog.rules.call import RuleCall
from codegen.catalog.signature import Argument, Signature
from codegen.catalog.tensor import InvalidCallError

COMPILE = Signature(
    "optimizer",
    "`compile`",
    "Model.compile",
    {
        "optimizer": Argument(False, family="optimizer"),
        "loss": Argument(False, family="loss"),
        "loss_weights": Argument(False, types=("number",)),
        "metrics": Argument(False, family="metric"),
    },
    {},
)
# What a block's call takes beside its parameters, as a layer does.
BLOCK_CALL = Signature(
    "layer",
    "a block or model",
    "Layer",
    {"dtype": Argument(False, types=("string", "null"))},
    {},
)


def string_options(name: str, argument: Argument) -> Sequence[str]:
    """Return the strings that an argument is known to take."""
    if argument.family:
        return lookup.string_names(argument.family)
    return lookup.dtypes() if name == "dtype" else argument.choices


def spelt(text: str, options: Sequence[str]) -> str:
    """Return the option that differs from `text` in letter case only, if one does."""
    if text in options:
        return text
    return max((o for o in options if o.lower() == text.lower()), default=text)


def complaint(owner: Signature, name: str, value: Any) -> InvalidCallError | None:
    """Say why Keras would refuse the value, if it would."""
    argument = owner.arguments[name]
    if argument.family in ("loss", "metric") and isinstance(value, list | tuple):
        return next(filter(None, (complaint(owner, name, v) for v in value)), None)
    if argument.family == "schedule" and type(value) in (int, float):
        return None
    call = RuleCall(owner._replace(arguments={name: argument}), {name: value})
    if argument.family and isinstance(value, dict):
        help = "a parameter cannot hold an object; write the object here, with the parameter inside it"
        return call.bad(name, f"a known {argument.family}", help)
    try:
        check_arguments(call)
    except InvalidCallError as error:
        return error
    return None
