"""Gives the arguments of a call to the parameters of one of a spec's functions."""

from collections.abc import Mapping, Sequence
from typing import Any

from codegen.expr.definitions import Definition
from codegen.expr.errors import ExpressionError
from codegen.program.nodes import Function, Record
from codegen.program.param_types import TypeChecker


class Callee(Definition):
    def __init__(self, function: Function, records: Mapping[str, Record]) -> None:
        self.function = function
        self.name = function.name
        self.tree = function.value.tree
        self._records = records

    def variables(
        self, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Check the values but do not convert them, since a Python function does not."""
        parameters = self.function.parameters
        names = [parameter.name for parameter in parameters]
        given = {**dict(zip(names, args, strict=False)), **kwargs}
        checker = TypeChecker(self._records)
        checker.converts = False
        checker.fields(parameters, given, ())
        for problem in checker.problems:
            raise ExpressionError(f"{problem.message}, in `{self.name}`", problem.help)
        return {each.name: checker.default(each) for each in parameters} | given
