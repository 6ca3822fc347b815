"""An original with code of its own, such as a subclass, which runs in this process."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import keras

from codegen.importer.graph import GraphInput, Layer, Model
from codegen.importer.layer_weights import Weights
from codegen.importer.readers.source import StoredWeight
from codegen.importer.tracing.inputs import Inputs
from codegen.verify.against.ends import Ends, without_graph
from codegen.verify.against.live_settings import partners
from codegen.verify.against.original import Original
from codegen.verify.checks.arrays import Array
from codegen.verify.checks.inference import assign_weights
from codegen.verify.subject import Subject, all_layers


class AsSpecModel:
    """Calls the original as the spec's model is called."""

    def __init__(self, model: Any, inputs: Inputs, ends: Ends) -> None:
        self.model, self.inputs, self.ends = model, inputs, ends

    def signature(self, results: Any) -> Model:
        """Describe its inputs, and the `results` as its outputs."""
        # A subclass may take other shapes than those that it was built on.
        is_fixed = isinstance(self.model, keras.Function)
        given = [
            GraphInput([x.batch_size, *x.shape] if is_fixed else None, "", "")
            for x in self.inputs.flat
        ]
        labels = [x.label or "" for x in self.inputs.flat]
        is_keyed = len(labels) > 1 and not self.inputs.is_list
        described = without_graph(given, None, results)
        described.input_keys = labels if is_keyed else None
        described.graph.labels = dict(zip(described.graph.inputs, labels, strict=True))
        return described

    def results(self, batch: Any, **keywords: Any) -> Any:
        """Return its outputs in its own structure."""
        args, kwargs = self.inputs.packed(self.ends.unpack_inputs(batch))
        return self.model(*args, **kwargs, **keywords)

    def __call__(self, batch: Any, **keywords: Any) -> Any:
        results = self.results(batch, **keywords)
        return self.ends.pack_outputs(keras.tree.flatten(results))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)


class LiveOriginal(Original):
    """It has no graph of layers, so it counts as one layer, `whole`."""

    has_own_weights = shares_seeds = runs_in_training = True

    def __init__(self, model: AsSpecModel, own: Mapping[int, Array]) -> None:
        """`own` has the values that its weights came with, by their `id`."""
        self.model, self._own = model, own
        self.whole = Layer(type(model.model).__name__, saved_name=model.name)
        # Its variables, by the key of the spec's weight that stands for each.
        self.variables: dict[str, Any] = {}
        # A subject resets those of its layers that are stateful before each run.
        self._layers = {
            f"{layer.path} of {self.NAME}": layer
            for layer in all_layers(model)
            if getattr(layer, "stateful", False)
        }

    def weights(self) -> Weights:
        """Return those that it came with."""
        variables = self.variables.values()
        return {self.whole: [StoredWeight(x.path, self._own[id(x)]) for x in variables]}

    def assign(self, values: Mapping[Layer, list[Array]]) -> None:
        assign_weights(self.model, self.variables.values(), values[self.whole])

    def adopt(self, variables: dict[str, Any], spec: Subject) -> None:
        """Take the names of the spec's weights, and of its layers that hold the same."""
        self.variables = variables
        whole = Subject(self.NAME, self.model, {}, variables)
        for name, partner, layer in partners(whole, spec):
            if layer is spec.layers[name]:
                self._layers[name] = partner

    def as_subject(
        self, names: Mapping[Layer, str], ends: Ends, rtol: float
    ) -> Subject:
        subject = Subject(self.NAME, self.model, self._layers, self.variables)
        subject.rtol = rtol
        return subject


@contextmanager
def same_draws() -> Iterator[None]:
    """Make each random draw depend on its shape alone, whichever layer asks for it."""
    random = keras.src.backend.random
    draw_seed, dropout = random.draw_seed, random.dropout

    def seeded_dropout(
        inputs: Any, rate: Any, noise_shape: Any = None, seed: Any = None
    ) -> Any:
        return dropout(inputs, rate, noise_shape, 1)  # PyTorch's would draw no seed.

    with patch.multiple(
        random, draw_seed=lambda _: draw_seed(1), dropout=seeded_dropout
    ):
        yield
