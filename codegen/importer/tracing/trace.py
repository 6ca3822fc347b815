"""What one run of a model did: a tree of layer calls, each with its steps in order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, Literal, NamedTuple

# Identifies a call in every run: from the model down, each layer's id and how often its
# caller had called it before.
CallPath = tuple[tuple[int, int], ...]
# A name in pieces, of which the numbers may become expressions in a loop.
Name = tuple[str | int, ...]
# The template of a step that cannot read a result as `_`.
NEEDS_LABELS = "labels"


class UntraceableError(TypeError):
    """The code does something that a spec cannot say. The message completes "it ..."."""


class Position(NamedTuple):
    """An instruction that was running. Without `code`, a count of a container's steps."""

    code: CodeType | None
    offset: int
    line: int = 0


@dataclass(eq=False, slots=True)
class Value:
    # The Python variable that held it.
    name: str | None = None
    # Whether it is a number that is known once the model is built, and no tensor.
    is_plain: bool = False
    # Set if it is another label for that value.
    copy_of: Value | None = None


@dataclass(eq=False, slots=True)
class WeightRead:
    variable: Any
    # Its label in the block, filled in for writing.
    label: str = ""


@dataclass(eq=False, slots=True)
class Node:
    """One step. In its templates, `_0`, `_1`... stand for the `operands`."""

    kind: Literal[
        "op", "let", "loss", "assign", "layer", "use", "inputs", "for", "return"
    ]
    template: str
    # Each is a `Value`, a `WeightRead` or a literal. An `assign` starts with its weight.
    operands: list[Any]
    outputs: list[Value]
    # The user's call stack, outermost first.
    origin: tuple[Position, ...] = ()
    # Nodes that one instruction made have the same number.
    event: int = 0
    # The template of the mask that the result gets, or "keep".
    mask: str | None = None
    # Set on a step that does nothing here, and is kept only if another instance needs it.
    is_idle: bool = False
    # What to tell the user if the step is written.
    warning: str = ""
    layer: Any = None
    path: CallPath = ()
    # The templates of a layer's call arguments.
    call: dict[str, str] = field(default_factory=dict)
    # The `training` that the layer got; None if it has no use for one.
    mode: bool | None = None
    # The rank of its first input.
    rank: int = 0
    # What a layer with code of its own did. Its inputs are this node's first operands.
    frame: Frame | None = None
    # The calls of the layers with code of their own that one of Keras' wraps.
    wrapped: list[Node] = field(default_factory=list)
    # For a layer that is left to the user: how many of the operands are its tensors, its
    # `call` as templates, and the shapes and dtypes of its results.
    tensor_count: int = 0
    named_call: dict[str, str] = field(default_factory=dict)
    results: list[tuple[Any, str]] = field(default_factory=list)
    # Filled in for writing.
    todo: str = ""
    type: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    defaults: dict[str, Any] = field(default_factory=dict)
    # The argument that needs no name if it is the only one.
    obvious: str | None = None
    name: Name | None = None
    # The attribute of the block's class under which the layer is.
    attribute: str = ""


@dataclass(eq=False, slots=True)
class Frame:
    """One call of a layer whose code was followed."""

    layer: Any
    path: CallPath
    mode: bool
    # Where each input is among the call's arguments, as in "inputs[0]".
    inputs: dict[str, Value] = field(default_factory=dict)
    # The inputs of other calls of its class that this one leaves out.
    absent: frozenset[str] = frozenset()
    # Their shapes, with None for an axis of any length.
    shapes: list[tuple[int | None, ...]] = field(default_factory=list)
    # The call's arguments that are no tensors.
    options: dict[str, Any] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    # What `call` returned, with True for each tensor and False for anything else.
    structure: Any = None
    # Whether it is one step of a recurrent cell: states follow the first input and output.
    is_cell: bool = False
    # Set if these are only some of the model's steps, which need a block.
    title: str = ""
    # Why the call cannot be written, with the file and line.
    cause: str | None = None

    @property
    def output_count(self) -> int:
        return _count(self.structure)


def frames_in(root: Frame) -> Iterator[Frame]:
    """Yield a frame and those inside it, each after those that it calls."""
    for node in root.nodes:
        for call in (node, *node.wrapped):
            if call.frame:
                yield from frames_in(call.frame)
    yield root


def _count(structure: Any) -> int:
    if isinstance(structure, bool):
        return int(structure)
    return sum(
        map(_count, structure.values() if isinstance(structure, dict) else structure)
    )
