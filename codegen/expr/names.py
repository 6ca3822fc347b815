"""Finds the names in a syntax tree: a spec's expression, or generated Python."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codegen.catalog.signature import Family
from codegen.expr.functions import Returns, method_of, result_of, tested_types

# The modules of Keras that an expression may call, and their families in the catalog.
NAMESPACES: dict[str, Family] = {"ops": "op", "random": "random"}


class FreeName(NamedTuple):
    """One read of a variable that the tree does not bind itself."""

    node: ast.Name
    # False where only `.shape`, `len` or `is None` is taken, which adds no edge to a graph.
    is_data: bool

    @property
    def id(self) -> str:
        return self.node.id


def dotted_name(node: ast.expr) -> str | None:
    """Return "ops.linalg.norm" for that chain of attributes."""
    if isinstance(node, ast.Attribute):
        owner = dotted_name(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def keras_function(node: ast.expr) -> tuple[Family, str] | None:
    """Return `("op", "linalg.norm")` for `ops.linalg.norm`; None for anything else."""
    namespace, _, name = (dotted_name(node) or "").partition(".")
    return (NAMESPACES[namespace], name) if name and namespace in NAMESPACES else None


def own_function(node: ast.AST) -> str | None:
    """Return "mine.rotate" for a resolved call of that function of the user's own."""
    match node:
        case ast.Call(ast.Name(path)) if "." in path:
            return path
    return None


def tested_for_none(node: ast.AST) -> ast.expr | None:
    """Return `x` of `x is None` or `x is not None`."""
    match node:
        case ast.Compare(tested, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
            return tested
    return None


def operands(node: ast.AST) -> Iterator[ast.expr]:
    """Yield the expressions directly inside a node, its keywords and its `for` clauses."""
    for child in ast.iter_child_nodes(node):
        yield from [child] if isinstance(child, ast.expr) else operands(child)


def names_in(*trees: ast.AST) -> list[str]:
    """Return every name in the trees, whether it is read, bound or called."""
    nodes = (node for tree in trees for node in ast.walk(tree))
    return [node.id for node in nodes if isinstance(node, ast.Name)]


def free_names(tree: ast.AST, *, with_callees: bool = False) -> Iterator[FreeName]:
    """Yield the variables that the tree reads, except those that its comprehensions bind.

    A spec can call only functions, so what is called is left out. Generated code also
    calls variables, such as a layer: `with_callees` includes those.
    """
    return _free_names(tree, frozenset(), True, with_callees)


def _free_names(
    node: ast.AST, bound: frozenset[str], is_data: bool, with_callees: bool
) -> Iterator[FreeName]:
    match node:
        case ast.Constant():
            pass
        case ast.Name(name):
            if name not in bound:
                yield FreeName(node, is_data)
        case ast.Attribute(owner, "shape"):
            yield from _free_names(owner, bound, False, with_callees)
        case ast.Compare() if tested := tested_for_none(node):
            yield from _free_names(tested, bound, False, with_callees)
        case ast.Call(callee, arguments, keywords):
            if result_of(node) is Returns.LENGTH:
                is_data = False
            callees = [callee] if with_callees or method_of(node) else []
            if tested_types(node) and not with_callees:
                arguments = arguments[:1]
            for part in (*callees, *arguments, *keywords):
                yield from _free_names(part, bound, is_data, with_callees)
        case ast.ListComp(item, clauses) | ast.GeneratorExp(item, clauses):
            for clause in clauses:
                yield from _free_names(clause.iter, bound, is_data, with_callees)
                bound = bound.union(names_in(clause.target))
                for condition in clause.ifs:
                    yield from _free_names(condition, bound, False, with_callees)
            yield from _free_names(item, bound, is_data, with_callees)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _free_names(child, bound, is_data, with_callees)
