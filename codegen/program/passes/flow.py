"""Finds names read before they are assigned, and results that nothing reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from codegen.expr.kinds import Kind
from codegen.findings import Finding, Place
from codegen.program.name_checks import listing
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    For,
    If,
    Let,
    Loss,
    Op,
    Step,
    Use,
    Value,
    all_steps,
)
from codegen.program.passes.reads import appended_lists, assigned, reads, step_values

Producer = Call | Use | Op

_DROPPED = "the functional style would drop the step, and the subclass would keep it"


def early_reads(block: Block) -> list[Finding]:
    """Report each name that is read where no path has assigned it."""
    known = {parameter.name for parameter in block.parameters}
    known.update(block.inputs, appended_lists(block.steps))
    findings: list[Finding] = []

    def check(values: Iterable[Value | None]) -> None:
        for read in reads(*values):
            name = read.name.id
            if name in block.variables and name not in known:
                known.add(name)
                findings.append(_early_read(name, read.expression.place, block))

    def follow(steps: Sequence[Step]) -> set[str]:
        """Check the steps; return the names that they assign for the first time."""
        new: set[str] = set()
        for step in steps:
            check(step_values(step))
            names = set(assigned(step))
            if isinstance(step, If):
                names = follow(step.then)
                known.difference_update(names)
                known.update(follow_up := follow(step.otherwise))
                new |= follow_up
            new |= names - known
            known.update(names)
            if isinstance(step, For):
                # Behind a condition, a round may read what an earlier round assigned.
                if any(isinstance(inner, If | For) for inner in step.body):
                    later = {n for s in all_steps(step.body) for n in assigned(s)}
                    new |= later - known - {PREVIOUS}
                    known.update(later - {PREVIOUS})
                new |= follow(step.body)
        return new

    if len(block.inputs) <= 1:
        known.add(PREVIOUS)
    for weight in block.weights:
        check(weight.arguments.values())
        known.add(weight.label)
    follow(block.steps)
    return findings


def _early_read(name: str, place: Place, block: Block) -> Finding:
    if name == PREVIOUS:
        return Finding(
            "there are several inputs, so the first step must say what it is called on",
            place,
            f"add `from:` with any of {', '.join(f'`{n}`' for n in block.inputs)}",
        )
    first = next((s for s in all_steps(block.steps) if name in assigned(s)), None)
    where = f"it is first assigned on line {first.place.line}" if first else None
    return Finding(f"`{name}` is read before it is assigned", place, where)


def unconnected_steps(block: Block) -> list[Finding]:
    """Report the steps that read no tensor, which a functional model leaves out."""
    return [
        Finding(
            "this step reads no tensor, so the functional style would leave it out",
            step.place,
            "move it into a custom layer (a block that has `weights` or uses `ops.shape`), or make it part of a step that reads a tensor",
        )
        for step in all_steps(block.steps)
        if isinstance(step, Producer)
        and not block.is_layer
        and not any(_tensors_read(step, block))
    ]


def _tensors_read(step: Step, block: Block) -> Iterator[str]:
    values = step.inputs.values() if isinstance(step, Call) else step_values(step)
    for read in reads(*values):
        if read.is_data and block.variables.get(read.name.id) is not Kind.VALUE:
            yield read.name.id


def unread_results(block: Block, inputs: Mapping[str, Place]) -> list[Finding]:
    """Report the steps whose results reach no output, and inputs that reach none."""
    plain = _Liveness(block, block.outputs, needs_output=False)
    # Steps in a loop may read each other's results and still lead nowhere.
    unread = (
        plain.unread or _Liveness(block, block.outputs, needs_output=True).unread[-1:]
    )
    findings = [_unread(step) for step in unread] or [*_unread_outputs(block, plain)]
    if not findings and not block.is_layer:
        is_previous_read = len(block.inputs) == 1 and PREVIOUS in plain.at_start
        findings += [
            Finding(
                f"nothing reads the input `{label}`",
                place,
                f"use it, as in `from: {label}`, or remove it",
                severity="warning",
            )
            for label, place in inputs.items()
            if label not in plain.at_start and not is_previous_read
        ]
    return findings


def _unread_outputs(block: Block, liveness: "_Liveness") -> Iterator[Finding]:
    """Report the calls that ignore an output for which their block runs layers."""
    shared = {step.origin for step in all_steps(block.steps) if isinstance(step, Use)}
    for step, labels in liveness.labels_read.items():
        inner = step.layer.maker
        # A block that is shared, frozen or a custom layer keeps its layers in every style.
        if (
            not isinstance(inner, Block)
            or inner.is_layer
            or step.trainable
            or step in shared
        ):
            continue
        pairs = dict(zip(step.target.labels, inner.outputs, strict=False))
        if len(pairs) < len(step.target.labels) or labels == pairs.keys():
            continue
        idle = _Liveness(
            inner, [pairs[label] for label in labels], needs_output=True
        ).unread
        if layer := next((each for each in idle if isinstance(each, Call)), None):
            yield Finding(
                f"nothing reads {listing(label for label in pairs if label not in labels)}, for which {inner.name} runs the step on line {layer.place.line}",
                step.place,
                "read it in a later step, or take it out of the block",
                (_DROPPED,),
            )


def _unread(step: Producer) -> Finding:
    labels = [*step.target.labels, *filter(None, [step.target.append])]
    return Finding(
        "nothing reads this step's result",
        step.place,
        (
            f"read `{labels[0]}` in a later step, list it under `outputs`, or remove the step"
            if labels
            else "label it with `as` and read it in a later step, or remove the step"
        ),
        (_DROPPED,),
    )


class _Liveness:
    """Follows the steps backwards with the set of tensors that are yet to be read."""

    def __init__(
        self, block: Block, outputs: Iterable[str], *, needs_output: bool
    ) -> None:
        self._block = block
        self._needs_output = needs_output
        self._read: set[Step] = set()
        self._at_loop_start: dict[For, set[str]] = {}
        # Of each call with several labels, those that are read.
        self.labels_read: dict[Call, set[str]] = {}
        self.at_start = self._before(block.steps, set(outputs))
        self.unread = [
            step
            for step in all_steps(block.steps)
            if isinstance(step, Producer) and step not in self._read
        ]

    def _before(self, steps: Sequence[Step], live: set[str]) -> set[str]:
        for step in reversed(steps):
            if isinstance(step, If):
                live = self._before(step.then, set(live)) | self._before(
                    step.otherwise, live
                )
            elif isinstance(step, For):
                live = self._before_loop(step, live)
            elif isinstance(step, Let):
                if step.name in live:
                    live.remove(step.name)
                    live.update(_tensors_read(step, self._block))
            elif isinstance(step, Loss):
                live.update(_tensors_read(step, self._block))
            else:
                names = assigned(step)
                if step.target.append in live or not live.isdisjoint(names):
                    self._read.add(step)
                if isinstance(step, Call) and len(labels := step.target.labels) > 1:
                    read = self.labels_read.setdefault(step, set())
                    read.update(live.intersection(labels))
                    if PREVIOUS in live or step.target.append in live:
                        read.add(labels[0])
                live.difference_update(names)
                if step in self._read or not self._needs_output:
                    live.update(_tensors_read(step, self._block))
        return live

    def _before_loop(self, loop: For, live: set[str]) -> set[str]:
        start = self._at_loop_start.setdefault(loop, set())
        start |= live
        while True:
            inside = self._before(loop.body, set(start)).difference(assigned(loop))
            if inside <= start:
                return start.union(_tensors_read(loop, self._block))
            start |= inside
