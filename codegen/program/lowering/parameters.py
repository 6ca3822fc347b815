"""Lowers parameters and records, and the values that are written for them."""

import ast
from collections.abc import Mapping, Sequence
from typing import Any

from codegen import limits
from codegen.catalog.tensor import UNKNOWN
from codegen.expr.annotations import (
    SCALARS,
    alternatives,
    expanded,
    parse_annotation,
    union,
)
from codegen.expr.evaluator import evaluate
from codegen.expr.functions import CONSTANTS, function_of, method_of
from codegen.expr.names import free_names
from codegen.expr.parser import (
    as_written,
    is_expression,
    parse_expression,
    place_of,
    unescape,
)
from codegen.findings import FindingsError, Place, did_you_mean, quote
from codegen.program.lowering.expressions import value_formula
from codegen.program.lowering.scope import Scope
from codegen.program.nodes import (
    Entries,
    Expression,
    Items,
    Object,
    Parameter,
    Value,
    broken,
)
from codegen.program.param_types import (
    LENGTHS,
    Problem,
    RecordValue,
    TypeChecker,
    choices,
)
from codegen.spec import models
from codegen.spec.text.tree import Node, locate

_TYPE_HELP = {
    "boolean": "write `bool`",
    "integer": "write `int`",
    "number": "write `float`",
    "string": "write `str`",
    **{name: f"say what it holds, as in `{name}[int]`" for name in ("list", "tuple")},
    "dict": "say what it holds, as in `dict[str, int]`",
}


def parsed_type(written: Node[str], scope: Scope) -> ast.expr | None:
    try:
        return parse_annotation(written.value, written.place)
    except FindingsError as error:
        scope.definitions.findings += error.findings
        return None


def declared_type(written: Node[str] | None, scope: Scope) -> ast.expr | None:
    """Return a written type without its aliases. None if there is none, or it is wrong."""
    annotation = parsed_type(written, scope) if written else None
    if written is None or annotation is None:
        return None
    aliases = scope.definitions.aliases
    known = [*SCALARS, *scope.definitions.records, *aliases]
    nodes = list(ast.walk(annotation))
    heads = {node.value for node in nodes if isinstance(node, ast.Subscript)}
    names = [n for n in nodes if isinstance(n, ast.Name) and n not in heads]
    unknown = [node for node in names if node.id not in known]
    for node in unknown:
        help = _TYPE_HELP.get(node.id) or did_you_mean(node.id, known)
        place = place_of(node, written.place)
        scope.report(f"unknown type {quote(node.id)}", place, help)
    meant = {node.id: aliases[node.id] for node in names if node.id in aliases}
    if unknown or None in meant.values():
        return None
    annotation = expanded(annotation, meant) if meant else annotation
    if meant and len(ast.unparse(annotation)) > limits.MAX_TYPE_LENGTH:
        message = f"with its aliases written out, the type is over {limits.MAX_TYPE_LENGTH:,} characters long"
        scope.report(message, written.place)
        return None
    return annotation


def lower_parameter(
    name: str, written: models.Parameter, declared: ast.expr | None, scope: Scope
) -> Parameter:
    """Lower one parameter. If it is wrong, it takes anything and its value is unknown."""
    place, before = written.place, scope.mistakes()
    default = written.default and _computed(written.default, scope)
    annotation = declared
    if written.choices:
        annotation = _literal(name, written.choices, declared, scope)
    elif default and not written.type and not written.damaged:
        annotation = _inferred([default.plain()])
    is_valid = scope.mistakes() == before and not written.damaged
    if annotation is None and is_valid and not written.type:
        example = (
            '"list[int]", default: []'
            if default and default.value == []
            else '"int | None", default: null'
        )
        help = f"declare it, as in `{name}: {{type: {example}}}`"
        scope.report(
            f"the type of `{name}` cannot be inferred from its default", place, help
        )
    if annotation is None or scope.mistakes() > before:
        unknown = broken(place)
        return Parameter(name, unknown.tree, unknown, {}, None, place)
    constraints = {
        key: bound
        for key, bound in written.constraints.items()
        if _is_constrainable(key, annotation, place, scope)
    }
    parameter = Parameter(
        name, annotation, None, constraints, written.description, place
    )
    if default or written.damaged:
        parameter.default = (
            typed_value(default, parameter, scope) if default else broken(place)
        )
    return parameter


def typed_value(node: Node[Any], parameter: Parameter, scope: Scope) -> Value:
    """Lower what is written for a parameter: records as objects, tuples as tuples."""
    checker = TypeChecker(scope.definitions.records)
    value = checker.conform(literal_parts(node), parameter, (parameter.name,))
    written = node.holding({parameter.name: node})
    for problem in checker.problems:
        help = _help(written, problem, scope)
        scope.report(problem.message, problem.place_in(written), help)
    lowered = plain_value(node, scope, value)
    return broken(node.place) if checker.problems else lowered


