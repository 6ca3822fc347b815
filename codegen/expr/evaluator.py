"""Computes what Python would for a checked expression, within the limits."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any, ClassVar

from codegen import limits
from codegen.catalog.signature import Family
from codegen.catalog.tensor import UNKNOWN, InvalidCallError, Tensor
from codegen.expr.definitions import Definition, definition_of
from codegen.expr.errors import ExpressionError
from codegen.expr.functions import (
    CONSTANTS,
    FUNCTIONS,
    TYPES,
    Accumulated,
    Unchanged,
    method_of,
    tested_types,
)
from codegen.expr.meter import Meter
from codegen.expr.names import keras_function, names_in, own_function
from codegen.expr.operators import (
    BITWISE_OPS,
    INDEXING,
    OPERATORS,
    Operator,
    bitwise_error,
)
from codegen.expr.parser import place_of
from codegen.findings import (
    Finding,
    FindingsError,
    Place,
    did_you_mean,
    format_value,
)

Variables = Mapping[str, Any]

# What Python itself raises for operands that do not fit.
_PYTHON_ERRORS = (ArithmeticError, LookupError, TypeError, ValueError)


def evaluate(tree: ast.expr, variables: Variables, place: Place) -> Any:
    """Evaluate one expression without tensors. Raises `FindingsError`."""
    return Evaluator().evaluate(tree, {**CONSTANTS, **variables}, place)


class Evaluator:
    """Evaluates expressions, under one limit on their total work.

    A record is a `SimpleNamespace`. Whatever is computed from `UNKNOWN` is `UNKNOWN`.
    A subclass says what tensors do, by overriding the `apply_` methods.
    """

    def __init__(self) -> None:
        self._meter = Meter()

    def apply_operator(self, symbol: str, *operands: Any) -> Any:
        raise ExpressionError(f"`{symbol}` cannot take a tensor here")

    def apply_index(self, tensor: Tensor, index: Any) -> Any:
        raise ExpressionError("a tensor cannot be indexed here")

    def apply_op(
        self, family: Family, name: str, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        raise ExpressionError("only a step can compute a tensor")

    def apply_own_function(self, path: str, arguments: list[Any]) -> Any:
        """Stand in for the user's own code, which is never run here."""
        return UNKNOWN

    def evaluate(self, tree: ast.expr, variables: Variables, place: Place) -> Any:
        """Return the expression's value. Raises `FindingsError`."""
        return _located(place, lambda: self._materialize(self._value(tree, variables)))

    def rounds(self, value: Any, place: Place) -> list[Any]:
        """Return the items that a loop runs over. Raises `FindingsError`."""
        limit = limits.MAX_LOOP_ROUNDS
        items: list[Any] = _located(
            place, lambda: [*islice(_iterate(value), limit + 1)]
        )
        if len(items) > limit:
            raise FindingsError(Finding(f"the loop has over {limit:,} rounds", place))
        return items

    def unpack(self, target: ast.expr, value: Any, place: Place) -> dict[str, Any]:
        """Return what a loop's variables hold in one round. Raises `FindingsError`."""
        return dict(_located(place, lambda: [*_unpack(target, value)]))

    def _materialize(self, value: Any) -> Any:
        """Turn an iterator into a list."""
        return self._meter.collect(value) if isinstance(value, Iterator) else value

    def _value(self, node: ast.expr, variables: Variables) -> Any:
        try:
            self._meter.spend(1)
            return self._RULES[type(node)](self, node, variables)
        except InvalidCallError as error:
            raise ExpressionError(error.message, error.help, node) from None
        except ExpressionError as error:
            error.node = error.node or node
            raise

    def _constant(self, node: ast.Constant, variables: Variables) -> Any:
        return node.value

    def _name(self, node: ast.Name, variables: Variables) -> Any:
        try:
            return variables[node.id]
        except KeyError:  # Unknown names are refused before anything is evaluated.
            help = "with these parameters, no step that assigns it has run"
            raise ExpressionError(f"`{node.id}` has no value here", help) from None

    def _attribute(self, node: ast.Attribute, variables: Variables) -> Any:
        owner = self._value(node.value, variables)
        if owner is UNKNOWN:
            return UNKNOWN
        if isinstance(owner, Tensor) and node.attr == "shape":
            return UNKNOWN if owner.shape is None else owner.shape
        if isinstance(owner, Tensor) and node.attr == "mask":
            # It has the shape and dtype of this.
            return self.apply_op("op", "any", [owner], {"axis": -1})
        fields = vars(owner) if isinstance(owner, SimpleNamespace) else {}
        if node.attr in fields:
            return fields[node.attr]
        help = did_you_mean(node.attr, fields)
        if isinstance(owner, dict):
            help = f'read a mapping with brackets: `["{node.attr}"]`'
        raise ExpressionError(f"{format_value(owner)} has no `.{node.attr}`", help)

    def _subscript(self, node: ast.Subscript, variables: Variables) -> Any:
        owner = self._value(node.value, variables)
        index = self._value(node.slice, variables)
        if isinstance(owner, Tensor):
            return self.apply_index(owner, index)
        parts = (index.start, index.stop, index.step) if type(index) is slice else ()
        if any(part is UNKNOWN for part in (owner, index, *parts)):
            return UNKNOWN
        return self._compute(INDEXING, owner, index)

    def _slice(self, node: ast.Slice, variables: Variables) -> Any:
        parts = (node.lower, node.upper, node.step)
        return slice(*(part and self._value(part, variables) for part in parts))

    def _sequence(self, node: ast.List | ast.Tuple, variables: Variables) -> Any:
        items = []
        for item in node.elts:
            if not isinstance(item, ast.Starred):
                items.append(self._value(item, variables))
            elif (inner := self._value(item.value, variables)) is UNKNOWN:
                return UNKNOWN
            else:
                items += self._meter.collect(_iterate(inner))
        return self._meter.admit(items if type(node) is ast.List else tuple(items))

    def _dict(self, node: ast.Dict, variables: Variables) -> Any:
        keys = [self._value(key, variables) for key in node.keys if key]
        values = [self._value(value, variables) for value in node.values]
        if any(key is UNKNOWN for key in keys):
            return UNKNOWN
        return self._compute(Operator("{}", dict), [*zip(keys, values, strict=True)])

    def _f_string(self, node: ast.JoinedStr, variables: Variables) -> Any:
        parts = [
            self._value(
                part.value if isinstance(part, ast.FormattedValue) else part, variables
            )
            for part in node.values
        ]
        if any(part is UNKNOWN for part in parts):
            return UNKNOWN
        for part in parts:
            if not isinstance(part, str | int | float | None):
                raise ExpressionError(
                    f"an f-string takes text and numbers, got {format_value(part)}"
                )
        self._meter.admit(parts)
        return self._meter.admit("".join(map(str, parts)))

    def _binary(self, node: ast.BinOp, variables: Variables) -> Any:
        left = self._value(node.left, variables)
        return self._operate(node.op, left, self._value(node.right, variables))

    def _unary(self, node: ast.UnaryOp, variables: Variables) -> Any:
        operand = self._value(node.operand, variables)
        if not isinstance(node.op, ast.Not):
            return self._operate(node.op, operand)
        return UNKNOWN if operand is UNKNOWN else not _truth(operand)

    def _boolean(self, node: ast.BoolOp, variables: Variables) -> Any:
        for operand in node.values[:-1]:
            value = self._value(operand, variables)
            if value is UNKNOWN or _truth(value) == isinstance(node.op, ast.Or):
                return value
        return self._value(node.values[-1], variables)

    def _compare(self, node: ast.Compare, variables: Variables) -> Any:
        left = self._value(node.left, variables)
        result: Any = True
        for comparison, operand in zip(node.ops, node.comparators, strict=True):
            if result is UNKNOWN or not _truth(result):
                break
            right = self._value(operand, variables)
            result, left = self._operate(comparison, left, right), right
        return result

    def _conditional(self, node: ast.IfExp, variables: Variables) -> Any:
        test = self._value(node.test, variables)
        if test is UNKNOWN:
            return UNKNOWN
        return self._value(node.body if _truth(test) else node.orelse, variables)

    def _comprehension(
        self, node: ast.ListComp | ast.GeneratorExp, variables: Variables
    ) -> Any:
        items: list[Any] = []
        self._meter.spend(len(variables) // 16)
        if not self._fill(items, node.elt, node.generators, dict(variables)):
            return UNKNOWN
        self._meter.admit(items)
        return items if isinstance(node, ast.ListComp) else iter(items)

    def _fill(
        self,
        items: list[Any],
        element: ast.expr,
        clauses: list[ast.comprehension],
        variables: dict[str, Any],
    ) -> bool:
        """Add a comprehension's items; false if it is unknown which there are."""
        if not clauses:
            items.append(self._value(element, variables))
            return True
        over = self._value(clauses[0].iter, variables)
        if over is UNKNOWN:
            return False
        for item in _iterate(over):
            self._meter.spend(2)
            variables.update(_unpack(clauses[0].target, item))
            for condition in clauses[0].ifs:
                if (test := self._value(condition, variables)) is UNKNOWN:
                    return False
                if not _truth(test):
                    break
            else:
                if not self._fill(items, element, clauses[1:], variables):
                    return False
        return True

    def _call(self, node: ast.Call, variables: Variables) -> Any:
        types = tested_types(node)
        args: list[Any] = [
            (
                tuple(TYPES[name] for name in names_in(each))
                if each is types
                else self._value(each, variables)
            )
            for each in node.args
        ]
        kwargs = {
            each.arg or "": self._value(each.value, variables) for each in node.keywords
        }
        if op := keras_function(node.func):
            return self.apply_op(*op, args, kwargs)
        if path := own_function(node):
            return self.apply_own_function(path, [*args, *kwargs.values()])
        if definition := definition_of(node):
            return self._apply_definition(definition, args, kwargs)
        if method := method_of(node):
            owner = self._value(method.value, variables)
            return self._apply_method(method.attr, owner, args)
        if any(each is UNKNOWN for each in (*args, *kwargs.values())):
            return UNKNOWN
        assert isinstance(node.func, ast.Name)
        name, function = node.func.id, FUNCTIONS[node.func.id]
        rule = function.on_tensors
        if args and not isinstance(rule, Unchanged):
            args[0] = self._materialize(args[0])
            if _holds_unknown(args[0]):
                return UNKNOWN
        if isinstance(rule, Accumulated) and isinstance(args[0], list | tuple):
            items, start, *_ = *args, *kwargs.values(), rule.start
            if not all(isinstance(each, int | float) for each in (*items, start)):
                return self._accumulate(name, rule, items, start)
        operation = Operator(name, function.compute, function.cost)
        return self._compute(operation, *args, **kwargs)

    def _apply_definition(
        self, definition: Definition, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        self._meter.read([*args, *kwargs.values()])
        variables = definition.variables(args, kwargs)
        try:
            return self._value(definition.tree, variables)
        except ExpressionError as error:  # Report it at the call, which has the values.
            given = ", ".join(f"{k}={format_value(v)}" for k, v in variables.items())
            inner = error.__cause__
            first = inner if isinstance(inner, ExpressionError) else error
            message = f"{first.message}, in {definition.name}({given})"
            raise ExpressionError(message, first.help) from first

    def _apply_method(self, name: str, owner: Any, args: list[Any]) -> Any:
        if owner is UNKNOWN or _holds_unknown(args[:1]):
            return UNKNOWN
        if not isinstance(owner, dict):
            message = f"`.{name}` takes a mapping, got {format_value(owner)}"
            raise ExpressionError(message)
        result = self._compute(Operator(name, getattr(owner, name)), *args)
        return self._meter.admit([*result]) if name == "items" else result

    def _accumulate(
        self, name: str, rule: Accumulated, items: Iterable[Any], total: Any
    ) -> Any:
        """Join tensors or lists one at a time, so that each operation is checked."""
        if isinstance(total, str) and rule.operator is ast.Add:  # As in Python.
            raise ExpressionError(f"`{name}` cannot start from text")
        for item in items:
            total = self._operate(rule.operator(), total, item)
        return total

    def _operate(self, kind: ast.AST, *operands: Any) -> Any:
        operator = OPERATORS[type(kind)]
        first, last = operands[0], operands[-1]
        is_identity = isinstance(kind, ast.Is | ast.IsNot)
        has_tensor = isinstance(first, Tensor) or isinstance(last, Tensor)
        if has_tensor and not (is_identity or isinstance(kind, ast.In | ast.NotIn)):
            if type(kind) in BITWISE_OPS and int in (type(first), type(last)):
                raise bitwise_error(kind)
            return self.apply_operator(operator.symbol, *operands)
        if first is UNKNOWN or last is UNKNOWN:
            return UNKNOWN
        compares_items = isinstance(kind, ast.cmpop) and not is_identity
        if compares_items and any(map(_holds_unknown, operands)):
            return UNKNOWN
        return self._compute(operator, *operands)

    def _compute(self, operator: Operator, /, *args: Any, **kwargs: Any) -> Any:
        operands = (*args, *kwargs.values())
        try:
            self._meter.spend(2)
            operator.cost(self._meter, operands)
            result = operator.compute(*args, **kwargs)
            is_item = operator is INDEXING and type(args[1]) is not slice
            return result if is_item else self._meter.admit(result)
        except _PYTHON_ERRORS as error:
            raise _explain(error, operator, operands) from None

    _RULES: ClassVar[dict[type[ast.expr], Callable[..., Any]]] = {
        ast.Attribute: _attribute,
        ast.BinOp: _binary,
        ast.BoolOp: _boolean,
        ast.Call: _call,
        ast.Compare: _compare,
        ast.Constant: _constant,
        ast.Dict: _dict,
        ast.GeneratorExp: _comprehension,
        ast.IfExp: _conditional,
        ast.JoinedStr: _f_string,
        ast.List: _sequence,
        ast.ListComp: _comprehension,
        ast.Name: _name,
        ast.Slice: _slice,
        ast.Subscript: _subscript,
        ast.Tuple: _sequence,
        ast.UnaryOp: _unary,
    }


def _located(place: Place, compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except ExpressionError as error:
        at = place_of(error.node, place) if error.node else place
        raise FindingsError(Finding(error.message, at, error.help)) from None


def _explain(
    error: Exception, operator: Operator, operands: Sequence[Any]
) -> ExpressionError:
    """Say in the spec's terms why Python refused an operation."""
    if isinstance(error, ZeroDivisionError):
        return ExpressionError("division by zero")
    if isinstance(error, OverflowError):
        return ExpressionError("the number is too large")
    texts = [format_value(operand) for operand in operands]
    if isinstance(error, IndexError):
        return ExpressionError(f"index {operands[1]} is out of range for {texts[0]}")
    if isinstance(error, KeyError):
        return ExpressionError(f"{texts[0]} has no key {texts[-1]}")
    if operator is INDEXING:
        return ExpressionError(f"{texts[0]} cannot be indexed with {texts[1]}")
    help = None
    if any(x is None or (type(x) is tuple and None in x) for x in operands):
        help = "in `.shape`, an axis of any length, such as the batch, is null"
    elif any(map(_holds_tensor, operands)):
        help = "compute with tensors through `ops.*`"
    given = " and ".join(texts) or "no arguments"
    return ExpressionError(f"`{operator.symbol}` cannot take {given}", help)


def _truth(value: Any) -> bool:
    if isinstance(value, Tensor):
        help = "choose by element with `ops.where`, and combine masks with `&`, `|` and `~`"
        raise ExpressionError("a tensor is neither true nor false", help)
    return bool(value)


def _holds_tensor(value: Any) -> bool:
    items = value if isinstance(value, list | tuple) else [value]
    return any(isinstance(item, Tensor) for item in items)


def _holds_unknown(value: Any) -> bool:
    return type(value) in (list, tuple) and UNKNOWN in value


def _iterate(value: Any) -> Iterator[Any]:
    if not isinstance(value, Iterable):
        help = "count with `range(n)`" if type(value) is int else None
        raise ExpressionError(f"cannot loop over {format_value(value)}", help)
    try:
        yield from value
    except ValueError as error:  # From a strict `zip`.
        raise ExpressionError(str(error)) from None


def _unpack(target: ast.expr, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(target, ast.Name):
        yield target.id, value
        return
    assert isinstance(target, ast.Tuple | ast.List)
    count = len(target.elts)
    items = [value] * count if value is UNKNOWN else []
    if isinstance(value, Iterable):
        items = [*islice(_iterate(value), count + 1)]
    if len(items) != count:
        message = f"cannot unpack {format_value(value)} into {count} variables"
        raise ExpressionError(message, node=target)
    for inner, item in zip(target.elts, items, strict=True):
        yield from _unpack(inner, item)
