"""Resolves the names in an expression, and checks where it uses tensors."""

import ast
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.signature import Family, Signature
from codegen.expr.annotations import SCALARS
from codegen.expr.arguments import bind
from codegen.expr.definitions import tie
from codegen.expr.errors import ExpressionError
from codegen.expr.functions import (
    CONSTANTS,
    FUNCTIONS,
    function_of,
    method_of,
    tested_types,
)
from codegen.expr.kinds import Kind, arguments_of
from codegen.expr.names import (
    NAMESPACES,
    dotted_name,
    keras_function,
    names_in,
    tested_for_none,
)
from codegen.expr.parser import parse_expression, place_of, unknown_call
from codegen.expr.tensor_forms import CONDITION_HELP, tensor_form
from codegen.findings import (
    FindingsError,
    Place,
    did_you_mean,
    listing,
    nearest_or_all,
    quote,
)
from codegen.program.argument_checks import complaint
from codegen.program.function_calls import Callee
from codegen.program.lowering.scope import Scope, modules_help, without_none
from codegen.program.name_checks import check_variable
from codegen.program.nodes import TRAINING, Expression, broken
from codegen.spec.text.tree import Node

_YAML_WORDS = {"true": "True", "false": "False", "null": "None", "none": "None"}
# Calls into these are meant for the language's own functions, or for `ops`.
_LIBRARIES = ("K", "jax", "jnp", "math", "np", "numpy", "tf", "torch")
_TENSOR_ATTRIBUTES = ("shape", "mask")
_SHAPE_HELP = (
    "here you can read only a tensor's `.shape`, or the `len` of a list of tensors"
)


def formula(node: Node[Any], scope: Scope) -> Expression:
    """Lower text that is an expression with or without its `=`, or a literal scalar."""
    if not isinstance(node.value, str):
        return Expression(ast.Constant(node.value), node.place)
    try:
        tree = parse_expression(node.value, node.place, any_call=True)
    except FindingsError as error:
        scope.definitions.findings += error.findings
        return broken(node.place)
    return resolved(tree, node.place, scope)


def value_formula(
    node: Node[Any], scope: Scope, what: str, help: str = _SHAPE_HELP
) -> Expression:
    """Lower a formula that must give a plain value. Messages call it `what`."""
    expression = formula(node, scope)
    if scope.kind(expression.tree) is Kind.VALUE:
        return expression
    scope.report(f"{what} cannot be a tensor", node.place, help)
    return broken(node.place)


def condition(node: Node[Any], scope: Scope) -> Expression:
    """Lower what an `if` or an `assert` tests."""
    text = str(node.value).removeprefix("=").removeprefix("not ").strip()
    is_optional = scope.block and text in scope.block.optional
    help = f"write `{text} is not None`" if is_optional else CONDITION_HELP
    expression = value_formula(node, scope, "a condition", help)
    match expression.tree:
        case ast.Tuple([_, *_]) | ast.List([_, *_]) | ast.JoinedStr():
            help = (
                "join conditions with `and`; an `assert` takes its text under `message`"
            )
            scope.report("this condition is always true", node.place, help)
            return broken(node.place)
    return expression


def resolved(tree: ast.expr, place: Place, scope: Scope) -> Expression:
    if scope.unsure and not scope.unsure.isdisjoint(names_in(tree)):
        return broken(place)
    before = scope.mistakes()
    try:
        tree = _Resolver(place, scope).visit(tree)
    except _DamagedFunctionError:
        return broken(place)
    return Expression(tree, place) if scope.mistakes() == before else broken(place)


class _DamagedFunctionError(Exception):
    """The expression calls a function whose own mistake has been reported."""


