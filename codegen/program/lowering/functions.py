"""Lowers a spec's `functions`."""

import ast
from collections.abc import Iterable, Mapping
from typing import Any

from codegen import limits
from codegen.expr.definitions import definition_of
from codegen.expr.kinds import Kind
from codegen.program.function_calls import Callee
from codegen.program.lowering.blocks import lower_parameters
from codegen.program.lowering.dependency_order import ordered, reachable
from codegen.program.lowering.expressions import value_formula
from codegen.program.lowering.scope import Definitions, Scope
from codegen.program.name_checks import check_function, check_variable
from codegen.program.nodes import (
    Expression,
    Function,
    Parameter,
    Value,
    broken,
    is_broken,
    nodes_of,
)
from codegen.spec import models
from codegen.spec.text.tree import Node


def lower_functions(
    sections: Mapping[str, models.Function], definitions: Definitions
) -> None:
    """Fill in the functions, each after those that it calls. A wrong one is None."""
    definitions.functions = dict.fromkeys(sections)
    uses = {
        name: dict.fromkeys(sorted(each.called() & sections.keys()), each.place)
        for name, each in sections.items()
    }
    order, findings = ordered(uses, "function")
    definitions.findings += findings
    depths: dict[str, int] = {}
    for name in order:
        section, scope = sections[name], Scope(definitions)
        before = scope.mistakes()
        definitions.findings += check_function(name, section.place)
        parameters = lower_parameters(section.params, definitions)
        _declare(parameters, scope)
        value = _value(section.value, scope) if section.value else broken(section.place)
        depths[name] = _depth(value.tree, depths)
        if depths[name] > limits.MAX_EXPRESSION_DEPTH:
            message = f"with the functions that it calls, the value nests more than {limits.MAX_EXPRESSION_DEPTH} levels deep"
            scope.report(message, value.place)
        if scope.mistakes() == before and not is_broken(value.tree):
            function = Function(
                name, section.description, parameters, value, section.place
            )
            definitions.functions[name] = Callee(function, definitions.records)


def functions_used(
    values: Iterable[Value | None], definitions: Definitions
) -> list[Function]:
    """Return the functions that the values need, each after those that it calls."""
    functions = {n: each.function for n, each in definitions.functions.items() if each}
    uses = {
        name: dict.fromkeys(_called([each.value]), each.place)
        for name, each in functions.items()
    }
    return [functions[name] for name in reachable(_called(values), uses)]


def _called(values: Iterable[Value | None]) -> list[str]:
    return [each.name for each in map(definition_of, nodes_of(*values)) if each]


def _declare(parameters: list[Parameter], scope: Scope) -> None:
    has_default = False
    for parameter in parameters:
        name, place = parameter.name, parameter.place
        scope.definitions.findings += check_variable(name, place)
        scope.variables[name] = Kind.VALUE
        scope.give_type(name, parameter.annotation)
        if parameter.constraints:
            help = "put the bound on a parameter of the model or a block, or write an `assert`"
            scope.report("a function's parameter takes no bounds", place, help)
        if has_default and not parameter.default:
            message = f"`{name}` is required, but follows a parameter with a default"
            scope.report(message, place, "list the required parameters first")
        has_default = has_default or bool(parameter.default)


def _value(node: Node[Any], scope: Scope) -> Expression:
    """Lower data in which every text is an expression."""
    if not isinstance(node.value, list | dict):
        return value_formula(node, scope, "a function's value")
    items = [_value(child, scope).tree for child in node.children()]
    if any(map(is_broken, items)):
        return broken(node.place)
    if isinstance(node.value, list):
        return Expression(ast.List(items, ast.Load()), node.place)
    return Expression(ast.Dict([*map(ast.Constant, node.value)], items), node.place)


def _depth(node: ast.AST, depths: Mapping[str, int]) -> int:
    inner = [_depth(child, depths) for child in ast.iter_child_nodes(node)]
    if definition := definition_of(node):
        inner.append(depths[definition.name])
    return max(inner, default=0) + isinstance(node, ast.expr | ast.comprehension)
