"""Finds the names that are read where no path has assigned them."""

from collections.abc import Iterable

from codegen.findings import Finding, Place
from codegen.program.nodes import PREVIOUS, Block, For, If, Step, Value, all_steps
from codegen.program.passes.bodies import given_names
from codegen.program.passes.dataflow import Analysis
from codegen.program.passes.reads import appended_lists, reads


def early_reads(block: Block) -> list[Finding]:
    analysis = _MayBeAssigned(block)
    analysis.run(block.steps)
    return [_early_read(name, at, block) for name, at in analysis.early.items()]


class _MayBeAssigned(Analysis[bool]):
    def __init__(self, block: Block) -> None:
        super().__init__(default=False, worst=True)
        self._block = block
        # The first early read of each name.
        self.early: dict[str, Place] = {}
        self._assign([*given_names(block), *appended_lists(block.steps)])
        for weight in block.weights:
            self._check(weight.arguments.values())
            self[weight.label] = True

    def transfer(self, step: Step) -> None:
        self._check(step.values)
        if not isinstance(step, For):
            self._assign(step.assigns)

    def bind(self, loop: For) -> None:
        self._assign(loop.assigns)
        # Behind a condition, a round may read what an earlier round assigned.
        if any(isinstance(step, If | For) for step in loop.body):
            later = (name for step in all_steps(loop.body) for name in step.assigns)
            self._assign(name for name in later if name != PREVIOUS)

    def join(self, one: bool, other: bool) -> bool:
        return one or other

    def _assign(self, names: Iterable[str]) -> None:
        for name in names:
            self[name] = True

    def _check(self, values: Iterable[Value | None]) -> None:
        for read in reads(*values):
            if (name := read.name.id) in self._block.variables and not self[name]:
                self.early.setdefault(name, read.expression.place)


def _early_read(name: str, place: Place, block: Block) -> Finding:
    if name == PREVIOUS:
        return Finding(
            "there are several inputs, so the first step must say what it is called on",
            place,
            f"add `from:` with any of {', '.join(f'`{n}`' for n in block.required)}",
        )
    first = next((s for s in all_steps(block.steps) if name in s.assigns), None)
    where = f"it is first assigned on line {first.place.line}" if first else None
    return Finding(f"`{name}` is read before it is assigned", place, where)
