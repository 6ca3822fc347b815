"""Puts a step that only some branches read under the condition of those branches.

A functional model drops a layer that leads nowhere, and a subclass would keep it. With
the guard, neither makes it.
"""

import ast
from dataclasses import replace
from typing import NamedTuple

from codegen.expr.kinds import Kind
from codegen.program.nodes import (
    Block,
    Call,
    Expression,
    For,
    If,
    Let,
    Op,
    Step,
    Use,
    all_steps,
)
from codegen.program.passes.reads import assigned, reads, step_values

# More alternatives than this would make no readable guard.
_MOST_ALTERNATIVES = 4


class _Test(NamedTuple):
    source: str
    holds: bool
    names: frozenset[str]


# When something is read: on any of these paths, each a run of tests from the outside in.
_When = frozenset[tuple[_Test, ...]]
_ALWAYS: _When = frozenset({()})
# By variable, or by the name of a layer that `use` calls.
_Demand = dict[str | tuple[object], _When]


def guard_steps(block: Block) -> None:
    if any(isinstance(step, If) for step in all_steps(block.steps)):
        block.steps = _Guards(block).guarded()


class _Guards:
    def __init__(self, block: Block) -> None:
        self._block = block
        self._carried: dict[For, _Demand] = {}
        self._needed: dict[Step, _When] = {}
        self._settled = False

    def guarded(self) -> list[Step]:
        while not self._settled:
            self._settled, self._needed = True, {}
            self._demand(
                self._block.steps, dict.fromkeys(self._block.outputs, _ALWAYS), ()
            )
        if any(isinstance(step, Call) for step in self._needed):
            return self._rewritten(self._block.steps)
        return self._block.steps

    def _demand(
        self, steps: list[Step], demand: _Demand, known: tuple[_Test, ...]
    ) -> None:
        """Turn what is read after the steps into what is read before them."""
        for step in reversed(steps):
            when = _ALWAYS
            if isinstance(step, Call | Use | Op):
                when = self._result_needed(step, demand, known)
            elif isinstance(step, If):
                self._branch(step, demand, known)
            elif isinstance(step, For):
                self._loop(step, demand, known)
            if isinstance(step, Let):
                _forget(demand, {step.name})
            for read in reads(*step_values(step)):
                if self._is_tensor(read.name.id):
                    _add(demand, {read.name.id: when})
            if isinstance(step, Use):
                _add(demand, {(step.origin.name,): when})

    def _result_needed(
        self, step: Call | Use | Op, demand: _Demand, known: tuple[_Test, ...]
    ) -> _When:
        keys: list[str | tuple[object]] = [*assigned(step)]
        keys += [step.target.append] if step.target.append else []
        keys += [(step.name,)] if isinstance(step, Call) else []
        paths = {path for key in keys for path in demand.get(key, ())}
        for name in assigned(step):
            demand.pop(name, None)
        contradictions = {test._replace(holds=not test.holds) for test in known}
        when = _simplified(
            {
                tuple(test for test in path if test not in known)
                for path in paths
                if contradictions.isdisjoint(path)
            }
        )
        if when and when != _ALWAYS:
            self._needed[step] = when
        return when or _ALWAYS

    def _branch(self, step: If, demand: _Demand, known: tuple[_Test, ...]) -> None:
        names = frozenset(read.name.id for read in reads(step.condition))
        source = ast.unparse(step.condition.tree)
        # A shape is known only once its tensor is made, so it guards nothing.
        is_guard = not any(map(self._is_tensor, names))
        arms = []
        for steps, holds in ((step.then, True), (step.otherwise, False)):
            inside = dict(demand)
            changed = {name for each in all_steps(steps) for name in assigned(each)}
            test = (_Test(source, holds, names),) if is_guard else ()
            self._demand(steps, inside, _unchanged((*known, *test), changed))
            arms.append((test, inside))
        touched = {
            key for _, inside in arms for key, _ in inside.items() ^ demand.items()
        }
        for key in touched:
            paths = (
                _under(test, inside.get(key, frozenset())) for test, inside in arms
            )
            demand[key] = _simplified(set().union(*paths))

    def _loop(self, step: For, demand: _Demand, known: tuple[_Test, ...]) -> None:
        changed = {name for each in all_steps([step]) for name in assigned(each)}
        carried = self._carried.setdefault(step, {})
        inside = dict(demand)
        _add(inside, carried)
        _forget(inside, changed)
        self._demand(step.body, inside, _unchanged(known, changed))
        _add(demand, inside)
        _forget(demand, changed)
        before = dict(carried)
        _add(carried, demand)
        self._settled &= carried == before

    def _is_tensor(self, name: str) -> bool:
        return self._block.variables.get(name, Kind.VALUE) is not Kind.VALUE

    def _rewritten(self, steps: list[Step]) -> list[Step]:
        result: list[Step] = []
        guards: dict[Step, _When] = {}
        for step in steps:
            if isinstance(step, If):
                then, otherwise = map(self._rewritten, (step.then, step.otherwise))
                result.append(replace(step, then=then, otherwise=otherwise))
            elif isinstance(step, For):
                result.append(replace(step, body=self._rewritten(step.body)))
            elif not (when := self._needed.get(step)):
                result.append(step)
            elif (
                result
                and isinstance(last := result[-1], If)
                and guards.get(last) == when
            ):
                last.then.append(step)
            else:
                result.append(
                    If(Expression(_condition(when), step.place), [step], [], step.place)
                )
                guards[result[-1]] = when
        return result


def _under(tests: tuple[_Test, ...], when: _When) -> _When:
    contradictions = {test._replace(holds=not test.holds) for test in tests}
    return frozenset(
        tuple(dict.fromkeys((*tests, *path)))
        for path in when
        if contradictions.isdisjoint(path)
    )


def _add(demand: _Demand, more: _Demand) -> None:
    for key, when in more.items():
        demand[key] = _simplified({*demand.get(key, ()), *when})


def _forget(demand: _Demand, names: set[str]) -> None:
    """Drop the tests that read `names`, which have other values further up."""
    for key, when in demand.items():
        if when != _ALWAYS:
            demand[key] = _simplified({_unchanged(path, names) for path in when})


def _unchanged(path: tuple[_Test, ...], names: set[str]) -> tuple[_Test, ...]:
    """Return the path up to the first test of `names`; those after it may rely on it."""
    stale = (n for n, test in enumerate(path) if not test.names.isdisjoint(names))
    return path[: next(stale, len(path))]


def _simplified(paths: set[tuple[_Test, ...]]) -> _When:
    for path in sorted(paths):
        for position, test in enumerate(path):
            before, after = path[:position], path[position + 1 :]
            opposite = test._replace(holds=not test.holds)
            if not paths.isdisjoint({(*before, opposite, *after), (*before, opposite)}):
                return _simplified(paths - {path} | {(*before, *after)})
    kept = {path for path in paths if not any({*other} < {*path} for other in paths)}
    return frozenset(kept) if len(kept) <= _MOST_ALTERNATIVES else _ALWAYS


def _condition(when: _When) -> ast.expr:
    alternatives = [
        " and ".join(f"({t.source})" if t.holds else f"not ({t.source})" for t in path)
        for path in sorted(when)
    ]
    return ast.parse(" or ".join(alternatives), mode="eval").body
