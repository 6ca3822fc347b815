"""Writes a layer's arguments as a person would: defaults hidden, sizes said once."""

from collections.abc import Callable, Mapping
from typing import Any

from codegen.catalog import lookup
from codegen.expr.parser import escape
from codegen.importer.config.differences import BLOCKS
from codegen.importer.config.layers import default_of
from codegen.importer.graph import Expression, Formula, Layer, Name
from codegen.importer.writer.conventions import (
    step_value,
)
from codegen.importer.writer.numbers import fraction, rounded

# Arguments in which one number stands for that number on every axis.
SIZES = (
    "cropping",
    "dilation_rate",
    "kernel_size",
    "output_padding",
    "padding",
    "pool_size",
    "size",
    "strides",
)
# Arguments that take another's value if they are left out.
_FOLLOWING = {"strides": "pool_size", "value_dim": "key_dim"}


class ArgumentWriter:
    """Spells values inside one block, where `variables` are in scope."""

    def __init__(self, variables: Mapping[str, str], type_of: Callable[[Layer], str]):
        self.variables = dict(variables)
        self.type_of = type_of
        self.used: set[str] = set()

    def formula(self, formula: Formula) -> str:
        self.used.add(formula.variable)
        text = self.variables[formula.variable]
        text += f" * {formula.scale}" if formula.scale != 1 else ""
        return text + (f" + {formula.offset}" if formula.offset else "")

    def value(self, value: Any) -> Any:
        if isinstance(value, Formula):
            return f"={self.formula(value)}"
        if isinstance(value, Expression):
            return f"={value.source}"
        if isinstance(value, float):
            return f"={text}" if (text := fraction(value)) else rounded(value)
        if isinstance(value, Layer):
            arguments = self._arguments(value)
            arguments |= {"name": self.name(value.name)} if value.name else {}
            arguments |= {} if value.trainable else {"trainable": False}
            return {self.type_of(value): arguments}
        if isinstance(value, dict):
            return {key: self.value(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        return escape(value)

    def name(self, name: Name) -> str:
        """Inside a loop a name is an expression, so that the round is not added to it."""
        if isinstance(name, str):
            return str(self.value(name))
        text = ""
        for piece in name:
            if isinstance(piece, Formula):
                text += f"{{{self.formula(piece)}}}"
            else:
                escaped = (
                    str(piece).encode("unicode_escape").decode().replace('"', '\\"')
                )
                text += escaped.replace("{", "{{").replace("}", "}}")
        return f'=f"{text}"'

    def call(self, layer: Layer) -> Any:
        """Return a step's value: nothing, the first argument, or all of them."""
        return step_value(self._arguments(layer), obvious_argument(layer))

    def _arguments(self, layer: Layer) -> dict[str, Any]:
        return {key: self.value(v) for key, v in stated_arguments(layer).items()}


def stated_arguments(layer: Layer) -> dict[str, Any]:
    """Return the arguments that are not at their default."""
    arguments, defaults = dict(layer.arguments), {}
    if layer.graph:
        parameters = layer.graph.parameters.items()
        defaults = {key: p.default[0] for key, p in parameters if p.default}
    elif signature := lookup.find("layer", layer.type):
        optional = {k: a for k, a in signature.arguments.items() if not a.required}
        defaults = {
            key: default_of(key, argument) for key, argument in optional.items()
        }
        for table in (arguments, defaults):
            table |= {key: once(table[key]) for key in SIZES if key in table}
        for key, leader in _FOLLOWING.items():
            if leader in arguments and arguments.get(key) == arguments[leader]:
                del arguments[key]
    return {k: v for k, v in arguments.items() if k not in defaults or v != defaults[k]}


def obvious_argument(layer: Layer) -> str | None:
    """Return the first argument, if a reader would know it without its name."""
    if layer.graph or layer.type in BLOCKS:
        parameters = (
            layer.graph.parameters
            if layer.graph
            else BLOCKS[layer.type].get("params", {})
        )
        return next(iter(parameters), None)
    signature = lookup.find("layer", layer.type)
    for key, argument in signature.arguments.items() if signature else ():
        return (
            key if argument.positional and (argument.required or key in SIZES) else None
        )
    return None


def once(size: Any) -> Any:
    """Return 3 for [3, 3], and [1, 2] for [[1, 1], [2, 2]]."""
    if not isinstance(size, list) or not size:
        return size
    items = [once(item) for item in size]
    if any(isinstance(item, list) for item in items):
        return size
    return items[0] if all(item == items[0] for item in items) else items
