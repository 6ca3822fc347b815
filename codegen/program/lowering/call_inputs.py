"""Lowers a step's `from`: what a layer or a block is called on."""

import ast
import keyword
from typing import Any

from codegen.catalog.signature import Signature
from codegen.expr.kinds import Kind
from codegen.findings import Place, listing, nearest_or_all, quote
from codegen.program.lowering.expressions import formula
from codegen.program.lowering.objects import Maker
from codegen.program.lowering.scope import Scope
from codegen.program.nodes import (
    PREVIOUS,
    TRAINING,
    Block,
    Entries,
    Expression,
    Foreign,
    Items,
    Value,
    all_values,
    is_broken,
)
from codegen.spec.text.tree import Node


def call_inputs(
    maker: Maker, source: Node[Any] | None, place: Place, scope: Scope
) -> dict[str, Value]:
    """Return what each `call` argument or block input gets, in declared order."""
    scope = scope.per_call()
    owner = maker.path if isinstance(maker, Foreign) else maker.name
    required = _call_arguments(maker)
    needed = [name for name in required if required[name]]
    if source and isinstance(source.value, dict):
        inputs = _by_keyword(maker, owner, source.value, scope)
        if len(inputs) < len(source.value):
            return inputs
        if isinstance(maker, Foreign) and inputs and "inputs" not in inputs:
            needed = [*inputs][:1]  # Its `call` has names of its own.
    else:
        value: Value = Expression(ast.Name(PREVIOUS, ast.Load()), place)
        if source:
            value = _listed(tensor_value(source, scope))
        inputs = {needed[0]: value}
        if isinstance(value, Items) and (len(needed) > 1 or isinstance(maker, Block)):
            names = maker.inputs if isinstance(maker, Block) else [*required]
            if len(value.items) > len(names):
                message = f"{owner} is called on {listing(names)}, but gets {len(value.items)} tensors"
                help = "a block lists what it takes under `inputs`"
                scope.report(
                    message, value.place, help if isinstance(maker, Block) else None
                )
            inputs = dict(zip(names, value.items, strict=False))
    if missing := [name for name in needed if name not in inputs]:
        form = ", ".join(f"{name}: ..." for name in needed)
        message = f"{owner} is not given {listing(missing)}"
        scope.report(
            message, source.place if source else place, f"write `from: {{{form}}}`"
        )
    optional = maker.optional if isinstance(maker, Block) else []
    inputs = {k: v for k, v in inputs.items() if not (k in optional and _is_none(v))}
    for name, value in inputs.items():
        if name in needed[:1] or (name in needed and isinstance(maker, Signature)):
            _require_tensors(value, owner, scope)
        elif name in (*needed, *optional) and _is_plain(value, scope):
            help = "pass a plain value as one of the block's `params`"
            scope.report(f"the input `{name}` must be a tensor", value.place, help)
    return {name: inputs[name] for name in [*required, *inputs] if name in inputs}


def tensor_value(node: Node[Any], scope: Scope) -> Value:
    """Lower data in which every string is a tensor expression."""
    if isinstance(node.value, list):
        return Items([tensor_value(item, scope) for item in node.value], node.place)
    if isinstance(node.value, dict):
        entries = {key: tensor_value(item, scope) for key, item in node.value.items()}
        return Entries(entries, node.place)
    return formula(node, scope)


def _call_arguments(maker: Maker) -> dict[str, bool]:
    """Return whether each is required."""
    if isinstance(maker, Signature):
        return {name: argument.required for name, argument in maker.call.items()}
    if isinstance(maker, Block):
        required = maker.required
        return {name: name in required for name in (*maker.inputs, TRAINING)}
    return {"inputs": True}


def _by_keyword(
    maker: Maker, owner: str, nodes: dict[str, Node[Any]], scope: Scope
) -> dict[str, Value]:
    known = _call_arguments(maker)
    inputs = {}
    for name, node in nodes.items():
        value = tensor_value(node, scope)
        is_keyword = name.isidentifier() and not keyword.iskeyword(name)
        if name in known or (isinstance(maker, Foreign) and is_keyword):
            inputs[name] = value
        else:
            help = nearest_or_all(name, known, "it is called with")
            if isinstance(maker, Signature) and name in maker.arguments:
                help = "move it from `from` to the layer's own arguments"
            message = f"{owner} has no call argument {quote(name)}"
            scope.report(message, node.key_place, help)
        if name == TRAINING and not _is_plain(value, scope, or_broken=True):
            scope.report("`training` is true, false or a condition", node.place)
    return inputs


def _listed(value: Value) -> Value:
    """Return the expression `[a, b]` as the list that YAML would have given."""
    match value:
        case Expression(ast.List(items) | ast.Tuple(items), place) if not any(
            isinstance(item, ast.Starred) for item in items
        ):
            return Items([Expression(item, place) for item in items], place)
    return value


def _is_none(value: Value) -> bool:
    match value:
        case Expression(ast.Constant(None)):
            return True
    return False


def _is_plain(value: Value, scope: Scope, *, or_broken: bool = False) -> bool:
    if not isinstance(value, Expression):
        return False
    return or_broken if is_broken(value.tree) else scope.kind(value.tree) is Kind.VALUE


def _require_tensors(value: Value, owner: str, scope: Scope) -> None:
    for part in all_values(value):
        if _is_plain(part, scope) or (isinstance(part, Items) and not part.items):
            message = f"{owner} must be called on a tensor, and this is a plain value"
            help = "name a label; to combine a tensor with a number, use an `op` step"
            scope.report(message, part.place, help)
