"""Moves an original's weights into the model of a spec."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np

from codegen.findings import Finding, FindingsError
from codegen.importer.graph import Graph, Layer, all_graphs, inner_graph, layers_of
from codegen.importer.layer_weights import Weights
from codegen.importer.readers.source import StoredWeight
from codegen.verify.against.block_weights import match_block
from codegen.verify.against.unpaired import refuse_unpaired
from codegen.verify.against.weight_layouts import Layout, converted
from codegen.verify.checks.arrays import Array
from codegen.verify.checks.inference import assign_weights
from codegen.verify.subject import (
    all_layers,
    intercepted,
    is_keras_layer,
    own_weights,
    to_array,
)


class Transfer:
    """Knows which variables of the spec's model stand for each layer of the original."""

    def __init__(self, model: Any, layout: Layout, stated: Collection[str]) -> None:
        self._model, self._layout, self._stated = model, layout, stated
        self._variables: dict[Layer, list[Any]] = {}
        # The original's own weights, in today's layout.
        self.own_values: dict[Layer, list[Array]] = {}
        # The layers some of whose weights had only their order to go by.
        self.guessed: list[str] = []

    def add(
        self, saved: Layer, step: str, layers: Mapping[str, Any], weights: Weights
    ) -> None:
        """`layers` stand for `saved`: the layer of that step, or those of its block."""
        if inner := inner_graph(saved):
            holder = next(iter(layers.values()))
            for part, layer in _inside(inner, holder, weights).items():
                self.add(part, layer.name, {layer.name: layer}, weights)
            return
        stored, first = weights[saved], next(iter(layers.values()))
        values = [np.asarray(weight.value) for weight in stored]
        variables = [
            variable for layer in layers.values() for variable in layer.weights
        ]
        if len(layers) == 1 and is_keras_layer(first):
            values = converted(saved.saved_name, first, values, self._layout)
        elif not _is_same_class(saved, stored, first):
            matched = match_block(saved.saved_name, stored, layers, step, self._stated)
            variables = matched.variables if matched else variables
            self.guessed += [saved.saved_name] if matched and matched.is_guess else []
        shapes = [value.shape for value in values]
        expected = [tuple(variable.shape) for variable in variables]
        if shapes != expected:
            message = (
                f"the weights of `{saved.saved_name}` do not fit the layer `{step}`"
            )
            notes = f"in the original: {shapes}", f"in the spec: {expected}"
            raise FindingsError(Finding(message, notes=notes))
        self._variables[saved], self.own_values[saved] = variables, values

    def add_paired(self, saved: Layer, variables: list[Any], weights: Weights) -> None:
        """`variables` stand for the weights of `saved`, one by one."""
        self._variables[saved] = variables
        self.own_values[saved] = [weight.value for weight in weights[saved]]

    def assign_own(self) -> None:
        """Give the spec's model the original's own weights."""
        variables = (one for some in self._variables.values() for one in some)
        values = (one for some in self.own_values.values() for one in some)
        assign_weights(self._model, variables, values)

    @contextmanager
    def pinned(self, fixed: Mapping[Layer, list[bool]]) -> Iterator[None]:
        """Give the `fixed` weights their own values whenever their layer is called."""
        values = {
            id(variable): value
            for saved, flags in fixed.items()
            for variable, value, is_fixed in zip(
                self._variables[saved], self.own_values[saved], flags, strict=True
            )
            if is_fixed
        }

        def restore(layer: Any, call: Any, /, *args: Any, **kwargs: Any) -> Any:
            some = [one for one in own_weights(layer) if id(one) in values]
            assign_weights(layer, some, (values[id(one)] for one in some))
            return call(*args, **kwargs)

        with ExitStack() as stack:
            for layer in all_layers(self._model):
                if any(id(one) in values for one in own_weights(layer)):
                    stack.enter_context(intercepted(layer, partial(restore, layer)))
            yield

    def current_values(self) -> dict[Layer, list[Array]]:
        """Return the weights of the spec's model, as the original's layers take them."""
        return {
            layer: [*map(to_array, some)] for layer, some in self._variables.items()
        }


def _is_same_class(saved: Layer, stored: list[StoredWeight], layer: Any) -> bool:
    """Whether the weights come from a live layer of this very class, and so in its order."""
    return type(layer).__name__ == saved.type and all(one.is_live for one in stored)


def holders(root: Graph, weights: Weights) -> set[Layer]:
    """Return the layers that have weights, or hold a model that has."""
    found = set(weights)
    for graph in all_graphs(root):
        for layer in layers_of(graph.nodes):
            if (inner := inner_graph(layer)) and found & set(layers_of(inner.nodes)):
                found.add(layer)
    return found


def _inside(graph: Graph, holder: Any, weights: Weights) -> dict[Layer, Any]:
    """Pair the layers of a model that the spec has as one layer: by name, else in order."""
    weighted = holders(graph, weights)
    ours = [
        layer for layer in dict.fromkeys(layers_of(graph.nodes)) if layer in weighted
    ]
    while not isinstance(holder, keras.Model) and hasattr(holder, "layer"):
        holder = holder.layer
    theirs = [layer for layer in holder._flatten_layers(False, False) if layer.weights]
    named = {layer.name: layer for layer in theirs}
    is_chain = all(len(x.inputs) == 1 for x in graph.nodes) and len(graph.outputs) == 1
    has_other_names = {layer.saved_name for layer in ours} != named.keys()
    if len(ours) == len(theirs) and is_chain and has_other_names:
        return dict(zip(ours, theirs, strict=True))
    pairs = {x: named.pop(x.saved_name) for x in ours if x.saved_name in named}
    refuse_unpaired([x.saved_name for x in ours if x not in pairs], [*named])
    return pairs
