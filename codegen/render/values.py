"""Turns a program's values and expressions into Python expressions."""

import ast
import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.releases import oldest_path
from codegen.catalog.signature import Signature
from codegen.expr.definitions import definition_of
from codegen.expr.functions import FUNCTIONS, method_of, tested_types
from codegen.expr.kinds import Kind, comprehension_scope, kind_of
from codegen.expr.names import keras_function, names_in, own_function
from codegen.expr.tensor_forms import op_for
from codegen.program.nodes import (
    TRAINING,
    Block,
    Entries,
    Expression,
    Foreign,
    Items,
    Object,
    Parameter,
    Record,
    Value,
    all_values,
)
from codegen.program.passes.dtypes import draws_default_floats
from codegen.render.plan import Plan
from codegen.render.python import syntax as py
from codegen.render.traits import reads_mask

_MIRRORED: dict[type[ast.cmpop], type[ast.cmpop]] = {
    ast.Eq: ast.Eq,
    ast.Gt: ast.Lt,
    ast.GtE: ast.LtE,
    ast.Lt: ast.Gt,
    ast.LtE: ast.GtE,
    ast.NotEq: ast.NotEq,
}
# After the first argument, only these are clear without their keyword.
_SELF_EVIDENT = frozenset({"kernel_size", "output_dim"})
# Lists of numbers are sizes or axes, which Keras writes as tuples; these are data.
_LISTS = frozenset({"bin_boundaries", "vocabulary"})


