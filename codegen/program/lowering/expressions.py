"""Resolves the names in an expression, and checks where it uses tensors."""

import ast
from typing import Any

from codegen.catalog import lookup
from codegen.catalog.signature import Family, Signature
from codegen.expr.annotations import SCALARS
from codegen.expr.errors import ExpressionError
from codegen.expr.kinds import Kind
from codegen.expr.names import NAMESPACES, keras_function, names_in
from codegen.expr.parser import parse_expression, place_of
from codegen.expr.tensor_forms import tensor_form
from codegen.findings import (
    FindingsError,
    Place,
    did_you_mean,
    listing,
    nearest_or_all,
    quote,
)
from codegen.program.argument_checks import complaint
from codegen.program.lowering.scope import Scope, without_none
from codegen.program.name_checks import check_variable
from codegen.program.nodes import TRAINING, Expression, broken
from codegen.spec.text.tree import Node

_YAML_WORDS = {"true": "True", "false": "False", "null": "None", "none": "None"}
_SHAPE_HELP = (
    "here you can read only a tensor's `.shape`, or the `len` of a list of tensors"
)


def formula(node: Node[Any], scope: Scope) -> Expression:
    """Lower text that is an expression with or without its `=`, or a literal scalar."""
    if not isinstance(node.value, str):
        return Expression(ast.Constant(node.value), node.place)
    try:
        tree = parse_expression(node.value, node.place)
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


def resolved(tree: ast.expr, place: Place, scope: Scope) -> Expression:
    if scope.unsure and not scope.unsure.isdisjoint(names_in(tree)):
        return broken(place)
    before = scope.mistakes()
    tree = _Resolver(place, scope).visit(tree)
    return Expression(tree, place) if scope.mistakes() == before else broken(place)


class _Resolver(ast.NodeTransformer):
    def __init__(self, place: Place, scope: Scope) -> None:
        self._place = place
        self._scope = scope

    def _report(self, message: str, node: ast.AST, help: str | None = None) -> None:
        self._scope.report(message, place_of(node, self._place), help)

    def visit(self, node: ast.AST) -> Any:
        before = self._scope.mistakes()
        match node:
            case ast.Constant():
                return node
            case ast.Name():
                self._name(node)
                return node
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
        if name in scope.variables:
            return
        help = did_you_mean(name, scope.variables)
        if name.lower() in _YAML_WORDS:
            help = f"expressions are Python: write `{_YAML_WORDS[name.lower()]}`"
        elif name == TRAINING:
            help = "a spec cannot read the mode; Keras passes it to layers such as `Dropout`"
        elif scope.block and name in scope.definitions.model_parameters:
            help = f"a block sees only its own parameters: add `{name}` to the `params` of {scope.block.name}, and pass it in"
        self._report(f"unknown name {quote(name)}", node, help)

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
        elif node.attr != "shape":
            help = did_you_mean(node.attr, ["shape"])
            if lookup.find("op", node.attr):
                help = f"write `ops.{node.attr}({ast.unparse(node.value)})`"
            message = f"a tensor's `.{node.attr}` cannot be read"
            self._report(message, node, help or "read its `.shape`, or call `ops.*`")
        elif self._scope.kind(node.value) is Kind.TENSORS:
            help = f"pick one, as in `{ast.unparse(node.value)}[0].shape`"
            self._report("a list of tensors has no `.shape`", node, help)
        elif not _is_label(node.value):
            help = "give the tensor a label with an `op` step and `as`"
            self._report("`.shape` is read from a label or `_`", node, help)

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
        node.args = [self.visit(argument) for argument in node.args]
        for keyword in node.keywords:
            keyword.value = self.visit(keyword.value)
        if function := keras_function(node.func):
            self._keras_call(node, *function)
        elif (name := ast.unparse(node.func)) in self._scope.variables:
            message = f"`{name}` is a variable here, so the function cannot be called"
            self._report(message, node.func, "give the variable another name")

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