def plain_value(node: Node[Any], scope: Scope, typed: Any = UNKNOWN) -> Value:
    """Lower data and the expressions in it, in the form of `typed` where that is known."""
    if is_expression(node.value):
        return value_formula(node, scope, "this value")
    if isinstance(node.value, list):
        parts = [UNKNOWN] * len(node.value) if typed is UNKNOWN else typed
        pairs = zip(node.value, parts, strict=True)
        items = [plain_value(item, scope, part) for item, part in pairs]
        return Items(items, node.place, is_tuple=isinstance(typed, tuple))
    if isinstance(node.value, dict):
        is_record = isinstance(typed, RecordValue)
        known = vars(typed) if is_record else {} if typed is UNKNOWN else typed
        entries = {
            key: plain_value(item, scope, known.get(key, UNKNOWN))
            for key, item in node.value.items()
        }
        if is_record:
            return Object(typed._record, entries, node.place)
        return Entries(entries, node.place)
    literal = unescape(node.value) if typed is UNKNOWN else typed
    return Expression(ast.Constant(literal), node.place)


def literal_parts(node: Node[Any]) -> Any:
    """Return written data with `UNKNOWN` for each expression."""
    if isinstance(node.value, list):
        return [literal_parts(item) for item in node.value]
    if isinstance(node.value, dict):
        return {key: literal_parts(item) for key, item in node.value.items()}
    return UNKNOWN if is_expression(node.value) else unescape(node.value)


def _help(node: Node[Any], problem: Problem, scope: Scope) -> str | None:
    text = problem.node_in(node).value
    if isinstance(text, str) and text in scope.variables and not problem.is_key:
        return f"an expression starts with `=`: write `={text}`"
    return problem.help


def _computed(node: Node[Any], scope: Scope) -> Node[Any]:
    """Return a default with its expressions evaluated. They can read no names."""
    if isinstance(node.value, list):
        return node.holding([_computed(item, scope) for item in node.value])
    if isinstance(node.value, dict):
        return node.holding({k: _computed(v, scope) for k, v in node.value.items()})
    if not is_expression(node.value):
        return node
    try:
        tree = parse_expression(node.value, node.place, any_call=True)
        for call in ast.walk(tree):
            if isinstance(call, ast.Call) and not (
                function_of(call) or method_of(call)
            ):
                help = "compute it in a `let` step"
                message = (
                    "a default is constant, so it can call only built-in functions"
                )
                scope.report(message, place_of(call.func, node.place), help)
                return node
        names = (name for name in free_names(tree) if name.id not in CONSTANTS)
        if name := next(names, None):
            help = "compute it in a `let` step, which can read parameters"
            message = f"a default is constant, so it cannot read {quote(name.id)}"
            scope.report(message, place_of(name.node, node.place), help)
            return node
        return locate(as_written(evaluate(tree, {}, node.place)), node.place)
    except FindingsError as error:
        scope.definitions.findings += error.findings
        return node


def _inferred(values: Sequence[Any]) -> ast.expr | None:
    """Return the narrowest type of all of the values, or None if it cannot be inferred."""
    found = {type(value) for value in values}
    members: list[ast.expr] = [
        ast.Name(name, ast.Load())
        for name, scalar in SCALARS.items()
        if scalar in found
    ]
    for container in (list, dict):
        if container not in found:
            continue
        wholes = [value for value in values if isinstance(value, container)]
        item = _inferred(
            [v for w in wholes for v in (w.values() if isinstance(w, Mapping) else w)]
        )
        if item is None:
            return None
        if container is dict:
            item = ast.Tuple([ast.Name("str", ast.Load()), item], ast.Load())
        members.append(_generic(container.__name__, item))
    if members and None in values:
        members.append(ast.Constant(None))
    return union(members) if members else None


def _generic(name: str, inner: ast.expr) -> ast.expr:
    return ast.Subscript(ast.Name(name, ast.Load()), inner, ast.Load())


def _literal(
    name: str, nodes: Sequence[Node[Any]], declared: ast.expr | None, scope: Scope
) -> ast.expr:
    constants: list[ast.expr] = []
    for node in nodes:
        if isinstance(node.value, list | dict) or is_expression(node.value):
            scope.report("a choice is a number, text, true, false or null", node.place)
        elif declared:
            typed = Parameter(name, declared, None, {}, None, node.place)
            value = typed_value(node, typed, scope)
            assert isinstance(value, Expression)
            constants.append(value.tree)
        else:
            constants.append(ast.Constant(unescape(node.value)))
    is_single = len(constants) == 1
    return _generic(
        "Literal", constants[0] if is_single else ast.Tuple(constants, ast.Load())
    )


def _is_constrainable(
    key: str, annotation: ast.expr, place: Place, scope: Scope
) -> bool:
    names = {type(choice).__name__ for choice in choices(annotation)}
    names.update(ast.unparse(m).partition("[")[0] for m in alternatives(annotation))
    fitting = {"dict", "list", "str", "tuple"} if key in LENGTHS else {"float", "int"}
    if names <= {*fitting, "Literal", "None", "NoneType"}:
        return True
    help = "it limits " + ("lists and text" if key in LENGTHS else "numbers")
    scope.report(f"`{key}` does not apply to `{ast.unparse(annotation)}`", place, help)
    return False
