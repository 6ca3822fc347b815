"""Hands a trace's calls to the rules for LiteRT Micro."""

from typing import Any

from codegen.catalog import lookup
from codegen.catalog.tensor import UNKNOWN, Tensor
from codegen.micro.graph import Graph, Value
from codegen.micro.lowering import ASSIGNMENT, UNKNOWN_SHAPE, Lowering, no_rule
from codegen.program.interpret.tensor_evaluator import mapped
from codegen.program.interpret.trace import Flow, Operation, Trace, TraceNode


def micro_graph(trace: Trace) -> Graph:
    """Return the operators of the model in inference, before any are fused."""
    reader = _Reader(trace.name)
    for node in trace.nodes:
        if node.runs_in_inference:
            reader.read(node)
    flows = [flow for each in trace.outputs.values() for flow in each]
    graph = reader.lowering.graph
    graph.outputs += [reader.value(flow) for flow in flows if flow.node]
    return graph


class _Reader:
    def __init__(self, name: str) -> None:
        self.lowering = Lowering(name)
        self._outputs: dict[TraceNode, list[Value]] = {}
        # The results within the current expression, by the identity of their tensors.
        self._results: dict[int, Value] = {}

    def value(self, item: Any) -> Any:
        if isinstance(item, Flow) and item.node:
            return self._outputs[item.node][item.index]
        return self._results.get(id(item), item) if isinstance(item, Tensor) else item

    def read(self, node: TraceNode) -> None:
        lowering, values = self.lowering, None
        if node.role == "input":
            values = lowering.input(node, node.outputs)
        elif node.role == "weight":
            values = lowering.constant(node, node.outputs)
        elif node.role == "layer" and (signature := lookup.find("layer", node.type)):
            inputs = mapped(node.call_arguments, self.value)
            values = lowering.call(
                node, signature, node.arguments, inputs, node.outputs
            )
        elif node.role == "assign":
            values = lowering.unknown(node, ASSIGNMENT, [], [])
            lowering.graph.outputs += values  # It runs although nothing reads it.
        elif node.operations:
            values = self._expression(node)
        self._outputs[node] = values or self._unknown(node, node.type, node.outputs)

    def _expression(self, node: TraceNode) -> list[Value] | None:
        self._results = {}
        for operation in node.operations:
            result = operation.result
            items = result if isinstance(result, list | tuple) else [result]
            tensors = [
                item if isinstance(item, Tensor) else Tensor()
                for item in items
                if item is UNKNOWN or isinstance(item, Tensor)
            ]
            values = self._operation(node, operation, tensors)
            self._results |= zip(map(id, tensors), values, strict=False)
        outputs = [self.value(tensor) for tensor in node.outputs]
        return outputs if all(isinstance(each, Value) for each in outputs) else None

    def _operation(
        self, node: TraceNode, operation: Operation, results: list[Tensor]
    ) -> list[Value]:
        signature = lookup.find("op", operation.name)
        if signature is None:
            return self._unknown(node, operation.name, results)
        arguments = mapped(operation.arguments, self.value)
        return self.lowering.call(node, signature, arguments, {}, results)

    def _unknown(
        self, node: TraceNode, name: str, results: list[Tensor]
    ) -> list[Value]:
        read = [self.value(flow) for flow in node.inputs if flow.node in self._outputs]
        is_lost = node.role == "unknown" or name == "op"
        gap = UNKNOWN_SHAPE if is_lost else no_rule(name)
        return self.lowering.unknown(node, gap, read, results)
