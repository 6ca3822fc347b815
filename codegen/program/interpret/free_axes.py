"""Tells whether a step leaves the first axes of a tensor alone, even those of any length."""

from typing import Any

from codegen.catalog import apply
from codegen.catalog.signature import Family
from codegen.catalog.tensor import InvalidCallError, Shape, Tensor
from codegen.program.interpret.tensor_evaluator import mapped
from codegen.program.interpret.trace import TraceNode

# Stands for any length. A prime is unlikely to come out of another by chance.
_LENGTH = 1009


def keeps_axes(node: TraceNode, index: int, axes: Shape) -> bool | None:
    """Whether an output starts with these axes, and has more; None if unknown."""
    shape = node.outputs[index].shape
    if shape is None or len(shape) <= len(axes):
        return False
    if None in axes[1:] and None in shape[1 : len(axes)]:
        # A stride or a slice changes such an axis, and leaves it None.
        shape, axes = _with_fixed_lengths(node, index), _fixed(axes)
        if shape is None or None in shape[1 : len(axes)]:
            return None
    return shape[1 : len(axes)] == axes[1:]


def _fixed(shape: Shape) -> Shape:
    return *shape[:1], *(_LENGTH if n is None else n for n in shape[1:])


def _with_fixed_lengths(node: TraceNode, index: int) -> Shape | None:
    """Run the step's rules again, on inputs whose free axes have a length."""
    # By the identity of what a call gave, what it gives now.
    results: dict[int, Any] = {}

    def change(item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        return results.get(id(item)) or Tensor(
            item.shape and _fixed(item.shape), item.dtype
        )

    try:
        if node.role == "layer":
            inputs = mapped(node.call_arguments, change)
            result = apply.apply_layer(node.type, node.arguments, inputs).result
            outputs = _tensors(result)
            return outputs[index].shape if outputs[index:] else None
        for call in node.operations:
            args, kwargs = mapped([call.args, call.kwargs], change)
            name = call.name.removeprefix("random.")
            family: Family = "op" if name == call.name else "random"
            result = apply.apply_op(family, name, args, kwargs).result
            pairs = zip(_tensors(call.result), _tensors(result), strict=False)
            results |= {id(old): new for old, new in pairs}
    except InvalidCallError:
        return None
    found: Tensor = results.get(id(node.outputs[index]), Tensor())
    return found.shape


def _tensors(result: Any) -> list[Tensor]:
    if isinstance(result, list | tuple):
        return [tensor for item in result for tensor in _tensors(item)]
    return [result] if isinstance(result, Tensor) else []
