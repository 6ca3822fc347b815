"""Fills the inputs of operations in, and joins short runs of them into one."""

import ast
import re
from functools import lru_cache

from codegen.importer.graph import Graph, GraphNode, Operation, readers

_LONGEST_JOINED = 60


def filled(operation: Operation, inputs: list[str]) -> str:
    """Return the source with these expressions for its inputs, bracketed as needed."""
    return _filled(operation.source, tuple(inputs))


@lru_cache(1024)
def _filled(source: str, inputs: tuple[str, ...]) -> str:
    class Filler(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if re.fullmatch(r"_\d+", node.id):
                return ast.parse(inputs[int(node.id[1:])], mode="eval").body
            return node

    return ast.unparse(Filler().visit(ast.parse(source, mode="eval")))


def join_operations(graph: Graph) -> None:
    """Write `ops.abs(a - b)` as one step, where nothing else reads `a - b`."""
    read = readers(graph)
    nodes: list[GraphNode] = []
    for node in graph.nodes:
        while nodes and len(nodes[-1].outputs) == 1 == len(read[nodes[-1].outputs[0]]):
            both = _joined_if_short(nodes[-1], node)
            if both is None:
                break
            nodes.pop()
            node = both
        nodes.append(node)
    graph.nodes = nodes


def _joined_if_short(inner: GraphNode, outer: GraphNode) -> GraphNode | None:
    are_operations = all(isinstance(x.action, Operation) for x in (inner, outer))
    if not are_operations or inner.outputs[0] not in outer.inputs:
        return None
    both = joined(inner, outer)
    assert isinstance(both.action, Operation)
    return both if len(both.action.source) <= _LONGEST_JOINED else None


def joined(inner: GraphNode, outer: GraphNode) -> GraphNode:
    """Return the operation `outer`, with `inner` written in where it first reads it."""
    assert isinstance(inner.action, Operation) and isinstance(outer.action, Operation)
    at = outer.inputs.index(inner.outputs[0])
    inputs = [*outer.inputs[:at], *inner.inputs, *outer.inputs[at + 1 :]]
    slots = [f"_{number}" for number in range(len(inputs))]
    end = at + len(inner.inputs)
    part = filled(inner.action, slots[at:end])
    source = filled(outer.action, [*slots[:at], part, *slots[end:]])
    return GraphNode(Operation(source), inputs, outer.outputs)
