"""Pairs the layers of two differently named models, by the values that reach them."""

from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import keras

from codegen.verify.checks.arrays import Array, compare
from codegen.verify.checks.outputs import compare_all
from codegen.verify.probes.random_weights import finalize
from codegen.verify.subject import (
    Subject,
    all_layers,
    is_keras_layer,
    own_weights,
    tensors_in,
    to_array,
    to_arrays,
    to_tensors,
)

_MOST_ATTEMPTS = 50


def as_units(name: str, model: Any) -> Subject:
    """Return the model with its layers that hold weights or draw random numbers."""
    return _subject(name, model, _by_name(_units(model)), {})


def _by_name(layers: Iterable[Any], taken: Container[str] = ()) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for layer in {id(layer): layer for layer in layers}.values():
        is_taken = layer.name in named or layer.name in taken
        named[f"{layer.name} ({len(named)})" if is_taken else layer.name] = layer
    return named


def _weightless(layer: Any) -> Iterator[Any]:
    if not _is_whole(layer):
        for child in layer._layers:
            yield from _weightless(child)
    elif not layer.variables:
        yield layer


def _units(layer: Any) -> Iterator[Any]:
    if _is_whole(layer):
        if layer.variables:
            yield layer
        return
    if own_weights(layer) or layer._seed_generators:
        yield layer
    for child in layer._layers:
        yield from _units(child)


def _is_whole(layer: Any) -> bool:
    """Keras' own layers are made alike in any model, so their parts need no pairing."""
    return is_keras_layer(layer) and not isinstance(layer, keras.layers.Pipeline)


def _weights(unit: Any) -> list[Any]:
    parts = all_layers(unit) if _is_whole(unit) else [unit]
    return [weight for part in parts for weight in own_weights(part)]


def _subject(
    name: str, model: Any, units: dict[str, Any], namesakes: Mapping[str, Any]
) -> Subject:
    """Key each weight as its counterpart in `namesakes` is keyed, if it has one."""
    weights = {}
    for label, unit in units.items():
        names = [weight.name for weight in _weights(namesakes.get(label, unit))]
        for index, (own, weight) in enumerate(zip(names, _weights(unit), strict=True)):
            number = f"_{names[:index].count(own)}" if names.count(own) > 1 else ""
            weights[f"{label}/{own}{number}"] = weight
    return Subject(name, model, units, weights)


def _form(unit: Any) -> list[Any]:
    return [(tuple(weight.shape), weight.dtype) for weight in _weights(unit)]


def _first_array(arguments: Any) -> Array | None:
    tensor = next(iter(tensors_in(arguments)), None)
    return None if tensor is None else to_array(tensor)


def pair_with(source: Subject, target: Subject, batch: Any) -> Subject:
    """Return `target` under the names of `source`, holding its weights.

    Layers that look alike and read the same values are tried in each order.
    """
    run = source.run(batch)
    arriving = {
        name: [_first_array(visit.inputs) for visit in visits]
        for name, visits in run.visits.items()
    }
    pending: list[list[int]] = [[]]
    for _ in range(_MOST_ATTEMPTS):
        if not pending:
            break
        attempt = _Attempt(source, target, arriving, pending.pop(0))
        with suppress(Exception):  # The comparison that follows reports it.
            outputs = attempt.run(batch)
            if not compare_all(run.outputs, outputs, source.rtol, "").problem:
                return attempt.finish()
        pending += attempt.alternatives
    attempt = _Attempt(source, target, arriving, [])
    with suppress(Exception):
        attempt.run(batch)
    return attempt.finish()


def pair_weightless(source: Subject, target: Subject, batch: Any) -> list[str]:
    """Add to both models the weightless layers of one class that get the same values.

    Return the names of those that also give the same results on this batch.
    """
    sides = []
    for model in (source, target):
        layers = _by_name(_weightless(model.model), {*source.layers, *target.layers})
        watched = Subject(model.name, model.model, {**model.layers, **layers}, {})
        try:
            visits = watched.run(batch, training=False).visits
        except Exception:  # The comparison that follows reports it.
            return []
        sides.append({x: (layers[x], visits[x][0]) for x in visits if x in layers})
    ours, theirs = sides

    def are_equal(one: Any, other: Any) -> bool:
        return not compare_all(
            to_arrays(one), to_arrays(other), source.rtol, ""
        ).problem

    alike = []
    for must_agree in (True, False):
        for name, (layer, visit) in [*ours.items()]:
            partners = (
                label
                for label, (other, seen) in theirs.items()
                if type(other) is type(layer)
                and are_equal(tensors_in(visit.inputs), tensors_in(seen.inputs))
                and (not must_agree or are_equal(visit.outputs, seen.outputs))
            )
            if label := next(partners, None):
                source.layers = {**source.layers, name: ours.pop(name)[0]}
                target.layers = {**target.layers, name: theirs.pop(label)[0]}
                alike += [name] if must_agree else []
    return alike


class _Attempt:
    """One pairing. `choices` says which candidate to take at each tie, else the first."""

    def __init__(
        self,
        source: Subject,
        target: Subject,
        arriving: dict[str, list[Array | None]],
        choices: list[int],
    ) -> None:
        self._source = source
        self._target = target
        self._arriving = arriving
        self._planned = len(choices)
        self._choices = iter(choices)
        self._made: list[int] = []
        self._free = {
            **{name: source.layers[name] for name in arriving},
            **source.layers,
        }
        self._names: dict[str, str] = {}
        self.alternatives: list[list[int]] = []

    def run(self, batch: Any) -> dict[str, Array]:
        def meet(label: str, call: Any, /, *args: Any, **kwargs: Any) -> Any:
            if label not in self._names:
                self._pair(label, _first_array([args, kwargs]))
            name = self._names[label]
            return self._target.seeded(label, name)(call, *args, **kwargs)

        with self._target.aligned(seeds=False), self._target.watched(meet):
            return to_arrays(self._target.model(to_tensors(batch)))

    def finish(self) -> Subject:
        for label in self._target.layers:
            if label not in self._names:
                self._pair(label, None)
        units = {
            name: self._target.layers[label] for label, name in self._names.items()
        }
        return _subject(
            self._target.name, self._target.model, units, self._source.layers
        )

    def _pair(self, label: str, values: Array | None) -> None:
        unit = self._target.layers[label]
        alike = [name for name, one in self._free.items() if _form(one) == _form(unit)]
        alike.sort(
            key=lambda name: (type(self._free[name]) is not type(unit), name != label)
        )
        if not alike:
            taken = label in self._source.layers
            self._names[label] = f"{label} of {self._target.name}" if taken else label
            return
        tied = [name for name in alike if self._receives(name, values)]
        name = self._choose(tied) if len(tied) > 1 else (tied or alike)[0]
        self._names[label] = name
        for ours, theirs in zip(
            _weights(self._free.pop(name)), _weights(unit), strict=True
        ):
            theirs.assign(to_array(ours))
        for part in all_layers(unit):
            finalize(part)

    def _receives(self, name: str, values: Array | None) -> bool:
        """Any of a shared layer's calls may come first in the other model."""
        return values is not None and any(
            expected is not None
            and not compare(expected, values, self._source.rtol).problem
            for expected in self._arriving.get(name, ())
        )

    def _choose(self, tied: list[str]) -> str:
        if len(self._made) >= self._planned:
            self.alternatives += [[*self._made, turn] for turn in range(1, len(tied))]
        self._made.append(next(self._choices, 0))
        return tied[self._made[-1]]
