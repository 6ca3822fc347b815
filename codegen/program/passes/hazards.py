"""Lists the ways in which a step's expressions could fail for some parameters."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from codegen.catalog.signature import Signature
from codegen.expr.definitions import definition_of
from codegen.expr.functions import function_of, method_of, tested_types
from codegen.expr.kinds import Kind, kind_of
from codegen.program.nodes import Block, Expression, For, Object, Step, all_values
from codegen.program.passes.conditions import Path, has_items
from codegen.program.passes.samples import Samples

_ORDERINGS = (ast.Gt, ast.GtE, ast.Lt, ast.LtE)


class Hazard(NamedTuple):
    # When the part is evaluated, and the source of the condition under which it fails.
    path: Path
    failure: str
    problem: str


def hazards(step: Step, block: Block, samples: Samples) -> Iterator[Hazard]:
    """Yield the hazards in the order of evaluation, so that each test is itself safe."""
    kinds, conditions = block.variables, samples.conditions(block)
    required = _required_values(step)
    for part, path in conditions.parts(*step.values):
        for operand in [*_operands(part), *required.intersection([part])]:
            if (
                _may_be_none(operand)
                and kind_of(operand, kinds) is Kind.VALUE
                and samples.may_hold_type("None", operand, block)
            ):
                source = ast.unparse(operand)
                yield Hazard(
                    path, f"({source}) is None", f"`{source}` must not be None"
                )
        match part:
            case ast.BinOp(_, ast.Div() | ast.FloorDiv() | ast.Mod(), divisor) if (
                not isinstance(divisor, ast.Constant)
                and kind_of(part, kinds) is Kind.VALUE
            ):
                source = ast.unparse(divisor)
                problem = f"cannot divide by `{source}`, which is 0"
                yield Hazard(path, f"({source}) == 0", problem)
            case ast.Call(ast.Name("max" | "min"), [items], []):
                yield Hazard(path, *_too_short(items, 1))
            case ast.Subscript(ast.Attribute(_, "shape")):
                pass
            case ast.Subscript(whole, index) if (
                not isinstance(index, ast.Slice)
                and kind_of(index, kinds) is Kind.VALUE
                and kind_of(whole, kinds) in (Kind.VALUE, Kind.TENSORS)
            ):
                is_mapping = samples.may_hold_type("dict", whole, block) and any(
                    isinstance(each, dict)
                    for each in samples.values(whole, block, step)
                )
                for failure, problem in _lacks(whole, index, is_mapping):
                    yield Hazard(path, failure, problem)


def _lacks(whole: ast.expr, index: ast.expr, is_mapping: bool) -> list[tuple[str, str]]:
    """Return the conditions under which `whole[index]` does not exist, with messages."""
    items, key = ast.unparse(whole), ast.unparse(index)
    problem = f"`{items}` has no item `{key}`"
    if is_mapping:
        return [(f"({key}) not in ({items})", problem)]
    match index:
        case ast.Constant(int(number)):
            return [_too_short(whole, max(number + 1, -number))]
        case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
            return [_too_short(whole, max(number, 1))]
    return [
        (f"({key}) >= len({items})", problem),
        (f"({key}) < -len({items})", problem),
    ]


def _too_short(items: ast.expr, length: int) -> tuple[str, str]:
    source = ast.unparse(items)
    if length == 1:
        return has_items(items)[1], f"`{source}` must not be empty"
    return f"len({source}) < {length}", f"`{source}` needs at least {length} items"


def _operands(part: ast.expr) -> list[ast.expr]:
    """Return the operands that Python refuses to take None for."""
    match part:
        case ast.BinOp(left, _, right):
            return [left, right]
        case ast.UnaryOp(ast.USub() | ast.UAdd(), inner) | ast.Starred(inner):
            return [inner]
        case ast.Compare(left, [operator, *_], [right, *_]):
            if isinstance(operator, _ORDERINGS):
                return [left, right]
            return [right] if isinstance(operator, ast.In | ast.NotIn) else []
        case ast.Attribute(whole):
            return [whole]
        case ast.Subscript(whole, index):
            return [whole, index]
        case ast.Call() if method := method_of(part):
            return [method.value]
        case ast.Call(_, arguments) if function_of(part) and not tested_types(part):
            return arguments
        case ast.ListComp(_, clauses) | ast.GeneratorExp(_, clauses):
            return [clauses[0].iter]
    return []


def _required_values(step: Step) -> set[ast.expr]:
    """Return what a loop runs over, and the arguments that take no None."""
    values = [step.over] if isinstance(step, For) else []
    for made in all_values(*step.values):
        if isinstance(made, Object):
            values += [
                value
                for name, value in made.arguments.items()
                if isinstance(value, Expression) and _refuses_none(made, name)
            ]
    return {value.tree for value in values}


def _refuses_none(made: Object, name: str) -> bool:
    match made.maker:
        case Signature(arguments=arguments) if name in arguments:
            is_switch = "boolean" in arguments[name].types  # None acts as false there.
            return not (is_switch or arguments[name].takes_type_of(None))
        case Block(parameters=parameters):
            types = (ast.unparse(p.annotation) for p in parameters if p.name == name)
            return any("None" not in each and each != "bool" for each in types)
    return False


def _may_be_none(tree: ast.expr) -> bool:
    is_shape = isinstance(tree, ast.Attribute) and tree.attr == "shape"
    forms = ast.Name | ast.Attribute | ast.Subscript | ast.IfExp | ast.BoolOp
    is_call = definition_of(tree) or method_of(tree)
    return bool(is_call) or (isinstance(tree, forms) and not is_shape)