class ValueWriter:
    """Writes the values of one block. Subclasses say where its parameters are kept."""

    def __init__(self, plan: Plan, block: Block) -> None:
        self.plan = plan
        self.block = block
        self.traits = plan.traits[block]
        self.locals = plan.locals[block]
        self.is_model = block in plan.models
        self._parameters = {p.name for p in block.parameters} - self.traits.reassigned
        self._kinds: Mapping[str, Kind] = block.variables
        self._bound: frozenset[str] = frozenset()
        # The expressions of which only the truth counts.
        self._tests: set[ast.expr] = set()

    @contextmanager
    def before_steps(self) -> Iterator[None]:
        """Write values that are computed before any step assigns a parameter again."""
        later = self._parameters
        self._parameters = {p.name for p in self.block.parameters}
        yield
        self._parameters = later

    def test(self, condition: Expression) -> ast.expr:
        self._tests.update(_tested_parts(condition.tree))
        return self.value(condition)

    def parameter(self, name: str) -> ast.expr:
        if self.is_model:
            return py.attribute("params", name)
        return py.name(self.locals.parameters[name])

    def variable(self, name: str) -> ast.expr:
        return py.name(self.locals.variables[name])

    def shape(self, tensor: ast.expr) -> ast.expr:
        """Return how to read the build-time shape of an expression of the spec."""
        return py.attribute(self.expression(tensor), "shape")

    def value(self, value: Value, *, sizes: bool = False) -> ast.expr:
        match value:
            case Expression():
                return self.expression(value.tree)
            case Items():
                items = [self.value(each, sizes=sizes) for each in value.items]
                is_tuple = value.is_tuple or (sizes and _may_be_sizes(value))
                return py.tuple_of(items) if is_tuple else py.list_of(items)
            case Entries():
                return py.dict_of({k: self.value(v) for k, v in value.entries.items()})
            case Object(Foreign(path), is_reference=True):
                return py.name(self.plan.names.own(path))
            case Object():
                return self.construct(value)

    def keywords(self, arguments: Mapping[str, Value]) -> dict[str, ast.expr]:
        """Return the keyword arguments for one of Keras' classes or methods."""
        return {
            key: self.value(value, sizes=key not in _LISTS)
            for key, value in arguments.items()
        }

    def construct(self, made: Object, function: str | None = None) -> ast.Call:
        """Return the constructor call; a block's goes to `function` if one is given."""
        match maker := made.maker:
            case Signature():
                keywords = self.keywords(made.arguments)
                leading = _leading_arguments(maker, made)
                path = oldest_path(maker)
                path = path if maker.family == "layer" else f"keras.{path}"
                if maker.name in self.plan.patched:
                    path = maker.name
                return py.call(path, *map(keywords.pop, leading), **keywords)
            case Block():
                function = function or self.plan.names.classes[maker]
                return self._construct_block(function, maker, made)
            case Record():
                fields = {k: self.value(v) for k, v in made.arguments.items()}
                return py.call(maker.name, **fields)
            case Foreign():
                first = [self.value(made.first)] if made.first else []
                keywords = {k: self.value(v) for k, v in made.arguments.items()}
                return py.call(self.plan.names.own(maker.path), *first, **keywords)

    def _construct_block(self, function: str, block: Block, made: Object) -> ast.Call:
        names = self.plan.locals[block].parameters
        given = {
            p.name: p.default
            for p in block.parameters
            if p.default and not has_plain_default(p)
        } | made.arguments
        ordered = in_signature_order(block)
        keywords = {
            names[p.name]: self.value(given[p.name]) for p in ordered if p.name in given
        }
        is_first_required = bool(ordered) and not has_plain_default(block.parameters[0])
        leading = [keywords.pop(names[ordered[0].name])] if is_first_required else []
        return py.call(function, *leading, **keywords)

    def expression(self, tree: ast.expr) -> ast.expr:
        written = self._expression(tree)
        is_array = tree in self.plan.dtypes.arrays
        return py.call("ops.convert_to_tensor", written) if is_array else written

    def _expression(self, tree: ast.expr) -> ast.expr:
        match tree:
            case ast.IfExp(test) | ast.UnaryOp(ast.Not(), test):
                self._tests.update(_tested_parts(test))
        match tree:
            case ast.Name(name) if name == TRAINING and tree not in self._tests:
                return py.call("bool", name)  # It may be None.
            case ast.Constant(value) if value is not Ellipsis:
                return py.constant(value)
            case ast.Name(name) if name in self._bound:
                return py.name(self.locals.variables[name])
            case ast.Name(name):
                is_parameter = name in self._parameters
                return self.parameter(name) if is_parameter else self.variable(name)
            case ast.Attribute(tensor, "shape") if self._has_build_time_shape(tensor):
                return self.shape(tensor)
            case ast.Attribute(tensor, "mask") if reads_mask(tree, self._kinds):
                return py.call("mask_of", self.expression(tensor))
            case ast.Call():
                return self._call(tree)
            case ast.UnaryOp(ast.UAdd(), operand) if tree in self.plan.dtypes.promoting:
                return self.expression(operand)
            case ast.BinOp(left, operator, right) if tree in self.plan.dtypes.promoting:
                return self._ops_call(operator, left, right)
            case ast.UnaryOp(operator, operand) if tree in self.plan.dtypes.promoting:
                return self._ops_call(operator, operand)
            case ast.UnaryOp(ast.Not(), operand):
                return py.negated(self.expression(operand))
            case ast.Compare(left, [operator], [right]):
                return _comparison(
                    self.expression(left), operator, self.expression(right)
                )
            case ast.JoinedStr():
                return py.text([self._copy(tree)])
            case ast.ListComp(_, clauses) | ast.GeneratorExp(_, clauses):
                return self._comprehension(tree, clauses)
        return self._copy(tree)

    def _has_build_time_shape(self, tensor: ast.expr) -> bool:
        """Whether it is a tensor whose shape `build` could look at in this place."""
        is_tensor = kind_of(tensor, self._kinds) is Kind.TENSOR
        return is_tensor and self._bound.isdisjoint(names_in(tensor))

    def _ops_call(self, operator: ast.AST, *operands: ast.expr) -> ast.expr:
        return py.call(f"ops.{op_for(operator)}", *map(self.expression, operands))

    def _call(self, call: ast.Call) -> ast.expr:
        if method := method_of(call):
            owner = py.attribute(self.expression(method.value), method.attr)
            return py.call(owner, *map(self.expression, call.args))
        function = py.source(call.func)
        if types := tested_types(call):
            return py.call(
                function, self.expression(call.args[0]), copy.deepcopy(types)
            )
        keywords = {k.arg: self.expression(k.value) for k in call.keywords if k.arg}
        match None if own_function(call) else keras_function(call.func):
            case None if own_function(call):
                function = self.plan.names.own(function)
            case None if definition_of(call):
                keywords = self._function_keywords(function, keywords)
                function = self.plan.names.definitions[function]
            case "random", name:
                function = f"keras.{function}"
                if draws_default_floats(call):
                    keywords["dtype"] = py.name("self.compute_dtype")
                signature = lookup.find("random", name)
                assert signature
                if "seed" not in [*signature.arguments][: len(call.args)]:
                    keywords.setdefault("seed", py.name("self.seed_generator"))
            case None:
                entry = FUNCTIONS[function]
                function = entry.python or function
                for key, default in entry.explicit_defaults.items():
                    keywords.setdefault(key, py.constant(default))
        return py.call(function, *map(self.expression, call.args), **keywords)

    def _function_keywords(
        self, name: str, given: dict[str, ast.expr]
    ) -> dict[str, ast.expr]:
        """Return the keywords of a call of one of the spec's functions, as Python has them."""
        body = next(b for b in self.plan.function_bodies.values() if b.name == name)
        names = self.plan.locals[body].parameters
        return {names[key]: value for key, value in given.items()}

    def _comprehension(
        self, tree: ast.ListComp | ast.GeneratorExp, clauses: list[ast.comprehension]
    ) -> ast.expr:
        outside = self._kinds, self._bound
        written = []
        for clause in clauses:
            over = self.expression(clause.iter)
            self._kinds = comprehension_scope([clause], self._kinds)
            self._bound = self._bound.union(names_in(clause.target))
            tests = [self.expression(test) for test in clause.ifs]
            written.append(
                ast.comprehension(self.expression(clause.target), over, tests, 0)
            )
        item = self.expression(tree.elt)
        self._kinds, self._bound = outside
        return type(tree)(item, written)

    def _copy(self, tree: ast.expr) -> ast.expr:
        def copied(field: Any) -> Any:
            if isinstance(field, list):
                return [copied(each) for each in field]
            return self.expression(field) if isinstance(field, ast.expr) else field

        return type(tree)(
            **{key: copied(field) for key, field in ast.iter_fields(tree)}
        )


