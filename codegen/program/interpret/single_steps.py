"""Walks the inputs, the weights, and the steps that neither call a layer nor hold steps."""

import ast
from functools import cache
from typing import Any

from codegen import limits
from codegen.catalog.apply import apply_mask, apply_weight
from codegen.catalog.tensor import UNKNOWN, Tensor
from codegen.findings import format_value
from codegen.program.interpret.frames import Frame
from codegen.program.interpret.layer_calls import share
from codegen.program.interpret.modes import (
    are_alike,
)
from codegen.program.interpret.shared_weights import Need
from codegen.program.interpret.tensor_evaluator import for_rules
from codegen.program.interpret.trace import (
    MASK,
    Operation,
    TraceNode,
    flows_in,
)
from codegen.program.interpret.values import Values
from codegen.program.nodes import (
    Assign,
    Check,
    Input,
    Loss,
    Mask,
    Weight,
)
from codegen.program.passes.reads import (
    assigned_weights,
    reads,
)


class SingleSteps:
    def __init__(self, values: Values) -> None:
        self._values = values
        self._assigned = cache(assigned_weights)

    def input(self, source: Input, frame: Frame) -> Any:
        values = self._values
        batch = values.value(source.batch_size, frame) if source.batch_size else None
        sizes = values.value(source.shape, frame)
        if source.batch_size and batch is not UNKNOWN and not _is_size(batch):
            message = f"`batch_size` must be a whole number above 0, got {format_value(batch)}"
            values.report(message, source.batch_size.place, frame)
        shape = None
        if isinstance(sizes, list | tuple) and all(map(_is_size, sizes)):
            shape = (batch if _is_size(batch) else None, *sizes)
        elif UNKNOWN not in (sizes if isinstance(sizes, list | tuple) else [sizes]):
            message = f"a shape lists whole numbers above 0 or null, got {format_value(sizes)}"
            help = (
                "write `null` for an axis of any length; an expression starts with `=`"
            )
            values.report(message, source.shape.place, frame, help)
        node = TraceNode("input", source.name, "InputLayer", None, source.place, [], [])
        return values.record(node, Tensor(shape, source.dtype), frame)

    def weight(self, weight: Weight, frame: Frame) -> None:
        values = self._values
        values.spend(limits.ITEMS_PER_STEP, weight.place, frame)
        arguments = {
            key: values.value(each, frame) for key, each in weight.arguments.items()
        }
        is_state = weight.label in self._assigned(frame.block)
        given = {"autocast": not is_state} | arguments
        applied = values.applied(
            lambda: apply_weight(given, frame.policy),
            weight.arguments,
            {},
            weight.place,
            frame,
        )
        cost = share(applied.cost, frame.trainable, frame.is_shared)
        name = frame.flat_name(weight.label)
        node = TraceNode(
            "weight",
            name,
            "weight",
            frame.group,
            weight.place,
            [],
            [],
            cost,
            frame.is_shared,
            arguments,
            variables=applied.variables,
        )
        frame.weights[name] = Need("a weight", applied.cost.params, arguments)
        frame.assign(weight.label, values.record(node, applied.result, frame))

    def loss(self, step: Loss, frame: Frame) -> None:
        result = self._values.tensors(step.value, frame)
        if isinstance(result, list | tuple) or (
            isinstance(result, Tensor) and result.shape
        ):
            message = f"`loss` adds a scalar, got {format_value(result)}"
            help = "reduce it, as in `ops.mean(...)`"
            self._values.report(message, step.value.place, frame, help)

    def check(self, step: Check, frame: Frame) -> None:
        fails = self._values.value(step.failure, frame)
        if fails is not UNKNOWN and fails:
            help = step.help or _values_read(step, frame)
            text = step.computed_message
            message = self._values.value(text, frame) if text else UNKNOWN
            message = step.message if message is UNKNOWN else str(message)
            self._values.report(message, step.place, frame, help)

    def mask(self, step: Mask, frame: Frame) -> Any:
        values, key = self._values, "like" if step.is_kept else "mask"
        inputs = {
            "inputs": values.tensors(step.tensor, frame),
            key: values.tensors(step.source, frame, may_be_none=True),
        }
        applied = values.applied(
            lambda: apply_mask(for_rules(inputs)),
            {},
            {key: step.source},
            step.place,
            frame,
        )
        flows = [*flows_in(inputs)]
        name = f"mask: {'keep' if step.is_kept else ast.unparse(step.source.tree)}"
        node = TraceNode("op", name, MASK, frame.group, step.place, flows, [])
        node.call_arguments = inputs
        node.operations = [Operation("copy", [inputs["inputs"]], {}, applied.result)]
        return values.record(node, applied.result, frame)

    def assign(self, step: Assign, frame: Frame) -> None:
        value, weight = self._values.tensors(step.value, frame), frame.variables.get(
            step.weight
        )
        if not isinstance(weight, Tensor):
            return
        is_number = isinstance(value, int | float) or value is UNKNOWN
        shape = Tensor(value.shape) if isinstance(value, Tensor) else value
        if not (is_number or are_alike(Tensor(weight.shape), shape)):
            message = f"`{step.weight}` has the shape {weight.shape}, but is assigned {format_value(value)}"
            help = "reduce over the batch, as in `ops.mean(x, axis=0)`, or reshape it"
            if isinstance(value, Tensor) and value.shape == ():
                help = f"give the scalar that shape, as in `ops.broadcast_to(..., {weight.shape})`"
            self._values.report(message, step.value.place, frame, help)
        name, flows = frame.flat_name(step.weight), [*flows_in(value)]
        node = TraceNode("assign", name, "assign", frame.group, step.place, flows, [])
        self._values.record(node, None, frame)


def _values_read(check: Check, frame: Frame) -> str | None:
    """Say what the variables in a failed check hold."""
    names = dict.fromkeys(read.name.id for read in reads(check.failure))
    held = {name: frame.variables[name] for name in names if name in frame.variables}
    parts = [f"`{name}` is {format_value(value)}" for name, value in held.items()]
    return f"here {', '.join(parts)}" if parts else None


def _is_size(size: Any) -> bool:
    return size is None or (type(size) is int and size > 0)
