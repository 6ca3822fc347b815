"""Rewrites the operations that read `tf.shape`, which a spec allows only in a block."""

import ast
import re

from codegen.importer.graph import (
    Graph,
    GraphNode,
    GraphTensor,
    Layer,
    Operation,
    in_order,
)
from codegen.importer.passes.join_operations import joined
from codegen.spec.default_names import camel_case

_MOST_READS = 100
_ARITHMETIC = {
    "add": ast.Add,
    "floor_divide": ast.FloorDiv,
    "multiply": ast.Mult,
    "subtract": ast.Sub,
}


def resolve_shapes(graph: Graph) -> None:
    """Write each size into the operation that uses it, and make that one a block."""
    sizes: dict[GraphTensor, GraphNode] = {}
    nodes = []
    for node in graph.nodes:
        if isinstance(node.action, Operation):
            reads_sizes = [tensor in sizes for tensor in node.inputs]
            while size := next((sizes[x] for x in node.inputs if x in sizes), None):
                node = joined(size, node)
                if len(node.inputs) > _MOST_READS:
                    raise ValueError(f"an operation reads over {_MOST_READS} sizes")
            assert isinstance(node.action, Operation)
            source = node.action.source
            if any(reads_sizes) or source.startswith("ops.shape("):
                tree = ast.parse(source, mode="eval").body
                if (all(reads_sizes) or not any(reads_sizes)) and (
                    plain := _as_size(tree)
                ):
                    node.action = Operation(ast.unparse(plain))
                    sizes[node.outputs[0]] = node
                node = _without_shape(node, tree)
        nodes.append(node)
    if sizes:
        graph.nodes = in_order(nodes, graph.outputs)


def _as_size(tree: ast.expr) -> ast.expr | None:
    """Return the expression in plain arithmetic, if it only computes sizes."""
    match tree:
        case ast.Call(ast.Attribute(attr="shape")) | ast.Subscript() | ast.BinOp():
            return tree
        case ast.Call(ast.Attribute(attr=name), [left, right], []) if (
            name in _ARITHMETIC
        ):
            return ast.BinOp(left, _ARITHMETIC[name](), right)
    return None


def _without_shape(node: GraphNode, tree: ast.expr) -> GraphNode:
    match tree:
        case ast.Call(ast.Attribute(attr="reshape"), [ast.Name(name), ast.List(sizes)]):
            texts = [ast.unparse(size) for size in sizes]
            # If only one size is unknown, it follows from the others.
            if sum(not text.isdecimal() for text in texts) == 1:
                shape = ", ".join(text if text.isdecimal() else "-1" for text in texts)
                reshape = Operation(f"ops.reshape(_0, [{shape}])")
                return GraphNode(reshape, [node.inputs[int(name[1:])]], node.outputs)
    assert isinstance(node.action, Operation)
    inputs = {tensor: GraphTensor(tensor.rank, tensor.dtype) for tensor in node.inputs}
    outputs = [GraphTensor() for _ in node.outputs]
    step = GraphNode(node.action, [inputs[tensor] for tensor in node.inputs], outputs)
    labels = {x: f"input_{n}" for n, x in enumerate(inputs.values(), 1)}
    function = re.match(r"(ops\.[\w.]+)?", node.action.source)
    name = (function and function[0].rpartition(".")[2]) or "op"
    body = Graph([*inputs.values()], [step], outputs, labels)
    block = Layer(f"Dynamic{camel_case(name)}", graph=body)
    return GraphNode(block, [*inputs], node.outputs)
