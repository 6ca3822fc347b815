"""Turns a model's calls into operators, one rule for each call."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

from codegen import limits
from codegen.catalog.rules.call import NotKnownError
from codegen.catalog.signature import Signature
from codegen.catalog.tensor import InvalidCallError, Tensor
from codegen.micro.graph import (
    NO_RULE,
    Gap,
    Graph,
    Shape,
    Step,
    Value,
    constant,
    new_operator,
)
from codegen.micro.rules.call import Call, TooManyOperatorsError, for_one_example
from codegen.micro.rules.table import RULES

FREE_AXIS = Gap(
    "it has an axis of any length",
    "give it a length, or make that a parameter and pass it with `--set`",
)
TOO_LARGE = Gap(f"with it the model has over {limits.MAX_MICRO_OPERATORS:,} operators")
UNKNOWN_SHAPE = Gap("it depends on a shape that is unknown")
ASSIGNMENT = Gap("it changes a weight in inference, for which there is no rule")
_NOT_UNROLLED = Gap(
    "it is a loop, on which the int8 converter crashes", "give it `unroll: true`"
)


def no_rule(name: str) -> Gap:
    return Gap(f"there is no rule for `{name}`")


class Lowering:
    """Each method takes the tensors that a step gives, and returns their values."""

    def __init__(self, name: str) -> None:
        self.graph = Graph(name)
        self._shapeless: set[Value] = set()
        # Of the inputs that are not float32.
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
            return self.unknown(step, UNKNOWN_SHAPE, [], results)
        return [constant(cast(Shape, shape), ("ReadVariableOp",)) for shape in shapes]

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
            return self.unknown(step, None, read, results)
        if all(value.is_constant for value in read):
            return self.constant(step, results)
        name = signature.name if is_layer else f"ops.{signature.name}"
        rule = RULES.get((signature.family, signature.name))
        if rule is None:
            return self.unknown(step, no_rule(name), read, results)
        if gap := self._dtype_gap(signature, read, results):
            return self.unknown(step, gap, read, results)
        gap = Gap(f"the rule for `{name}` does not cover these arguments")
        if "unroll" in signature.arguments and not arguments.get("unroll"):
            gap = _NOT_UNROLLED
        elif not inputs.get("training"):
            inputs = {key: value for key, value in inputs.items() if key != "training"}
            try:
                made = rule(
                    Call(self.graph, step, signature, arguments, inputs, results)
                )
                return made if isinstance(made, list) else [made]
            except TooManyOperatorsError:
                gap = TOO_LARGE
            except (NotKnownError, InvalidCallError):
                pass
        return self.unknown(step, gap, read, results)

    def _dtype_gap(
        self, signature: Signature, read: list[Value], results: Sequence[Tensor]
    ) -> Gap | None:
        """The rules are for float32 tensors, which the converter quantizes."""
        for value in read if signature.name != "Embedding" else ():
            if dtype := self._other_dtypes.get(value):
                help = (
                    "declare the input as float32; the converted model then takes int8"
                )
                return Gap(f"it reads an input of dtype {dtype}", help)
        for result in results:
            # A function of float32 tensors and a list of numbers has no dtype in the trace.
            if result.dtype != "float32" and (
                result.dtype or signature.family == "layer"
            ):
                return Gap(
                    f"it computes in {result.dtype or 'an unknown dtype'}, not float32"
                )
        return None

    def unknown(
        self, step: Step, gap: Gap | None, read: list[Value], results: Sequence[Tensor]
    ) -> list[Value]:
        """Add a step without a rule. Its `gap` is left out if an earlier step hid its shapes."""
        if not self._shapeless.isdisjoint(read):
            gap = None
        values = []
        for result in results or [Tensor()]:
            shape = for_one_example(result)
            values.append(value := Value(shape or (), origins=(step.name,)))
            if shape is None:
                self._shapeless.add(value)
        self.graph.operators.append(new_operator(NO_RULE, read, values, step, gap))
        return values


def _values(items: Any) -> Iterator[Value]:
    for item in items:
        if isinstance(item, Value):
            yield item
        elif isinstance(item, list | tuple):
            yield from _values(item)
