"""Rewrites a condition that reads `training`, for one mode or for either."""

import ast
from copy import deepcopy

from codegen.expr.names import names_in
from codegen.program.nodes import TRAINING


def in_either_mode(condition: ast.expr) -> ast.expr:
    """Return a condition that holds if this one does in training or in inference."""
    if TRAINING not in names_in(condition):
        return condition
    return _joined(ast.Or(), [in_mode(condition, mode) for mode in (False, True)])


def in_mode(condition: ast.expr, is_training: bool) -> ast.expr:
    """Return what is left of a condition in one mode; a constant, if that decides it."""
    match condition:
        case ast.BoolOp(operator, operands):
            return _joined(operator, [in_mode(each, is_training) for each in operands])
        case ast.UnaryOp(ast.Not(), operand):
            inner = in_mode(operand, is_training)
            if isinstance(inner, ast.Constant):
                return ast.Constant(not inner.value)
            return ast.UnaryOp(ast.Not(), inner)
    fixed: ast.expr = _FixedMode(is_training).visit(deepcopy(condition))
    return fixed


class _FixedMode(ast.NodeTransformer):
    def __init__(self, is_training: bool) -> None:
        self._is_training = is_training

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self._is_training) if node.id == TRAINING else node


def _joined(operator: ast.boolop, operands: list[ast.expr]) -> ast.expr:
    deciding = isinstance(operator, ast.Or)
    left: dict[str, ast.expr] = {}
    for operand in operands:
        if not isinstance(operand, ast.Constant):
            left[ast.dump(operand)] = operand
        elif bool(operand.value) == deciding:
            return ast.Constant(deciding)
    first, *others = [*left.values()] or [ast.Constant(not deciding)]
    return ast.BoolOp(operator, [first, *others]) if others else first
