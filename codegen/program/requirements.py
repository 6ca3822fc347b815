"""Finds what a program names that older releases of Keras lack, or compute differently."""

import ast
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from codegen.catalog import lookup
from codegen.catalog.releases import (
    MASKED_ATTENTION,
    OLDEST,
    Feature,
    Release,
    last_change,
    oldest_name,
    since,
)
from codegen.catalog.rules.weights import ADD_WEIGHT
from codegen.catalog.signature import Family, Signature
from codegen.expr.kinds import named_arguments
from codegen.expr.names import dotted_name, keras_function
from codegen.findings import Place
from codegen.program.argument_checks import COMPILE
from codegen.program.nodes import (
    Block,
    Call,
    Entries,
    Expression,
    Items,
    Object,
    Program,
    Use,
    Value,
    all_steps,
    all_values,
)
from codegen.program.passes.bodies import callees_first
from codegen.program.passes.effects import gives_mask

_DIFFERS = " (older releases compute it differently)"


class Requirement(NamedTuple):
    release: Release
    # In words: "the layer `Mosaic`".
    subject: str
    place: Place


def requirements(program: Program) -> list[Requirement]:
    """Return each one once, in every branch, with those of the newest release first."""
    found: dict[str, Requirement] = {}
    for each in _of_program(program):
        if each.release > OLDEST:
            found.setdefault(each.subject, each)
    return sorted(found.values(), key=lambda each: each.release, reverse=True)


def _of_program(program: Program) -> Iterator[Requirement]:
    blocks = callees_first(program)
    steps = [step for block in blocks for step in all_steps(block.steps)]
    values = [*program.compile.values(), *(v for s in steps for v in s.values)]
    # The values that stand where Keras takes an object or its name, such as "adam".
    named = [*_by_family(COMPILE, program.compile)]
    for weight in (weight for block in blocks for weight in block.weights):
        values += weight.arguments.values()
        named += _by_family(ADD_WEIGHT, weight.arguments)
    calls = [step for step in steps if isinstance(step, Call | Use)]
    is_masked = any(map(gives_mask, steps)) or any("mask" in c.inputs for c in calls)
    for value in all_values(*values):
        match value:
            case Object(Signature() as signature, arguments):
                subject = f"the {signature.family} `{signature.name}`"
                name = signature.family, oldest_name(signature)
                yield _need(subject, value.place, "names", *name)
                if is_masked and (release := MASKED_ATTENTION.get(signature.name)):
                    subject = f"`{signature.name}` with a mask{_DIFFERS}"
                    yield Requirement(release, subject, value.place)
                places = {key: each.place for key, each in arguments.items()}
                yield from _of_arguments(signature, signature.name, places, value.place)
                named += _by_family(signature, arguments)
            case Expression():
                yield from _of_functions(value)
    for call in calls:
        if isinstance(maker := call.origin.layer.maker, Signature):
            places = {key: each.place for key, each in call.inputs.items()}
            yield from _of_given(maker, maker.name, places)
    yield from _of_strings(named, [*values, *_defaults(program, blocks)])


def _need(
    subject: str, place: Place, feature: Feature, family: Family, *names: str
) -> Requirement:
    added = since(feature, family, *names)
    changed = last_change(feature, family, *names)
    if changed > added:
        return Requirement(changed, subject + _DIFFERS, place)
    return Requirement(added, subject, place)


def _of_functions(expression: Expression) -> Iterator[Requirement]:
    place = expression.place
    for node in ast.walk(expression.tree):
        if isinstance(node, ast.Call) and (function := keras_function(node.func)):
            signature, written = lookup.find(*function), dotted_name(node.func)
            assert signature and written
            yield _need(f"`{written}`", place, "names", *function)
            places = dict.fromkeys(named_arguments(node), place)
            yield from _of_arguments(signature, written, places, place)


def _of_arguments(
    signature: Signature, owner: str, given: Mapping[str, Place], place: Place
) -> Iterator[Requirement]:
    yield from _of_given(signature, owner, given)
    for name in signature.arguments:
        if name not in given:
            key = signature.family, signature.name, name
            yield _need(f"`{owner}` without `{name}`", place, "defaults", *key)


def _of_given(
    signature: Signature, owner: str, given: Mapping[str, Place]
) -> Iterator[Requirement]:
    for name, place in given.items():
        key = signature.family, signature.name, name
        yield _need(f"the argument `{name}` of `{owner}`", place, "arguments", *key)


def _by_family(
    signature: Signature, arguments: Mapping[str, Value]
) -> Iterator[tuple[Family, Value]]:
    for name, value in arguments.items():
        if family := signature.arguments[name].family:
            yield family, value


def _defaults(program: Program, blocks: Collection[Block]) -> list[Value | None]:
    parameters = [each for block in blocks for each in block.parameters]
    parameters += [each for record in program.records for each in record.fields]
    parameters += [p for each in program.functions for p in each.parameters]
    return [
        *(each.default for each in parameters),
        *(each.value for each in program.functions),
    ]


def _of_strings(
    named: list[tuple[Family, Value]], everything: list[Value | None]
) -> Iterator[Requirement]:
    """A string that is computed may be any of those in the spec."""
    computed: dict[Family, None] = {}
    for family, value in named:
        for expression in _expressions(value):
            yield from _of_strings_in(family, expression)
            if not isinstance(expression.tree, ast.Constant):
                computed[family] = None
    for family in computed:
        for each in all_values(*everything):
            if isinstance(each, Expression):
                yield from _of_strings_in(family, each)


def _expressions(value: Value) -> Iterator[Expression]:
    """Yield those that make up a value, without the arguments of its objects."""
    match value:
        case Expression():
            yield value
        case Items() | Entries():
            parts = value.items if isinstance(value, Items) else value.entries.values()
            for part in parts:
                yield from _expressions(part)


def _of_strings_in(family: Family, expression: Expression) -> Iterator[Requirement]:
    for node in ast.walk(expression.tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            subject = f"the {family} `{node.value}`"
            yield _need(subject, expression.place, "strings", family, node.value)
