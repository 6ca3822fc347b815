"""A call as a rule sees it: its arguments and inputs, and the cost found so far."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import prod
from typing import Any

from codegen.catalog.rules import dtypes
from codegen.catalog.signature import Signature
from codegen.catalog.tensor import (
    UNKNOWN,
    Applied,
    Cost,
    InvalidCallError,
    Shape,
    Tensor,
    Variable,
    Variables,
)
from codegen.findings import format_value


class NotKnownError(Exception):
    """Stops a rule that needs an unknown value. The costs recorded so far are kept."""


class RuleCall:
    def __init__(
        self,
        signature: Signature,
        arguments: Mapping[str, Any],
        inputs: Mapping[str, Any] | None = None,
        label: str | None = None,
    ) -> None:
        self.signature = signature
        self.name = signature.name
        self.label = label or signature.name
        self.written = arguments
        self.inputs = inputs or {}
        self.result: Any = Tensor()
        self.weights: Cost = Cost(None, None, None)
        self.variables: Variables = None
        self.macs: int | None = None
        # The kernel's shape, for `SpectralNormalization`.
        self.kernel: Sequence[int] | None = None

    @property
    def applied(self) -> Applied:
        weights = self.weights
        trainable = self.written.get("trainable", True)
        if trainable is UNKNOWN and weights.trainable_params != 0:
            trainable_params = None
        else:
            trainable_params = weights.trainable_params if trainable else 0
        cost = Cost(weights.params, trainable_params, weights.weight_bytes, self.macs)
        return Applied(self.result, cost, self.variables)

    # Arguments

    def raw(self, argument: str) -> Any:
        """Return the value or its default, known or not; `None` if there is neither."""
        if argument in self.written:
            value = self.written[argument]
            return tuple(value) if isinstance(value, range) else value
        declared = self.signature.arguments.get(argument)
        return None if declared is None else declared.default

    def __getitem__(self, argument: str) -> Any:
        return known(self.raw(argument))

    def integer(self, argument: str) -> int:
        value = self[argument]
        if type(value) is not int:
            raise self.bad(argument, "a whole number")
        return value

    def integers(self, argument: str) -> tuple[int, ...]:
        """Return an argument that is a whole number or a list of them, as a tuple."""
        value = self[argument]
        items = tuple(value) if isinstance(value, list | tuple) else (value,)
        if any(type(item) is not int for item in items):
            raise self.bad(argument, "a whole number or a list of them")
        return items

    def sizes(self, argument: str, rank: int, minimum: int = 1) -> tuple[int, ...]:
        """Return an argument that has a size for each of `rank` axes, or one for all."""
        sizes = expand_sizes(self[argument], rank, minimum)
        if sizes is None:
            expected = f"a whole number or a list of {rank}, each at least {minimum}"
            raise self.bad(argument, expected)
        return sizes

    def axis(self, argument: str, rank: int) -> int:
        self.integer(argument)
        return self.axes(argument, rank)[0]

    def axes(self, argument: str, rank: int) -> tuple[int, ...]:
        """Return the axes that an argument names, counted from the first."""
        axes = self.integers(argument)
        if any(not -rank <= axis < rank for axis in axes):
            raise self.bad(argument, f"among the {rank} axes, {-rank} to {rank - 1}")
        return tuple(axis % rank for axis in axes)

    def distinct_axes(self, argument: str, rank: int) -> tuple[int, ...]:
        axes = self.axes(argument, rank)
        if len(set(axes)) < len(axes):
            raise self.bad(argument, "free of repeats")
        return axes

    @property
    def channels_first(self) -> bool:
        return str(self["data_format"]).lower() == "channels_first"

    # Inputs

    @property
    def first_input(self) -> Any:
        """What the layer is called on, whatever its `call` names it."""
        return self.inputs.get(next(iter(self.signature.call)), UNKNOWN)

    @property
    def input(self) -> Tensor:
        return self.one_tensor(self.first_input)

    def one_tensor(self, value: Any) -> Tensor:
        if isinstance(value, list | tuple) and any(
            isinstance(item, Tensor) for item in value
        ):
            raise self.refusal(
                f"takes one tensor, got a list of {len(value)}",
                help="pick one, or join them with a layer such as `Concatenate`",
            )
        return value if isinstance(value, Tensor) else Tensor()

    def shape(self, rank: int | None = None, *, min_rank: int = 0) -> Shape:
        """Return the input's shape, which must have that many axes."""
        return self.shape_of(self.input, rank, min_rank=min_rank)

    def shape_of(
        self, tensor: Tensor, rank: int | None = None, *, min_rank: int = 0
    ) -> Shape:
        shape = tensor.shape
        if shape is None:
            raise NotKnownError
        if len(shape) < min_rank or rank not in (None, len(shape)):
            count = rank or f"at least {min_rank}"
            raise self.refusal(
                f"needs an input with {count} axes, the batch axis included, got {shape}"
            )
        return shape

    def fixed(self, shape: Shape, axis: int) -> int:
        """Return the length of an axis that the layer's weights depend on."""
        length = shape[axis]
        if length is None:
            raise self.refusal(
                f"needs a fixed length on axis {axis % len(shape)}, got {shape}"
            )
        return length

    # Results and costs

    def output(self, shape: Iterable[int | None] | None) -> Tensor:
        """Return a tensor of the dtype that the layer computes in."""
        dtype, _ = dtypes.of_policy(self.raw("dtype"))
        return Tensor(None if shape is None else tuple(shape), dtype)

    def passed_on(self, shape: Shape | None, tensor: Tensor) -> Tensor:
        """Return a tensor of `tensor`'s dtype, which the layer casts if it is a float."""
        is_float = tensor.dtype is not None and "float" in tensor.dtype
        if is_float and self.raw("autocast") is not False:
            return self.output(shape)
        return Tensor(shape, tensor.dtype)

    def weigh(self, *variables: Variable | None) -> None:
        """Record all of the layer's weights. `None` stands for one that is turned off."""
        weights = tuple(each for each in variables if each)
        policy = self.raw("dtype")
        if weights and (dtypes.is_quantized(policy) or self.raw("quantization_config")):
            return
        _, dtype = dtypes.of_policy(policy)
        self.variables = weights
        self.weights = Cost(
            sum(prod(each.shape) for each in weights),
            sum(prod(each.shape) for each in weights if each.trainable),
            total(
                product((*each.shape, dtypes.BYTES.get(each.dtype or dtype)))
                for each in weights
            ),
        )

    def costs_nothing(self) -> None:
        self.weights, self.variables, self.macs = Cost(), (), 0

    # Refusals

    def refusal(
        self, problem: str, argument: str | None = None, help: str | None = None
    ) -> InvalidCallError:
        return InvalidCallError(f"{self.label} {problem}", argument=argument, help=help)

    def bad(
        self, argument: str, expected: str, help: str | None = None
    ) -> InvalidCallError:
        problem = f"needs `{argument}` to be {expected}, got {format_value(self.raw(argument))}"
        return self.refusal(problem, argument, help)


Rule = Callable[[RuleCall], Any]


def known(value: Any) -> Any:
    """Return `value`, unless it or an item of it is unknown."""
    if value is UNKNOWN:
        raise NotKnownError
    if isinstance(value, list | tuple):
        for item in value:
            known(item)
    return value


def expand_sizes(value: Any, rank: int, minimum: int) -> tuple[int, ...] | None:
    """Return a size for each axis, or `None` if Keras would refuse `value`."""
    items = (value,) * rank if isinstance(value, int) else value
    if not isinstance(items, list | tuple) or len(items) != rank:
        return None
    if not all(
        isinstance(item, int | float) and minimum <= item < float("inf")
        for item in items
    ):
        return None
    return tuple(map(int, items))


def product(factors: Iterable[int | None]) -> int | None:
    """Multiply; the product is `None` if a factor is."""
    listed = list(factors)
    return None if None in listed else prod(factor or 0 for factor in listed)


def total(terms: Iterable[int | None]) -> int | None:
    """Add up; the sum is `None` if a term is."""
    listed = list(terms)
    return None if None in listed else sum(filter(None, listed))
