"""The shape, dtype and cost of a call, found without Keras.

Each function raises `InvalidCallError` where Keras would refuse the call. Where no rule
applies, or something that a rule needs is unknown, the answer is unknown.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.policies import cast_to_policy
from codegen.catalog.rules import dispatch
from codegen.catalog.rules.call import RuleCall
from codegen.catalog.rules.dtypes import of_policy
from codegen.catalog.rules.masks import WITH_MASK, with_mask
from codegen.catalog.signature import Family
from codegen.catalog.tensor import UNKNOWN, Applied, InvalidCallError, Tensor

_UNARY = {"-": "negative", "+": "copy", "~": "logical_not"}
_BINARY = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "//": "floor_divide",
    "%": "mod",
    "**": "power",
    "@": "matmul",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
    "==": "equal",
    "!=": "not_equal",
    "&": "logical_and",
    "|": "logical_or",
    "^": "logical_xor",
}


def apply_layer(
    name: str, arguments: Mapping[str, Any], inputs: Mapping[str, Any]
) -> Applied:
    """Construct a class of `keras.layers` and call it on `inputs`, by argument name.

    A wrapper's layer is an `Instance`, `UNKNOWN`, or a function from a `Tensor` to an
    `Applied`, which is how a block is passed.
    """
    return dispatch.run("layer", name, arguments, inputs).applied


def apply_application(
    name: str, arguments: Mapping[str, Any], inputs: Mapping[str, Any], taps: Any = None
) -> Applied:
    """Build a model of `keras.applications`, cut it at any `taps`, and call it."""
    arguments = {**arguments, "taps": taps}
    return dispatch.run("application", name, arguments, inputs).applied


def apply_op(
    family: Family, name: str, args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Applied:
    """Call a function of `keras.ops` ("op") or `keras.random` ("random")."""
    label = f"{'ops' if family == 'op' else family}.{name}"
    return _call_function(family, name, args, kwargs, label)


def op_of_operator(symbol: str, operands: int) -> str | None:
    """Return the function of `keras.ops` that Keras calls for an operator on tensors."""
    return (_UNARY if operands == 1 else _BINARY).get(symbol)


def apply_operator(symbol: str, *operands: Any) -> Applied:
    """Apply one of Python's operators to operands among which is a tensor."""
    name = op_of_operator(symbol, len(operands))
    if name is None:
        raise InvalidCallError(f"`{symbol}` cannot be used on a tensor")
    return _call_function("op", name, operands, {}, f"`{symbol}`")


def apply_index(tensor: Tensor, index: Any) -> Applied:
    """Take `tensor[index]`."""
    return _call_function("op", "get_item", (tensor, index), {}, "indexing")


def apply_weight(arguments: Mapping[str, Any], policy: Any = None) -> Applied:
    """Call `add_weight`, in a layer of that dtype policy."""
    from codegen.catalog.rules.weights import ADD_WEIGHT, own_weight

    if policy is not None and arguments.get("dtype") is None:
        arguments = {**arguments, "dtype": of_policy(policy)[1] or UNKNOWN}
    applied = dispatch.run_rule(own_weight, RuleCall(ADD_WEIGHT, arguments)).applied
    if policy is None or arguments.get("autocast") is False:
        return applied
    return replace(applied, result=cast_to_policy(applied.result, policy))


def apply_mask(inputs: Mapping[str, Any]) -> Applied:
    """Give the tensor `inputs` the `mask`, or else that of the tensor `like`."""
    return dispatch.run_rule(with_mask, RuleCall(WITH_MASK, {}, inputs)).applied


def _call_function(
    family: Family,
    name: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    label: str,
) -> Applied:
    signature = lookup.find(family, name)
    if signature is None:
        return Applied(UNKNOWN)
    named = signature.by_name(args)
    if twice := [name for name in named if name in kwargs]:
        raise InvalidCallError(f"{label} got `{twice[0]}` twice")
    if len(named) < len(args) and not any(name.startswith("*") for name in named):
        raise InvalidCallError(
            f"{label} takes at most {len(named)} positional arguments, got {len(args)}"
        )
    call = RuleCall(signature, {**kwargs, **named}, label=label)
    return dispatch.run_rule(dispatch.rule_for(signature), call).applied
