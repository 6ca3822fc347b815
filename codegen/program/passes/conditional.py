"""The base of the analyses whose facts are conditions."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator

from codegen.program.nodes import Block, Call, Expression, For, If, Step
from codegen.program.passes.conditions import ALWAYS, NEVER, Path, Test, When
from codegen.program.passes.dataflow import Analysis
from codegen.program.passes.reads import reads
from codegen.program.passes.samples import Samples


class ConditionalAnalysis(Analysis[When]):
    """Puts the facts of an arm under its test, and those of a loop under "has rounds"."""

    def __init__(self, block: Block, samples: Samples) -> None:
        super().__init__(default=NEVER, worst=ALWAYS.inexact())
        self.block, self.samples = block, samples
        self.conditions = samples.conditions(block)
        # By variable, the keys whose facts have tested it.
        self._tested_by: dict[str, dict[str, None]] = defaultdict(dict)

    def __setitem__(self, key: str, fact: When) -> None:
        for name in (n for path in fact.paths for test in path for n in test.names):
            self._tested_by[name][key] = None
        super().__setitem__(key, fact)

    def keys_testing(self, names: Collection[str]) -> list[str]:
        keys = [key for name in names for key in self._tested_by[name]]
        # The caller drops these tests. Inside an arm or a loop, they may come back.
        for name in () if self.nesting else names:
            self._tested_by[name].clear()
        return keys

    def forget(self, names: Collection[str]) -> None:
        """Drop the tests of variables that are assigned here."""
        for key in self.keys_testing(names):
            if (fact := self[key].without(names)) != self[key]:
                self[key] = fact

    def variables_read(self, step: Step) -> Iterator[tuple[str, Path]]:
        """Yield the variables that a step reads, each with when it does."""
        return ((node.id, path) for node, path in self.reads_of(step))

    def reads_of(self, step: Step) -> Iterator[tuple[ast.Name, Path]]:
        for part, path in self.conditions.parts(*step.values):
            if isinstance(part, ast.Name | ast.ListComp | ast.GeneratorExp):
                for read in reads(Expression(part, step.place)):
                    yield read.name, path

    def join(self, one: When, other: When) -> When:
        return one | other

    def join_arms(self, branch: If, then: When, otherwise: When) -> When:
        return self.choice(self._test_after(branch), then, otherwise)

    def join_loop(self, loop: For, ran: When, skipped: When) -> When:
        if ran == skipped or self.has_rounds(loop):
            return ran
        return self.choice(self._test_after(loop), ran, skipped)

    def has_rounds(self, loop: For) -> bool:
        """Whether the loop runs at least once, whatever the parameters."""
        if (test := self.conditions.test_of(loop)) is None:
            return False
        return self.samples.can_hold((test.negated(),), self.block, loop) is False

    @staticmethod
    def choice(test: Test | None, one: When, other: When) -> When:
        """Return `one if test else other`. Without a test, it may be either."""
        if one == other:
            return one
        if test is None:
            return (one | other).inexact()
        return one.under((test,)) | other.under((test.negated(),))

    def _test_after(self, step: If | For) -> Test | None:
        """Return a step's test, if it still means the same where the facts go next."""
        test = self.conditions.test_of(step)
        if test is None or self.is_backward:
            return test
        return (
            test if test.names.isdisjoint(self.conditions.assigned_in(step)) else None
        )


def layer_key(step: Call) -> str:
    """Return the key of the layer that a step makes, which is no variable's name."""
    return f"<layer {step.name if isinstance(step.name, str) else step.place}>"


def keys_given(step: Step) -> list[str]:
    """Return the keys of the variables that a step assigns, and of the layer it makes."""
    return [*step.assigns, *([layer_key(step)] if isinstance(step, Call) else [])]
