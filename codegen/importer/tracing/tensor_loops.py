"""Lets a loop run over tensors, where each round reads another one from before the loop."""

import ast
from collections import defaultdict

from codegen.importer.tracing.expressions import substituted
from codegen.importer.tracing.labels import Result
from codegen.importer.tracing.merging import Loop, Merged, Step, lists_in, steps_in
from codegen.importer.tracing.parameters import Run, symbol
from codegen.importer.tracing.trace import NEEDS_LABELS, Node, Value

# For each round, its tensor in each run of the whole loop.
_Items = list[dict[Run, Value]]


def loop_over_tensors(steps: list[Merged]) -> None:
    results = {
        value: (step, index)
        for step in steps_in(steps)
        for node in step.runs.values()
        for index, value in enumerate(node.outputs)
    }
    for inner in lists_in(steps):
        for loop in [step for step in inner if isinstance(step, Loop)]:
            _add_variables(loop, results)
            if loop.head:
                inner.insert(inner.index(loop), loop.head)


def _add_variables(loop: Loop, results: dict[Value, Result]) -> None:
    body = steps_in(loop.body)
    head = Step(
        {run: Node("for", NEEDS_LABELS, [], []) for run in loop.variables.counts}, []
    )
    variables: list[tuple[_Items, ast.Name]] = []
    for step in body:
        for key, read in list(step.reads.items()):
            sources = {results[value] for value in read.values.values()}
            # The results of one step are read by its label, or from its list.
            if len(sources) < 2 or any(maker in body for maker, _ in sources):
                continue
            if not (items := _items(loop, read.values)):
                continue
            name = next((name for other, name in variables if other == items), None)
            if name is None:
                name = symbol("column", f"tensor#{id(head)},{len(variables)}")
                variables.append((items, name))
                loop.variables.columns[name.id] = ast.List([*map(head.read, items)])
                head.loops = step.loops[: step.loops.index(loop.variables)]
                loop.head = head
            del step.reads[key]
            step.parts = {
                k: substituted(tree, {key: name}.get) for k, tree in step.parts.items()
            }


def _items(loop: Loop, values: dict[Run, Value]) -> _Items | None:
    """Return what the rounds read, if they differ and one list can hold it in every run."""
    counts = loop.variables.counts
    depth = len(next(iter(counts)))
    rounds: dict[int, dict[Run, Value]] = defaultdict(dict)
    for run, value in values.items():
        if (
            value.is_plain
            or rounds[run[depth]].setdefault(run[:depth], value) is not value
        ):
            return None
    items = [rounds[number] for number in range(max(counts.values()))]
    is_whole = all(item.keys() == counts.keys() for item in items)
    return items if is_whole and any(item != items[0] for item in items) else None
