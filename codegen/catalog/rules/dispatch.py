"""Finds the rule for a call, and runs it."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.rules.argument_checks import check_arguments
from codegen.catalog.rules.call import NotKnownError, Rule, RuleCall
from codegen.catalog.rules.table import RULES
from codegen.catalog.signature import Family, Signature
from codegen.catalog.tensor import UNKNOWN, Cost, Instance, Tensor


def run(
    family: Family, name: str, arguments: Mapping[str, Any], inputs: Mapping[str, Any]
) -> RuleCall:
    """Return the finished call of a layer or an application."""
    signature = lookup.find(family, name) or Signature(family, name, name, {}, {})
    return run_rule(rule_for(signature), RuleCall(signature, arguments, inputs))


def run_rule(rule: Rule | None, call: RuleCall) -> RuleCall:
    """Check the arguments, then run `rule` until it needs an unknown value."""
    check_arguments(call)
    if call.signature.family in ("op", "random"):
        call.costs_nothing()
    if rule is None:
        call.result, call.macs = UNKNOWN, None
        return call
    with suppress(NotKnownError):
        call.result = rule(call)
    activations = map(call.raw, ("activation", "recurrent_activation"))
    if not all(map(_has_no_weights, activations)):
        # Keras builds an activation only when it first runs, so its counts vary.
        call.weights, call.macs = Cost(None, None, None), None
        call.variables = None
    return call


def _has_no_weights(activation: Any) -> bool:
    """An activation may be a layer or a block, as well as a function's name."""
    if isinstance(activation, Instance):
        inner = run("layer", activation.name, activation.arguments, {})
        return inner.weights.params == 0
    if callable(activation):
        return bool(activation(Tensor()).cost.params == 0)
    return activation is not UNKNOWN


def rule_for(signature: Signature) -> Rule | None:
    rules = _rules_by_name(signature.family)
    return rules.get(signature.name) or rules.get("*")


@cache
def _rules_by_name(family: Family) -> dict[str, Rule]:
    listed = RULES.get(family, {})
    return {name: rule for rule, names in listed.items() for name in names.split()}
