"""What a spec says of its model, as plain data for a worker to check the code against."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from codegen.catalog.tensor import Shape, Tensor
from codegen.findings import Place
from codegen.program.interpret.trace import Trace
from codegen.program.nodes import (
    TRAINING,
    Assign,
    Block,
    Call,
    Program,
    Step,
    Use,
    all_steps,
)
from codegen.verify.cases.edits import bodies

# The shapes of one call's results; none where one is unknown.
Shapes = tuple[Shape, ...]


class StateFacts(NamedTuple):
    """The blocks' own weights, and those that a call assigns, by their flat names."""

    weights: set[str]
    # None if a block may run in another mode than the model, or in an unknown branch.
    in_inference: set[str] | None
    only_in_training: set[str]


class SpecFacts(NamedTuple):
    """The figures that `summary` gives, without those that it does not know."""

    params: int | None
    # By a layer's or a block's name, the results of each of its calls.
    layers: dict[str, list[Shapes]]
    outputs: dict[str, Shapes]
    # Where each key under `compile` is written.
    compile: dict[str, Place]
    # None if the spec assigns nothing.
    state: StateFacts | None
    entry_points: Mapping[str, "SpecFacts"] = {}
    # Of an entry point: where it is written, and whether it is the model's own graph.
    place: Place | None = None
    is_cut: bool = False


def spec_facts(program: Program, trace: Trace) -> SpecFacts:
    entry_points = {
        entry.name: _graph_facts(
            program, trace.entry_points[entry.name], trace.skipped
        )._replace(params=None, place=entry.place, is_cut=entry.is_cut)
        for entry in program.entry_points
    }
    return _graph_facts(program, trace, trace.skipped)._replace(
        entry_points=entry_points
    )


def _graph_facts(program: Program, trace: Trace, skipped: set[Step]) -> SpecFacts:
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
    unsure = any(isinstance(step, Use) for step in skipped)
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
        _state_facts(program, trace, skipped),
    )


def _state_facts(
    program: Program, trace: Trace, skipped: set[Step]
) -> StateFacts | None:
    steps = [step for body in bodies(program) for step in all_steps(body.steps)]
    if not any(isinstance(step, Assign) for step in steps):
        return None
    is_pinned = any(
        isinstance(step, Call | Use)
        and isinstance(step.origin.layer.maker, Block)
        and TRAINING in step.inputs
        for step in steps
    )
    nodes = [node for node in trace.nodes if node.role == "assign"]
    in_inference = {node.name for node in nodes if node.runs_in_inference}
    return StateFacts(
        {node.name for node in trace.nodes if node.role == "weight"},
        None if is_pinned or skipped else in_inference,
        {node.name for node in nodes} - in_inference,
    )


def _shapes(tensors: Iterable[Tensor]) -> Shapes:
    shapes = [tensor.shape for tensor in tensors]
    return () if None in shapes else tuple(one for one in shapes if one is not None)
