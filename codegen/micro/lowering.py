"""Turns a model's calls into operators, one rule for each call."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, cast

from codegen.catalog.rules.call import NotKnownError
from codegen.catalog.signature import Signature
from codegen.catalog.tensor import Tensor
from codegen.micro.graph import NO_RULE, Graph, Shape, Step, Value, new_operator
from codegen.micro.rules.call import Call, for_one_example
from codegen.micro.rules.table import RULES

FREE_AXIS = "it has an axis of any length"


class Lowering:
    """Each method takes the tensors that a step gives, and returns their values."""

    def __init__(self, name: str) -> None:
        self.graph = Graph(name)
        # Values of which the shape is unknown, or the dtype is not float32.
        self._shapeless: set[Value] = set()
        self._other_dtypes: dict[Value, str | None] = {}

    def input(self, step: Step, results: Sequence[Tensor]) -> list[Value]:
        [shape] = map(for_one_example, results)
        if shape is None:
            return self.unknown(step, FREE_AXIS, [], results)
        value = Value(shape, origins=(step.name,))
        if results[0].dtype != "float32":
            self._other_dtypes[value] = results[0].dtype
        self.graph.inputs.append(value)
        return [value]

    def constant(self, step: Step, results: Sequence[Tensor]) -> list[Value]:
        shapes = [result.shape for result in results]
        if any(shape is None or None in shape for shape in shapes):
            return self.unknown(step, "its shape is unknown", [], results)
        return [
            Value(cast(Shape, shape), origins=("ReadVariableOp",), is_constant=True)
            for shape in shapes
        ]

    def call(
        self,
        step: Step,
        signature: Signature,
        arguments: Mapping[str, Any],
        inputs: Mapping[str, Any],
        results: Sequence[Tensor],
    ) -> list[Value]:
        """A layer's tensors are among its `inputs`, and a function's among its `arguments`."""
        is_layer = signature.family == "layer"
        read = list(_values((inputs if is_layer else arguments).values()))
        if not self._shapeless.isdisjoint(read):
            return self.unknown(step, "", read, results)
        if all(value.is_constant for value in read):
            return self.constant(step, results)
        name = signature.name if is_layer else f"ops.{signature.name}"
        rule = RULES.get((signature.family, signature.name))
        if rule is None:
            return self.unknown(step, f"there is no rule for `{name}`", read, results)
        # A function of float32 tensors and a list of numbers has no dtype in the trace.
        dtypes = [result.dtype for result in results if result.dtype or is_layer]
        if self._other_dtypes and signature.name != "Embedding":
            dtypes += [self._other_dtypes.get(value, "float32") for value in read]
        for dtype in dtypes:
            if dtype != "float32":
                cause = (
                    f"the rule for `{name}` covers float32, not {dtype or 'this dtype'}"
                )
                return self.unknown(step, cause, read, results)
        if not inputs.get("training"):
            inputs = {key: value for key, value in inputs.items() if key != "training"}
            with suppress(NotKnownError):
                made = rule(
                    Call(self.graph, step, signature, arguments, inputs, results)
                )
                return made if isinstance(made, list) else [made]
        cause = f"the rule for `{name}` does not cover these arguments"
        return self.unknown(step, cause, read, results)

    def unknown(
        self, step: Step, cause: str, read: list[Value], results: Sequence[Tensor]
    ) -> list[Value]:
        """Add a step without a rule. Its `cause` is left out if an earlier step hid its shapes."""
        if not self._shapeless.isdisjoint(read):
            cause = ""
        values = []
        for result in results or [Tensor()]:
            shape = for_one_example(result)
            values.append(value := Value(shape or (), origins=(step.name,)))
            if shape is None:
                self._shapeless.add(value)
        self.graph.operators.append(new_operator(NO_RULE, read, values, step, cause))
        return values


def _values(items: Any) -> Iterator[Value]:
    for item in items:
        if isinstance(item, Value):
            yield item
        elif isinstance(item, list | tuple):
            yield from _values(item)
