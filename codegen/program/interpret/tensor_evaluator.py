"""Evaluates a program's expressions on symbolic tensors, and notes what they read."""

import ast
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

from codegen import limits
from codegen.catalog import apply, lookup
from codegen.catalog.policies import cast_to_policy
from codegen.catalog.signature import Family
from codegen.catalog.tensor import UNKNOWN, Applied, InvalidCallError, Tensor
from codegen.expr.errors import ExpressionError
from codegen.expr.evaluator import Evaluator, Variables
from codegen.findings import FindingsError, Place
from codegen.program.interpret.trace import (
    UNKNOWN_COST,
    Flow,
    Operation,
    TraceNode,
    flows_in,
)


@dataclass(frozen=True, slots=True)
class UnknownResult(Flow):
    """A result that may be one tensor or several."""


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(mapped(item, change) for item in value)
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    return change(value)


def for_rules(value: Any) -> Any:
    """Return the value as the catalog's rules take it."""

    def change(item: Any) -> Any:
        if isinstance(item, Flow):
            return (
                UNKNOWN
                if isinstance(item, UnknownResult)
                else Tensor(item.shape, item.dtype)
            )
        return item

    return mapped(value, change)


def made_by(node: TraceNode, result: Any) -> Any:
    """Return the result, with its new and unknown tensors marked as made by `node`."""

    def change(item: Any) -> Any:
        if isinstance(item, Flow) and item.node:
            return item
        tensor = Tensor() if item is UNKNOWN else item
        if isinstance(tensor, Tensor):
            shape, dtype = tensor.shape, tensor.dtype
            node.outputs.append(
                tensor if type(tensor) is Tensor else Tensor(shape, dtype)
            )
            return Flow(shape, dtype, node, len(node.outputs) - 1)
        return item

    flows = mapped(result, change)
    return UnknownResult(node=node) if result is UNKNOWN else flows


def _draws_default_floats(name: str, args: list[Any], kwargs: Container[str]) -> bool:
    signature = lookup.find("random", name)
    if signature is None or "draws_floats" not in signature.flags:
        return False
    return "dtype" not in kwargs and "dtype" not in signature.by_name(args)


class TensorEvaluator(Evaluator):
    """After `start`, gathers the tensors that operations take, and their cost."""

    def __init__(self) -> None:
        super().__init__()
        self.start()

    def start(self, policy: Any = None, needed: Container[ast.Name] = ()) -> None:
        """`needed` are the reads that cannot take an optional input that is left out."""
        self._policy, self._needed = policy, needed
        self.calls: list[Operation] = []
        self.taken: list[Flow] = []
        self.macs: int | None = 0
        self.operations = 0

    def is_spent(self, place: Place) -> bool:
        """Whether the work limit is reached, so that every evaluation fails."""
        try:
            self.evaluate(ast.Constant(0), {}, place)
        except FindingsError:
            return True
        return False

    def apply_operator(self, symbol: str, *operands: Any) -> Any:
        applied = apply.apply_operator(symbol, *self._take(operands))
        name = apply.op_of_operator(symbol, len(operands)) or symbol
        return self._note(applied, name, operands, {})

    def apply_index(self, tensor: Tensor, index: Any) -> Any:
        if isinstance(index, slice):
            self._take([index.start, index.stop, index.step])
        applied = apply.apply_index(*self._take([tensor, index]))
        return self._note(applied, "get_item", (tensor, index), {})

    def apply_op(
        self, family: Family, name: str, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        applied = apply.apply_op(family, name, *self._take([args, kwargs]))
        if family == "op":
            return self._note(applied, name, args, kwargs)
        # Generated code draws floats in the dtype that its layer computes in.
        if self._policy and _draws_default_floats(name, args, kwargs):
            applied = Applied(cast_to_policy(applied.result, self._policy))
        return self._note(applied, f"{family}.{name}", args, kwargs)

    def apply_own_function(self, path: str, arguments: list[Any]) -> Any:
        if not any(flows_in(arguments)):
            return UNKNOWN
        self._take(arguments)
        return self._note(Applied(UNKNOWN, UNKNOWN_COST), path, arguments, {})

    def _given_name(self, node: ast.Name, variables: Variables) -> Any:
        value = self._name(node, variables)
        if value is None and node in self._needed:
            raise ExpressionError(
                f"`{node.id}` is None here, since the call leaves out an optional input",
                f"compute with it only where `{node.id} is not None`",
            )
        return value

    _RULES = Evaluator._RULES | {ast.Name: _given_name}

    def _take(self, operands: Any) -> Any:
        self.operations += 1
        if self.operations > limits.MAX_TENSOR_OPERATIONS:
            raise InvalidCallError(
                f"the expression takes over {limits.MAX_TENSOR_OPERATIONS:,} operations on tensors"
            )
        self.taken += flows_in(operands)
        return for_rules(operands)

    def _note(
        self, applied: Applied, name: str, args: Sequence[Any], kwargs: dict[str, Any]
    ) -> Any:
        self.calls.append(Operation(name, args, kwargs, applied.result))
        macs = applied.cost.macs
        self.macs = None if self.macs is None or macs is None else self.macs + macs
        return applied.result
