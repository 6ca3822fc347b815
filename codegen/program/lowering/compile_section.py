"""Lowers `compile`: the optimizer, and the losses and metrics of each output."""

import ast
from collections.abc import Sequence
from typing import Any

from codegen.catalog import lookup
from codegen.expr.parser import is_expression
from codegen.findings import Place, nearest_or_all, quote
from codegen.program.argument_checks import COMPILE
from codegen.program.lowering.objects import argument_value
from codegen.program.lowering.scope import Scope
from codegen.program.nodes import PREVIOUS, Entries, Expression, Items, Value
from codegen.spec import models
from codegen.spec.field_types import listed
from codegen.spec.text.tree import Node


def lower_compile(
    section: models.Compile, outputs: Sequence[str], scope: Scope
) -> dict[str, Value]:
    """Return the arguments of `compile`; with several `outputs`, keyed by label."""
    options: dict[str, Value] = {}
    for key in COMPILE.arguments:
        node = getattr(section, key)
        if node is None:
            continue
        if key == "optimizer":
            options[key] = argument_value(COMPILE, key, node, scope)
            continue
        nodes = _per_output(key, node, outputs, scope)
        if nodes is None:
            shared = _value(key, node, scope)
            entries = dict.fromkeys(outputs, shared)
        else:
            entries = {label: _value(key, each, scope) for label, each in nodes.items()}
        if key == "loss_weights":
            entries = _for_every_loss(entries, options.get("loss"), outputs, node.place)
        if len(outputs) > 1:
            options[key] = Entries(entries, node.place)
        elif entries:
            [options[key]] = entries.values()
    return options


def _for_every_loss(
    weights: dict[str, Value],
    losses: Value | None,
    outputs: Sequence[str],
    place: Place,
) -> dict[str, Value]:
    """Keras needs a weight for each loss and for nothing else. The default is 1."""
    one = Expression(ast.Constant(1.0), place)
    labels = losses.entries if isinstance(losses, Entries) else outputs
    return {label: weights.get(label, one) for label in labels}


def _value(key: str, node: Node[Any], scope: Scope) -> Value:
    if key == "metrics" and not is_expression(node.value):
        node = listed(node)
    value = argument_value(COMPILE, key, node, scope)
    if key == "loss" and isinstance(value, Items):
        scope.report("an output has one loss, not a list of them", node.place)
    return value


def _per_output(
    key: str, node: Node[Any], outputs: Sequence[str], scope: Scope
) -> dict[str, Node[Any]] | None:
    """Return what each output gets, or None if `node` is meant for all of them."""
    value = node.value
    if isinstance(value, list):
        if key == "metrics" and not any(isinstance(item.value, list) for item in value):
            return None
        if len(value) != len(outputs):
            message = (
                f"`{key}` needs one entry per output: {len(outputs)}, not {len(value)}"
            )
            scope.report(message, node.place)
        return dict(zip(outputs, value, strict=False))
    if not isinstance(value, dict) or _is_object(key, value, outputs):
        return None
    labels = [label for label in outputs if label != PREVIOUS]
    for label, item in value.items():
        if label not in outputs:
            help = nearest_or_all(label, labels, "the outputs are") or (
                "label the output with `as`, and list it under `outputs`"
            )
            scope.report(
                f"the model has no output {quote(label)}", item.key_place, help
            )
    return {label: item for label, item in value.items() if label in outputs}


def _is_object(key: str, mapping: dict[str, Any], outputs: Sequence[str]) -> bool:
    """Tell `{Huber: 2.0}` from `{price: mse}`, even where one is misspelt."""
    family = COMPILE.arguments[key].family
    if family is None or len(mapping) != 1:
        return False
    [name] = mapping
    if name in outputs:
        return False
    return name[:1].isupper() or "." in name or bool(lookup.find(family, name))
