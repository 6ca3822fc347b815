"""A call as a rule sees it, with the means to add operators to the graph."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from math import prod
from typing import Any, cast

from codegen.catalog.rules.call import NotKnownError, RuleCall, known
from codegen.catalog.rules.dispatch import rule_for, run_rule
from codegen.catalog.signature import Signature
from codegen.catalog.tensor import Tensor
from codegen.micro.graph import Graph, Shape, Step, Value, constant, new_operator


class TooManyOperatorsError(Exception):
    """Stops a rule that would take the graph past its limit."""


class Call(RuleCall):
    """A rule raises `NotKnownError` for arguments that it does not cover."""

    def __init__(
        self,
        graph: Graph,
        step: Step,
        signature: Signature,
        arguments: Mapping[str, Any],
        inputs: Mapping[str, Any],
        results: Sequence[Tensor],
    ) -> None:
        super().__init__(signature, arguments, inputs)
        self.graph = graph
        self.step = step
        self._results = results
        # What the names of its TensorFlow nodes start with.
        self.scope = f"{step.name}/" if signature.family == "layer" else ""

    @property
    def operands(self) -> Any:
        """What a layer is called on, or a function's first argument."""
        if self.signature.family == "layer":
            return self.first_input
        return self[next(iter(self.signature.arguments))]

    @property
    def x(self) -> Value:
        return self.tensor(self.operands)

    @cached_property
    def shapes(self) -> list[Shape]:
        """Return the shapes of the results."""
        shapes = [for_one_example(result) for result in self._results]
        if None in shapes:
            # The trace has lost a length that is known here, so ask the shape rule again.
            call = RuleCall(
                self.signature, _tensors(self.written), _tensors(self.inputs)
            )
            result = run_rule(rule_for(self.signature), call).result
            results = result if isinstance(result, list | tuple) else [result]
            shapes = [known(each).shape for each in results]
        if any(shape is None or None in shape for shape in shapes):
            raise NotKnownError
        return cast(list[Shape], shapes)

    @property
    def result_shape(self) -> Shape:
        return self.shapes[0]

    @property
    def reduced_axes(self) -> Sequence[int]:
        rank = len(self.x.shape)
        return range(rank) if self["axis"] is None else self.axes("axis", rank)

    def origins(self, nodes: str) -> tuple[str, ...]:
        """Return the full names of TensorFlow nodes, which spaces separate."""
        return tuple([self.scope + node for node in nodes.split()])

    def tensor(self, operand: Any) -> Value:
        """Return a tensor as it is, and a number or a list of them as a constant."""
        if isinstance(operand, Value):
            return operand
        items = tuple(operand) if isinstance(operand, list | tuple) else (operand,)
        if not all(isinstance(item, int | float) for item in items):
            raise NotKnownError
        shape = (len(items),) if isinstance(operand, list | tuple) else ()
        numbers = constant(shape, self.origins("Const"))
        return self.graph.shared.setdefault(("numbers", *items), numbers)

    def weight(self, node: str, shape: Shape, scales: int = 1) -> Value:
        """Return one of the layer's weights, which all its calls share."""
        weight = constant(shape, self.origins(node), scales=scales)
        return self.graph.shared.setdefault((self.step.name, node), weight)

    def bias(self, channels: int, nodes: str) -> Value:
        return constant((channels,), self.origins(nodes), "int32", scales=channels)

    def indices(self, items: Sequence[int]) -> Value:
        return self.graph.indices(items, self.origins("Const"))

    def emit(
        self,
        code: str,
        inputs: list[Value],
        shape: Shape | None = None,
        nodes: str | None = None,
        options: Any = None,
    ) -> Value:
        """Add an operator whose result has `shape`, or else its first input's.

        `options` tells apart operators that have the same inputs.
        """
        shape = inputs[0].shape if shape is None else shape
        output = Value(shape, "int8", self.origins(nodes or code.title()))
        # The converter computes equal results once.
        earlier = self.graph.shared.setdefault((code, shape, options, *inputs), output)
        if earlier is not output:
            return earlier
        self.graph.operators.append(
            new_operator(code, inputs, [output], self.step, options)
        )
        return output

    def emit_many(
        self, code: str, inputs: list[Value], shapes: Sequence[Shape]
    ) -> list[Value]:
        # Each result is named after all of them.
        origins = self.origins(f"{code.title()}_1") * len(shapes)
        outputs = [Value(shape, origins=origins) for shape in shapes]
        self.graph.operators.append(new_operator(code, inputs, outputs, self.step))
        return outputs

    def binary(self, code: str, a: Any, b: Any, nodes: str | None = None) -> Value:
        """Add an operator that broadcasts two tensors or numbers."""
        if b == {"ADD": 0, "SUB": 0, "MUL": 1, "DIV": 1}.get(code):
            return self.tensor(a)
        a, b = self.tensor(a), self.tensor(b)
        if code in ("ADD", "MUL") and a.is_constant:
            a, b = b, a
        return self.emit(code, [a, b], broadcast(a.shape, b.shape), nodes)

    def reshape(self, x: Value, shape: Shape, nodes: str = "Reshape") -> Value:
        if x.size != prod(shape):
            raise NotKnownError  # The first axis is no longer the batch.
        if x.shape == shape:
            return x
        if x.is_constant:
            return constant(shape, x.origins, x.dtype)
        sizes = self.graph.indices(shape, self.origins(nodes))
        return self.emit("RESHAPE", [x, sizes], shape, nodes)

    def transpose(self, x: Value, axes: Sequence[int]) -> Value:
        shape = tuple(x.shape[axis] for axis in axes)
        moved = [axis for axis in axes if x.shape[axis] > 1]
        if x.is_constant or moved == sorted(moved):
            return self.reshape(x, shape)
        return self.emit(
            "TRANSPOSE", [x, self.indices(axes)], shape, options=tuple(axes)
        )

    def reduce(
        self, code: str, x: Value, axes: Sequence[int], keepdims: bool = True
    ) -> Value:
        shape = tuple(
            1 if axis in axes else size
            for axis, size in enumerate(x.shape)
            if keepdims or axis not in axes
        )
        return self.emit(code, [x, self.indices(axes)], shape)

    def pad(self, x: Value, amounts: Sequence[Sequence[int]]) -> Value:
        """Add zeros before and after each axis."""
        pairs = [tuple(pair) for pair in amounts]
        shape = tuple(n + sum(pair) for n, pair in zip(x.shape, pairs, strict=True))
        if shape == x.shape:
            return x
        widths = self.indices([amount for pair in pairs for amount in pair])
        return self.emit("PAD", [x, widths], shape, options=tuple(pairs))

    def require_channels_last(self) -> None:
        if self.channels_first:
            raise NotKnownError


Rule = Callable[[Call], Value | list[Value]]


def for_one_example(tensor: Tensor) -> Shape | None:
    """Return a tensor's shape at a batch of one, if all its other axes are known."""
    shape = tensor.shape
    if shape and shape[0] is None:
        shape = (1, *shape[1:])
    return None if shape is None or None in shape else cast(Shape, shape)


def _tensors(value: Any) -> Any:
    match value:
        case Value():
            return Tensor(value.shape, "float32")
        case list() | tuple():
            return type(value)(map(_tensors, value))
        case dict():
            return {key: _tensors(item) for key, item in value.items()}
    return value


def broadcast(a: Shape, b: Shape) -> Shape:
    if not b or a[-len(b) :] == b:
        return a
    return tuple(map(max, zip_longest(a[::-1], b[::-1], fillvalue=1)))[::-1]
