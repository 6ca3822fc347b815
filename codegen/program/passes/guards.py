"""Puts a step that only some branches or loops read under their condition.

A functional model drops a layer that leads nowhere, and a subclass would keep it. With
the guard, neither makes it. A step that adds a loss or updates state must not vanish
like that, so it gets a check instead.
"""

import ast
from collections.abc import Mapping
from functools import reduce
from itertools import filterfalse
from operator import or_

from codegen.expr.kinds import Kind, kind_of
from codegen.expr.names import names_in
from codegen.program.nodes import (
    PREVIOUS,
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
)
from codegen.program.passes.conditional import ConditionalAnalysis, layer_key
from codegen.program.passes.conditions import ALWAYS, NEVER, Test, When, negated, parsed
from codegen.program.passes.dataflow import rewrite
from codegen.program.passes.effects import Effects
from codegen.program.passes.reads import reads
from codegen.program.passes.samples import Samples


def guard_steps(program: Program) -> None:
    samples, effects = Samples(program), Effects(program)
    demands: dict[Block, _Demand] = {}
    for block in [*program.blocks, program.model]:
        demands[block] = _Demand(block, samples, effects, demands)
    for block, demand in demands.items():
        # Dropping ops alone leaves every style the same weights.
        if any(isinstance(step, Call) or effects.of(step) for step in demand.needed):
            rewrite(block.steps, demand.guarded)
        program.may_leave_layers_unread |= bool(demand.unsure) and not block.is_layer


class _Demand(ConditionalAnalysis):
    """Finds when each tensor, and each layer that a `use` calls, is read later on."""

    is_backward = True

    def __init__(
        self,
        block: Block,
        samples: Samples,
        effects: Effects,
        known: Mapping[Block, "_Demand"],
    ) -> None:
        """`known` has the demands of the blocks that it calls."""
        super().__init__(block, samples)
        self._effects, self._known = effects, known
        # The steps whose results are read only sometimes.
        self.needed: dict[Step, When] = {}
        # Those whose results may go unread even under their guards.
        self.unsure: set[Step] = set()
        self._reads_items: dict[For, bool] = {}
        for label in block.outputs:
            self[label] = ALWAYS
        self.run(block.steps)

    def always_reads(self, label: str) -> bool:
        """Whether an input of the block reaches its outputs, whatever the parameters."""
        is_first = label == self.block.inputs[0]
        when = self[label] | (self[PREVIOUS] if is_first else NEVER)
        return self.block.is_layer or when == ALWAYS

    def transfer(self, step: Step) -> None:
        when = self._result_needed(step) if isinstance(step, Producer) else ALWAYS
        if isinstance(step, Let) and self[step.name] != ALWAYS:
            when = ALWAYS.inexact()
        if not isinstance(step, For):
            self._overwrite(step)
        partly_read = self._partly_read(step)
        for name, path in self.variables_read(step):
            if self.block.variables.get(name, Kind.VALUE) is not Kind.VALUE:
                is_testable = not any(map(self.conditions.reads_tensor, path))
                is_exact = when.is_exact and is_testable and name not in partly_read
                read = When(ALWAYS.paths, is_exact).under(path if is_testable else ())
                for outer in when.paths:
                    self[name] |= read.under(outer)
        if isinstance(step, Use):
            self[layer_key(step.origin)] |= when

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
        self.needed.pop(step, None)
        self.unsure.discard(step)
        # The layers behind one result of a block go unread if that result does.
        has_parts = others and self._inner(step) is not None
        if not when.is_exact or when == NEVER or (has_parts and {*results} != {when}):
            self.unsure.add(step)
        when = When(when.paths)
        if when in (NEVER, ALWAYS):
            return ALWAYS
        self.needed[step] = when
        return ALWAYS if self._effects.of(step) else when

    def _inner(self, step: Step) -> "_Demand | None":
        maker = step.origin.layer.maker if isinstance(step, Call | Use) else None
        if isinstance(maker, Block) and not maker.is_layer:
            return self._known[maker]
        return None

    def _partly_read(self, step: Step) -> set[str]:
        """Return the variables of which the step may leave some tensor unread."""
        found = [*reads(*step.values)]
        names = {read.name.id for read in found}
        names -= {read.name.id for read in found if read.is_data}
        if isinstance(step, For) and not self._reads_items[step]:
            names.update(read.name.id for read in found)
        if (inner := self._inner(step)) and isinstance(step, Call | Use):
            for label in filterfalse(inner.always_reads, inner.block.inputs):
                names.update(read.name.id for read in reads(step.inputs[label]))
        for part, _ in self.conditions.parts(*step.values):
            if self._may_skip_items(part, step):
                names.update(names_in(part))
        return names

    def _may_skip_items(self, part: ast.expr, step: Step) -> bool:
        kinds = self.block.variables
        match part:
            case ast.Subscript(ast.Name(name)):
                return kinds.get(name) is Kind.TENSORS
            case ast.ListComp() | ast.GeneratorExp():
                choices = ast.Subscript | ast.IfExp
                return any(clause.ifs for clause in part.generators) or any(
                    isinstance(node, choices) for node in ast.walk(part)
                )
            case ast.Call(ast.Name("zip"), lists) if (
                kind_of(part, kinds) is Kind.TENSORS
            ):
                lengths = (f"len(list({ast.unparse(each)}))" for each in lists)
                differ = self.conditions.test(parsed(f"not {' == '.join(lengths)}"))
                return self.samples.can_hold((differ,), self.block, step) is not False
        return False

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
