"""What a model takes on LiteRT Micro, and what keeps it from running there."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from codegen import limits
from codegen.findings import Place
from codegen.micro.arena import plan_arena
from codegen.micro.flash import file_shares
from codegen.micro.fusion import fuse
from codegen.micro.graph import MEASURE_HELP, NO_RULE, Gap, Graph, Step
from codegen.micro.kernels import FLOAT_OPERATORS, has_too_many_axes, lack
from codegen.micro.lowering import TOO_LARGE
from codegen.micro.order import sort_operators
from codegen.micro.quantization import quantize

_ALTERNATIVES = {
    "ELU": "`relu` and `leaky_relu` run in int8",
    "GELU": "`relu`, `silu` and `hard_silu` run in int8",
    "NEG": "multiply by -1",
    "SELECT": "Keras' `Embedding` needs it; a `Dense` on one-hot inputs does not",
    "SQRT": "`ops.rsqrt` runs in int8",
    "SQUARE": "`BatchNormalization` runs in int8, and so does `x * x`",
    "TILE": "upsample with `interpolation: bilinear`, `Resizing` or a transposed convolution",
}


class Obstacle(NamedTuple):
    """A step that LiteRT Micro cannot run, that stays in float, or that has no estimate."""

    kind: Literal["unsupported", "float", "unknown"]
    source: Step
    message: str
    help: str | None = None
    # The operator at fault.
    code: str | None = None

    @property
    def step(self) -> str:
        return self.source.name

    @property
    def place(self) -> Place:
        return self.source.place

    @property
    def needs_measuring(self) -> bool:
        """Whether no change to the step's arguments or inputs is known to help."""
        return self.help == MEASURE_HELP


class Share(NamedTuple):
    source: Step
    bytes: int


class Footprint(NamedTuple):
    """Of the full-int8 model, for a batch of one. None is unknown."""

    flash_bytes: int | None = None
    # What the interpreter uses as it runs, and the smallest arena in which it starts.
    # Both are None also for a model that LiteRT Micro cannot run.
    arena_bytes: int | None = None
    min_arena_bytes: int | None = None
    # The builtin operators to register, in alphabetical order.
    operators: tuple[str, ...] | None = None
    obstacles: tuple[Obstacle, ...] = ()
    # The step that adds the most to the file.
    largest: Share | None = None
    # The step during which the most bytes of tensors are live.
    peak: Share | None = None
    # Whether the sizes and operators are those of the real converter and interpreter.
    is_measured: bool = False


def estimate(graph: Graph) -> Footprint:
    """Convert the graph in place, as the converter would, and add up what it takes."""
    graph.drop_unread()
    if len(graph.operators) > (most := limits.MAX_MICRO_OPERATORS):
        step = graph.operators[most].step
        return Footprint(
            obstacles=(Obstacle("unknown", step, TOO_LARGE.cause, TOO_LARGE.help),)
        )
    sort_operators(graph)
    fuse(graph)
    quantize(graph)
    obstacles = tuple(dict.fromkeys(_obstacles(graph)))
    kinds = {obstacle.kind for obstacle in obstacles}
    if "unknown" in kinds:
        return Footprint(obstacles=obstacles)
    shares, tensors = file_shares(graph)
    largest = next((Share(s, size) for s, size in shares.most_common(2) if s), None)
    codes = tuple(sorted({operator.code for operator in graph.operators}))
    footprint = Footprint(shares.total(), None, None, codes, obstacles, largest)
    if "unsupported" in kinds:
        return footprint
    head, tail, workspace, peak, live = plan_arena(graph, tensors)
    return footprint._replace(
        arena_bytes=head + tail,
        min_arena_bytes=max(head, workspace) + tail,
        peak=Share(peak.step, live) if peak else None,
    )


def _obstacles(graph: Graph) -> Iterator[Obstacle]:
    for operator in graph.operators:
        code, step = operator.code, operator.step
        if code == NO_RULE:
            if gap := operator.options:
                yield Obstacle("unknown", step, gap.cause, gap.help)
        elif missing := lack(operator):
            yield Obstacle(
                "unsupported",
                step,
                f"LiteRT Micro lacks {missing}",
                _ALTERNATIVES.get(code),
                code,
            )
        elif has_too_many_axes(operator):
            gap = Gap(f"the rules do not cover a {code} of so many axes")
            yield Obstacle("unknown", step, gap.cause, gap.help)
        elif code in FLOAT_OPERATORS:
            yield Obstacle(
                "float",
                step,
                f"its {code} stays in float",
                _ALTERNATIVES.get(code),
                code,
            )
