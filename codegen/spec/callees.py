"""Looks up the arguments of the layer or block that a step names."""

from typing import Any

from codegen.catalog import lookup
from codegen.catalog.signature import Signature
from codegen.expr.parser import escape
from codegen.spec.models import Spec
from codegen.spec.steps import LayerStep
from codegen.spec.text.tree import Node, locate


def signature_of(layer: str) -> Signature | None:
    family, _, name = layer.removeprefix("keras.").rpartition(".")
    if family == "applications":
        return lookup.find("application", name)
    return lookup.find("layer", name) if family in ("", "layers") else None


def call_arguments(layer: str) -> list[str]:
    signature = signature_of(layer)
    return list(signature.call) if signature else []


def defaults_of(step: LayerStep, spec: Spec) -> dict[str, Node[Any] | None]:
    """Return the known arguments in order, each with its default as a spec writes it."""
    if block := spec.blocks.get(step.layer):
        return {name: parameter.default for name, parameter in block.params.items()}
    signature = signature_of(step.layer)
    return {
        name: None if each.required else locate(escape(each.default), step.place)
        for name, each in (signature.arguments if signature else {}).items()
    }


def named_arguments(step: LayerStep, spec: Spec) -> dict[str, Node[Any]] | None:
    """Return the written arguments by name, or `None` if the first one's is unknown."""
    if step.arguments is None:
        return {}
    if isinstance(step.arguments.value, dict):
        return dict(step.arguments.value)
    first = next(iter(defaults_of(step, spec)), None)
    return {first: step.arguments} if first else None
