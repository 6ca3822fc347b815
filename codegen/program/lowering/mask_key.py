"""Lowers a step's `mask` key into a step of its own, which follows it."""

import ast
from collections.abc import Iterator, Sequence

from codegen.expr.kinds import Kind
from codegen.program.lowering.expressions import formula
from codegen.program.lowering.scope import Scope
from codegen.program.nodes import (
    PREVIOUS,
    Call,
    Expression,
    Let,
    Mask,
    Op,
    Step,
    Target,
    Use,
    add_variable,
    all_values,
    broken,
    is_broken,
    variable,
)
from codegen.program.passes.reads import reads
from codegen.spec.text.tree import Node


def is_kept(node: Node[str]) -> bool:
    return str(node.value).lower() == "keep"


def mask_source(node: Node[str], step: Call | Use | Op, scope: Scope) -> Expression:
    """Return the mask or, for `keep`, the step's first tensor. Both are read before it."""
    if is_kept(node):
        first = next(_input_tensors(step, scope), None)
        if first is None:
            scope.report("this step reads no tensor whose mask to keep", node.place)
        return Expression(first, node.place) if first else broken(node.place)
    mask = formula(node, scope)
    if not is_broken(mask.tree) and scope.kind(mask.tree) is not Kind.TENSOR:
        help = "write `keep`, or compute it, as in `tokens != 0`; the step `op: ops.copy(_)` drops a mask"
        scope.report("a mask is one tensor of booleans", node.place, help)
    return mask


def masked(
    steps: Sequence[Step],
    target: Target,
    source: Expression,
    written: Node[str],
    scope: Scope,
) -> list[Step]:
    """Return the steps, which share the `target`, and a `Mask` that takes it over."""
    place, keeps = written.key_place, is_kept(written)
    own = Target(target.labels[:1], target.append)
    target.append = None
    if len(target.labels) == 1:
        target.labels = ()
    before: list[Step] = []
    if any(read.name.id in (PREVIOUS, *target.labels) for read in reads(source)):
        held = add_variable(
            scope.variables, "masked" if keeps else "step_mask", Kind.TENSOR
        )
        before, source = [Let(held, source, place)], variable(held, place)
    mask = Mask(variable(PREVIOUS, place), source, keeps, own, place)
    return [*before, *steps, mask]


def _input_tensors(step: Call | Use | Op, scope: Scope) -> Iterator[ast.expr]:
    values = step.values if isinstance(step, Op) else step.inputs.values()
    for value in all_values(*values):
        if isinstance(value, Expression):
            data = {read.name for read in reads(value) if read.is_data}
            yield from _tensors_in(value.tree, data, scope)


def _tensors_in(node: ast.AST, data: set[ast.Name], scope: Scope) -> Iterator[ast.expr]:
    """Yield the labels, and the items of lists, in written order."""
    match node:
        case (ast.Name() as items) | ast.Subscript(ast.Name() as items) if (
            items in data and scope.kind(items) is Kind.TENSORS
        ):
            is_list = scope.kind(node) is Kind.TENSORS
            yield ast.Subscript(node, ast.Constant(0), ast.Load()) if is_list else node
        case ast.Name() if node in data and scope.kind(node) is Kind.TENSOR:
            yield node
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _tensors_in(child, data, scope)
