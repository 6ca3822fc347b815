"""Makes a loop of equal stretches that follow each other, each reading the one before."""

from collections.abc import Iterator

from codegen.importer.folding.block_names import is_follower
from codegen.importer.folding.formulas import (
    Column,
    causes,
    merged,
    outline,
    variable_names,
)
from codegen.importer.folding.repeats import Stretch, find_repeats, replace_stretches
from codegen.importer.graph import (
    Formula,
    Graph,
    GraphNode,
    GraphTensor,
    Layer,
    Loop,
    foldable_graphs,
    readers,
)

_MOST_DEPTH = 3
_MOST_COLUMNS = 5
# `for` and `do`.
_HEADING_LINES = 2


def fold_loops(root: Graph) -> None:
    for graph in foldable_graphs(root):
        # A loop that saves nothing is kept only if it lets an outer loop form.
        idle: dict[GraphNode, list[GraphNode]] = {}
        for depth in range(_MOST_DEPTH):
            if not _fold_once(graph, depth, idle):
                break
        while any(node in idle for node in graph.nodes):
            graph.nodes = [
                new for node in graph.nodes for new in idle.get(node, [node])
            ]


def _fold_once(
    graph: Graph, depth: int, idle: dict[GraphNode, list[GraphNode]]
) -> bool:
    read = readers(graph)
    runs = [
        run
        for group in find_repeats([graph], lambda node: outline(node, in_loop=True))
        for run in _runs(group)
    ]
    runs.sort(key=_preference)
    taken: set[int] = set()
    replacements = []
    for run in runs:
        free = [s for s in run if taken.isdisjoint(range(s.start, s.stop))]
        for rounds, carry in _chained(free, read):
            node = _loop(rounds, carry, depth)
            if node is None:
                continue
            whole = Stretch(graph, rounds[0].start, rounds[-1].stop)
            assert isinstance(node.action, Loop)
            is_of_blocks = all(getattr(n.action, "graph", None) for n in whole.nodes)
            is_plain_repeat = is_of_blocks and not node.action.columns
            # A loop that does not go on from the step before needs a step to start it.
            before = (
                graph.nodes[whole.start - 1].outputs if whole.start else graph.inputs
            )
            lines = _lines([node]) + (node.inputs[carry] not in before)
            if not is_plain_repeat and lines >= _lines(whole.nodes):
                if node.action.columns:
                    continue
                idle[node] = whole.nodes
            taken.update(range(whole.start, whole.stop))
            replacements.append((whole, [node]))
    replace_stretches(replacements)
    return bool(replacements)


def _preference(run: list[Stretch]) -> tuple[int, ...]:
    first = run[0]
    return first.stop - first.start, -len(run), is_follower(first.nodes[0]), first.start


def _runs(group: list[Stretch]) -> Iterator[list[Stretch]]:
    """Yield the stretches that touch."""
    by_stop: dict[int, list[Stretch]] = {}
    for stretch in group:
        by_stop[stretch.stop] = run = by_stop.pop(stretch.start, [])
        run.append(stretch)
    return (run for run in by_stop.values() if len(run) > 1)


def _chained(
    stretches: list[Stretch], read: dict[GraphTensor, list[tuple[int, int]]]
) -> Iterator[tuple[list[Stretch], int]]:
    """Yield the runs in which each round reads the last result, and the same other inputs."""
    rounds: list[Stretch] = []
    carry = -1
    for stretch in stretches:
        link = _link(rounds[-1], stretch, read) if rounds else None
        if link is None or (len(rounds) > 1 and link != carry):
            if len(rounds) > 1:
                yield rounds, carry
            rounds = []
        else:
            carry = link
        rounds.append(stretch)
    if len(rounds) > 1:
        yield rounds, carry


def _link(
    before: Stretch, after: Stretch, read: dict[GraphTensor, list[tuple[int, int]]]
) -> int | None:
    """Return which input of `after` is the result of `before`, if they can be rounds."""
    (result,) = before.nodes[-1].outputs
    (earlier, earlier_reads), (later, later_reads) = before.inputs(), after.inputs()
    if (
        before.stop != after.start
        or earlier_reads != later_reads
        or result not in later
    ):
        return None
    if any(position >= after.stop for position, _ in read[result]):
        return None
    carry = later.index(result)
    return (
        carry
        if [*later[:carry], earlier[carry], *later[carry + 1 :]] == earlier
        else None
    )


def _loop(rounds: list[Stretch], carry: int, depth: int) -> GraphNode | None:
    runs = [stretch.nodes for stretch in rounds]
    found = causes(runs, in_loop=True)
    bases = dict.fromkeys(base for base, _ in found.values() if not _counts(base))
    if len(bases) > min(_MOST_COLUMNS, len(rounds)):
        return None
    # The depth keeps these apart from the variables of the loops inside.
    names = {c: f"{name}#{depth}" for c, name in variable_names(list(bases)).items()}
    counter = f"#{depth}"

    def vary(column: Column) -> Formula:
        base, factor = found[column]
        if _counts(base):
            first, second, *_ = base.values
            return Formula(counter, base.types, second - first, first)
        return Formula(names[base], base.types, factor)

    nodes = merged(runs, vary, in_loop=True)
    inputs = rounds[0].inputs()[0]
    columns = {name: list(column.values) for column, name in names.items()}
    loop = Loop(
        len(runs), counter, columns, carry, Graph(inputs, nodes, nodes[-1].outputs)
    )
    return GraphNode(loop, inputs, runs[-1][-1].outputs)


def _counts(column: Column) -> bool:
    """Whether it is a number in a name that goes up evenly."""
    if column.key != "name" or column.types != {int}:
        return False
    first, second, *_ = column.values
    steps = range(len(column.values))
    if len(steps) == 2 and second != first + 1:  # Any two numbers would pass.
        return False
    return second > first and column.values == tuple(
        first + (second - first) * n for n in steps
    )


def _lines(nodes: list[GraphNode]) -> int:
    total = 0
    for node in nodes:
        if isinstance(node.action, Loop):
            total += _HEADING_LINES + _lines(node.action.body.nodes)
        else:
            is_named = isinstance(node.action, Layer) and node.action.name is not None
            total += 1 + is_named + (len(node.inputs) > 1)
    return total
