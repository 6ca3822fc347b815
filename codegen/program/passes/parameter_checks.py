"""Adds a check wherever some parameters that the class accepts would fail.

Without one, each style fails with whatever error Python or Keras raises first. With it,
all raise one `ValueError` that names the cause. A spec that cannot fail gets none.
"""

import ast
from collections.abc import Iterator

from codegen.expr.kinds import Kind
from codegen.program.nodes import (
    Block,
    Check,
    Expression,
    For,
    Items,
    Let,
    Program,
    Step,
    all_steps,
    variable,
)
from codegen.program.passes.bodies import callees_first, result_labels
from codegen.program.passes.conditional import keys_given
from codegen.program.passes.conditions import ALWAYS, When, parsed
from codegen.program.passes.dataflow import Nesting, nested_steps, rewrite
from codegen.program.passes.hazards import hazards
from codegen.program.passes.modes import in_either_mode
from codegen.program.passes.samples import Samples
from codegen.program.passes.unassigned import Missing, Unassigned, items_key


def add_parameter_checks(program: Program) -> None:
    cuts = [each.body for each in program.entry_points if each.is_cut]
    blocks = [*callees_first(program), *cuts]
    # Reading the outputs in a last step lets them be checked like any other read.
    for block in blocks:
        outputs = Items(
            [variable(label, block.place) for label in result_labels(block)],
            block.place,
        )
        block.steps.append(_Return(outputs))
    samples = Samples(program)
    for checks in [_BlockChecks(block, samples, block in cuts) for block in blocks]:
        checks.insert()


class _Return(Step):
    def __init__(self, outputs: Items) -> None:
        self.outputs, self.place = outputs, outputs.place

    @property
    def values(self) -> list[Items]:
        return [self.outputs]


class _BlockChecks:
    def __init__(self, block: Block, samples: Samples, is_cut: bool) -> None:
        """The steps of a cut have passed the model's checks, so only its outputs get any."""
        self._block, self._samples = block, samples
        self._conditions = samples.conditions(block)
        self._unassigned = Unassigned(block, samples)
        # For what may be missing in a way that no condition tells, a variable that does.
        self._flags: dict[str, str] = {}
        self._checks: dict[Step, list[Check]] = {}
        # By the source of its failure, where each check was last made.
        self._made: dict[str, Nesting] = {}
        for step, nesting in nested_steps(block.steps):
            found: list[Check] = []
            if isinstance(step, _Return) or not is_cut:
                found = [*self._of_missing(step), *self._of_hazards(step)]
            self._checks[step] = [c for c in found if self._is_new(c, nesting)]

    def insert(self) -> None:
        block = self._block
        first = {
            check
            for step in block.steps
            for check in self._checks[step]
            if self._reads_only_parameters(check)
        }
        for step in all_steps(block.steps):
            if isinstance(step, For):
                step.body[:0] = self._flags_set(step)
        rewrite(block.steps, lambda steps: [e for s in steps for e in self._checked(s)])
        block.steps[:0] = [self._set(flag, False) for flag in self._flags.values()]
        block.steps.pop()
        # A class checks its own parameters before it builds its blocks; so do all styles.
        block.steps.sort(key=lambda step: step not in first)

    def _reads_only_parameters(self, check: Check) -> bool:
        names = self._conditions.test(check.failure.tree).names
        return names <= {each.name for each in self._block.parameters} and all(
            self._samples.is_fixed(name, self._block) for name in names
        )

    def _checked(self, step: Step) -> list[Step]:
        flags = [] if isinstance(step, For) else self._flags_set(step)
        return [*self._checks.get(step, ()), step, *flags]

    def _flags_set(self, step: Step) -> list[Let]:
        keys = filter(self._flags.__contains__, keys_given(step))
        return [self._set(self._flags[key], True) for key in keys]

    def _set(self, flag: str, value: bool) -> Let:
        place = self._block.place
        return Let(flag, Expression(ast.Constant(value), place), place)

    def _of_missing(self, step: Step) -> Iterator[Check]:
        for missing in self._unassigned.missing(step):
            if missing.when.is_exact:
                failure = self._conditions.expression(missing.when)
                cause = f"{missing.problem} when `{ast.unparse(failure)}`"
            else:
                test = self._conditions.test(self._is_missing(missing))
                failure = self._conditions.expression(
                    ALWAYS.under((*missing.path, test))
                )
                cause = f"{missing.problem} with these parameters"
            yield _check(failure, cause, step)

    def _is_missing(self, missing: Missing) -> ast.expr:
        if missing.key == items_key(missing.name):
            return parsed(f"not {missing.name}")
        if missing.key not in self._flags:
            name = missing.name if missing.name.isidentifier() else "layer"
            stem = f"has_{name.strip('_') or 'result'}"
            self._flags[missing.key] = self._block.add_variable(stem, Kind.VALUE)
        return parsed(f"not {self._flags[missing.key]}")

    def _of_hazards(self, step: Step) -> Iterator[Check]:
        empty = {m.name for m in self._unassigned.missing(step) if m.key != m.name}
        for path, failure, problem in hazards(step, self._block, self._samples):
            if failure in (f"not ({name})" for name in empty):
                continue
            path = (*path, self._conditions.test(parsed(failure)))
            if self._samples.can_hold(path, self._block, step):
                tree = self._conditions.expression(When(frozenset({path})))
                yield _check(tree, problem, step)

    def _is_new(self, check: Check, nesting: Nesting) -> bool:
        """Whether it is not sure that the same check has passed already."""
        test = self._conditions.test(check.failure.tree)
        earlier = self._made.get(test.source)
        if earlier is not None and nesting[: len(earlier)] == earlier:
            return False
        if all(
            self._samples.is_fixed(name, self._block) or name in self._flags.values()
            for name in test.names
        ):
            self._made[test.source] = nesting
        return True


def _check(failure: ast.expr, message: str, step: Step) -> Check:
    """Return a check that runs when the layer is built, which is for both modes."""
    return Check(Expression(in_either_mode(failure), step.place), message, step.place)
