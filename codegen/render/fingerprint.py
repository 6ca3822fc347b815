"""A checksum of the steps that a saved functional or Sequential model holds as a graph.

An entry point wires such a model's layers by the present steps, so they must be the same.
"""

import ast
import zlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any

from codegen.catalog.signature import Signature
from codegen.findings import Place
from codegen.program.nodes import Block, Check, Program, Record, Step, Use
from codegen.program.passes.bodies import blocks_of_model


def graph_fingerprint(program: Program) -> str:
    """A custom layer is left out: a reloaded model runs its present code."""
    used = blocks_of_model(program)
    blocks = [block for block in program.blocks if block in used and not block.is_layer]
    parts: list[Any] = [
        (x.inputs, x.steps, x.outputs) for x in [*blocks, program.model]
    ]
    defaults = [[p.default for p in block.parameters] for block in blocks]
    words = list(_words([parts, defaults]))
    for function in reversed(program.functions):
        if any(f"{function.name}(" in word for word in words):
            words += _words([function.value, [p.default for p in function.parameters]])
    return f"{zlib.crc32(ascii(words).encode()):08x}"


def _words(value: Any) -> Iterator[str]:
    """Yield what a node says, without places, checks, and fields that are not set."""
    match value:
        case Check() | Place() | None:
            pass
        case Signature(name=name) | Block(name=name) | Record(name=name):
            yield name
        case ast.expr():
            yield ast.unparse(value)
        case Use(origin, inputs, target, _, name):
            yield from _words(["use", origin.name, inputs, target, name])
        case dict():
            yield from _words(list(value.items()))
        case list() | tuple():
            yield from ("[", *(word for each in value for word in _words(each)), "]")
        case _ if is_dataclass(value):
            if isinstance(value, Step):
                yield type(value).__name__
            for field in fields(value):
                yield from _words(getattr(value, field.name) or None)
        case _:
            yield str(value)
