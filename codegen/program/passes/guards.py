"""Puts a step that only some branches or loops read under their condition.

A functional model drops a layer that leads nowhere, and a subclass would keep it. With
the guard, neither makes it. A step that adds a loss or updates state must not vanish
like that, so it gets a check instead.
"""

import ast
from collections.abc import Callable, Iterable
from functools import cache, reduce
from itertools import compress
from operator import or_

from codegen.expr.kinds import Kind
from codegen.program.nodes import (
    PREVIOUS,
    TRAINING,
    Block,
    Call,
    Check,
    Expression,
    For,
    If,
    Let,
    Producer,
    Program,
    Step,
    Use,
    Value,
    all_steps,
    all_values,
)
from codegen.program.passes.bodies import blocks_of_model, callees_first, result_labels
from codegen.program.passes.conditional import ConditionalAnalysis, layer_key
from codegen.program.passes.conditions import ALWAYS, NEVER, Test, When, negated, parsed
from codegen.program.passes.dataflow import rewrite
from codegen.program.passes.effects import Effects
from codegen.program.passes.samples import Samples
from codegen.program.passes.sure_reads import SureReads


def guard_steps(program: Program) -> None:
    samples, effects = Samples(program), Effects(program)

    @cache
    def demand_of(block: Block, results: tuple[str, ...] | None) -> _Demand:
        return _Demand(block, results, samples, effects, demand_of)

    demands = {block: demand_of(block, None) for block in callees_first(program)}
    with_weights = {block for block in blocks_of_model(program) if not block.is_layer}
    for block, demand in demands.items():
        # Dropping ops alone leaves every style the same weights.
        if any(isinstance(step, Call) or effects.of(step) for step in demand.needed):
            rewrite(block.steps, demand.guarded)
        program.may_leave_layers_unread |= bool(demand.unsure) and block in with_weights


class _Demand(ConditionalAnalysis):
    """Finds when each tensor, and each layer that a `use` calls, is read later on."""

    is_backward = True

    def __init__(
        self,
        block: Block,
        results: tuple[str, ...] | None,
        samples: Samples,
        effects: Effects,
        demand_of: Callable[[Block, tuple[str, ...] | None], "_Demand"],
    ) -> None:
        """`results` are the outputs that a caller reads, if it does not read all."""
        super().__init__(block, samples)
        self._effects, self._demand_of = effects, demand_of
        self._is_partial = results is not None
        # For each call of a block that is no custom layer, the demand within it.
        self._inner: dict[Step, _Demand] = {}
        # The steps whose results are read only sometimes.
        self.needed: dict[Step, When] = {}
        # Those whose results may go unread even under their guards.
        self.unsure: set[Step] = set()
        self._reads_items: dict[For, bool] = {}
        for label in result_labels(block) if results is None else results:
            self[label] = ALWAYS
        self.run(block.steps)

    def always_reads(self, label: str) -> bool:
        """Whether an input that is given reaches its outputs, whatever the parameters."""
        is_first = label == self.block.inputs[0]
        when = self[label] | (self[PREVIOUS] if is_first else NEVER)
        if label in self.block.optional:
            when = when.given((self.conditions.test(parsed(f"{label} is not None")),))
        return self.block.is_layer or when == ALWAYS

    def transfer(self, step: Step) -> None:
        when = self._result_needed(step) if isinstance(step, Producer) else ALWAYS
        if isinstance(step, Let) and self[step.name] != ALWAYS:
            when = ALWAYS.inexact()
        if not isinstance(step, For):
            self._overwrite(step)
        surely_read = self._surely_read(step)
        for node, path in self.reads_of(step):
            if self.block.variables.get(node.id, Kind.VALUE) is not Kind.VALUE:
                is_testable = not any(map(self.conditions.reads_tensor, path))
                is_exact = when.is_exact and is_testable and node in surely_read
                read = When(ALWAYS.paths, is_exact).under(path if is_testable else ())
                for outer in when.paths:
                    self[node.id] |= read.under(outer)
        if isinstance(step, Use):
            # A computed name may pick the layers of only some rounds.
            self[layer_key(step.origin)] |= when.inexact() if step.name else when

    def bind(self, loop: For) -> None:
        last = _is_last_round(len(self.nesting) - 1)
        for key in self.keys_testing(last.names):
            self[key] = self[key].ignoring(last)
        kinds = self.block.variables
        tensors = (name for name in loop.assigns if kinds[name] is not Kind.VALUE)
        self._reads_items[loop] = all(self[name] == ALWAYS for name in tensors)
        self._overwrite(loop)

    def join_rounds(self, loop: For, outside: When, carried: When) -> When:
        return self.choice(_is_last_round(len(self.nesting)), outside, carried)

    def _overwrite(self, step: Step) -> None:
        for name in step.assigns:
            self[name] = NEVER
        self.forget(step.assigns)

    def _result_needed(self, step: Producer) -> When:
        known = self.conditions.known(self.nesting)
        first, *others = [self[name] for name in step.target.labels] or [NEVER]
        first |= self[PREVIOUS]
        first |= self[step.target.append] if step.target.append else NEVER
        results = [each.given(known) for each in (first, *others)]
        when = self[layer_key(step)].given(known) if isinstance(step, Call) else NEVER
        when = reduce(or_, results, when)
        for depth in range(len(self.nesting)):
            when = when.ignoring(_is_last_round(depth))
        if self.block.is_layer:  # It keeps its layers for the calls that do read them.
            when = when.without([TRAINING, *self.block.optional])
        self.needed.pop(step, None)
        self.unsure.discard(step)
        loses_layers = self._loses_layers(step, [each == when for each in results])
        if not when.is_exact or when == NEVER or loses_layers:
            self.unsure.add(step)
        if when == NEVER and self._is_partial:
            return NEVER
        when = When(when.paths)
        if when in (NEVER, ALWAYS):
            return ALWAYS
        self.needed[step] = when
        return ALWAYS if self._effects.of(step) else when

    def _loses_layers(self, step: Producer, are_read: list[bool]) -> bool:
        """Whether a block has layers for only those of its results that may go unread."""
        block = step.origin.layer.maker if isinstance(step, Call | Use) else None
        if not isinstance(block, Block) or block.is_layer:
            return False
        whole = self._inner[step] = self._demand_of(block, None)
        if all(are_read) or len(are_read) == 1:
            return False
        part = self._inner[step] = self._demand_of(
            block, tuple(compress(block.outputs, are_read))
        )
        return any(
            each in part.unsure or part.needed.get(each) != whole.needed.get(each)
            for each in all_steps(block.steps)
            if isinstance(each, Call | Use)
        )

    def _surely_read(self, step: Step) -> set[ast.Name]:
        """Return the reads whose tensors all reach what the step gives."""
        values: Iterable[Value | None] = step.values
        if isinstance(step, If | Check) or (
            isinstance(step, For) and not self._reads_items[step]
        ):
            return set()
        if (inner := self._inner.get(step)) and isinstance(step, Call | Use):
            labels = filter(inner.always_reads, step.inputs)
            values = [step.inputs[label] for label in labels]

        def may_hold(condition: ast.expr) -> bool:
            test = self.conditions.test(condition)
            return self.samples.can_hold((test,), self.block, step) is not False

        trees = (one.tree for one in all_values(*values) if isinstance(one, Expression))
        return SureReads(self.block.variables, may_hold).of(*trees)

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


def _is_last_round(depth: int) -> Test:
    """Return a test for the loop at this depth of nesting. It never reaches a guard."""
    name = f"<last round {depth}>"
    return Test(name, f"not {name}", frozenset({name}))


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
