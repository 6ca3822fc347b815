"""Code that checks a block's arguments, and converts what a saved config turned plain."""

import ast
from collections.abc import Collection
from typing import NamedTuple

from codegen.expr.annotations import alternatives
from codegen.expr.names import names_in
from codegen.program.nodes import Parameter
from codegen.program.param_types import CONSTRAINTS, LENGTHS, choices, item_types
from codegen.render.python import syntax as py

_COMPARISONS: dict[str, type[ast.cmpop]] = {
    "ge": ast.GtE,
    "gt": ast.Gt,
    "le": ast.LtE,
    "lt": ast.Lt,
    "min_length": ast.GtE,
    "max_length": ast.LtE,
}


class ArgumentCheck(NamedTuple):
    statements: list[ast.stmt]
    # What the statements need at the top of the module.
    adapters: list[ast.stmt]


def argument_check(
    parameter: Parameter, argument: str, records: Collection[str], adapter: str
) -> ArgumentCheck:
    """A type with no plain check gets a Pydantic adapter of the name `adapter`."""
    annotation = parameter.annotation
    is_checked = not {*records, "Literal", "tuple"}.isdisjoint(names_in(annotation))
    if not (is_checked or parameter.constraints):
        return ArgumentCheck([], [])
    if statements := _PlainCheck(parameter, argument, records).statements():
        return ArgumentCheck(statements, [])
    if parameter.constraints:
        field = py.call("Field", **field_constraints(parameter))
        annotation = py.item("Annotated", py.tuple_of([annotation, field]))
    kind = py.item("TypeAdapter", py.name("Any"))
    return ArgumentCheck(
        [py.assign(argument, py.call(f"{adapter}.validate_python", argument))],
        [ast.AnnAssign(ast.Name(adapter), kind, py.call("TypeAdapter", annotation), 1)],
    )


def field_constraints(parameter: Parameter) -> dict[str, ast.expr]:
    """Return the parameter's bounds as arguments of Pydantic's `Field`."""
    return {key: py.constant(bound) for key, bound in parameter.constraints.items()}


def _are_ints(items: list[ast.expr]) -> bool:
    return len(items) > 1 and set(map(py.source, items)) == {"int"}


class _PlainCheck:
    def __init__(
        self, parameter: Parameter, argument: str, records: Collection[str]
    ) -> None:
        self._parameter, self._argument, self._records = parameter, argument, records

    def statements(self) -> list[ast.stmt]:
        """Return the check, or nothing if the type has no plain one."""
        members = alternatives(self._parameter.annotation)
        kinds = [each for each in members if not isinstance(each, ast.Constant)]
        is_optional = len(kinds) < len(members)
        if len(kinds) != 1:
            return []
        if listed := choices(kinds[0]):
            lacks_none = is_optional and None not in listed
            return self._choices([*listed, None] if lacks_none else listed)
        converted = self._converted(kinds[0])
        is_float = py.source(kinds[0]) == "float"
        # Pydantic tests a float's `multiple_of` with a tolerance.
        if not converted or (is_float and "multiple_of" in self._parameter.constraints):
            return []
        body = [py.assign(self._argument, converted), *self._bounds(is_float)]
        return self._unless_none(body) if is_optional else body

    def _unless_none(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [ast.If(py.is_not(self._argument, None), body, [])]

    def _choices(self, listed: list[object]) -> list[ast.stmt]:
        types = {type(choice) for choice in listed if choice is not None}
        if self._parameter.constraints or types not in ({str}, {int}):
            return []
        options = py.tuple_of(map(py.constant, listed))
        test = ast.Compare(py.name(self._argument), [ast.NotIn()], [options])
        *others, last = (f"`{choice}`" for choice in listed)
        words = f"{', '.join(others)} or {last}" if others else last
        check = self._refusal(test, f"be {words}")
        if types == {str}:
            return [check]
        whole: list[ast.stmt] = [py.assign(self._argument, self._int(self._argument))]
        return [check, *(self._unless_none(whole) if None in listed else whole)]

    def _converted(self, kind: ast.expr) -> ast.expr | None:
        each = "item" if self._argument == "each" else "each"
        match kind:
            case ast.Subscript(ast.Name("tuple"), ast.Tuple(items)) if _are_ints(items):
                label, length = py.constant(self._argument), py.constant(len(items))
                return py.call("as_ints", self._argument, label, length=length)
            case ast.Subscript(ast.Name("tuple"), ast.Tuple([_, ast.Constant(more)])):
                if more is not ...:
                    return None
            case ast.Subscript(ast.Name("list")):
                pass
            case _:
                return self._single(kind, self._argument)
        item = self._single(item_types(kind, 1)[0], each)
        if not item:
            return None
        clauses = [ast.comprehension(py.name(each), py.name(self._argument), [], 0)]
        if py.source(kind.value) == "list":
            return ast.ListComp(item, clauses)
        return py.call("tuple", ast.GeneratorExp(item, clauses))

    def _single(self, kind: ast.expr, value: str) -> ast.expr | None:
        match kind:
            case ast.Name("int"):
                return self._int(value)
            case ast.Name("float"):
                return py.call("float", value)
            case ast.Name(name) if name in self._records:
                return py.call(f"{name}.model_validate", value)
        return None

    def _int(self, value: str) -> ast.expr:
        return py.call("as_int", value, py.constant(self._argument))

    def _bounds(self, is_float: bool) -> list[ast.stmt]:
        checks = []
        for key, bound in self._parameter.constraints.items():
            value, limit = py.name(self._argument), py.constant(bound)
            test: ast.expr
            if key == "multiple_of":
                test = ast.BinOp(value, ast.Mod(), limit)
            elif is_float:  # This form refuses NaN too.
                test = py.negated(ast.Compare(value, [_COMPARISONS[key]()], [limit]))
            else:
                measured = py.call("len", value) if key in LENGTHS else value
                violation = py.OPPOSITE_ORDER[_COMPARISONS[key]]
                test = ast.Compare(measured, [violation()], [limit])
            checks.append(self._refusal(test, f"{CONSTRAINTS[key][0]} {bound}"))
        return checks

    def _refusal(self, test: ast.expr, demand: str) -> ast.stmt:
        name = self._argument
        message = py.text([f"`{name}` must {demand}, got ", py.name(name)])
        return ast.If(test, [ast.Raise(py.call("ValueError", message))], [])
