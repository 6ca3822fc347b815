"""Tells whether an expression gives a plain value, a tensor or a list of tensors."""

import ast
from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping
from enum import Enum, auto
from typing import cast

from codegen.catalog.signature import Family

NAMESPACES: dict[str, Family] = {"ops": "op", "random": "random"}

_LIST_FUNCTIONS = {"enumerate", "list", "reversed", "tuple", "zip"}
_LIST_OPS = {
    "array_split",
    "dsplit",
    "eig",
    "eigh",
    "fft",
    "fft2",
    "hsplit",
    "ifft2",
    "lu_factor",
    "meshgrid",
    "moments",
    "qr",
    "rfft",
    "shape",
    "slogdet",
    "split",
    "stft",
    "svd",
    "top_k",
    "unstack",
    "vsplit",
}


class Kind(Enum):
    """What a variable holds. A name has one kind throughout its block."""

    VALUE = auto()  # A parameter, a `let`, a loop variable over values.
    TENSOR = auto()  # An input, a label, `_`, a loop variable over tensors.
    TENSORS = auto()  # A list of tensors.
    WEIGHT = auto()


def keras_function(tree: ast.expr) -> tuple[Family, str] | None:
    """Return `("op", "linalg.norm")` for `ops.linalg.norm`; None for anything else."""
    parts: list[str] = []
    while isinstance(tree, ast.Attribute):
        parts.insert(0, tree.attr)
        tree = tree.value
    if parts and isinstance(tree, ast.Name) and tree.id in NAMESPACES:
        return NAMESPACES[tree.id], ".".join(parts)
    return None


def kind_of(tree: ast.expr, variables: Mapping[str, Kind]) -> Kind:
    """Return what `tree` gives. Only a weight's bare name is a `WEIGHT`."""
    match tree:
        case ast.Name(name):
            return variables.get(name, Kind.VALUE)
        case ast.Subscript(whole, index):
            kind = kind_of(whole, variables)
            if kind is Kind.TENSORS and isinstance(index, ast.Slice):
                return kind
            return Kind.VALUE if kind is Kind.VALUE else Kind.TENSOR
        case ast.List(items) | ast.Tuple(items):
            return _list_of(_widest(items, variables))
        case ast.ListComp(item, clauses) | ast.GeneratorExp(item, clauses):
            return _list_of(kind_of(item, comprehension_scope(clauses, variables)))
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return _widest([left, right], variables)
        case ast.UnaryOp(_, operand):
            return _widest([operand], variables)
        case ast.BoolOp(_, operands):
            return _widest(operands, variables)
        case ast.Compare(left, _, others):
            return _widest([left, *others], variables)
        case ast.Call():
            return _kind_of_call(tree, variables)
    return Kind.VALUE


def loop_kinds(
    target: ast.expr, over: ast.expr, variables: Mapping[str, Kind]
) -> dict[str, Kind]:
    """Return the kind of each name in `for target in over`."""
    match target, over:
        case _, ast.Call(ast.Name("list" | "reversed" | "tuple"), [inner]):
            return loop_kinds(target, inner, variables)
        case ast.Tuple([ast.Name(count), item]), ast.Call(
            ast.Name("enumerate"), [inner, *_]
        ):
            return {count: Kind.VALUE} | loop_kinds(item, inner, variables)
        case ast.Tuple(items), ast.Call(ast.Name("zip"), lists):
            return {
                name: kind
                for item, inner in zip(items, lists, strict=False)
                for name, kind in loop_kinds(item, inner, variables).items()
            }
    kind = Kind.VALUE if kind_of(over, variables) is Kind.VALUE else Kind.TENSOR
    return {node.id: kind for node in ast.walk(target) if isinstance(node, ast.Name)}


def comprehension_scope(
    clauses: Iterable[ast.comprehension], variables: Mapping[str, Kind]
) -> Mapping[str, Kind]:
    """Return the variables as the inside of a comprehension sees them."""
    scope = ChainMap({}, cast(MutableMapping[str, Kind], variables))
    for clause in clauses:
        scope.update(loop_kinds(clause.target, clause.iter, scope))
    return scope


def _kind_of_call(call: ast.Call, variables: Mapping[str, Kind]) -> Kind:
    if function := keras_function(call.func):
        is_list = function[1].rpartition(".")[2] in _LIST_OPS
        return Kind.TENSORS if is_list else Kind.TENSOR
    name = call.func.id if isinstance(call.func, ast.Name) else None
    if name == "len" or _widest(call.args, variables) is Kind.VALUE:
        return Kind.VALUE
    return Kind.TENSORS if name in _LIST_FUNCTIONS else Kind.TENSOR


def _widest(trees: Iterable[ast.expr], variables: Mapping[str, Kind]) -> Kind:
    kinds = {kind_of(tree, variables) for tree in trees}
    if Kind.TENSORS in kinds:
        return Kind.TENSORS
    return Kind.VALUE if kinds <= {Kind.VALUE} else Kind.TENSOR


def _list_of(kind: Kind) -> Kind:
    return Kind.VALUE if kind is Kind.VALUE else Kind.TENSORS
