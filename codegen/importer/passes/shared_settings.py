"""States a dtype policy or `trainable: false` once, where all the layers below share it."""

from collections import Counter
from collections.abc import Iterable

from codegen.catalog import lookup
from codegen.importer.config.differences import BLOCKS
from codegen.importer.config.layers import may_have_weights
from codegen.importer.graph import (
    Graph,
    GraphNode,
    Layer,
    all_graphs,
    layers_of,
    wrapped,
)

# Their dtype is that of their result, and no policy.
_WITHOUT_POLICY = ("Lookup", "TextVectorization", "Hash", "Discretization", "Encoding")


def _learners(nodes: Iterable[GraphNode]) -> list[Layer]:
    def learns(layer: Layer) -> bool:
        if layer.graph:
            return bool(_learners(layer.graph.nodes))
        return may_have_weights(layer)

    return list(filter(learns, layers_of(nodes)))


def is_frozen(nodes: Iterable[GraphNode]) -> bool | None:
    """Whether the layers that could learn are frozen; None if only some are."""
    flags = {not layer.trainable for layer in _learners(nodes)}
    return None if len(flags) > 1 else any(flags)


def lift_frozen(root: Graph) -> None:
    """Freeze the calls of a block instead of each of its layers."""
    graphs = all_graphs(root)
    for body in graphs[:-1]:
        calls = [x for g in graphs for x in layers_of(g.nodes) if x.graph is body]
        if (
            calls
            and len(learners := _learners(body.nodes)) > 1
            and is_frozen(body.nodes)
        ):
            for layer in learners:
                layer.trainable = True
            for call in calls:
                call.trainable = False


def lift_dtype(root: Graph) -> str | None:
    """Return the policy that most layers state, and leave the others stating theirs."""
    called = (x for graph in all_graphs(root) for x in layers_of(graph.nodes))
    parts = dict.fromkeys(part for x in called for part in (x, *wrapped(x)))
    # Those that the file did not have take the usual policy.
    layers = [x for x in parts if x.saved_class and not x.graph and not x.todo]
    counts = Counter(layer.arguments.get("dtype") for layer in layers)
    ((usual, count),) = counts.most_common(1) or [(None, 0)]
    others = [layer for layer in layers if "dtype" not in layer.arguments]
    if usual is None or count < 2 or not all(map(takes_policy, others)):
        return None
    for layer in layers:
        if layer.arguments.setdefault("dtype", "float32") == usual:
            del layer.arguments["dtype"]
    return str(usual)


def takes_policy(layer: Layer) -> bool:
    is_known = layer.type in BLOCKS or lookup.find("layer", layer.type)
    return bool(is_known) and not any(word in layer.type for word in _WITHOUT_POLICY)
