"""Follows the labels that hold a size from `ops.shape`, while `build` traces a block.

A symbolic tensor cannot stand for a size. So a step that reads such a label is traced
with the expression that gave it.
"""

import ast
import copy
from collections.abc import Collection, Iterable, Mapping

from codegen.expr.names import free_names, keras_function
from codegen.render.python import syntax as py


class Sizes:
    """The expression that each variable stands for, at the present step."""

    def __init__(self, known: Mapping[str, ast.expr] = {}) -> None:
        self._known = dict(known)

    def without(self, variables: Collection[str]) -> "Sizes":
        return Sizes({k: v for k, v in self._known.items() if k not in variables})

    def assigned(self, variables: list[str], size: ast.expr) -> "Sizes":
        """Several variables unpack the value."""
        parts: Iterable[ast.expr] = [size]
        if len(variables) > 1:
            parts = (py.item(size, py.constant(n)) for n in range(len(variables)))
        return Sizes(self._known | dict(zip(variables, parts, strict=True)))

    def inlined(self, code: ast.expr) -> ast.expr:
        """Return the code, changed in place, without the variables that hold sizes."""
        reads = [name.node for name in free_names(code) if name.id in self._known]
        values = {node: copy.deepcopy(self._known[node.id]) for node in reads}
        inlined: ast.expr = py.replaced(code, values)
        return inlined


def is_size(code: ast.expr, tensors: Collection[str]) -> bool:
    """Whether it computes with `ops.shape` and plain values alone."""
    shapes = [
        node
        for node in ast.walk(code)
        if isinstance(node, ast.Call) and keras_function(node.func) == ("op", "shape")
    ]
    inside = {node for shape in shapes for node in ast.walk(shape)}
    calls = (n for n in ast.walk(code) if isinstance(n, ast.Call) and n not in inside)
    data = (
        name for name in free_names(code) if name.is_data and name.node not in inside
    )
    return (
        bool(shapes)
        and not any(keras_function(call.func) for call in calls)
        and not any(name.id in tensors for name in data)
    )
