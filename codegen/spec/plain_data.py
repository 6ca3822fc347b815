"""A resolved spec as plain data again, in its shortest form and without defaults."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from codegen.expr.annotations import is_type
from codegen.spec.callees import defaults_of
from codegen.spec.loader import LoadedSpec
from codegen.spec.models import Alias, Block, Function, Input, Parameter, Record, Spec
from codegen.spec.sections import Section
from codegen.spec.steps import KINDS, LayerStep, Step
from codegen.spec.text.tree import Node
from codegen.spec.variants.selectors import used_blocks

T = TypeVar("T")


def spec_as_data(loaded: LoadedSpec) -> dict[str, Any]:
    """Return a self-contained spec, with the imported definitions that it uses."""
    spec = loaded.spec
    assert spec
    blocks = {name: spec.blocks[name] for name in used_blocks(spec, loaded.imported)}
    spec = spec.changed(
        name=Node(loaded.name, spec.place), blocks=blocks, schema_url=None
    )
    spec = spec.changed(functions=_used_functions(spec, loaded.imported))
    spec = spec.changed(types=_used_types(spec, loaded.imported))
    return _keys(spec, spec)


def step_as_data(step: Step, spec: Spec) -> Any:
    data = _keys(step, spec)
    if len(data.get("as", ())) == 1:
        data["as"] = data["as"][0]
    if data.get("from") == "_":
        del data["from"]
    if data.get("trainable") is True:
        del data["trainable"]
    # What the step is comes first, then what it reads, then where its result goes.
    order: tuple[str, ...] = (
        *KINDS,
        "message",
        "then",
        "else",
        "do",
        "name",
        "trainable",
        "dtype",
    )
    order += ("taps", "from", "mask", "as", "append")
    data = {key: data[key] for key in order if key in data}
    if not isinstance(step, LayerStep):
        return data
    arguments = _arguments(step, spec)
    return (
        {step.layer: arguments, **data} if data or arguments is not None else step.layer
    )


def _used_functions(spec: Spec, imported: frozenset[str]) -> dict[str, Function]:
    called = spec.changed(functions={}).words()
    return _in_use(spec.functions, imported, called, Function.called)


def _used_types(spec: Spec, imported: frozenset[str]) -> dict[str, Record | Alias]:
    def named(section: Spec | Block | Function | Record | Alias) -> list[str]:
        if isinstance(section, Alias):
            return re.findall(r"\w+", section.type.value)
        parameters = section.fields if isinstance(section, Record) else section.params
        types = (each.type.value for each in parameters.values() if each.type)
        return re.findall(r"\w+", " ".join(types))

    holders: list[Spec | Block | Function] = [spec, *spec.blocks.values()]
    holders += spec.functions.values()
    roots = [name for holder in holders for name in named(holder)]
    return _in_use(spec.types, imported, roots, named)


def _in_use(
    definitions: Mapping[str, T],
    imported: frozenset[str],
    roots: Iterable[str],
    names_in: Callable[[T], Iterable[str]],
) -> dict[str, T]:
    """Return the spec's own definitions, and those that they or the `roots` name."""
    waiting, used = [*roots, *(definitions.keys() - imported)], set()
    while waiting:
        if (name := waiting.pop()) in definitions and name not in used:
            used.add(name)
            waiting += names_in(definitions[name])
    return {name: each for name, each in definitions.items() if name in used}


def _keys(section: Section, spec: Spec) -> dict[str, Any]:
    """Return the section's keys that differ from their defaults."""
    fields = type(section).model_fields
    return {
        key: _data(getattr(section, field), spec)
        for key, field in section.fields_by_key().items()
        if key in section.needs or getattr(section, field) != fields[field].default
    }


def _data(value: Any, spec: Spec) -> Any:
    match value:
        case Node():
            return value.plain()
        case list():
            return [_data(item, spec) for item in value]
        case dict():
            return {key: _data(item, spec) for key, item in value.items()}
        case Step():
            return step_as_data(value, spec)
        case Section():
            return _shortest(value, _keys(value, spec), spec)
    return value


def _shortest(section: Section, data: dict[str, Any], spec: Spec) -> Any:
    match section, list(data.items()):
        case Parameter(), [("type", name)] if is_type(name, spec.types):
            return name
        case Parameter(), [("default", value)]:
            is_ambiguous = isinstance(value, dict) or is_type(value, spec.types)
            return data if is_ambiguous else value
        case Input(), _:
            if data.get("dtype") == "float32":
                del data["dtype"]
            return data if len(data) > 1 else data["shape"]
        case Alias(), _:
            return data["type"]
        case Record(), _:
            fields = data.pop("fields")
            if field := section.fields.get("description"):
                # In its short form it could be read as the record's description.
                fields["description"] = _keys(field, spec)
            return data | fields
    return data


def _arguments(step: LayerStep, spec: Spec) -> Any:
    if step.arguments is None or not isinstance(step.arguments.value, dict):
        return step.arguments and step.arguments.plain()
    defaults = defaults_of(step, spec)
    shown = {
        name: node.plain()
        for name, node in step.arguments.value.items()
        if not _is_default(node, defaults.get(name), step.layer not in spec.blocks)
    }
    return shown or None


def _is_default(node: Node[Any], default: Node[Any] | None, is_layer: bool) -> bool:
    """A default that is an expression reads other variables than an argument does."""
    if default is None or any(str(each.value)[:1] == "=" for each in node.scalars()):
        return False
    value, other = node.plain(), default.plain()
    if is_layer and type(value) is int and isinstance(other, list) and other:
        value = [value] * len(other)  # Keras reads `strides: 1` as 1 on every axis.
    return bool(value == other) and isinstance(value, bool) == isinstance(other, bool)
