"""Writes the arguments of a traced call as a template, and fills templates in."""

import ast
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras.src.backend import Variable

from codegen.catalog.signature import Signature
from codegen.importer.tracing.proxies import Proxy, Shape
from codegen.importer.tracing.trace import UntraceableError, WeightRead
from codegen.importer.writer.numbers import fraction, rounded

_OPERATORS = {
    "add": "{} + {}",
    "divide": "{} / {}",
    "multiply": "{} * {}",
    "negative": "-{}",
    "power": "{} ** {}",
    "subtract": "{} - {}",
    "true_divide": "{} / {}",
}
# The arguments that a reader knows without their names, though they have a default.
_POSITIONAL = ("x1", "x2", "start", "stop", "step", "shape")


@dataclass(frozen=True, slots=True)
class Slot:
    """An operand that the template has already."""

    index: int


class Template:
    """Collects the operands of one node."""

    def __init__(self, constant: Callable[[Any, str], Any]) -> None:
        self.operands: list[Any] = []
        # Makes a step of an array, and returns its value.
        self._constant = constant

    def slot(self, operand: Any) -> str:
        self.operands.append(operand)
        return f"_{len(self.operands) - 1}"

    def text(self, value: Any, *, is_index: bool = False) -> str:
        if isinstance(value, Slot):
            return f"_{value.index}"
        if isinstance(value, Proxy):
            return self.slot(value.operand)
        if isinstance(value, Variable):
            return self.slot(WeightRead(value))
        if isinstance(value, Shape):
            return value.template.format(self.text(value.of))
        if value is None or value is ...:
            return "None" if value is None else "..."
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, bool | int | float | str):
            return self.slot(value)
        if isinstance(value, slice):
            ends = [value.start, value.stop, *[value.step] * (value.step is not None)]
            return ":".join("" if end is None else self.text(end) for end in ends)
        if isinstance(value, dict):
            pairs = (f"{key!r}: {self.text(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, list | tuple | range):
            items = ", ".join(map(self.text, value))
            if not isinstance(value, tuple):
                return f"[{items}]"
            items += "," * (len(value) == 1)
            return items if is_index and value else f"({items})"
        return self._other(value)

    def _other(self, value: Any) -> str:
        kind = type(value).__name__
        if kind == "TensorShape":
            return self.text(tuple(value))
        if isinstance(value, type | np.dtype) or kind in ("DType", "dtype"):
            return self.slot(keras.backend.standardize_dtype(value))
        if callable(value):
            raise UntraceableError("passes a function to an op, which a spec cannot")
        if is_variable(value):
            raise UntraceableError("reads a variable that is not a weight of Keras")
        if isinstance(value, np.ndarray) or keras.ops.is_tensor(value):
            array = np.asarray(keras.ops.convert_to_numpy(value))
            if array.ndim == 0:
                return self.slot(array.item())
            return self.slot(self._constant(array, getattr(value, "label", "constant")))
        raise UntraceableError(f"passes on a `{kind}`, which a spec cannot hold")

    def call(self, signature: Signature, args: Any, kwargs: dict[str, Any]) -> str:
        """Return the call of an op, with required arguments by position."""
        kwargs, rest, parts = dict(kwargs), list(args), list[str]()
        is_positional = True
        for key, argument in signature.arguments.items():
            if key.startswith("*"):
                parts += map(self.text, rest)
                rest, is_positional = [], False
                continue
            is_passed = bool(rest) or key in kwargs
            value = rest.pop(0) if rest else kwargs.pop(key, argument.default)
            if key == "seed" and isinstance(value, int):
                raise UntraceableError("draws the same numbers on every call")
            is_default = (
                type(value) is type(argument.default) and value == argument.default
            )
            # A float that was given may differ in another instance.
            is_given = isinstance(value, float) and is_passed
            if key == "seed" or (is_default and not argument.required and not is_given):
                is_positional = False
                continue
            is_positional &= argument.positional and (
                argument.required or key in _POSITIONAL
            )
            parts.append(f"{key}=" * (not is_positional) + self.text(value))
        parts += (f"{key}={self.text(value)}" for key, value in kwargs.items())
        if signature.name in _OPERATORS and not any(
            "[" in part or "," in part for part in parts
        ):
            return _OPERATORS[signature.name].format(*parts)
        return f"{signature.path}({', '.join(parts)})"


def is_variable(value: Any) -> bool:
    """Whether it is a variable of Keras, TensorFlow or PyTorch."""
    return any(
        kind.__name__ in ("Parameter", "Variable") for kind in type(value).__mro__
    )


def parsed(source: str) -> ast.expr:
    return ast.parse(source, mode="eval").body


def literal(value: Any) -> ast.expr:
    if isinstance(value, float) and not math.isfinite(value):
        return parsed("float('nan')" if math.isnan(value) else str(value))
    if isinstance(value, list | tuple):
        items = [literal(item) for item in value]
        return ast.List(items) if isinstance(value, list) else ast.Tuple(items)
    return parsed(repr(value))


def substituted(tree: ast.expr, replace: Callable[[str], ast.expr | None]) -> ast.expr:
    """Return a copy in which each name is what `replace` gives for it, if anything."""

    def copied(node: Any) -> Any:
        if isinstance(node, ast.Name):
            return replace(node.id) or node
        if isinstance(node, list):
            return [copied(item) for item in node]
        if isinstance(node, ast.AST):
            return type(node)(**{k: copied(v) for k, v in ast.iter_fields(node)})
        return node

    result: ast.expr = copied(tree)
    return result


def names_in(tree: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]


class _ShortFloats(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, float):
            return node
        if math.isfinite(node.value) and (text := fraction(node.value)):
            return parsed(text)
        number = rounded(node.value)
        scientific = np.format_float_scientific(number, trim="-", exp_digits=1).replace(
            "+", ""
        )
        is_shorter = len(scientific) + 1 < len(repr(number)) or "e" in repr(number)
        return ast.Name(scientific) if is_shorter else ast.Constant(number)


def source_of(tree: ast.expr) -> str:
    """Return an expression's text, with `1e-6` for `1e-06`, and with double quotes."""
    text = ast.unparse(_ShortFloats().visit(substituted(tree, lambda _: None)))
    return text if '"' in text or "\\" in text else text.replace("'", '"')
