"""Removes, replaces and inserts steps, and reconnects their inputs and labels."""

from collections.abc import Container
from typing import Any

from codegen.expr.names import free_names
from codegen.expr.parser import parse_expression
from codegen.findings import Finding, FindingsError
from codegen.spec.callees import call_arguments
from codegen.spec.steps import (
    CallStep,
    LayerStep,
    OpStep,
    ResultStep,
    Step,
)
from codegen.spec.text.tree import Node


class _Link(OpStep):
    """Passes a tensor on where a rule has removed a step. No `where` matches it."""


def joined(steps: list[Step]) -> list[Step]:
    """Merge each link into the step before or after it, where that is possible."""
    result: list[Step] = []
    for step in steps:
        last = result[-1] if result else None
        if isinstance(last, ResultStep) and not last.labels and not last.append:
            if isinstance(step, _Link) and step.op.value == "_":
                result[-1] = last.changed(labels=step.labels, append=step.append)
                continue
            is_free = isinstance(step, CallStep) and "_" not in step.words()
            if isinstance(last, _Link) and is_free and not _has_source(step):
                result[-1] = step.changed(source=last.op)
                continue
        result.append(step)
    return result


def replace(step: Step, steps: list[Step], labels: Container[str]) -> list[Step]:
    """Return `steps`, reading what `step` read and labelling what it labelled."""
    if not steps:
        return remove(step, labels)
    if isinstance(step, CallStep) and step.source:
        steps = _fed(steps, step.source, _main_input(step))
    elif isinstance(step, OpStep) and isinstance(steps[0], CallStep):
        match _labels_read(step, labels):
            case [tensor]:
                steps = _fed(steps, tensor, tensor)
    return _labelled(steps, step) if isinstance(step, ResultStep) else steps


def before(step: Step, steps: list[Step]) -> list[Step]:
    """Return `steps` and then `step`, with its input passed through them."""
    first = next(iter(steps), None)
    if not isinstance(step, CallStep) or not step.source or not first:
        return [*steps, step]
    tensor = _main_input(step)
    if tensor is None or (_has_source(first) and "_" not in first.words()):
        return [*steps, step]
    rest = None
    if isinstance(step.source.value, dict):
        _check_previous_is_unread(step, step.source, tensor)
        rest = step.source.holding(
            {
                key: node.holding("_") if node.value == tensor.value else node
                for key, node in step.source.value.items()
            }
        )
    return [*_fed(steps, tensor, tensor), step.changed(source=rest)]


def after(step: Step, steps: list[Step]) -> list[Step]:
    """Return `step` and then `steps`, whose result takes over its labels."""
    if not steps:
        return [step]
    last = steps[-1]
    is_side_branch = isinstance(last, ResultStep) and (last.labels or last.append)
    if not isinstance(step, ResultStep) or is_side_branch:
        return [step, *steps]
    if len(step.labels) > 1:  # Only the first result passes through the steps.
        first = step.changed(labels=step.labels[:1])
        return [step.changed(append=None), *_labelled(steps, first)]
    read = [
        label
        for label in step.labels
        if any(label.value in each.words() for each in steps)
    ]
    return [step.changed(labels=read, append=None), *_labelled(steps, step)]


def remove(step: Step, labels: Container[str]) -> list[Step]:
    """Return the steps that pass a removed step's input on. `labels` name tensors."""
    if not isinstance(step, ResultStep):
        return []
    tensor = _main_input(step) if isinstance(step, CallStep) else None
    has_several = _has_source(step) and tensor is None
    if isinstance(step, OpStep) and (read := _labels_read(step, labels)):
        tensor, has_several = read[0], len(read) > 1
    if len(step.labels) > 1 or has_several:
        message = "a step with several inputs or results cannot be removed"
        help = "`replace` it, and say which tensor to pass on: `replace: [{op: main}]`"
        raise FindingsError(Finding(message, step.place, help))
    return _labelled(_fed([], tensor, tensor) if tensor else [], step)


def _labels_read(step: OpStep, labels: Container[str]) -> list[Node[str]]:
    """Return the labels that an `op` computes from; none if it computes from `_`."""
    tree = parse_expression(step.op.value, step.op.place, any_call=True)
    names = {name.id for name in free_names(tree) if name.is_data}
    read = [step.op.holding(name) for name in names if name in labels]
    return [] if "_" in names else read


def _check_previous_is_unread(step: Step, source: Node[Any], tensor: Node[str]) -> None:
    """Refuse if another input reads `_`, which the inserted steps would change."""
    others = [node for node in source.children() if node.value != tensor.value]
    if (
        tensor.value != "_"
        and "_" in step.changed(source=source.holding(others), arguments=None).words()
    ):
        message = "steps cannot go before this one: they would change the `_` among its inputs"
        help = "`replace` it, or label that input with `as`"
        raise FindingsError(Finding(message, step.place, help))


def _has_source(step: Step) -> bool:
    return isinstance(step, CallStep) and step.source is not None


def _main_input(step: CallStep) -> Node[str] | None:
    """Return the step's main input: the only one, or the first argument of `call`."""
    source = step.source
    if source is None:
        return None
    nodes = [source] if isinstance(source.value, str) else list(source.children())
    if isinstance(source.value, dict):
        declared = call_arguments(step.layer) if isinstance(step, LayerStep) else []
        keys = [
            key for key in (*declared, "inputs", *source.value) if key in source.value
        ]
        nodes = [source.value[key] for key in keys[:1]]
    return nodes[0] if len(nodes) == 1 and isinstance(nodes[0].value, str) else None


def _fed(steps: list[Step], source: Node[Any], main: Node[str] | None) -> list[Step]:
    """Return the steps with the first called on `source`, or else with `_` set to it."""
    first = steps[0] if steps else None
    if isinstance(first, CallStep) and not first.source:
        taken = _taken_by(first, source, main)
        # Arguments that read `_.shape` mean the shape of that one tensor.
        if taken is not main or "_" not in first.words():
            return [first.changed(source=taken), *steps[1:]]
    if isinstance(first, CallStep | OpStep) and "_" not in first.words():
        return steps
    texts = (str(node.value).removeprefix("=") for node in source.scalars())
    tensors = main or source.holding(f"[{', '.join(texts)}]")
    return steps if tensors.value == "_" else [link(tensors), *steps]


def _taken_by(step: CallStep, source: Node[Any], main: Node[str] | None) -> Node[Any]:
    """Return `source`, or only its main input if the new layer's `call` has other names."""
    declared = call_arguments(step.layer) if isinstance(step, LayerStep) else []
    is_foreign = (
        isinstance(source.value, dict) and declared and declared[0] not in source.value
    )
    return main if main and is_foreign else source


def _labelled(steps: list[Step], original: ResultStep) -> list[Step]:
    """Return the steps with their result going where the original's went."""
    if not original.labels and not original.append:
        return steps
    last = steps[-1] if steps else None
    target = {"labels": original.labels, "append": original.append}
    if isinstance(last, ResultStep) and not last.labels and not last.append:
        return [*steps[:-1], last.changed(**target)]
    if isinstance(last, ResultStep) and len(original.labels) > 1 and last.labels:
        return steps  # The last step labels the results itself.
    return [*steps, link(Node("_", original.place)).changed(**target)]


def link(expression: Node[str]) -> OpStep:
    return _Link.model_construct(place=expression.place, op=expression)
