"""Compares forward passes, and finds the first layer at which two of them differ."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from codegen.verify.checks.arrays import Arrays, Difference, compare
from codegen.verify.results import MismatchError
from codegen.verify.subject import (
    ForwardPass,
    Subject,
    Visit,
    each,
    tensors_in,
    to_array,
    to_arrays,
)


def compare_all(expected: Arrays, actual: Arrays, rtol: float, noun: str) -> Difference:
    """Compare arrays by path; a problem starts with `noun` and the path."""
    if expected.keys() != actual.keys():
        one, other = (
            ", ".join(noun + path for path in side) for side in (expected, actual)
        )
        return Difference(
            np.inf, f"one gives {one or 'nothing'}, the other {other or 'nothing'}"
        )
    size = 0.0
    for path, array in expected.items():
        gap = compare(array, actual[path], rtol)
        if gap.problem:
            return Difference(gap.size, f"{noun}{path}: {gap.problem}")
        size = max(size, gap.size)
    return Difference(size)


class Passes:
    """Runs models side by side. Raises `MismatchError` where two of them differ.

    Without `same_layers`, the layers may differ as long as the whole models agree.
    """

    def __init__(self, subjects: Sequence[Subject], same_layers: bool = True) -> None:
        self.same_layers = same_layers
        self.subjects = subjects
        self.difference = 0.0
        # Shared layers whose calls come in another order in another model.
        self.reordered: set[str] = set()
        self._shared: set[str] = set()

    def check(self, doing: str, batch: Any, **keywords: Any) -> list[ForwardPass]:
        """Compare every layer's result, the outputs and their masks, added losses and state."""
        runs = each(self.subjects, doing, lambda one: one.run(batch, **keywords))
        self.check_runs(doing, runs)
        return runs

    def check_runs(self, doing: str, runs: Sequence[ForwardPass]) -> None:
        pairs = combinations(zip(self.subjects, runs, strict=True), 2)
        for (one, first), (other, second) in pairs:
            who, rtol = f"{one.name} and {other.name}", one.rtol
            gap = compare_all(first.outputs, second.outputs, rtol, "output")
            notes = [gap.problem] if gap.problem else []
            found = self._first_difference(first, second, rtol, bool(gap.problem))
            if found and (self.same_layers or gap.problem):
                layer, how = found
                message = f"{who} differ at layer `{layer}` {doing}"
                raise MismatchError(message, how, *notes, layer=layer)
            if gap.problem:
                last = next(reversed(first.visits), None)
                where = f" after the last layer, `{last}`," if last else ""
                raise MismatchError(f"{who} differ{where} {doing}", *notes, layer=last)
            self.difference = max(self.difference, gap.size)
            if self.same_layers or _loss_gap("", first, second, rtol):
                _check_losses(who, doing, first, second, rtol)
            if self.same_layers:
                self._check_state(doing, one, other, first, second)
                masks = compare_all(first.hidden, second.hidden, 0, "a mask on output")
                if masks.problem:
                    raise MismatchError(
                        f"{who} differ in their masks {doing}", masks.problem
                    )

    def _check_state(
        self,
        doing: str,
        one: Subject,
        other: Subject,
        first: ForwardPass,
        second: ForwardPass,
    ) -> None:
        self._shared |= {name for name, calls in first.visits.items() if calls[1:]}
        moved = {**first.moved, **second.moved}
        for key in (
            key for key in moved if key in one.weights and key in other.weights
        ):
            old, layer = to_array(one.weights[key]), one.owner(key)
            values = (run.moved.get(key, old) for run in (first, second))
            gap = compare(next(values), next(values), one.rtol)
            # A shared layer's state may depend on the order of its calls, which
            # `check_fit` allows for.
            if gap.problem and layer not in self._shared:
                message = (
                    f"{one.name} and {other.name} differ at layer `{layer}` {doing}"
                )
                note = f"`{key}` after the call: {gap.problem}"
                raise MismatchError(message, note, layer=layer)

    def _first_difference(
        self, first: ForwardPass, second: ForwardPass, rtol: float, outputs_differ: bool
    ) -> tuple[str, str] | None:
        turns = dict.fromkeys(first.visits, 0)
        unmatched = {name: list(visits) for name, visits in second.visits.items()}
        skipped = None
        for name in first.order:
            visit = first.visits[name][turns[name]]
            turns[name] += 1
            # A model may skip a call whose result nothing reads.
            if not (others := unmatched.get(name)):
                if self.same_layers and not skipped:
                    skipped = name, "only the first model calls it here"
                continue
            outputs = to_arrays(visit.outputs)
            gaps = (
                compare_all(outputs, to_arrays(other.outputs), rtol, "its result")
                for other in others
            )
            match = next((i for i, gap in enumerate(gaps) if not gap.problem), None)
            if match is not None:
                del others[match]
                self.reordered |= {name} if match else set()
            elif len(first.visits[name]) <= len(second.visits[name]):
                return skipped or (name, _explain(visit, others[0], rtol))
        return skipped if outputs_differ else None


def _explain(first: Visit, second: Visit, rtol: float) -> str:
    results = (to_arrays(visit.outputs) for visit in (first, second))
    problem = compare_all(next(results), next(results), rtol, "its result").problem
    ours, theirs = (
        [*map(to_array, tensors_in(visit.inputs))] for visit in (first, second)
    )
    alike = len(ours) == len(theirs) and not any(
        compare(one, other, rtol).problem
        for one, other in zip(ours, theirs, strict=True)
    )
    cause = "from the same inputs" if alike else "since its inputs differ"
    return f"{problem}, {cause}"


def _check_losses(
    who: str, doing: str, first: ForwardPass, second: ForwardPass, rtol: float
) -> None:
    # The whole model's sum, under "", comes last.
    for name in sorted({**first.losses, **second.losses}, key=lambda name: not name):
        if gap := _loss_gap(name, first, second, rtol):
            where = f" at layer `{name}`" if name else ""
            message = f"{who} add different losses{where} {doing}"
            raise MismatchError(message, gap, layer=name or None)


def _loss_gap(
    name: str, first: ForwardPass, second: ForwardPass, rtol: float
) -> str | None:
    zero = np.zeros((), np.float32)
    one, other = first.losses.get(name, zero), second.losses.get(name, zero)
    # Terms of opposite signs may cancel, so the tolerance follows their sizes.
    terms = sum(abs(float(loss)) for loss in first.losses.values())
    if not compare(one, other, rtol, 0 if name else rtol * terms).problem:
        return None
    return f"{one:.6g} against {other:.6g}, a difference of {abs(one - other):.3g}"
