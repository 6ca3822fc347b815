"""What the comparison knows of the spec's side."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from codegen.program.interpret import trace as traced
from codegen.spec.loader import load_spec
from codegen.spec.steps import LayerStep, all_steps


class SpecModel:
    """The model of a spec."""

    def __init__(
        self, trace: traced.Trace, layers: Mapping[str, Any], stated: Collection[str]
    ) -> None:
        self.trace = trace
        # The Keras layers by flat name, and those of them that have weights.
        self.all_layers = layers
        self.layers = {name: layer for name, layer in layers.items() if layer.weights}
        # The names that the spec's steps state.
        self.stated = stated


def stated_names(spec: Path) -> set[str]:
    loaded = load_spec(spec).spec
    assert loaded
    bodies = [loaded.layers or [], *(block.layers for block in loaded.blocks.values())]
    steps = (step for body in bodies for step in all_steps(body))
    return {
        step.name.value for step in steps if isinstance(step, LayerStep) and step.name
    }
