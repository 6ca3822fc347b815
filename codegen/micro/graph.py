"""A model as LiteRT operators, and the tensors between them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple, Protocol

from codegen.findings import Place

Shape = tuple[int, ...]

# The code of an operator that stands for a step without a rule.
NO_RULE = "?"
MEASURE_HELP = "`summary --measure` runs the real converter, and needs no rule"

_BYTES = {"bool": 1, "int8": 1, "int32": 4, "float32": 4}


class Gap(NamedTuple):
    """Why a step has no estimate, and what the user can do."""

    cause: str
    help: str = MEASURE_HELP


class Step(Protocol):
    """The part of a spec that an operator comes from."""

    name: str
    place: Place


@dataclass(eq=False, slots=True)
class Value:
    """A tensor of the converted model."""

    shape: Shape
    dtype: str = "int8"
    # The TensorFlow nodes that the converter joins into its name.
    origins: tuple[str, ...] = ()
    producer: Operator | None = field(default=None, repr=False)
    is_constant: bool = False
    # One, one per output channel, or none if it is not quantized.
    scales: int = 1
    # How many operator inputs and model outputs it is.
    uses: int = 0

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def bytes(self) -> int:
        return prod(self.shape) * _BYTES[self.dtype]


@dataclass(eq=False, slots=True)
class Operator:
    # A builtin operator's name, such as "CONV_2D".
    code: str
    inputs: list[Value]
    outputs: list[Value]
    step: Step
    # Its settings that matter here. A convolution has its window, unless it pads.
    # `NO_RULE` has a `Gap`, unless an earlier one explains it.
    options: Any = None
    # The code of the activation that is fused into it.
    activation: str | None = None


@dataclass(eq=False, slots=True)
class Graph:
    name: str
    inputs: list[Value] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    # Equal constants and equal results exist once.
    shared: dict[Hashable, Value] = field(default_factory=dict)

    def indices(self, items: Sequence[int], origins: tuple[str, ...]) -> Value:
        """Return a constant list of sizes, axes or positions."""
        key = ("indices", *items)
        if key not in self.shared:
            self.shared[key] = constant((len(items),), origins, "int32", scales=0)
        return self.shared[key]

    def is_number(self, value: Value, number: float) -> bool:
        return self.shared.get(("numbers", number)) is value

    def drop_unread(self) -> None:
        """Remove the operators that lead to no output, and count each value's uses."""
        for operator in self.operators:
            for value in operator.inputs:
                value.uses = 0
            for value in operator.outputs:
                value.uses = 0
        for value in self.outputs:
            value.uses += 1
        kept = []
        for operator in reversed(self.operators):
            for output in operator.outputs:
                if output.uses:
                    kept.append(operator)
                    for value in operator.inputs:
                        value.uses += 1
                    break
        self.operators = kept[::-1]


def constant(
    shape: Shape, origins: tuple[str, ...], dtype: str = "int8", scales: int = 1
) -> Value:
    return Value(shape, dtype, origins, is_constant=True, scales=scales)


def new_operator(
    code: str,
    inputs: list[Value],
    outputs: list[Value],
    step: Step,
    options: Any = None,
) -> Operator:
    operator = Operator(code, inputs, outputs, step, options)
    for output in outputs:
        output.producer = operator
    return operator
