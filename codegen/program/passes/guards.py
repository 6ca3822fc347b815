"""Puts a step that only some branches or loops read under their condition.

A functional model drops a layer that leads nowhere, and a subclass would keep it. With
the guard, neither makes it. A step that adds a loss or updates state must not vanish
like that, so it gets a check instead.
"""

import ast

from codegen.expr.kinds import Kind
from codegen.program.nodes import (
    Block,
    Call,
    Check,
    Expression,
    For,
    If,
    Producer,
    Program,
    Step,
    Use,
    all_steps,
    all_values,
)
from codegen.program.passes.conditional import ConditionalAnalysis, layer_key
from codegen.program.passes.conditions import ALWAYS, NEVER, When, negated
from codegen.program.passes.dataflow import rewrite
from codegen.program.passes.effects import Effects
from codegen.program.passes.samples import Samples


def guard_steps(program: Program) -> None:
    samples, effects = Samples(program), Effects(program)
    demands = [
        _Demand(block, samples, effects)
        for block in [*program.blocks, program.model]
        if any(map(_chooses, all_steps(block.steps)))
    ]
    for demand in demands:
        # Dropping ops alone leaves every style the same weights.
        if any(isinstance(step, Call) or effects.of(step) for step in demand.needed):
            rewrite(demand.block.steps, demand.guarded)


def _chooses(step: Step) -> bool:
    values = (v for v in all_values(*step.values) if isinstance(v, Expression))
    nodes = (node for value in values for node in ast.walk(value.tree))
    return isinstance(step, If | For) or any(isinstance(n, ast.IfExp) for n in nodes)


class _Demand(ConditionalAnalysis):
    """Finds when each tensor, and each layer that a `use` calls, is read later on."""

    is_backward = True

    def __init__(self, block: Block, samples: Samples, effects: Effects) -> None:
        super().__init__(block, samples)
        self._effects = effects
        # The steps whose results are read only sometimes.
        self.needed: dict[Step, When] = {}
        for label in block.outputs:
            self[label] = ALWAYS
        self.run(block.steps)

    def transfer(self, step: Step) -> None:
        when = self._result_needed(step) if isinstance(step, Producer) else ALWAYS
        if not isinstance(step, For):
            self._overwrite(step)
        for name, path in self.variables_read(step):
            if self.block.variables.get(name, Kind.VALUE) is not Kind.VALUE:
                is_testable = not any(map(self.conditions.reads_tensor, path))
                tests = path if is_testable else ()
                for outer in when.paths:
                    self[name] |= ALWAYS.under(tests).under(outer)
        if isinstance(step, Use):
            self[layer_key(step.origin)] |= when

    def bind(self, loop: For) -> None:
        self._overwrite(loop)

    def _overwrite(self, step: Step) -> None:
        for name in step.assigns:
            self[name] = NEVER
        self.forget(step.assigns)

    def _result_needed(self, step: Producer) -> When:
        when = self[layer_key(step)] if isinstance(step, Call) else NEVER
        for name in filter(None, [*step.assigns, step.target.append]):
            when |= self[name]
        when = When(when.given(self.conditions.known(self.nesting)).paths)
        self.needed.pop(step, None)
        if when in (NEVER, ALWAYS):
            return ALWAYS
        self.needed[step] = when
        return ALWAYS if self._effects.of(step) else when

    def guarded(self, steps: list[Step]) -> list[Step]:
        result: list[Step] = []
        guard: tuple[When, If] | None = None
        for step in steps:
            if (when := self.needed.get(step)) is None:
                result.append(step)
                continue
            condition = Expression(self.conditions.expression(when), step.place)
            if effect := self._effects.of(step):
                result += [_effect_check(step, effect, condition), step]
            elif guard and guard == (when, result[-1]):
                guard[1].then.append(step)
            else:
                guard = when, If(condition, [step], [], step.place)
                result.append(guard[1])
        return result


def _effect_check(step: Step, effect: str, is_read: Expression) -> Check:
    assert isinstance(step, Call | Use)
    name, condition = step.origin.name, ast.unparse(is_read.tree)
    what = f"`{name}`" if isinstance(name, str) else "a layer"
    return Check(
        Expression(negated(is_read.tree), step.place),
        f"{what} {effect}, but its result is read only if `{condition}`",
        step.place,
        f"a functional model would drop it; to skip it in every style, put it under `if: {condition}`",
    )
