"""Lowers a `use` step, whose layer may be chosen by an expression."""

import ast
from collections.abc import Sequence
from dataclasses import replace

from codegen import limits
from codegen.expr.parser import is_expression
from codegen.findings import listing, quote
from codegen.program.lowering.call_inputs import call_inputs
from codegen.program.lowering.expressions import value_formula
from codegen.program.lowering.name_patterns import NamedStep
from codegen.program.lowering.objects import Maker
from codegen.program.lowering.scope import Scope
from codegen.program.lowering.step_names import StepNames
from codegen.program.nodes import (
    Call,
    Check,
    Expression,
    If,
    Step,
    Target,
    Use,
    is_broken,
)
from codegen.spec.steps import UseStep


def lower_use(
    step: UseStep, target: Target, names: StepNames, depth: int, scope: Scope
) -> list[Use]:
    """Return a `Use` for each step that it may name; none if it has a mistake."""
    node = step.use
    name = Expression(ast.Constant(node.value), node.place)
    if is_expression(node.value):
        name = value_formula(node, scope, "a name")
    elif names.is_step(node.value) or not names.may_be_named(name):
        origin = names.origin(node, depth)
        return [_use(origin, step, target, None, scope)] if origin else []
    if is_broken(name.tree):
        return []
    found = names.may_be_named(name)
    if len(found) > 1:
        found = [each for each in found if _fits(each.call, step, scope)] or found[:1]
        found = [each for each in found if _has_fixed_name(each)] or found
    if not found:
        message = f"no earlier step has a name like {quote(ast.unparse(name.tree))}"
        help = 'a step named `block` in a loop makes the layers `=f"block_{i}"`'
        scope.report(message, node.place, help)
    elif len(found) > 1 and not _are_choices(found):
        one, other = (each.call.place.line for each in found[:2])
        help = 'write an f-string that fits only one, such as `=f"block_{i}"`, or choose with `if`'
        message = f"this could name the step on line {one}, or that on line {other}"
        scope.report(message, node.place, help)
        return []
    return [_use(each.call, step, target, name, scope) for each in found]


def choosing(uses: Sequence[Use]) -> list[Step]:
    """Return steps that run the one of `lower_use`'s results which has the name."""
    name, place = uses[0].name, uses[0].place
    if name is None or len(uses) == 1:
        return [*uses]

    def test(operator: ast.cmpop, other: ast.expr) -> Expression:
        return Expression(ast.Compare(name.tree, [operator], [other]), name.place)

    known = [str(use.origin.name) for use in uses]
    chain: list[Step] = [replace(uses[-1], name=None)]
    for use, text in reversed([*zip(uses[:-1], known, strict=False)]):
        chosen = test(ast.Eq(), ast.Constant(text))
        chain = [If(chosen, [replace(use, name=None)], chain, place)]
    is_unknown = test(ast.NotIn(), ast.Tuple([*map(ast.Constant, known)], ast.Load()))
    message = f"`{ast.unparse(name.tree)}` must name one of the steps {listing(known)}"
    return [Check(is_unknown, message, name.place), *chain]


def _are_choices(steps: Sequence[NamedStep]) -> bool:
    return len(steps) <= limits.MAX_USE_CHOICES and _has_fixed_name(steps[0])


def _has_fixed_name(step: NamedStep) -> bool:
    return isinstance(step.call.name, str) and not step.depth


def _fits(origin: Call, step: UseStep, scope: Scope) -> bool:
    """Whether the layer can be called on what the step gives it."""
    quiet = replace(scope, definitions=replace(scope.definitions, findings=[]))
    _use(origin, step, Target(), None, quiet)
    return not quiet.mistakes()


def _use(
    origin: Call, step: UseStep, target: Target, name: Expression | None, scope: Scope
) -> Use:
    maker = origin.layer.maker
    assert isinstance(maker, Maker)
    inputs = call_inputs(maker, step.source, step.place, scope)
    return Use(origin, inputs, target, step.place, name)
