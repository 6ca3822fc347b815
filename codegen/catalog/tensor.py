"""What the shape rules take and give."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Shape = tuple[int | None, ...]


@dataclass(frozen=True, slots=True)
class Tensor:
    """A symbolic tensor, batch axis included.

    An axis of `None` has any length. A `shape` or `dtype` of `None` is unknown to us.
    """

    shape: Shape | None = None
    dtype: str | None = None

    def __str__(self) -> str:
        return "a tensor" if self.shape is None else f"a tensor of shape {self.shape}"


class Unknown:
    """The type of `UNKNOWN`, a value computed from a shape that no rule gives."""

    def __str__(self) -> str:
        return "?"


UNKNOWN = Unknown()


@dataclass(frozen=True, slots=True)
class Instance:
    """A Keras object among the arguments, such as the layer inside a wrapper."""

    name: str
    arguments: dict[str, Any]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Cost:
    """What a call costs; `None` is unknown. `macs` is for one example."""

    params: int | None = 0
    trainable_params: int | None = 0
    weight_bytes: int | None = 0
    macs: int | None = 0


class Variable(NamedTuple):
    """One weight of a layer. It has the layer's dtype unless one is given."""

    name: str
    shape: tuple[int, ...]
    trainable: bool = True
    dtype: str | None = None
    # The inner layer that holds it, if an argument adds that one in between others.
    part: str = ""


# A layer's weights, those of one name in Keras' order; `None` is unknown. A wrapper
# passes on whatever the block inside it gives in their place.
Variables = tuple[Variable | object, ...] | None


@dataclass(frozen=True, slots=True)
class Applied:
    """A call's result (a `Tensor`, a list of them, or `UNKNOWN`) and its cost."""

    result: Any
    cost: Cost = Cost()
    variables: Variables = field(default=None, compare=False)


@dataclass(frozen=True, slots=True)
class WrappedBlock:
    """A block among a layer's arguments, which the layer's rule calls."""

    name: str
    arguments: dict[str, Any]
    apply: Callable[[Tensor], Applied]
    # A cell gives its output and the list of its new states.
    is_cell: bool = False

    def __call__(self, tensor: Tensor) -> Applied:
        return self.apply(tensor)


class InvalidCallError(Exception):
    """Keras would refuse this call. `argument` names the one at fault, if one is."""

    def __init__(
        self, message: str, *, argument: str | None = None, help: str | None = None
    ) -> None:
        super().__init__(message)
        self.message = message
        self.argument = argument
        self.help = help
