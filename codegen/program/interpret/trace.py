"""What a walk gives: the model's graph at one set of parameters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from codegen.catalog import lookup
from codegen.catalog.signature import Flag
from codegen.catalog.tensor import Cost, Tensor, Variables
from codegen.findings import Finding, Place
from codegen.program.nodes import Call, For, If, Step

MEASURES = ("params", "trainable_params", "weight_bytes", "macs")

# The type of the op for a step's `mask`. It is called on `inputs`, and on either
# the `mask` or the tensor `like` whose mask to keep.
MASK = "Mask"

UNKNOWN_COST = Cost(None, None, None, None)


@dataclass(eq=False, slots=True)
class Group:
    """One call of a block."""

    name: str
    block: str
    parent: Group | None
    place: Place
    is_shared: bool = False
    outputs: list[Tensor] = field(default_factory=list)
    # The step that made the block, and the arguments that it gave.
    origin: Call | None = field(default=None, repr=False)
    arguments: dict[str, Any] = field(default_factory=dict)
    # The dtype policy that the step gives, if it gives one.
    dtype: Any = None

    def lineage(self) -> list[Group]:
        """Return the enclosing block calls and this one, outermost first."""
        return [*self.parent.lineage(), self] if self.parent else [self]


@dataclass(eq=False, slots=True)
class TraceNode:
    """An input, a layer call, a tensor expression, a block's weight or its update."""

    # "unknown" stands for steps of which the walk cannot tell whether they run.
    role: Literal["input", "layer", "op", "weight", "assign", "unknown"]
    # The flat name; for an op, its expression.
    name: str
    type: str
    group: Group | None
    place: Place
    inputs: list[Flow]
    outputs: list[Tensor]
    # What it adds to the totals: a shared layer's weights count at its first call.
    cost: Cost = field(default_factory=Cost)
    is_shared: bool = False
    # A layer's constructor arguments, as plain values.
    arguments: dict[str, Any] = field(default_factory=dict)
    # The step that made the layer, and its weights, shared or not. A block inside a
    # wrapper stands among them as an `InnerBlock`.
    origin: Call | None = field(default=None, repr=False)
    variables: Variables = ()
    # An expression's calls, in order. Its `outputs` are among their results.
    operations: list[Operation] = field(default_factory=list)
    # What a layer is called with, by the names of `call`'s arguments.
    call_arguments: dict[str, Any] = field(default_factory=dict)
    # False for what an `if` on `training` skips there. It then has weights, but no MACs.
    runs_in_inference: bool = True

    @property
    def flags(self) -> tuple[Flag, ...]:
        """What the catalog knows of the behaviour of its layer."""
        signature = lookup.find("layer", self.type) if self.role == "layer" else None
        return signature.flags if signature else ()

    def sources(self) -> list[TraceNode]:
        """Return the nodes that feed this one, each once."""
        return list(dict.fromkeys(flow.node for flow in self.inputs if flow.node))


class Operation(NamedTuple):
    """One call within a tensor expression.

    A tensor that it reads is a `Flow`, or the very object that an earlier call gave.
    """

    # A function of `keras.ops`, "get_item", "random.normal" or the like, or the dotted
    # path of a function of the user's own.
    name: str
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    result: Any

    @property
    def arguments(self) -> dict[str, Any]:
        """Its keywords and, for a function of `keras.ops`, its other arguments too."""
        signature = lookup.find("op", self.name)
        return {**self.kwargs, **(signature.by_name(self.args) if signature else {})}


class InnerBlock(NamedTuple):
    """The nodes of a block inside a wrapper, which the trace itself leaves out."""

    nodes: list[TraceNode]


@dataclass(frozen=True, slots=True)
class Flow(Tensor):
    """A tensor and the node that made it, which is None inside an expression."""

    # Printing it would print every path that leads here.
    node: TraceNode | None = field(default=None, repr=False)
    # Its position in the node's `outputs`.
    index: int = 0
    # What stands in its place in the mode that inference does not take, if that differs.
    in_other_mode: Flow | None = field(default=None, compare=False)


class Total(NamedTuple):
    known: int
    # False if some part's share is unknown, so that `known` is a lower bound.
    is_complete: bool


@dataclass(eq=False, slots=True)
class Trace:
    name: str
    nodes: list[TraceNode] = field(default_factory=list)
    # By label; an output that is a list of tensors has several.
    outputs: dict[str, list[Flow]] = field(default_factory=dict)
    # The ways that each `if` went, and the most rounds that each loop ran.
    branches: dict[If, set[bool]] = field(default_factory=dict)
    rounds: dict[For, int] = field(default_factory=dict)
    # Steps under a condition or a loop that depends on an unknown shape.
    skipped: set[Step] = field(default_factory=set)
    findings: list[Finding] = field(default_factory=list)
    # The findings about the `budget`.
    overruns: list[Finding] = field(default_factory=list)
    # The findings about layers whose results reach no output.
    dropped: list[Finding] = field(default_factory=list)
    # By name. Each has nodes and outputs only, and counts the weights that it uses.
    entry_points: dict[str, Trace] = field(default_factory=dict)

    def total(self, measure: str) -> Total:
        return total(self.nodes, measure)


def total(nodes: Iterable[TraceNode], measure: str) -> Total:
    """Add up one of `MEASURES`."""
    shares = [getattr(node.cost, measure) for node in nodes]
    return Total(sum(filter(None, shares)), None not in shares)


def flows_in(value: Any) -> Iterator[Flow]:
    """Yield the tensors in a value, however it nests them."""
    if isinstance(value, Flow):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from flows_in(item)
