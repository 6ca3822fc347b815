"""Finds weights and inputs for which the outputs vary, so that a difference shows."""

from collections.abc import Iterator
from math import prod
from typing import Any, NamedTuple

import keras
import numpy as np

from codegen.findings import Finding
from codegen.verify.checks.arrays import Arrays, emptiness, is_float, weakness
from codegen.verify.probes.random_inputs import Inputs, ValueRange
from codegen.verify.probes.random_weights import calibrate, randomise
from codegen.verify.results import UnrunnableError
from codegen.verify.subject import Subject, to_arrays, to_tensors

LARGE_EXAMPLE = 50_000
Shapes = list[tuple[int, ...]]
# How many outputs are empty and weak, and then each of these with its reason.
_Verdict = tuple[tuple[int, int], dict[str, str], dict[str, str]]
# Ever narrower ranges of integers, for a model that refuses some.
_NARROWINGS: tuple[dict[str, Any], ...] = ({}, {"ids": 2}, {"from_start": True})


class _Recipe(NamedTuple):
    spread: ValueRange = ValueRange()
    gain: float = 1.0
    positive: bool = False
    calibrated: bool = True
    batch_size: int = 3


_RECIPES = (
    _Recipe(),
    _Recipe(ValueRange(0.05, 0.95), positive=True, gain=0.5),  # For log and sqrt.
    _Recipe(gain=0.1),
    _Recipe(ValueRange(0, 255)),  # Pixels.
    _Recipe(gain=3, batch_size=16),  # For outputs with few values, such as a class.
    _Recipe(ValueRange(0.05, 0.95, ids=2), gain=0.5),
    _Recipe(ValueRange(1.1, 3), positive=True),
    _Recipe(gain=0.01),
    _Recipe(ValueRange(-10, 10), calibrated=False, batch_size=16),
    _Recipe(gain=1e-4),
)


class Probes(NamedTuple):
    """Batches to compare on. `empty` and `weak` say, by path, why an output is no use."""

    first: Any
    # At another batch size and other lengths, where the model takes them.
    second: Any
    empty: dict[str, str]
    weak: dict[str, str]
    proves_nothing: bool

    def complaint(self) -> Finding:
        """Return the error for probes that prove nothing."""
        return Finding(
            "the outputs prove nothing, at any scale of weights and inputs tried",
            help="give real inputs with `--data FILE.npz`",
            notes=tuple(f"output{path} is {why}" for path, why in self.empty.items()),
        )


def find_probes(
    subject: Subject, inputs: Inputs, *, keep_weights: bool = False
) -> Probes:
    """Choose batches, and leave the model with random weights that suit them.

    Raises `UnrunnableError` if the model takes no input that we can make.
    """
    search = _ProbeSearch(subject, inputs, keep_weights)
    shapes, outputs, (score, empty, weak) = search.start()
    seed = 0
    applied = 0
    for other in range(1, len(_RECIPES)):
        if not empty and not weak:
            break
        applied = other
        try:
            verdict = search.judge(other, shapes, search.apply(other, shapes))
        except Exception:  # The model need not take every range of values.
            continue
        if verdict[0] < score:
            seed, (score, empty, weak) = other, verdict
    if applied != seed:
        search.apply(seed, shapes)
    first = search.draw(seed, shapes, 0)
    second = search.second(seed, shapes)
    return Probes(first, second, empty, weak, len(empty) == len(outputs))


class _ProbeSearch:
    def __init__(self, subject: Subject, inputs: Inputs, keep_weights: bool) -> None:
        self._subject = subject
        self._inputs = inputs
        self._keep_weights = keep_weights
        self._untried = inputs.shapes()
        self._narrow = _NARROWINGS[0]

    def draw(self, seed: int, shapes: Shapes, turn: int, size: int = 0) -> Any:
        recipe = _RECIPES[seed]
        spread = recipe.spread._replace(**self._narrow)
        is_large = sum(map(prod, shapes)) > LARGE_EXAMPLE
        size = size or (2 if is_large else recipe.batch_size)
        return self._inputs.draw(shapes, size, 3 * seed + turn, spread)

    def apply(self, seed: int, shapes: Shapes, salt: int = 0) -> Arrays:
        """Give the model a recipe's weights, and return its outputs."""
        recipe, model = _RECIPES[seed], self._subject.model
        batch = self.draw(seed, shapes, 0)
        if not self._keep_weights:
            randomise(model, seed + salt, gain=recipe.gain, positive=recipe.positive)
        if self._keep_weights or not recipe.calibrated:
            return self._call(batch)
        with self._subject.aligned():
            return to_arrays(calibrate(model, to_tensors(batch)))

    def start(self) -> tuple[Shapes, Arrays, _Verdict]:
        """Return the first shapes that the model takes, its outputs and their use."""
        errors = []
        for self._narrow in _NARROWINGS:
            self._untried = self._inputs.shapes()
            fallback = None
            for shapes in self._untried:
                try:
                    outputs = self.apply(0, shapes)
                    # On JAX, a wrong length gives NaN, not an error.
                    if not _flaws(outputs):
                        return shapes, outputs, self.judge(0, shapes, outputs)
                except Exception as error:
                    errors.append(error)
                    continue
                if fallback is None and all(one.size for one in outputs.values()):
                    fallback = shapes
            if fallback is not None:
                self._untried = self._inputs.shapes()
                outputs = self.apply(0, fallback)
                return fallback, outputs, self.judge(0, fallback, outputs)
        cause = errors[0] if errors else ValueError("its outputs are empty")
        raise UnrunnableError("when called", cause)

    def judge(self, seed: int, shapes: Shapes, outputs: Arrays) -> _Verdict:
        batches = [keras.tree.flatten(self.draw(seed, shapes, turn)) for turn in (0, 1)]
        if all(map(np.array_equal, *batches)):
            # The user gave one example, so only other weights can move the outputs.
            others = self.apply(seed, shapes, salt=len(_RECIPES))
            self.apply(seed, shapes)
        else:
            others = self._call(self._inputs.pack(batches[1]))
        empty, weak = {}, {}
        for path, output in outputs.items():
            if reason := emptiness(output, others[path]):
                empty[path] = reason
            elif reason := weakness(output):
                weak[path] = reason
        return (len(empty), len(weak)), empty, weak

    def second(self, seed: int, shapes: Shapes) -> Any:
        """Return a batch of another size and other lengths, if the model takes them."""
        first = self.draw(seed, shapes, 0)
        flaws = None
        for other, size in self._alternatives(shapes):
            batch = self.draw(seed, other, 2, size)
            try:
                found = _flaws(self._call(batch))
            except Exception:  # A length or a batch size that the model refuses.
                continue
            if found and flaws is None:
                flaws = _flaws(self._call(first))
            if found <= (flaws or 0):
                return batch
        return self.draw(seed, shapes, 2)

    def _alternatives(self, shapes: Shapes) -> Iterator[tuple[Shapes, int]]:
        for other in self._untried:
            if other != shapes:
                yield from ((other, 1), (other, 4))
        yield from ((shapes, 1), (shapes, 4))

    def _call(self, batch: Any) -> Arrays:
        with self._subject.undone(), self._subject.aligned():
            return to_arrays(self._subject.model(to_tensors(batch)))


def _flaws(outputs: Arrays) -> int:
    """Count the outputs that are empty or not finite."""
    return sum(
        not one.size or (is_float(one.dtype) and not np.isfinite(one).all())
        for one in outputs.values()
    )
