"""Finds from when to when each result is needed, so that its label can be used again."""

from collections import defaultdict
from dataclasses import dataclass, field

from codegen.importer.graph import Branch, Graph, GraphTensor, Loop


@dataclass(slots=True)
class Lifetime:
    """Times count the written steps. A loop or a branch ends after its last step."""

    start: int = 0
    reads: list[int] = field(default_factory=list)

    @property
    def end(self) -> int:
        return max(self.reads, default=self.start)


def lifetimes(root: Graph) -> dict[GraphTensor, Lifetime]:
    found: dict[GraphTensor, Lifetime] = defaultdict(Lifetime)
    # The result of each body, and that of the node around it; inner ones first.
    results: list[tuple[GraphTensor, GraphTensor, int]] = []

    def walk(graph: Graph, time: int) -> int:
        for node in graph.nodes:
            start = time = time + 1
            if isinstance(node.action, Loop | Branch):
                time = walk(node.action.body, time) + 1
                results.append((node.action.body.outputs[0], node.outputs[0], time))
            for tensor in node.inputs:
                found[tensor].reads.append(time)
            for tensor in node.outputs:
                found[tensor].start = start
        return time

    end = walk(root, 0) + 1
    for tensor in root.outputs:
        found[tensor].reads.append(end)
    for inner, outer, time in reversed(results):
        found[outer].reads.append(time)
        found[inner].reads.append(found[outer].end)
    return found
