"""Finds the layers with weights or losses whose results reach no output in a walk."""

from functools import partial
from itertools import groupby

from codegen.findings import Finding, Place
from codegen.program.interpret.trace import Group, Trace, TraceNode
from codegen.program.nodes import Program


def dropped_layers(trace: Trace, program: Program) -> list[Finding]:
    if any(node.role == "unknown" for node in trace.nodes):
        return []
    custom = {block.name for block in program.blocks if block.is_layer}
    live = {flow.node for flows in trace.outputs.values() for flow in flows}
    names: set[str] = set()
    findings: dict[Place, Finding] = {}
    for layer, group in groupby(reversed(trace.nodes), partial(whole_layer, custom)):
        nodes = [*group]
        results = [
            getattr(x, "node", None) for x in layer.outputs if isinstance(layer, Group)
        ]
        if not live.isdisjoint([*nodes, *filter(None, results)]):
            live.update(source for node in nodes for source in node.sources())
            names.add(layer.name)
        elif _matters(layer) and layer.name not in names:
            findings[layer.place] = Finding(
                "with these parameters nothing reads this step's result",
                layer.place,
                "put it under the same condition as the step that reads it",
                ("a functional model would drop it, and a subclass would keep it",),
            )
    return list(reversed(findings.values()))


def whole_layer(custom: set[str], node: TraceNode) -> Group | TraceNode:
    """Return the outermost custom layer around a node, or else the node."""
    groups = node.group.lineage() if node.group else []
    return next((group for group in groups if group.block in custom), node)


def _matters(layer: Group | TraceNode) -> bool:
    """Whether it has weights, or may add a loss."""
    if isinstance(layer, Group):
        return True
    is_regularized = layer.arguments.get("activity_regularizer") is not None
    return bool(layer.cost.params) or is_regularized or "adds_loss" in layer.flags