def _tested_parts(condition: ast.expr) -> Iterator[ast.expr]:
    yield condition
    if isinstance(condition, ast.BoolOp):
        for operand in condition.values:
            yield from _tested_parts(operand)


def _comparison(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ast.expr:
    """Return it as linters want it: a constant comes last, and None goes with `is`."""
    is_backward = isinstance(left, ast.Constant) and not isinstance(right, ast.Constant)
    if is_backward and type(operator) in _MIRRORED:
        return _comparison(right, _MIRRORED[type(operator)](), left)
    match operator, right:
        case ast.Eq(), ast.Constant(None):
            operator = ast.Is()
        case ast.NotEq(), ast.Constant(None):
            operator = ast.IsNot()
    return ast.Compare(left, [operator], [right])


def _may_be_sizes(items: Items) -> bool:
    for value in all_values(*items.items):
        match value:
            case Object() | Entries() | Expression(ast.Constant(str() | float())):
                return False
    return True


def _leading_arguments(signature: Signature, made: Object) -> list[str]:
    leading: list[str] = []
    for name, argument in signature.arguments.items():
        if not (argument.required and argument.positional and name in made.arguments):
            break
        if leading and name not in _SELF_EVIDENT:
            break
        leading.append(name)
    return [] if leading == ["num_heads"] else leading


def has_plain_default(parameter: Parameter) -> bool:
    """Whether the default is immutable. A mutable one is written at each call."""
    return parameter.default is not None and all(
        isinstance(value, Expression) or (isinstance(value, Items) and value.is_tuple)
        for value in all_values(parameter.default)
    )


def in_signature_order(block: Block) -> list[Parameter]:
    return sorted(block.parameters, key=has_plain_default)
