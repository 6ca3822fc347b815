"""Fills in the entry points that are the model's own graph, up to some of its labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    If,
    Producer,
    Program,
    Step,
    Use,
    Value,
)
from codegen.program.passes.conditional import keys_given, layer_key
from codegen.program.passes.dataflow import Analysis, nested_steps
from codegen.program.passes.reads import reads


def cut_entry_points(program: Program) -> None:
    model = program.model
    for entry_point in (each for each in program.entry_points if each.is_cut):
        body = entry_point.body
        needed = _Needed(model, body.outputs)
        body.steps = list(_only(needed.steps, model.steps))
        body.variables = dict(model.variables)
        starts_as_input = needed[PREVIOUS] and len(model.inputs) == 1
        body.inputs = [n for n in model.inputs if needed[n] or starts_as_input]
        entry_point.inputs = [i for i in program.inputs if i.label in body.inputs]


class _Needed(Analysis[bool]):
    """Tells whether the outputs depend on each variable, be it only for a shape."""

    is_backward = True

    def __init__(self, model: Block, outputs: Sequence[str]) -> None:
        super().__init__(default=False, worst=True)
        self.steps: set[Step] = set()
        # By step name, the outermost loops that make the layer anew in each round.
        self._loops: dict[str | Expression, list[Step]] = defaultdict(list)
        for step, nesting in nested_steps(model.steps):
            if isinstance(step, Call):
                loops = [each.step for each in nesting if isinstance(each.step, For)]
                self._loops[step.name] += loops[:1]
        for label in outputs:
            self[label] = True
        self.run(model.steps)

    def transfer(self, step: Step) -> None:
        if not isinstance(step, For):
            self._overwrite(step)
        if step in self.steps:
            self.steps.update(each.step for each in self.nesting)
            for read in reads(*_evaluated(step)):
                self[read.name.id] = True
            if isinstance(step, Use) and not step.name:
                loops = self._loops[step.origin.name]
                # Without its origin, it would not know which round's layer is the last.
                if any(each.step in loops for each in self.nesting):
                    self[layer_key(step.origin)] = True

    def bind(self, loop: For) -> None:
        self._overwrite(loop)

    def join(self, one: bool, other: bool) -> bool:
        return one or other

    def _overwrite(self, step: Step) -> None:
        items = step.target.append if isinstance(step, Producer) else None
        if any(self[key] for key in [*keys_given(step), items] if key):
            self.steps.add(step)
        for name in keys_given(step):
            self[name] = False


def _evaluated(step: Step) -> Sequence[Value | None]:
    """Return a step's values, without those that only construct its layer."""
    if not isinstance(step, Call):
        return step.values
    name = None if isinstance(step.name, str) else step.name
    block = step.layer.maker
    is_function = isinstance(block, Block) and not block.is_layer
    options = [step.layer, step.dtype] if is_function else []
    return [name, *options, *step.inputs.values()]


def _only(kept: set[Step], steps: Sequence[Step]) -> Iterator[Step]:
    """Yield the kept steps, in conditions and loops of their own."""
    for step in filter(kept.__contains__, steps):
        if isinstance(step, If):
            then, otherwise = _only(kept, step.then), _only(kept, step.otherwise)
            yield replace(step, then=[*then], otherwise=[*otherwise])
        elif isinstance(step, For):
            yield replace(step, body=[*_only(kept, step.body)])
        else:
            yield step
