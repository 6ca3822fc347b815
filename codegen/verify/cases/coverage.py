"""Searches for few, small, valid parameter sets that take every branch of a program."""

import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from codegen.findings import Finding, FindingsError, has_errors
from codegen.program.interpret.trace import Trace
from codegen.program.interpret.walk import walk
from codegen.program.nodes import For, If, Program, all_steps
from codegen.program.overrides import Editor
from codegen.verify.cases.mutations import Edit, Mutator

# Layers walked in one search, which takes a few seconds at most.
_MAX_EFFORT = 40_000
_EFFORT_PER_WALK = 25
# A case may be this many times the size of the first, or else small in itself.
_MAX_GROWTH = 3
_SMALL = {"params": 2_000_000, "macs": 200_000_000}
_COMBINATIONS = 200

# An `if` and the way that it goes, or a loop and True for more than one round.
Goal = tuple[If | For, bool]


class Coverage(NamedTuple):
    # Overrides; the first is the base.
    cases: list[dict[str, Any]]
    unreached: list[Finding]


class _Case(NamedTuple):
    edits: Sequence[Edit]
    params: dict[str, Any]
    goals: set[Goal]


def parameter_cases(
    program: Program, base: Mapping[str, Any] | None = None
) -> Coverage:
    """Take every `if` both ways and every loop more than once, where valid values can."""
    search = _ParameterSearch(program, dict(base or {}))
    cases = search.merged(search.run())
    return Coverage(
        [dict(base or {}), *(search.editor.as_data(case.params) for case in cases)],
        list(dict.fromkeys(search.unreached())),
    )


class _ParameterSearch:
    def __init__(self, program: Program, base: dict[str, Any]) -> None:
        self.editor = Editor(program)
        self._program = program
        self._effort = 0
        self._trace = walk(program, base)
        self._base = _Case((), self.editor.conformed(base), _goals(self._trace))
        shapes = (t.shape or () for node in self._trace.nodes for t in node.outputs)
        sizes = {size for shape in shapes for size in shape if size}
        self._mutator = Mutator(program, self.editor, sizes)
        self._ran = {*self._trace.branches, *self._trace.rounds}
        self._wanted: list[Goal] = [
            (step, way)
            for block in [*program.blocks, program.model]
            for step in all_steps(block.steps)
            if isinstance(step, If | For) and step not in self._trace.skipped
            for way in ((True, False) if isinstance(step, If) else (True,))
        ]
        self._missing = set(self._wanted) - self._base.goals

    def run(self) -> list[_Case]:
        """Return cases of which each reaches something that the earlier ones do not."""
        found: list[_Case] = []
        for edits in self._attempts(found):
            if not self._missing or self._effort > _MAX_EFFORT:
                break
            case = self._case(edits)
            if case and (gained := case.goals & self._missing):
                found.append(self._pared(case, gained))
                self._missing -= found[-1].goals
        return found

    def _attempts(self, found: list[_Case]) -> Iterator[Sequence[Edit]]:
        singles = self._mutator.edits(self._base.params) if self._missing else []
        share = _MAX_EFFORT // 2
        yield from ([edit] for edit in singles if self._effort < share)
        # `a and b` takes several changes at once, and a nested `if` one after another.
        chance, done = random.Random(0), 0
        options: dict[object, list[Edit]] = {}
        for edit in filter(self._mutator.steers, singles):
            options.setdefault(edit.path, []).append(edit)
        for _ in range(_COMBINATIONS if options else 0):
            for case in found[done:]:
                done += 1
                further = filter(self._mutator.steers, self._mutator.edits(case.params))
                share = self._effort + _MAX_EFFORT // 10
                yield from ([*case.edits, e] for e in further if self._effort < share)
            paths = chance.sample([*options], chance.randint(1, min(len(options), 5)))
            yield [chance.choice(options[path]) for path in paths]

    def _case(self, edits: Sequence[Edit]) -> _Case | None:
        """Walk the base with the edits made; None if that is invalid or too large."""
        self._effort += _EFFORT_PER_WALK
        params = self._base.params
        try:
            for edit in edits:
                params = self.editor.changed(params, *edit)
        except FindingsError:
            return None
        trace = walk(self._program, params)
        self._effort += len(trace.nodes)
        if has_errors(set(trace.findings).difference(trace.overruns)) or any(
            trace.total(key).known
            > max(small, _MAX_GROWTH * self._trace.total(key).known)
            for key, small in _SMALL.items()
        ):
            return None
        self._ran |= {*trace.branches, *trace.rounds}
        return _Case(edits, params, _goals(trace))

    def _pared(self, case: _Case, goals: set[Goal]) -> _Case:
        """Drop the edits that the goals can do without."""
        for edit in case.edits:
            fewer = [each for each in case.edits if each is not edit]
            if fewer and (other := self._case(fewer)) and goals <= other.goals:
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
                if (
                    both := self._case([*earlier.edits, *case.edits])
                ) and needed <= both.goals:
                    kept[index] = both
                    break
            else:
                kept.append(case)
        return kept

    def unreached(self) -> Iterator[Finding]:
        """Report what was missed, but not again for the steps inside it."""
        for step, way in self._wanted:
            if (step, way) in self._missing and step in self._ran:
                what = "run this loop more than once"
                if isinstance(step, If):
                    what = f"make this condition {str(way).lower()}"
                message = (
                    f"found no valid parameters that {what}, so that is not verified"
                )
                help = "if there are such values, pass them with `--set`"
                yield Finding(message, step.place, help, severity="warning")
        for node in self._trace.nodes:
            if node.role == "unknown" and node.type != "use":
                message = "this depends on a shape that only Keras knows, so its other ways are not verified"
                yield Finding(message, node.place, severity="warning")


def _goals(trace: Trace) -> set[Goal]:
    goals: set[Goal] = {(loop, True) for loop, n in trace.rounds.items() if n > 1}
    return goals | {
        (step, way) for step, ways in trace.branches.items() for way in ways
    }
