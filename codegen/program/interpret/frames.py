"""One call of a block, while it is being walked."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from codegen.catalog.tensor import UNKNOWN
from codegen.findings import Place, format_value
from codegen.program.interpret.shared_weights import Weights
from codegen.program.interpret.tensor_evaluator import UnknownResult
from codegen.program.interpret.trace import Flow, Group
from codegen.program.nodes import TRAINING, Block, Call, Expression, For


@dataclass(slots=True)
class Constructed:
    """A layer or block as it was constructed, for `use` to call again."""

    call: Call
    name: str
    arguments: dict[str, Any]
    # True, False or UNKNOWN.
    trainable: Any
    # The dtype policy that the step gives a block.
    dtype: Any = None
    # The inner layers of a model whose outputs are its result: a name, or a list.
    taps: Any = None
    # What it was first called on, and the weights that this gave it.
    inputs: list[Flow] = field(default_factory=list)
    weights: Weights = field(default_factory=dict)


@dataclass(slots=True)
class Round:
    loop: For
    index: int
    variables: dict[str, Any]


@dataclass(eq=False, slots=True)
class Frame:
    block: Block
    variables: dict[str, Any]
    # Absent at the top level.
    caller: Frame | None = None
    called_at: Place | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    group: Group | None = None
    trainable: Any = True
    # Whether these layers exist already, as they do when a block is shared.
    is_shared: bool = False
    # Whether its layers' names must be checked for clashes.
    has_own_names: bool = True
    rounds: list[Round] = field(default_factory=list)
    # By step name; None where it is unknown whether the step ran.
    made: dict[str | Expression, Constructed | None] = field(default_factory=dict)
    # By their names within the block, the layers of all rounds.
    layers: dict[str, Constructed] = field(default_factory=dict)
    # Its name, if the block is the body of an entry point.
    entry_point: str | None = None
    # The dtype policy of its layers; None is Keras' default.
    policy: Any = None
    # Its mode while the model infers. A `from` can pin it.
    is_training: bool = False
    # Which of the enclosing blocks are being walked a second time, for the other mode.
    repeats: tuple[Frame, ...] = ()
    # For each variable that holds `UNKNOWN`, the node that made its tensors.
    unknown_results: dict[str, UnknownResult] = field(default_factory=dict)
    # Of its layers so far, as if it were not shared.
    weights: Weights = field(default_factory=dict)

    def assign(self, name: str, value: Any) -> None:
        self.unknown_results.pop(name, None)
        if isinstance(value, UnknownResult):
            self.unknown_results[name], value = value, UNKNOWN
        self.variables[name] = value

    def read(self, name: str) -> Any:
        return self.unknown_results.get(name) or self.variables[name]

    def with_rounds(self, name: str) -> str:
        return "_".join([name, *(str(each.index) for each in self.rounds)])

    def flat_name(self, name: str) -> str:
        return f"{self.group.name}_{name}" if self.group else name

    def in_other_mode(self) -> Frame:
        """Return a copy, before any step has run, in which to walk them again."""
        return replace(
            self,
            variables=dict(self.variables),
            rounds=[],
            made={},
            layers={},
            is_training=not self.is_training,
            repeats=(*self.repeats, self),
            unknown_results=dict(self.unknown_results),
            weights=dict(self.weights),
        )

    def chain(self, place: Place) -> Iterator[str]:
        """Say which loop rounds and block calls led here, the nearest first."""
        for each in reversed(self.rounds):
            loop = f"the loop on {line_of(each.loop.place, place)}"
            values = (
                f", where {settings_text(each.variables)}" if each.variables else ""
            )
            yield f"in round {each.index + 1} of {loop}{values}"
        if self.caller and self.called_at:
            called = f"{self.block.name}({settings_text(self.arguments)})"
            mode = " for training" * (self.variables.get(TRAINING) is True)
            yield f"in {called}, called{mode} on {line_of(self.called_at, place)}"
            yield from self.caller.chain(place)
        elif self.entry_point:
            yield f"in the entry point `{self.entry_point}`"


def line_of(place: Place, seen_from: Place) -> str:
    elsewhere = "" if place.path == seen_from.path else f" of {place.path.name}"
    return f"line {place.line}{elsewhere}"


def settings_text(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}={format_value(value)}" for name, value in values.items())
