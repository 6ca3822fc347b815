"""Proposes parameters for a smaller model that still takes the same branches."""

from collections.abc import Container, Iterator
from typing import Any

from codegen.findings import FindingsError
from codegen.program.nodes import Program
from codegen.program.overrides import Editor
from codegen.program.param_types import Steps
from codegen.verify.cases.distance import MET, Goal, measure
from codegen.verify.cases.edits import Edit, Mutator

Params = dict[str, Any]
# A smaller number is not worth halving.
_LARGE_SIZE = 32


class Shrinker:
    """Goes by plain values alone, so the caller must walk what it proposes."""

    def __init__(
        self, program: Program, editor: Editor, params: Params, fixed: Container[str]
    ) -> None:
        """The `fixed` parameters never change."""
        self._fixed = fixed
        self._program = program
        self._editor = editor
        self.accept(editor.conformed(params))
        self._goals = self._run(self._params)[0]

    def accept(self, params: Params) -> None:
        """Base the next proposals on these values."""
        self._params, self._steps = params, self._run(params)[1]

    def proposals(self, chosen: Params) -> Iterator[Params]:
        """Yield shorter loops, and then halved sizes. No number moves to its default.

        The numbers in which `chosen` leaves the defaults stay as they are.
        """
        editor = self._editor
        defaults, kept = self._numbers({}), self._numbers(editor.conformed(chosen))
        numbers = [
            Edit(path, value)
            for path, value in self._numbers(self._params).items()
            if path in defaults and kept.get(path) == defaults[path]
        ]
        tries = [
            (old, count) for old in numbers for count in (1, 2) if count < old.value
        ]
        tries += [(old, old.value // 2) for old in numbers if old.value >= _LARGE_SIZE]
        for old, new in tries:
            is_changed = not old.is_made_in(editor.defaults | self._params)
            if is_changed or new == defaults[old.path] or old.path[0] in self._fixed:
                continue
            try:
                changed = editor.changed(self._params, old.path, new)
            except FindingsError:
                continue
            goals, steps = self._run(changed)
            if goals >= self._goals and (steps < self._steps or new > 2):
                yield changed

    def _numbers(self, params: Params) -> dict[Steps, int]:
        parts = Mutator(self._program, self._editor, set()).parts(params)
        return {part.path: part.value for part in parts if type(part.value) is int}

    def _run(self, params: Params) -> tuple[set[Goal], int]:
        """Return the branches that the values take, and the number of steps."""
        values = self._editor.defaults | params
        distances, steps = measure(self._program, self._editor.checker, values)
        return {goal for goal in distances if distances[goal] == MET}, steps
