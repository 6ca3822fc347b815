"""Finds a few small parameter sets that build, and together take every branch."""

import ast
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from codegen.findings import Finding
from codegen.program.interpret.trace import Trace
from codegen.program.interpret.walk import walk
from codegen.program.nodes import Check, For, If, Program, all_steps
from codegen.program.overrides import Editor
from codegen.verify.cases.choices import compile_choices, index_choices
from codegen.verify.cases.distance import MET, Goal
from codegen.verify.cases.edits import Edit, Mutator, bodies
from codegen.verify.cases.solver import Solver

# The layers to walk in search of one branch, and of all. 10,000 take about a second.
_EFFORT_PER_GOAL = 20_000
_EFFORT_IN_ALL = 60_000
_EFFORT_FOR_REFUSALS = 3_000
_EFFORT_PER_WALK = 25
_COMBINATIONS = 200
# The most cases that are added for choices made without an `if`.
_MAX_CHOICES = 16
# A small case is at most this many times the size of the first, or within `_SMALL`.
_MAX_GROWTH = 3
_SMALL = {"params": 2_000_000, "macs": 200_000_000}
# A branch that no small case takes is run up to this size.
_RUNNABLE = {"params": 50_000_000, "macs": 20_000_000_000}

Params = dict[str, Any]
Branch = tuple[If | For, bool]


class Missed(NamedTuple):
    """A branch that allowed values take, but that cannot be run."""

    goal: Branch
    params: Params
    # Why it cannot be built. None if it can, but only at too large a size.
    error: Finding | None


class Coverage(NamedTuple):
    # Each holds the parameters that differ from their defaults. The first is the base.
    cases: list[Params]
    # With loops of no rounds, empty lists and None. They need not build.
    edges: list[Params]
    missed: list[Missed]
    # Each makes an `assert` fail.
    refused: list[Params]


class _Case(NamedTuple):
    edits: Sequence[Edit]
    params: Params
    trace: Trace
    # Those that it reaches before any error.
    goals: set[Goal]
    error: Finding | None


def parameter_cases(
    program: Program, base: Mapping[str, Any] | None = None
) -> Coverage:
    """Take every `if` both ways and every loop more than once, where values can."""
    search = _ParameterSearch(program, dict(base or {}))
    cases = search.merged(search.run())
    cases += search.choices(cases)
    edges = search.edges(cases)
    as_data = search.editor.as_data
    return Coverage(
        [dict(base or {}), *(as_data(case.params) for case in cases)],
        [as_data(case.params) for case in edges],
        [one._replace(params=as_data(one.params)) for one in search.missed],
        [as_data(case.params) for case in search.refusals(cases)],
    )


def mistakes(trace: Trace) -> list[Finding]:
    """Return the errors that stop a model from building. Its budget does not."""
    errors = (one for one in trace.findings if one.severity == "error")
    return [one for one in errors if one not in trace.overruns]


