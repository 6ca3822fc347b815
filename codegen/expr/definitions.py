"""Ties a call to the function that a spec defines, so that any evaluator can run it."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self


class Definition(ABC):
    """One of a spec's `functions`."""

    name: str
    # It reads the parameters only.
    tree: ast.expr

    @abstractmethod
    def variables(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Return the value of each parameter. Raises `ExpressionError`."""

    def __deepcopy__(self, memo: object) -> Self:
        return self  # A copy of a call still calls the same function.


def tie(call: ast.Call, definition: Definition) -> None:
    assert isinstance(call.func, ast.Name)
    vars(call.func)["definition"] = definition


def definition_of(node: ast.AST) -> Definition | None:
    return getattr(node.func, "definition", None) if type(node) is ast.Call else None
