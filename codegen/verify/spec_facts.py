"""What a spec says of its model, as plain data for a worker to check the code against."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from codegen.catalog.tensor import Shape, Tensor
from codegen.findings import Place
from codegen.program.interpret.trace import Trace
from codegen.program.nodes import Program, Use

# The shapes of one call's results; none where one is unknown.
Shapes = tuple[Shape, ...]


class SpecFacts(NamedTuple):
    """The figures that `summary` gives, without those that it does not know."""

    params: int | None
    # By a layer's or a block's name, the results of each of its calls.
    layers: dict[str, list[Shapes]]
    outputs: dict[str, Shapes]
    # Where each key under `compile` is written.
    compile: dict[str, Place]


def spec_facts(program: Program, trace: Trace) -> SpecFacts:
    groups = {
        g: None for node in trace.nodes if node.group for g in node.group.lineage()
    }
    results = [
        (node.name, node.outputs) for node in trace.nodes if node.role == "layer"
    ]
    custom = {block.name for block in program.blocks if block.is_layer}
    results += [
        (group.name, group.outputs) for group in groups if group.block in custom
    ]
    calls = defaultdict(list)
    for name, tensors in results:
        calls[name].append(_shapes(tensors))
    # Steps that depend on an unknown shape may call any shared layer again.
    unsure = any(isinstance(step, Use) for step in trace.skipped)
    params = trace.total("params")
    return SpecFacts(
        params.known if params.is_complete else None,
        (
            {}
            if unsure
            else {name: shapes for name, shapes in calls.items() if all(shapes)}
        ),
        {label: _shapes(flows) for label, flows in trace.outputs.items()},
        {key: value.place for key, value in program.compile.items()},
    )


def _shapes(tensors: Iterable[Tensor]) -> Shapes:
    shapes = [tensor.shape for tensor in tensors]
    return () if None in shapes else tuple(one for one in shapes if one is not None)
