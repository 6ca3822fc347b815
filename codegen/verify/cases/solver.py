"""Finds allowed parameter values that take a branch, by following its distance down."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from codegen.findings import FindingsError
from codegen.program.nodes import Program
from codegen.program.overrides import Editor
from codegen.verify.cases.distance import MET, NEVER, Distance, Goal, measure
from codegen.verify.cases.edits import Edit, Mutator

# The steps that a search may run without getting closer. This takes under a second.
_PATIENCE = 40_000
_WORK_PER_TRY = 25


class Solver:
    def __init__(
        self,
        program: Program,
        editor: Editor,
        mutator: Mutator,
        base: Mapping[str, Any],
    ) -> None:
        self._program = program
        self._editor = editor
        self._mutator = mutator
        self._base = dict(base)
        self._work = 0
        self._solutions: dict[Goal, list[Edit] | None] = {}
        self._measured: dict[str, dict[Goal, Distance]] = {}

    def edited(
        self, edits: Sequence[Edit], params: dict[str, Any] | None = None
    ) -> dict[str, Any] | None:
        """Return `params`, or the base, with the edits; None if that is not allowed."""
        params = self._base if params is None else params
        try:
            for edit in edits:
                params = self._editor.changed(params, *edit)
        except FindingsError:
            return None
        return params

    def distances(self, params: Mapping[str, Any]) -> dict[Goal, Distance]:
        values = {**self._editor.defaults, **params}
        if (key := repr(values)) not in self._measured:
            self._measured[key], work = measure(
                self._program, self._editor.checker, values
            )
            self._work += work
        return self._measured[key]

    def solve(self, goal: Goal) -> list[Edit] | None:
        if goal not in self._solutions:
            self._solutions[goal] = self._search(goal)
        return self._solutions[goal]

    def _search(self, goal: Goal) -> list[Edit] | None:
        """Return edits of the base that reach the goal, from a best-first search."""
        queue: list[tuple[float, int, list[Edit], dict[str, Any], Iterator[Edit]]] = []
        order, seen = count(), set[str]()
        best, deadline = NEVER.size, self._work + _PATIENCE
        edits: list[Edit] = []
        params: dict[str, Any] | None = self._base
        while self._work < deadline:
            self._work += _WORK_PER_TRY
            if (
                params is not None
                and (key := repr(self._editor.defaults | params)) not in seen
            ):
                seen.add(key)
                distance = self.distances(params).get(goal, NEVER)
                if distance == MET:
                    return edits
                if distance.size < best:
                    best, deadline = distance.size, self._work + _PATIENCE
                moves = self._mutator.edits_of(params, distance.names, distance.size)
                heapq.heappush(
                    queue, (distance.size, next(order), edits, params, moves)
                )
            while queue and (move := next(queue[0][-1], None)) is None:
                heapq.heappop(queue)
            if not queue or move is None:
                break
            _, _, earlier, start, _ = queue[0]
            edits, params = [*earlier, move], self.edited([move], start)
        return None
