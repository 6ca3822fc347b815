"""The error that the parts of this package raise, before it gets a place in a file."""

import ast


class ExpressionError(Exception):
    """An expression is wrong. `node` is the part of it at fault."""

    def __init__(
        self, message: str, help: str | None = None, node: ast.expr | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.help = help
        self.node = node