class _ParameterSearch:
    def __init__(self, program: Program, base: Params) -> None:
        self.editor = Editor(program)
        self.missed: list[Missed] = []
        self._program = program
        self._effort = 0
        self._walked: dict[str, Trace] = {}
        self._base = self._walk((), self.editor.conformed(base))
        nodes = self._base.trace.nodes
        shapes = (tensor.shape or () for node in nodes for tensor in node.outputs)
        sizes = {size for shape in shapes for size in shape if size}
        self._mutator = Mutator(program, self.editor, sizes)
        self._solver = Solver(program, self.editor, self._mutator, self._base.params)
        steps = [step for body in bodies(program) for step in all_steps(body.steps)]
        self._steps = [
            step
            for step in steps
            if isinstance(step, If | For) and step not in self._base.trace.skipped
        ]
        self._asserts = {x.place for x in steps if isinstance(x, Check) and x.is_assert}

    def run(self) -> list[_Case]:
        """Return cases of which each reaches something that the earlier ones do not."""
        found: list[_Case] = []
        reached = set(self._base.goals)
        for step in self._steps:
            for way in (True, False) if isinstance(step, If) else (True,):
                if (goal := (step, way)) not in reached and (
                    case := self._reach(goal, found)
                ):
                    found.append(case)
                    reached |= case.goals
        # A branch inside a broken one, or after it, is missed for the same cause.
        causes: dict[object, Missed] = {}
        for one in self.missed:
            if one.goal not in reached and not _is_guard(one.goal[0]):
                causes.setdefault(one.error.place if one.error else one.goal, one)
        self.missed = [*causes.values()]
        return found

    def _reach(self, goal: Branch, found: list[_Case]) -> _Case | None:
        """Return a case that takes the branch and builds. Note it if none builds."""
        solution = self._solver.solve(goal)
        if solution is None or not (first := self._case(solution)):
            return None
        # The values may also have to suit shapes, which the solver does not know.
        starts = [first]
        failures: list[_Case] = []
        deadline = self._effort + _EFFORT_PER_GOAL
        for edits in self._attempts(starts, found):
            limit = deadline if failures else min(deadline, _EFFORT_IN_ALL)
            if self._effort > limit and edits is not first.edits:
                break
            if not (case := self._case(edits, goal)):
                continue
            if goal in case.goals:
                if not case.error and self._is_within(case, _SMALL):
                    return self._pared(case, goal)
                failures += [] if self._is_refused(case) else [case]
            if _progress(case, goal) > _progress(starts[-1], goal):
                starts.append(case)
        if large := [case for case in failures if not case.error]:
            smallest = min(large, key=lambda case: case.trace.total("params").known)
            if self._is_within(smallest, _RUNNABLE):
                return smallest
            self.missed.append(Missed(goal, smallest.params, None))
        elif failures:
            self.missed.append(Missed(goal, failures[0].params, failures[0].error))
        return None

    def _attempts(
        self, starts: list[_Case], found: list[_Case]
    ) -> Iterator[Sequence[Edit]]:
        """Yield the first start, and edits around it. The caller may add better starts."""
        first = starts[0]
        yield first.edits
        done = 0
        while done < len(starts):
            start, done = starts[-1], len(starts)
            for edit in self._mutator.edits(start.params):
                yield [*start.edits, edit]
                if done < len(starts):
                    break
        # A conditional expression may choose a size, and so decide a condition on shapes.
        for choice in self._solver.distances(first.params):
            if isinstance(choice[0], ast.IfExp) and (
                edits := self._solver.solve(choice)
            ):
                yield [*edits, *first.edits]
        for start in [self._base, *found]:
            yield [*start.edits, *first.edits]
            yield from ([*start.edits, e] for e in self._mutator.edits(start.params))
        chance = random.Random(0)
        options: dict[object, list[Edit]] = {}
        for edit in self._mutator.edits(first.params):
            options.setdefault(edit.path, []).append(edit)
        for _ in range(_COMBINATIONS if len(options) > 1 else 0):
            paths = chance.sample([*options], chance.randint(2, min(len(options), 5)))
            yield [*first.edits, *(chance.choice(options[path]) for path in paths)]

    def _case(self, edits: Sequence[Edit], goal: Goal | None = None) -> _Case | None:
        """Walk the base with the edits; None if they are not allowed, or miss `goal`."""
        self._effort += 1
        if (params := self._solver.edited(edits)) is None:
            return None
        if goal and self._solver.distances(params).get(goal) != MET:
            self._effort += _EFFORT_PER_WALK
            return None
        return self._walk(edits, params)

    def _walk(self, edits: Sequence[Edit], params: Params) -> _Case:
        if (key := repr(self.editor.defaults | params)) not in self._walked:
            self._walked[key] = walk(self._program, params, stop_at_error=True)
            self._effort += _EFFORT_PER_WALK + len(self._walked[key].nodes)
        trace = self._walked[key]
        goals: set[Goal] = {(loop, True) for loop, n in trace.rounds.items() if n > 1}
        goals |= {(step, way) for step, ways in trace.branches.items() for way in ways}
        return _Case(edits, params, trace, goals, next(iter(mistakes(trace)), None))

    def _is_within(self, case: _Case, sizes: Mapping[str, int]) -> bool:
        return all(
            case.trace.total(key).known
            <= max(size, _MAX_GROWTH * self._base.trace.total(key).known)
            for key, size in sizes.items()
        )

    def _usable(self, edits: Sequence[Edit]) -> _Case | None:
        case = self._case(edits)
        return (
            case if case and not case.error and self._is_within(case, _SMALL) else None
        )

    def _pared(self, case: _Case, goal: Goal) -> _Case:
        """Drop the edits that are not needed to reach the goal."""
        for edit in case.edits:
            fewer = [each for each in case.edits if each is not edit]
            if (other := self._usable(fewer)) and goal in other.goals:
                case = other
        return case

    def merged(self, cases: list[_Case]) -> list[_Case]:
        """Join the cases that can be joined and still reach all that they did."""
        kept: list[_Case] = []
        while cases:
            case, *cases = cases
            others = self._base.goals.union(*(each.goals for each in cases))
            if case.goals <= others.union(*(each.goals for each in kept)):
                continue
            for index, earlier in enumerate(kept):
                needed = (case.goals | earlier.goals) - others
                both = self._usable([*earlier.edits, *case.edits])
                if both and needed <= both.goals:
                    kept[index] = both
                    break
            else:
                kept.append(case)
        return kept

    def choices(self, cases: list[_Case]) -> list[_Case]:
        """Return a case for each value in `compile` or an index that `cases` leave out."""
        source = self._program, self._mutator, self._base.params
        compiled = [*compile_choices(*source)]
        starts, found = [self._base, *cases], list[_Case]()
        for edit in [*compiled, *index_choices(*source)]:
            known = [each.params for each in (*starts, *found)]
            known += [each.params for each in self.missed]
            if any(edit.is_made_in(self.editor.defaults | each) for each in known):
                continue
            usable = (self._usable([*start.edits, edit]) for start in starts)
            if case := next(filter(None, usable), None):
                found.append(case)
            elif (case := self._case([edit])) and self._is_within(case, _SMALL):
                # Running it reports the error. But an index may just be out of range.
                is_fault = edit in compiled or case.error in case.trace.dropped
                found += [case] if is_fault and not self._is_refused(case) else []
            if len(found) == _MAX_CHOICES:
                break
        return found

    def edges(self, cases: list[_Case]) -> list[_Case]:
        """Return cases for the edges that `cases` leave out, joined where they build."""
        wanted: list[Goal | Edit] = [
            (s, False) for s in self._steps if isinstance(s, For)
        ]
        wanted += self._mutator.edges(self._base.params)
        groups: list[tuple[_Case, list[Goal | Edit]]] = []
        for edge in wanted:
            known = [self._base, *cases, *(case for case, _ in groups)]
            # A case that raises may do so before it gets to this edge.
            if any(self._is_at(case, edge) for case in known if not case.error):
                continue
            edits = [edge] if isinstance(edge, Edit) else self._solver.solve(edge)
            case = None if edits is None else self._case(edits)
            if not case or any(case.trace is each.trace for each in known):
                continue
            if self._is_refused(case):
                continue
            if _scalar_inputs(case) > _scalar_inputs(self._base):
                continue  # An input's shape is a list, but no model expects an empty one.
            for index, (earlier, held) in enumerate([] if case.error else groups):
                both = (
                    None
                    if earlier.error
                    else self._usable([*earlier.edits, *case.edits])
                )
                new = (case.goals | earlier.goals) - self._base.goals
                if (
                    both
                    and new <= both.goals
                    and all(self._is_at(both, one) for one in [*held, edge])
                ):
                    groups[index] = both, [*held, edge]
                    break
            else:
                if self._is_within(case, _SMALL):
                    groups.append((case, [edge]))
        return [case for case, _ in groups]

    def refusals(self, cases: list[_Case]) -> list[_Case]:
        """Return a case for each `assert` that one change makes fail."""
        found: dict[object, _Case] = {}
        deadline = self._effort + _EFFORT_FOR_REFUSALS
        for start in [self._base, *cases]:
            for edit in self._mutator.edits(start.params):
                if len(found) == len(self._asserts) or self._effort > deadline:
                    return [*found.values()]
                case = self._case([*start.edits, edit])
                if case and case.error and self._is_refused(case):
                    found.setdefault(case.error.place, case)
        return [*found.values()]

    def _is_refused(self, case: _Case) -> bool:
        """Whether an `assert` rules its values out, as a type or a bound would."""
        return case.error is not None and case.error.place in self._asserts

    def _is_at(self, case: _Case, edge: Goal | Edit) -> bool:
        if not isinstance(edge, Edit):
            return self._solver.distances(case.params).get(edge) == MET
        return edge.is_made_in(self.editor.defaults | case.params)


def _progress(case: _Case, goal: Goal) -> tuple[bool, bool, int]:
    """Rank cases that fail: the later the error, the closer they are to building."""
    return (
        goal in case.goals,
        not case.error,
        len(case.trace.nodes) if case.error else 0,
    )


def _scalar_inputs(case: _Case) -> int:
    inputs = (node for node in case.trace.nodes if node.role == "input")
    return sum(len(one.shape or ()) == 1 for node in inputs for one in node.outputs)


def _is_guard(step: If | For) -> bool:
    """Whether the compiler added it, around a step that only some branches read."""
    return isinstance(step, If) and any(one.place == step.place for one in step.then)
