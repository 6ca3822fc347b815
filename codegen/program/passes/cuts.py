"""Fills in the entry points that are the model's own graph, up to some of its labels."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codegen.expr.kinds import Kind
from codegen.program.nodes import (
    PREVIOUS,
    Block,
    Call,
    Expression,
    For,
    If,
    Let,
    Producer,
    Program,
    Step,
    Use,
    Value,
    variable,
)
from codegen.program.passes.conditional import layer_key
from codegen.program.passes.dataflow import Analysis, nested_steps
from codegen.program.passes.reads import counter_of, reads


def cut_entry_points(program: Program) -> None:
    model = program.model
    for entry_point in (each for each in program.entry_points if each.is_cut):
        body = entry_point.body
        needed = _Needed(model, body.outputs)
        body.variables = dict(model.variables)
        body.steps = _Cut(needed, body).steps(model.steps, ())
        starts_as_input = needed[PREVIOUS] and len(model.inputs) == 1
        body.inputs = [n for n in model.inputs if needed[n] or starts_as_input]
        entry_point.inputs = [i for i in program.inputs if i.label in body.inputs]


class _Needed(Analysis[bool]):
    """Tells whether the outputs depend on each variable, be it only for a shape."""

    is_backward = True

    def __init__(self, model: Block, outputs: Sequence[str]) -> None:
        super().__init__(default=False, worst=True)
        self.steps: set[Step] = set()
        # The calls whose layers a `use` in the same loop needs, and those uses.
        self.origins: set[Step] = set()
        self.uses: set[Step] = set()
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
            self._need(_evaluated(step))
        if isinstance(step, Call) and self[layer_key(step)]:
            self[layer_key(step)] = False
            self.origins.add(step)
            self._need([])
        elif isinstance(step, Use) and step in self.steps and not step.name:
            loops = self._loops[step.origin.name]
            if any(each.step in loops for each in self.nesting):
                self[layer_key(step.origin)] = True
                self.uses.add(step)

    def _need(self, values: Sequence[Value | None]) -> None:
        self.steps.update(each.step for each in self.nesting)
        for read in reads(*values):
            self[read.name.id] = True

    def bind(self, loop: For) -> None:
        self._overwrite(loop)

    def join(self, one: bool, other: bool) -> bool:
        return one or other

    def _overwrite(self, step: Step) -> None:
        items = step.target.append if isinstance(step, Producer) else None
        if any(self[key] for key in [*step.assigns, items] if key):
            self.steps.add(step)
        for name in step.assigns:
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


class _Cut:
    """Copies the needed steps, in conditions and loops of their own.

    A `use` calls the last layer that its origin has made. Where the origin's own result
    is not needed, only the name of that layer is kept, for the `use` to look it up.
    """

    def __init__(self, needed: _Needed, body: Block) -> None:
        self._needed, self._body = needed, body
        dropped = (s for s in needed.origins - needed.steps if isinstance(s, Call))
        self._names = {
            name: body.add_variable("layer_name", Kind.VALUE)
            for name in sorted({str(call.name) for call in dropped})
        }
        self._counters: dict[For, str] = {}

    def steps(self, steps: Sequence[Step], loops: tuple[For, ...]) -> list[Step]:
        return [each for step in steps for each in self._step(step, loops)]

    def _step(self, step: Step, loops: tuple[For, ...]) -> Iterator[Step]:
        needed, place = self._needed, step.place
        name = step.origin.name if isinstance(step, Call | Use) else None
        held = self._names.get(name) if isinstance(name, str) else None
        if held and step in needed.origins:
            yield Let(held, Expression(self._flat_name(str(name), loops), place), place)
        if step not in needed.steps:
            return
        if isinstance(step, If):
            then, otherwise = (
                self.steps(s, loops) for s in (step.then, step.otherwise)
            )
            yield replace(step, then=then, otherwise=otherwise)
        elif isinstance(step, For):
            yield self._loop(step, self.steps(step.body, (*loops, step)))
        elif held and isinstance(step, Use) and step in needed.uses:
            yield replace(step, name=variable(held, place))
        else:
            yield step

    def _flat_name(self, name: str, loops: tuple[For, ...]) -> ast.expr:
        parts: list[ast.expr] = []
        for loop in loops:
            if not (counter_of(loop) or loop in self._counters):
                self._counters[loop] = self._body.add_variable("index", Kind.VALUE)
            counter = ast.Name(counter_of(loop) or self._counters[loop], ast.Load())
            parts += [
                ast.Constant("_" if parts else f"{name}_"),
                ast.FormattedValue(counter, -1),
            ]
        return ast.JoinedStr(parts) if parts else ast.Constant(name)

    def _loop(self, loop: For, body: list[Step]) -> For:
        if loop not in self._counters:
            return replace(loop, body=body)
        counter = ast.Name(self._counters[loop], ast.Store())
        if loop.variables is None:
            return replace(loop, variables=counter, body=body)
        counted = ast.Call(ast.Name("enumerate", ast.Load()), [loop.over.tree], [])
        variables = ast.Tuple([counter, loop.variables], ast.Store())
        return For(variables, Expression(counted, loop.over.place), body, loop.place)