class _Resolver(ast.NodeTransformer):
    def __init__(self, place: Place, scope: Scope) -> None:
        self._place = place
        self._scope = scope

    def _report(self, message: str, node: ast.AST, help: str | None = None) -> None:
        self._scope.report(message, place_of(node, self._place), help)

    def visit(self, node: ast.AST) -> Any:
        scope, before = self._scope, self._scope.mistakes()
        match node:
            case ast.Constant():
                return node
            case ast.Name(name) if name in CONSTANTS and name not in scope.variables:
                return ast.copy_location(ast.Constant(CONSTANTS[name]), node)
            case ast.Name():
                self._name(node)
                return node
            case ast.Compare() if tested_for_none(node):
                self.generic_visit(node)
                self._none_test(node.left)
            case ast.Attribute():
                self._attribute(node)
            case ast.Call():
                self._call(node)
            case ast.ListComp() | ast.GeneratorExp():
                self._comprehension(node)
            case _:
                self.generic_visit(node)
        if isinstance(node, ast.expr) and self._scope.mistakes() == before:
            try:
                return tensor_form(node, self._scope.variables, self._scope.type_of)
            except ExpressionError as error:
                self._report(error.message, error.node or node, error.help)
        return node

    def _name(self, node: ast.Name) -> None:
        scope, name = self._scope, node.id
        if name == TRAINING:
            self._mode(node)
        if name == TRAINING or name in scope.variables:
            return
        help = did_you_mean(name, scope.variables)
        if name.lower() in _YAML_WORDS:
            help = f"expressions are Python: write `{_YAML_WORDS[name.lower()]}`"
        elif name in scope.definitions.functions:
            help = f"it is a function: call it, as in `{name}(...)`"
        elif name in scope.model_variables:
            help = f"`{name}` belongs to the model's own steps; an entry point with `layers` sees only the parameters and its inputs"
        elif scope.block and name in scope.block.inputs:
            help = "a state's size reads only parameters: add one, and pass the size in"
        elif scope.block and name in scope.definitions.model_parameters:
            help = f"a block sees only its own parameters: add `{name}` to the `params` of {scope.block.name}, and pass it in"
        self._report(f"unknown name {quote(name)}", node, help)

    def _mode(self, node: ast.Name) -> None:
        scope = self._scope
        if scope.is_per_call:
            scope.require_layer("`training`", place_of(node, self._place))
            scope.variables.maps[-1].setdefault(TRAINING, Kind.VALUE)
        else:
            message = "`training` is decided on each call, and this is fixed when the model is built"
            help = "in a block, read it under `if`, `op`, `loss`, `assign` or `from`"
            self._report(message, node, help)

    def _none_test(self, tested: ast.expr) -> None:
        block = self._scope.block
        optional = block.optional if block else []
        text = ast.unparse(tested)
        if self._scope.kind(tested) is not Kind.VALUE and text not in optional:
            message = f"{quote(text)} is no optional input, so it is never None"
            help = "a block lists the inputs that a call may leave out under `optional`"
            self._report(message, tested, help)

    def _attribute(self, node: ast.Attribute) -> None:
        if keras_function(node):
            self._report(f"`{ast.unparse(node)}` must be called", node)
            return
        before = self._scope.mistakes()
        node.value = self.visit(node.value)
        if self._scope.mistakes() > before:
            return
        if self._scope.kind(node.value) is Kind.VALUE:
            self._field(node)
        elif node.attr not in _TENSOR_ATTRIBUTES:
            help = did_you_mean(node.attr, _TENSOR_ATTRIBUTES)
            if lookup.find("op", node.attr):
                help = f"write `ops.{node.attr}({ast.unparse(node.value)})`"
            message = f"a tensor's `.{node.attr}` cannot be read"
            self._report(message, node, help or "read its `.shape`, or call `ops.*`")
        elif self._scope.kind(node.value) is Kind.TENSORS:
            help = f"pick one, as in `{ast.unparse(node.value)}[0].{node.attr}`"
            self._report(f"a list of tensors has no `.{node.attr}`", node, help)
        elif not _is_label(node.value):
            help = "give the tensor a label with an `op` step and `as`"
            self._report(f"`.{node.attr}` is read from a label or `_`", node, help)
        elif node.attr == "mask":
            self._scope.require_layer("`.mask`", place_of(node, self._place))

    def _field(self, node: ast.Attribute) -> None:
        record, owner = self._scope.record_of(node.value), ast.unparse(node.value)
        records = [record] if record else self._scope.definitions.records.values()
        fields = [field.name for each in records for field in each.fields]
        annotation = without_none(self._scope.type_of(node.value))
        if annotation and not record and _is_built_in(annotation):
            message = (
                f"{quote(owner)} is `{ast.unparse(annotation)}`, which has no fields"
            )
            self._report(
                message,
                node,
                "declare a record under `types`, and give the parameter its long form: `{type: Name, default: {...}}`",
            )
        elif node.attr not in fields:
            message = (
                f"{record.name if record else quote(owner)} has no field `{node.attr}`"
            )
            self._report(message, node, nearest_or_all(node.attr, fields, "there are"))

    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> None:
        outer = self._scope
        for clause in node.generators:
            clause.iter = self.visit(clause.iter)
            for name in sorted({*NAMESPACES, TRAINING} & {*names_in(clause.target)}):
                place = place_of(clause.target, self._place)
                self._scope.definitions.findings += check_variable(name, place)
            self._scope = self._scope.inside(clause)
            clause.ifs = [self.visit(condition) for condition in clause.ifs]
        node.elt = self.visit(node.elt)
        self._scope = outer

    def _call(self, node: ast.Call) -> None:
        types = tested_types(node)
        node.args = [each if each is types else self.visit(each) for each in node.args]
        for keyword in node.keywords:
            keyword.value = self.visit(keyword.value)
        scope, name = self._scope, dotted_name(node.func) or ""
        root, last = name.partition(".")[0], name.rpartition(".")[2]
        if function := keras_function(node.func):
            self._keras_call(node, *function)
        elif name in scope.variables:
            message = f"`{name}` is a variable here, so the function cannot be called"
            self._report(message, node.func, "give the variable another name")
        elif name in scope.definitions.functions:
            self._defined_call(node, scope.definitions.functions[name])
        elif (method := method_of(node)) and (
            root in scope.variables or not scope.definitions.is_own(name)
        ):
            method.value = self.visit(method.value)
            self._require_plain([method.value, *node.args], f"`.{method.attr}`")
        elif scope.definitions.is_own(name):
            node.func = ast.copy_location(ast.Name(name, ast.Load()), node.func)
        elif not function_of(node):
            error = unknown_call(node.func, scope.definitions.functions)
            if root not in (name, "keras", *_LIBRARIES, *scope.variables):
                error.help = modules_help(root)
            elif root != "keras" and last not in FUNCTIONS and lookup.find("op", last):
                error.help = f"on a tensor, write `ops.{last}(...)`"
            self._report(error.message, node.func, error.help)

    def _defined_call(self, node: ast.Call, callee: Callee | None) -> None:
        if callee is None:
            raise _DamagedFunctionError
        parameters = ", ".join(
            each.name + ("=..." if each.default else "")
            for each in callee.function.parameters
        )
        if not bind(parameters, node):
            help = f"it is called as `{callee.name}({parameters})`"
            self._report(f"`{callee.name}` does not take these arguments", node, help)
        help = "to compute with tensors, write a block"
        self._require_plain(arguments_of(node), f"`{callee.name}`", help)
        tie(node, callee)

    def _require_plain(
        self, trees: list[ast.expr], owner: str, help: str | None = None
    ) -> None:
        for tree in trees:
            if self._scope.kind(tree) is not Kind.VALUE:
                self._report(f"{owner} takes plain values, not tensors", tree, help)

    def _keras_call(self, node: ast.Call, family: Family, name: str) -> None:
        written = ast.unparse(node.func)
        signature = lookup.find(family, name)
        if signature is None:
            prefix = written.removesuffix(name)
            help = did_you_mean(name, lookup.names(family), prefix)
            self._report(f"Keras has no `{written}`", node.func, help)
        elif signature.refusal:
            self._report(f"`{written}` cannot be used: {signature.refusal}", node.func)
        else:
            self._keras_arguments(node, written, signature)
            if family == "random" or signature.name == "shape":
                place = place_of(node.func, self._place)
                self._scope.require_layer(f"`{written}`", place)

    def _keras_arguments(
        self, node: ast.Call, owner: str, signature: Signature
    ) -> None:
        arguments = signature.arguments
        positional = [name for name, each in arguments.items() if each.positional]
        given = dict(zip(positional, node.args, strict=False))
        before = self._scope.mistakes()
        if len(node.args) > len(positional) and not any("*" in n for n in positional):
            message = f"`{owner}` takes {len(positional)} positional arguments at most, got {len(node.args)}"
            self._report(message, node, f"it takes {listing(arguments)}")
        for keyword in node.keywords:
            name = keyword.arg or ""
            if name in given:
                self._report(f"`{owner}` is given `{name}` twice", keyword.value)
            elif name not in arguments and not signature.takes_any_keyword:
                help = nearest_or_all(name, arguments, "it takes")
                self._report(f"`{owner}` has no argument `{name}`", keyword.value, help)
            given[name] = keyword.value
        if self._scope.mistakes() > before:
            return
        if missing := [
            n for n, a in arguments.items() if a.required and n not in given
        ]:
            self._report(f"`{owner}` needs {listing(missing)}", node)
        for name, value in given.items():
            if (
                name in arguments
                and isinstance(value, ast.Constant)
                and (
                    error := complaint(
                        signature._replace(name=f"`{owner}`"), name, value.value
                    )
                )
            ):
                self._report(error.message, value, error.help)


def _is_label(tree: ast.expr) -> bool:
    while isinstance(tree, ast.Subscript):
        tree = tree.value
    return isinstance(tree, ast.Name)


def _is_built_in(annotation: ast.expr) -> bool:
    return not isinstance(annotation, ast.Name) or annotation.id in SCALARS
