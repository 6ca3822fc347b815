"""Lowers a spec's `types`. An alias is replaced by its type wherever it is named."""

import ast
from collections.abc import Iterable, Mapping

from codegen.expr.names import names_in
from codegen.findings import Place
from codegen.program.lowering.blocks import lower_parameters
from codegen.program.lowering.dependency_order import ordered, reachable
from codegen.program.lowering.parameters import declared_type, parsed_type
from codegen.program.lowering.scope import Definitions, Scope
from codegen.program.name_checks import check_class, check_field
from codegen.program.nodes import Parameter, Record
from codegen.spec import models

Types = Mapping[str, models.Record | models.Alias]


def lower_types(types: Types, definitions: Definitions) -> bool:
    """Fill in the records and aliases. Return False if they nest wrongly."""
    uses = {name: _types_named(each, types) for name, each in types.items()}
    order, findings = ordered(uses, "type")
    definitions.findings += findings
    if findings:
        return False
    for name, section in types.items():
        definitions.findings += check_class(name, section.place, "type")
        if isinstance(section, models.Alias):
            definitions.aliases[name] = None
        else:
            record = Record(name, section.description, [], section.place)
            definitions.records[name] = record
    for name in order:
        if isinstance(section := types[name], models.Alias):
            definitions.aliases[name] = declared_type(section.type, Scope(definitions))
            continue
        fields = lower_parameters(section.fields, definitions)
        definitions.records[name].fields = fields
        for field in fields:
            definitions.findings += check_field(
                field.name, field.place, definitions.records
            )
    return True


def records_used(
    parameters: Iterable[Parameter], records: Mapping[str, Record]
) -> list[Record]:
    """Return the records that the parameters need, each after those that it holds."""

    def named(parameters: Iterable[Parameter]) -> dict[str, Place]:
        return {
            node.id: parameter.place
            for parameter in parameters
            for node in ast.walk(parameter.annotation)
            if isinstance(node, ast.Name) and node.id in records
        }

    uses = {name: named(record.fields) for name, record in records.items()}
    return [records[name] for name in reachable(named(parameters), uses)]


def _types_named(
    section: models.Record | models.Alias, types: Types
) -> dict[str, Place]:
    holders = (
        [section] if isinstance(section, models.Alias) else section.fields.values()
    )
    quiet = Scope(Definitions())
    return {
        name: holder.place
        for holder in holders
        if holder.type and (annotation := parsed_type(holder.type, quiet))
        for name in names_in(annotation)
        if name in types
    }
