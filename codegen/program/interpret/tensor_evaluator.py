"""Evaluates a program's expressions on symbolic tensors, and notes what they read."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from codegen import limits
from codegen.catalog import apply
from codegen.catalog.signature import Family
from codegen.catalog.tensor import UNKNOWN, Applied, InvalidCallError, Tensor
from codegen.expr.evaluator import Evaluator
from codegen.findings import FindingsError, Place
from codegen.program.interpret.trace import Flow, TraceNode, flows_in


@dataclass(frozen=True, slots=True)
class UnknownResult(Flow):
    """A result that may be one tensor or several."""


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(_mapped(item, change) for item in value)
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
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

    return _mapped(value, change)


def made_by(node: TraceNode, result: Any) -> Any:
    """Return the result, with its new and unknown tensors marked as made by `node`."""

    def change(item: Any) -> Any:
        if isinstance(item, Flow) and item.node:
            return item
        tensor = Tensor() if item is UNKNOWN else item
        if isinstance(tensor, Tensor):
            node.outputs.append(Tensor(tensor.shape, tensor.dtype))
            return Flow(tensor.shape, tensor.dtype, node)
        return item

    flows = _mapped(result, change)
    return UnknownResult(node=node) if result is UNKNOWN else flows


class TensorEvaluator(Evaluator):
    """After `start`, gathers the tensors that operations take, and their cost."""

    def __init__(self) -> None:
        super().__init__()
        self.start()

    def start(self) -> None:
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
        return self._note(apply.apply_operator(symbol, *self._take(operands)))

    def apply_index(self, tensor: Tensor, index: Any) -> Any:
        if isinstance(index, slice):
            self._take([index.start, index.stop, index.step])
        return self._note(apply.apply_index(*self._take([tensor, index])))

    def apply_op(
        self, family: Family, name: str, args: list[Any], kwargs: dict[str, Any]
    ) -> Any:
        return self._note(apply.apply_op(family, name, *self._take([args, kwargs])))

    def _take(self, operands: Any) -> Any:
        self.operations += 1
        if self.operations > limits.MAX_TENSOR_OPERATIONS:
            raise InvalidCallError(
                f"the expression takes over {limits.MAX_TENSOR_OPERATIONS:,} operations on tensors"
            )
        self.taken += flows_in(operands)
        return for_rules(operands)

    def _note(self, applied: Applied) -> Any:
        macs = applied.cost.macs
        self.macs = None if self.macs is None or macs is None else self.macs + macs
        return applied.result
