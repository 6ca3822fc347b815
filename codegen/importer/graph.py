"""The graph of Keras 3 layers and operations that every saved form is read into.

Its parts compare by identity, so tables can be keyed by them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(eq=False, slots=True)
class GraphTensor:
    # Each is known only where the file states it.
    rank: int | None = None
    dtype: str | None = None


@dataclass(frozen=True, slots=True)
class InputRef:
    """Stands for one of a node's inputs among the arguments of its call."""

    index: int


@dataclass(frozen=True, slots=True)
class Formula:
    """`variable * scale + offset`, where folding found that a value varies."""

    variable: str
    types: frozenset[type]
    scale: int = 1
    offset: int = 0


@dataclass(frozen=True, slots=True)
class Expression:
    """A plain value that is computed from the parameters of its block."""

    source: str


# A name in a loop is in pieces, some of which vary.
Name = str | tuple[str | int | Formula, ...]


@dataclass(eq=False, slots=True)
class Layer:
    """Something constructed once. Several nodes call it if it is shared."""

    # A Keras 3 class, a dotted path, or the name of a block.
    type: str
    # Defaults included. A wrapped layer is a `Layer`; other objects are as in a spec.
    arguments: dict[str, Any] = field(default_factory=dict)
    # None if Keras made it up.
    name: Name | None = None
    trainable: bool = True
    # The body of a nested model, or of a block that folding made.
    graph: Graph | None = None
    # What the user has to do before the spec can say this layer.
    todo: str | None = None
    # The name and the class in the file, by which its weights are found.
    saved_name: str = ""
    saved_class: str = ""
    # Its dtype policy in the file, if that states one. A `todo` has no `arguments`.
    saved_policy: str | None = None
    # Whether it is a generated package's class, which passes a mask on in every Keras.
    passes_mask: bool = False


@dataclass(frozen=True, slots=True)
class Operation:
    """A tensor expression in which `_0`, `_1`... are the node's inputs."""

    source: str


@dataclass(eq=False, slots=True)
class Loop:
    """Rounds of `body`, whose input number `carry` is the last round's result."""

    rounds: int | Formula
    # The variable that counts rounds from 0, and the others with their values.
    counter: str
    columns: dict[str, list[Any]]
    carry: int
    body: Graph


@dataclass(eq=False, slots=True)
class Branch:
    """Runs `body` under a condition, and else passes its first input on."""

    condition: str
    body: Graph


@dataclass(eq=False, slots=True)
class GraphNode:
    action: Layer | Operation | Loop | Branch
    inputs: list[GraphTensor]
    outputs: list[GraphTensor]
    # A layer's `call` arguments by name, with an `InputRef` for each tensor.
    call: dict[str, Any] = field(default_factory=dict)


class GraphParameter(NamedTuple):
    types: frozenset[type]
    # Empty if the parameter is required.
    default: tuple[Any, ...]


@dataclass(eq=False, slots=True)
class Graph:
    inputs: list[GraphTensor]
    # Each comes after those that it reads.
    nodes: list[GraphNode]
    outputs: list[GraphTensor]
    # What the file calls the inputs and outputs: keys, else the names of layers.
    labels: dict[GraphTensor, str] = field(default_factory=dict)
    parameters: dict[str, GraphParameter] = field(default_factory=dict)


class GraphInput(NamedTuple):
    # Batch axis included; None if the file does not say.
    shape: list[int | None] | None
    dtype: str
    name: str


@dataclass(eq=False, slots=True)
class Model:
    name: str | None
    graph: Graph
    inputs: list[GraphInput]
    # None where inputs or outputs are not passed as a mapping.
    input_keys: list[str] | None
    output_keys: list[str] | None
    # The name of the layer that gives each output.
    output_names: list[str]


def wrapped(layer: Layer) -> Iterator[Layer]:
    """Yield the layers among a layer's arguments, and those among theirs."""
    for value in layer.arguments.values():
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, Layer):
                yield item
                yield from wrapped(item)


def inner_graph(layer: Layer) -> Graph | None:
    """Return the graph of a nested model, or of the model in a wrapper."""
    return next((x.graph for x in (layer, *wrapped(layer)) if x.graph), None)


def layers_of(nodes: Iterable[GraphNode]) -> Iterator[Layer]:
    """Yield what each node calls, in loops and branches too; a shared layer once per call."""
    for node in nodes:
        if isinstance(node.action, Layer):
            yield node.action
        elif isinstance(node.action, Loop | Branch):
            yield from layers_of(node.action.body.nodes)


def all_graphs(root: Graph) -> list[Graph]:
    """Return the graph and the bodies of its blocks, each after those that it uses."""
    found: dict[Graph, None] = {}

    def visit(graph: Graph) -> None:
        for called in layers_of(graph.nodes):
            for layer in (called, *wrapped(called)):
                if layer.graph and layer.graph not in found:
                    visit(layer.graph)
        found[graph] = None

    visit(root)
    return list(found)


def foldable_graphs(root: Graph) -> list[Graph]:
    """Return `all_graphs` but the blocks with conditions, which stay as they are."""
    return [
        graph
        for graph in all_graphs(root)
        if not any(isinstance(node.action, Branch) for node in graph.nodes)
    ]


def readers(graph: Graph) -> dict[GraphTensor, list[tuple[int, int]]]:
    """Return where each tensor is read: the node's position and the input's number.

    The graph's outputs are read at the position after the last node.
    """
    places: dict[GraphTensor, list[tuple[int, int]]] = {}
    for position, inputs in enumerate(
        [*(n.inputs for n in graph.nodes), graph.outputs]
    ):
        for number, tensor in enumerate(inputs):
            places.setdefault(tensor, []).append((position, number))
    return places


def in_order(nodes: Iterable[GraphNode], outputs: list[GraphTensor]) -> list[GraphNode]:
    """Return the nodes that the outputs need, one whole branch after another.

    So a chain stays together, and equal sub-graphs come out in equal order.
    """
    makers = {tensor: node for node in nodes for tensor in node.outputs}
    ordered: dict[GraphNode, None] = {}
    entered = set()
    pending = [makers[tensor] for tensor in reversed(outputs) if tensor in makers]
    while pending:
        node = pending[-1]
        needed = [makers[t] for t in reversed(node.inputs) if t in makers]
        waiting = [maker for maker in needed if maker not in ordered]
        if not waiting:
            ordered[pending.pop()] = None
        elif node in entered:
            raise ValueError("its layers form a cycle")
        else:
            entered.add(node)
            pending += waiting
    return list(ordered)
