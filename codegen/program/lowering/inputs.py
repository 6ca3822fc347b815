"""Lowers the declared inputs of the model or of an entry point."""

from collections.abc import Mapping
from typing import Any

from codegen.catalog import lookup
from codegen.expr.kinds import Kind
from codegen.expr.parser import unescape
from codegen.findings import nearest_or_all, quote
from codegen.program.argument_checks import spelt
from codegen.program.lowering.blocks import declare
from codegen.program.lowering.parameters import plain_value
from codegen.program.lowering.scope import Scope
from codegen.program.name_checks import check_layer_name
from codegen.program.nodes import PREVIOUS, Expression, Input, broken
from codegen.spec import models
from codegen.spec.text.tree import Node


def lower_inputs(sections: Mapping[str, models.Input], scope: Scope) -> list[Input]:
    """Lower the inputs in a scope that has only parameters, and then add them to it."""
    inputs = [_lower_input(label, each, scope) for label, each in sections.items()]
    names: set[str] = set()
    for each in inputs:
        declare(each.label, Kind.TENSOR, each.place, scope)
        if each.name in names:
            scope.report(f"two inputs are named {quote(each.name)}", each.place)
        names.add(each.name)
    scope.variables[PREVIOUS] = Kind.TENSOR
    return inputs


def _lower_input(label: str, section: models.Input, scope: Scope) -> Input:
    dtype, name = "float32", label
    if section.dtype:
        dtypes = lookup.dtypes()
        dtype = spelt(section.dtype.value, dtypes)
        dtype = {"float": "float32", "int": "int32", "str": "string"}.get(dtype, dtype)
        if dtype not in dtypes:
            help = nearest_or_all(dtype, dtypes, "there are")
            scope.report(f"unknown dtype {quote(dtype)}", section.dtype.place, help)
            dtype = "float32"
    if section.name:
        name = unescape(section.name.value)
        scope.definitions.findings += check_layer_name(name, section.name.place)
    shape = (
        plain_value(section.shape, scope) if section.shape else broken(section.place)
    )
    batch_size = _batch_size(section.batch_size, scope) if section.batch_size else None
    return Input(label, shape, dtype, name, batch_size, section.place)


def _batch_size(node: Node[Any], scope: Scope) -> Expression | None:
    if isinstance(size := plain_value(node, scope), Expression):
        return size
    scope.report("`batch_size` is a whole number or an expression", node.place)
    return None
