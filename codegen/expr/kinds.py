"""Tells whether an expression gives a plain value, a tensor or a list of tensors."""

import ast
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from enum import Enum, auto
from typing import Any, cast

from codegen.catalog import lookup
from codegen.catalog.signature import Flag, Signature
from codegen.expr.functions import Returns, result_of
from codegen.expr.names import keras_function, names_in, tested_for_none


class Kind(Enum):
    """What a variable holds. A name has one kind throughout its block."""

    VALUE = auto()  # A parameter, a `let`, a loop variable over values.
    TENSOR = auto()  # An input, a label, `_`, a loop variable over tensors.
    TENSORS = auto()  # A list of tensors.
    WEIGHT = auto()


def _signature_of(call: ast.Call) -> Signature | None:
    function = keras_function(call.func)
    return lookup.find(*function) if function else None


def function_flags(call: ast.Call) -> tuple[Flag, ...]:
    """Return the catalog's flags for a call of `ops.*` or `random.*`."""
    signature = _signature_of(call)
    return signature.flags if signature else ()


def named_arguments(call: ast.Call) -> dict[str, Any]:
    """Return a call's keywords and, for `ops.*` or `random.*`, its other arguments too."""
    signature = _signature_of(call)
    named = signature.by_name(call.args) if signature else {}
    return named | {keyword.arg or "": keyword.value for keyword in call.keywords}


def kind_of(tree: ast.expr, variables: Mapping[str, Kind]) -> Kind:
    """Return what `tree` gives. Only a weight's bare name is a `WEIGHT`."""
    match tree:
        case ast.Name(name):
            return variables.get(name, Kind.VALUE)
        case ast.Subscript(ast.Dict(_, values)):
            return _widest(values, variables)
        case ast.Subscript(whole, index):
            kind = kind_of(whole, variables)
            if kind is Kind.TENSORS and isinstance(index, ast.Slice):
                return kind
            return Kind.VALUE if kind is Kind.VALUE else Kind.TENSOR
        case ast.Attribute(owner, "mask"):
            return _widest([owner], variables)
        case ast.List(items) | ast.Tuple(items):
            return _list_of(_widest(items, variables))
        case ast.ListComp(item, clauses) | ast.GeneratorExp(item, clauses):
            return _list_of(kind_of(item, comprehension_scope(clauses, variables)))
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return _widest([left, right], variables)
        case ast.UnaryOp(_, operand) | ast.Starred(operand):
            return _widest([operand], variables)
        case ast.BoolOp(_, operands):
            return _widest(operands, variables)
        case ast.Compare(left, _, others) if not tested_for_none(tree):
            return _widest([left, *others], variables)
        case ast.Call():
            return _kind_of_call(tree, variables)
    return Kind.VALUE


def loop_sources(
    target: ast.expr, over: ast.expr
) -> Iterator[tuple[ast.expr, ast.expr | None]]:
    """Pair each part of a loop's target with the sequence that it takes its items from.

    The counter of `enumerate` has none.
    """
    match target, over:
        case _, ast.Call(_, [inner]) if result_of(over) is Returns.SAME_ITEMS:
            yield from loop_sources(target, inner)
        case ast.Tuple([count, item]), ast.Call(ast.Name("enumerate"), [inner, *_]):
            yield count, None
            yield from loop_sources(item, inner)
        case ast.Tuple(items), ast.Call(ast.Name("zip"), lists):
            for item, inner in zip(items, lists, strict=False):
                yield from loop_sources(item, inner)
        case _:
            yield target, over


def loop_kinds(
    target: ast.expr, over: ast.expr, variables: Mapping[str, Kind]
) -> dict[str, Kind]:
    """Return the kind of each name in `for target in over`."""
    kinds: dict[str, Kind] = {}
    for part, source in loop_sources(target, over):
        is_plain = source is None or kind_of(source, variables) is Kind.VALUE
        kinds |= dict.fromkeys(names_in(part), Kind.VALUE if is_plain else Kind.TENSOR)
    return kinds


def arguments_of(call: ast.Call) -> list[ast.expr]:
    """Return a call's arguments, by position and by keyword."""
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def comprehension_scope(
    clauses: Iterable[ast.comprehension], variables: Mapping[str, Kind]
) -> Mapping[str, Kind]:
    """Return the variables as the inside of a comprehension sees them."""
    scope = ChainMap({}, cast(MutableMapping[str, Kind], variables))
    for clause in clauses:
        scope.update(loop_kinds(clause.target, clause.iter, scope))
    return scope


def _kind_of_call(call: ast.Call, variables: Mapping[str, Kind]) -> Kind:
    if keras_function(call.func):
        return Kind.TENSORS if "returns_list" in function_flags(call) else Kind.TENSOR
    result = result_of(call)
    if result is Returns.LENGTH or _widest(arguments_of(call), variables) is Kind.VALUE:
        return Kind.VALUE
    return (
        Kind.TENSORS if result in (Returns.SAME_ITEMS, Returns.TUPLES) else Kind.TENSOR
    )


def _widest(trees: Iterable[ast.expr], variables: Mapping[str, Kind]) -> Kind:
    kinds = {kind_of(tree, variables) for tree in trees}
    if Kind.TENSORS in kinds:
        return Kind.TENSORS
    return Kind.VALUE if kinds <= {Kind.VALUE} else Kind.TENSOR


def _list_of(kind: Kind) -> Kind:
    return Kind.VALUE if kind is Kind.VALUE else Kind.TENSORS
