"""Joins the ops of a block into expressions as long as a person would write them."""

import ast
from collections import defaultdict
from collections.abc import Container

from codegen.importer.tracing.expressions import substituted
from codegen.importer.tracing.merging import Merged, Step, lists_in, steps_in
from codegen.importer.tracing.trace import Value

# The longest expression that takes in a result which the source had no variable for, and
# one which it had.
_LONGEST = 110
_LONGEST_OVER_VARIABLES = 96
# The longest that leaves its variable to move past other steps.
_LONGEST_MOVED = 36
_OFTEN = 3


def join_operations(steps: list[Merged]) -> None:
    _repeat_sizes(steps)
    _skip_idle(steps)
    _drop_unread(steps)
    for is_named in (False, True):
        readers = _readers(steps)
        for inner in lists_in(steps):
            for step in list(inner):
                if isinstance(step, Step) and bool(_variable(step)) == is_named:
                    _join(
                        step,
                        inner,
                        readers,
                        _LONGEST_OVER_VARIABLES if is_named else _LONGEST,
                    )


def _variable(step: Step) -> str | None:
    return next((value.name for value in step.node.outputs), None)


def _readers(steps: list[Merged]) -> dict[Value, dict[str, Step]]:
    readers: dict[Value, dict[str, Step]] = defaultdict(dict)
    for step in steps_in(steps):
        for key, read in step.reads.items():
            for value in read.values.values():
                readers[value][key] = step
    return readers


def _repeat_sizes(steps: list[Merged]) -> None:
    """Write a size where it is read, unless it has a variable and is read often."""
    counts = _readers(steps)
    makers = {
        node.outputs[0]: (step, node)
        for step in steps_in(steps)
        for node in step.runs.values()
        if node.outputs
    }
    for step in steps_in(steps):
        for key, read in list(step.reads.items()):
            sources = [makers.get(value) for value in read.values.values()]
            maker = sources[0] and sources[0][0]
            if not maker or any(not each or each[0] is not maker for each in sources):
                continue
            is_rare = (
                not _variable(maker) or len(counts[maker.node.outputs[0]]) < _OFTEN
            )
            if (
                maker.node.template.startswith(("_0.shape[", "ops.shape(_0)["))
                and is_rare
                and step.node.template
            ):
                tensors = {
                    run: each[1].operands[0]
                    for run, each in zip(read.values, sources, strict=True)
                    if each
                }
                if step.node.kind == "return":
                    continue
                tensor = step.read(tensors)
                size = substituted(
                    maker.parts["value"], dict.fromkeys(maker.reads, tensor).get
                )
                del step.reads[key]
                step.parts = {
                    k: substituted(tree, {key: size}.get)
                    for k, tree in step.parts.items()
                }


def _skip_idle(steps: list[Merged]) -> None:
    """Remove the steps that do nothing in any run, such as a linear activation."""
    for inner in lists_in(steps):
        for step in list(inner):
            if isinstance(step, Step) and all(n.is_idle for n in step.runs.values()):
                inner.remove(step)
                (source,) = step.reads.values()
                same = {
                    step.runs[run].outputs[0]: v for run, v in source.values.items()
                }
                for result, value in same.items():
                    value.name = value.name or result.name
                for reader in steps_in(steps):
                    for read in reader.reads.values():
                        read.values = {
                            r: same.get(v, v) for r, v in read.values.items()
                        }


def _drop_unread(steps: list[Merged]) -> None:
    while True:
        readers = _readers(steps)
        unread = {
            step
            for step in steps_in(steps)
            if step.node.kind in ("let", "op")
            and not any(
                value in readers
                for node in step.runs.values()
                for value in node.outputs
            )
        }
        if not unread:
            return
        for inner in lists_in(steps):
            inner[:] = [step for step in inner if step not in unread]


def _join(
    step: Step, steps: list[Merged], readers: dict[Value, dict[str, Step]], longest: int
) -> None:
    """Move an op into the one step that reads it, if that keeps the meaning."""
    node = step.node
    if node.kind not in ("let", "op") or len(node.outputs) != 1 or node.mask:
        return
    results = {run: each.outputs[0] for run, each in step.runs.items()}
    places = {
        key: reader
        for value in results.values()
        for key, reader in readers[value].items()
    }
    if len(places) != 1:
        return
    ((key, reader),) = places.items()
    if (
        reader.reads[key].values != results
        or reader not in steps
        or not _takes(reader, key, step)
    ):
        return
    between = steps_in(steps[steps.index(step) + 1 : steps.index(reader)])
    if (
        _variable(step)
        and between
        and _length(step.parts["value"], step.reads) > _LONGEST_MOVED
    ):
        return
    # An assignment changes a weight, and attention takes the mask off its input.
    barriers = (
        ("assign", "layer", "use")
        if ".mask" in ast.unparse(step.parts["value"])
        else ("assign",)
    )
    if any(each.node.kind in barriers for each in between):
        return
    parts = {
        k: substituted(tree, {key: step.parts["value"]}.get)
        for k, tree in reader.parts.items()
    }
    reads = {k: read for k, read in reader.reads.items() if k != key} | step.reads
    if sum(_length(tree, reads) for k, tree in parts.items() if k != "name") > longest:
        return
    reader.parts, reader.reads = parts, reads
    for moved, read in step.reads.items():
        for value in read.values.values():
            readers[value][moved] = reader
    steps.remove(step)


def _takes(reader: Step, key: str, step: Step) -> bool:
    if reader.node.kind == "return" or reader.node.mask == "keep":
        return False
    # Only a label has a `.shape` or a `.mask`.
    for tree in reader.parts.values():
        for part in ast.walk(tree):
            if (
                isinstance(part, ast.Attribute)
                and getattr(part.value, "id", None) == key
            ):
                return False
    if reader.node.layer is None:
        return True
    # A layer of one input reads best right after the op.
    return len(reader.reads) > 1 or not step.reads


def _length(tree: ast.expr, reads: Container[str]) -> int:
    def label(name: str) -> ast.expr:
        return ast.Name("abc" if name in reads else name.partition(":")[2] or name)

    return len(ast.unparse(substituted(tree, label)))
