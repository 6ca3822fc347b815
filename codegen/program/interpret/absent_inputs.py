"""Finds where an expression needs a tensor, and cannot take an input that is left out."""

import ast
from collections.abc import Iterator, Mapping

from codegen.catalog import lookup
from codegen.expr.kinds import Kind, arguments_of, named_arguments
from codegen.expr.names import keras_function, operands, own_function, tested_for_none


def needed_tensors(
    tree: ast.expr, kinds: Mapping[str, Kind], may_be_none: bool
) -> Iterator[ast.Name]:
    """Yield the reads that compute with a tensor. `may_be_none` is for the whole result."""
    if isinstance(tree, ast.Name):
        if not may_be_none and kinds.get(tree.id) is Kind.TENSOR:
            yield tree
        return
    lenient = _taking_none(tree, may_be_none)
    for part in operands(tree):
        yield from needed_tensors(part, kinds, part in lenient)


def _taking_none(tree: ast.expr, may_be_none: bool) -> list[ast.expr]:
    match tree:
        case ast.IfExp(_, one, other) if may_be_none:
            return [one, other]
        case ast.List(items) | ast.Tuple(items) if may_be_none:
            return items
        case ast.ListComp(_, clauses) | ast.GeneratorExp(_, clauses):
            return [clause.iter for clause in clauses]
        case ast.Call() if own_function(tree):
            return arguments_of(tree)
        case ast.Call(callee) if function := keras_function(callee):
            declared = found.arguments if (found := lookup.find(*function)) else {}
            return [
                part
                for name, part in named_arguments(tree).items()
                if name in declared and not declared[name].required
                if not name.startswith("*")
            ]
    return [tested] if (tested := tested_for_none(tree)) else []
