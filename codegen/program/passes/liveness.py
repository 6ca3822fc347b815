"""Finds the steps that a functional model would leave out, and unread inputs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from codegen.expr.kinds import Kind
from codegen.findings import Finding, Place, listing
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    EntryPoint,
    For,
    Let,
    Producer,
    Step,
    Use,
    all_steps,
)
from codegen.program.passes.bodies import result_labels
from codegen.program.passes.dataflow import Analysis
from codegen.program.passes.reads import reads

_DROPPED = "the functional style would drop the step, and the subclass would keep it"


def unconnected_steps(block: Block) -> list[Finding]:
    """Report the steps that read no tensor, which a functional model leaves out."""
    return [
        Finding(
            "this step reads no tensor, so the functional style would leave it out",
            step.place,
            "move it into a block, or make it part of a step that reads a tensor",
        )
        for step in all_steps(block.steps)
        if isinstance(step, Producer)
        and not block.is_layer
        and not any(_tensors_read(step, block))
    ]


def _tensors_read(step: Step, block: Block) -> Iterator[str]:
    values = step.inputs.values() if isinstance(step, Call | Use) else step.values
    for read in reads(*values):
        if read.is_data and block.variables.get(read.name.id) is not Kind.VALUE:
            yield read.name.id


def unread_results(
    block: Block, inputs: Mapping[str, Place], entry_points: Sequence[EntryPoint] = ()
) -> list[Finding]:
    """Report the steps whose results reach no output, and inputs that reach none.

    `entry_points` are given for the body of the model or of one of them.
    """
    results = result_labels(block)
    plain = _Liveness(block, results, needs_output=False)
    # Steps in a loop may read each other's results and still lead nowhere.
    unread = plain.unread or _Liveness(block, results, needs_output=True).unread[-1:]
    findings = [_unread(step, block, entry_points) for step in unread] or [
        *_unread_outputs(block, plain)
    ]
    if not findings and not block.is_layer:
        previous = block.required if len(block.required) == 1 else []
        findings += [
            _unread_input(label, place, block, entry_points)
            for label, place in inputs.items()
            if not (plain[label] or (label in previous and plain[PREVIOUS]))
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


def _unread_input(
    label: str, place: Place, block: Block, entry_points: Sequence[EntryPoint]
) -> Finding:
    message = f"nothing reads the input `{label}`"
    help = f"use it, as in `from: {label}`, or remove it"
    for each in entry_points:
        if each.body is block:  # Its inputs may be the model's, which reads them.
            message, place = f"in this entry point, {message}", each.place
            help = "list only those that it reads under its own `inputs`"
    return Finding(message, place, help, severity="warning")


def _unread(
    step: Producer, block: Block, entry_points: Sequence[EntryPoint]
) -> Finding:
    labels = [*step.target.labels, *filter(None, [step.target.append])]
    help = "label it with `as` and read it in a later step, or remove the step"
    if labels:
        help = f"read `{labels[0]}` in a later step, list it under `outputs`, or remove the step"
    for each in entry_points:
        is_output = each.is_cut and not {*labels}.isdisjoint(each.body.outputs)
        is_used = any(
            isinstance(s, Use) and s.origin is step for s in all_steps(each.body.steps)
        )
        if each.body is not block and (is_used or is_output):
            help = f"only the entry point `{each.name}` needs it, and the model itself must: list it under the model's `outputs`, or move a step without weights to the entry point's `layers`"
    return Finding("nothing reads this step's result", step.place, help, (_DROPPED,))


class _Liveness(Analysis[bool]):
    """Tells whether each tensor is read later on.

    With `needs_output`, a read counts only if its own step's result is read.
    """

    is_backward = True

    def __init__(
        self, block: Block, outputs: Iterable[str], *, needs_output: bool
    ) -> None:
        super().__init__(default=False, worst=True)
        self._block = block
        self._needs_output = needs_output
        self._read: set[Step] = set()
        # Of each call with several labels, those that are read.
        self.labels_read: dict[Call, set[str]] = {}
        for label in outputs:
            self[label] = True
        self.run(block.steps)
        self.unread = [
            step
            for step in all_steps(block.steps)
            if isinstance(step, Producer) and step not in self._read
        ]

    def transfer(self, step: Step) -> None:
        counts = True
        if isinstance(step, Producer):
            self._note_reads(step)
            counts = step in self._read or not self._needs_output
        elif isinstance(step, Let):
            counts = self[step.name]
        if not isinstance(step, For):
            self._overwrite(step)
        for name in _tensors_read(step, self._block) if counts else ():
            self[name] = True

    def bind(self, loop: For) -> None:
        self._overwrite(loop)

    def join(self, one: bool, other: bool) -> bool:
        return one or other

    def _overwrite(self, step: Step) -> None:
        for name in step.assigns:
            self[name] = False

    def _note_reads(self, step: Producer) -> None:
        labels, append = step.target.labels, step.target.append
        read = {label for label in labels if self[label]}
        is_first_read = self[PREVIOUS] or bool(append and self[append])
        if read or is_first_read:
            self._read.add(step)
        if isinstance(step, Call) and len(labels) > 1:
            read.update(labels[:1] if is_first_read else ())
            self.labels_read.setdefault(step, set()).update(read)
