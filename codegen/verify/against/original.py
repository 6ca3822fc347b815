"""What the comparison needs of an original that can be run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from codegen.importer.graph import Graph, Layer, inner_graph, layers_of
from codegen.importer.layer_weights import Weights
from codegen.verify.against.ends import Ends
from codegen.verify.checks.arrays import Array
from codegen.verify.subject import Subject


class Original(ABC):
    """Its layers are those of the graph that was read from its config.

    The constructor and each method may raise `CannotRunError`.
    """

    NAME = "the original"
    # False if it has fresh weights: the file has none, or its Keras cannot load them.
    has_own_weights: bool
    # Whether its layers can be made to draw the same random numbers as the spec's.
    shares_seeds = False
    # Whether it draws the same random numbers in training too, and is compared in it.
    runs_in_training = False
    # Why its added losses cannot be compared, if they cannot.
    hidden_losses: str | None = None
    # For each weight of some layers, whether `assign` cannot change what it computes with.
    fixed: Mapping[Layer, list[bool]] = {}

    @abstractmethod
    def weights(self) -> Weights: ...

    @abstractmethod
    def assign(self, values: Mapping[Layer, list[Array]]) -> None: ...

    @abstractmethod
    def as_subject(
        self, names: Mapping[Layer, str], ends: Ends, rtol: float
    ) -> Subject:
        """Return it as a model that is called, and names its layers, as the spec's does."""


def layer_paths(graph: Graph) -> dict[Layer, tuple[str, ...]]:
    """Return the names of the nested models that hold each layer, and then its own."""
    paths: dict[Layer, tuple[str, ...]] = {}
    for layer in dict.fromkeys(layers_of(graph.nodes)):
        if layer.saved_name:
            paths[layer] = (layer.saved_name,)
            inner = inner_graph(layer)
            for part, path in layer_paths(inner).items() if inner else ():
                paths[part] = (layer.saved_name, *path)
    return paths
