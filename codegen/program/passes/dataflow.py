"""The driver under every analysis: it follows steps, joins arms and repeats loops.

An analysis keeps one fact per key, usually a variable's name, and says what a single
step does to those facts. The driver saves and joins only the facts that an arm or a
loop changes, so a pass costs the number of steps times their nesting.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import ClassVar, Generic, NamedTuple, TypeVar

from codegen.program.nodes import For, If, Step, all_steps
from codegen.program.passes.reads import reads

Fact = TypeVar("Fact")

# A loop whose facts still change after this many passes gets the `worst` fact.
_MAX_PASSES = 16


class Enclosing(NamedTuple):
    """A condition or a loop around a step."""

    step: If | For
    # False in an `else` arm.
    holds: bool = True


Nesting = tuple[Enclosing, ...]


def nested_steps(
    steps: Sequence[Step], nesting: Nesting = ()
) -> Iterator[tuple[Step, Nesting]]:
    """Yield each step in written order, with the conditions and loops around it."""
    for step in steps:
        yield step, nesting
        if isinstance(step, If):
            yield from nested_steps(step.then, (*nesting, Enclosing(step)))
            yield from nested_steps(step.otherwise, (*nesting, Enclosing(step, False)))
        elif isinstance(step, For):
            yield from nested_steps(step.body, (*nesting, Enclosing(step)))


def rewrite(steps: list[Step], change: Callable[[list[Step]], list[Step]]) -> None:
    """Apply `change` to this list of steps and to each list inside it, in place."""
    for step in steps:
        if isinstance(step, If):
            rewrite(step.then, change)
            rewrite(step.otherwise, change)
        elif isinstance(step, For):
            rewrite(step.body, change)
    steps[:] = change(steps)


class Analysis(ABC, Generic[Fact]):
    """A step may be visited several times. The last visit sees the final facts."""

    is_backward: ClassVar[bool] = False

    def __init__(self, default: Fact, worst: Fact) -> None:
        """A key starts with `default`. `worst` is safe to assume of any variable."""
        self.nesting: Nesting = ()
        self._default, self._worst = default, worst
        self._facts: dict[str, Fact] = {}
        # What the current arm or loop body has overwritten.
        self._overwritten: dict[str, Fact] = {}
        # What each loop's body has left for the next round, over all visits.
        self._carried: dict[For, dict[str, Fact]] = {}
        self._widened: set[For] = set()

    @abstractmethod
    def transfer(self, step: Step) -> None:
        """Apply one step. For an `If` or a `For`, that is only what its header reads."""

    @abstractmethod
    def join(self, one: Fact, other: Fact) -> Fact:
        """Return the fact that covers both."""

    def bind(self, loop: For) -> None:
        """Apply the assignment of a loop's variables, which starts each round."""

    def join_arms(self, branch: If, then: Fact, otherwise: Fact) -> Fact:
        return self.join(then, otherwise)

    def join_rounds(self, loop: For, outside: Fact, carried: Fact) -> Fact:
        """Join what enters a loop's body from outside and from another round."""
        return self.join(outside, carried)

    def join_loop(self, loop: For, ran: Fact, skipped: Fact) -> Fact:
        """Join what a loop leaves after some rounds and after none."""
        return self.join(ran, skipped)

    def __getitem__(self, key: str) -> Fact:
        return self._facts.get(key, self._default)

    def __setitem__(self, key: str, fact: Fact) -> None:
        self._overwritten.setdefault(key, self[key])
        self._facts[key] = fact

    def run(self, steps: Sequence[Step]) -> None:
        for step in reversed(steps) if self.is_backward else steps:
            if not self.is_backward:
                self.transfer(step)
            if isinstance(step, If):
                self._branch(step)
            elif isinstance(step, For):
                self._loop(step)
            if self.is_backward:
                self.transfer(step)

    def _branch(self, branch: If) -> None:
        then, otherwise = (
            self._changes(Enclosing(branch, holds), partial(self.run, arm))
            for arm, holds in ((branch.then, True), (branch.otherwise, False))
        )
        for key in then | otherwise:
            before = self[key]
            self[key] = self.join_arms(
                branch, then.get(key, before), otherwise.get(key, before)
            )

    def _loop(self, loop: For) -> None:
        # Starting from the last visit's facts keeps nested loops from multiplying.
        carried = self._carried.setdefault(loop, {})
        for passes in count(1):
            if passes == _MAX_PASSES:
                carried |= dict.fromkeys([*carried, *_variables_in(loop)], self._worst)
                self._widened.add(loop)
            start = self._start_of_round(loop)
            changed = self._changes(Enclosing(loop), partial(self._round, loop, start))
            for key, fact in changed.items():
                carried[key] = self.join(carried.get(key, fact), fact)
            if loop in self._widened or self._start_of_round(loop) == start:
                break
        for key, fact in changed.items():
            self[key] = self.join_loop(loop, fact, self[key])

    def _start_of_round(self, loop: For) -> dict[str, Fact]:
        """Return the facts that other rounds make differ from those outside the loop."""
        bound = () if self.is_backward else loop.assigns
        return {
            key: joined
            for key, fact in self._carried[loop].items()
            if key not in bound
            and (joined := self.join_rounds(loop, self[key], fact)) != self[key]
        }

    def _round(self, loop: For, start: dict[str, Fact]) -> None:
        if not self.is_backward:
            self.bind(loop)
        for key, fact in start.items():
            self[key] = fact
        self.run(loop.body)
        if self.is_backward:
            self.bind(loop)

    def _changes(self, around: Enclosing, run: Callable[[], None]) -> dict[str, Fact]:
        """Return the facts that `run` sets, and put the earlier ones back."""
        outside = self.nesting, self._overwritten
        self.nesting, self._overwritten = (*self.nesting, around), {}
        run()
        changed = {key: self[key] for key in self._overwritten}
        self._facts |= self._overwritten
        self.nesting, self._overwritten = outside
        return changed


def _variables_in(loop: For) -> Iterator[str]:
    for step in all_steps([loop]):
        yield from step.assigns
        yield from (read.name.id for read in reads(*step.values))
