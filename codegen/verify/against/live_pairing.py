"""Pairs the weights of a live original with those of a spec, which may have been edited.

Weights go by name, then in the order in which their layers are called, then by the values
that reach those layers. The first pairing under which the outputs agree is taken.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from codegen.findings import FindingsError
from codegen.importer.labels import label_for
from codegen.importer.tracing.names import paths_from, weight_paths
from codegen.verify.against.live_original import AsSpecModel
from codegen.verify.against.unpaired import unpaired_error
from codegen.verify.checks.arrays import is_float
from codegen.verify.checks.inference import assign_weights, check_inference
from codegen.verify.layer_match import as_units, pair_with
from codegen.verify.results import MismatchError
from codegen.verify.subject import Subject, is_keras_layer, own_weights, to_array


class _Weight(NamedTuple):
    variable: Any
    # The path of attributes or steps that leads to it; empty if it has none.
    name: str
    # What the layer that made it calls it; empty in a layer of Keras.
    attribute: str = ""
    # The layer of Keras that it is part of, and its position there.
    layer: Any = None
    position: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.variable.shape)

    @property
    def label(self) -> str:
        if not self.name:
            return str(self.variable.path)
        if self.layer is None:
            return self.name
        return f"{self.name.rpartition('_')[0]}/{self.variable.name}"


# The spec's weight, and the original's.
_Pairs = list[tuple[_Weight, _Weight]]
# Weights of one shape pair if this gives equal values for them, other than None.
_Test = Callable[[_Weight], Hashable]


class WeightPairs(NamedTuple):
    # The original's variables, by the key of the spec's weight.
    variables: dict[str, Any]
    # The original's weights that the spec lacks, and that do not change its outputs.
    unused: list[str]
    # Those of its own layers that had only their order to go by.
    guessed: list[str]


def pair_weights(original: Subject, spec: Subject, batch: Any) -> WeightPairs:
    """Raises `FindingsError` if a weight that matters is left over.

    The original's `model` is an `AsSpecModel`, and takes the batch. Its weights change.
    """
    model: AsSpecModel = original.model
    paths = {id(x): path for path, x in weight_paths(model.model).items()}
    theirs = _in_call_order(model, paths, batch)
    steps = (x for name, layer in spec.layers.items() for x in _paths(name, layer))
    ours = _in_call_order(spec.model, dict(steps), batch)
    _disturb(model)
    attempts = [_paired(ours, theirs, _TESTS[start:]) for start in (0, 1, -1)]
    first = attempts[0]
    if len(first) < len(ours):
        raise _left_over(ours, theirs, first)

    def candidates() -> Iterator[_Pairs]:
        yield from {tuple(id(b) for _, b in x): x for x in attempts}.values()
        _copy(model, first)
        yield _by_values(original, spec, first, batch)

    def agrees(pairs: _Pairs) -> bool:
        _copy(model, pairs)
        try:
            check_inference([original, spec], "", batch, losses=False)
        except MismatchError:
            return False
        return True

    pairs = next(filter(agrees, candidates()), None)
    if pairs is None and len(first) < len(theirs):
        raise _left_over(ours, theirs, first)
    pairs = pairs or first
    partners = {id(a.variable): b.variable for a, b in pairs}
    unnamed = [
        b
        for a, b in pairs
        if a.name != b.name and a.attribute != b.attribute and b.layer is None
    ]
    shapes = [weight.shape for weight in unnamed]
    return WeightPairs(
        {key: partners[id(weight)] for key, weight in spec.weights.items()},
        [weight.label for weight in _without(theirs, (b for _, b in pairs))],
        [weight.label for weight in unnamed if shapes.count(weight.shape) > 1],
    )


def _paths(name: str, layer: Any) -> Iterator[tuple[int, str]]:
    """Name the weights of a step as `weight_paths` names those of an attribute."""
    if is_keras_layer(layer):
        yield from ((id(x), f"{name}_{n}") for n, x in enumerate(layer.weights))
        return
    yield from ((id(x), f"{name}_{x.name}") for x in own_weights(layer))
    for inner in layer._flatten_layers(include_self=False, recursive=False):
        local = inner.name.removeprefix(f"{layer.name}_")
        yield from _paths(f"{name}_{local}", inner)


def _in_call_order(model: Any, names: dict[int, str], batch: Any) -> list[_Weight]:
    """Those of layers that inference does not call come last."""
    units, called = as_units("", model), [model]

    def note(name: str, call: Any, /, *args: Any, **kwargs: Any) -> Any:
        called.append(units.layers[name])
        return call(*args, **kwargs)

    with units.watched(note):
        units.run(batch, training=False)
    found: dict[int, _Weight] = {}
    for layer in (*called, *units.layers.values()):
        is_whole = is_keras_layer(layer)
        for position, x in enumerate(layer.weights if is_whole else own_weights(layer)):
            place = ("", layer, position) if is_whole else (_attribute(layer, x),)
            found.setdefault(id(x), _Weight(x, names.get(id(x), ""), *place))
    return list(found.values())


def _attribute(layer: Any, weight: Any) -> str:
    is_generated = type(layer).__module__.endswith(".custom_layers")
    path = None if is_generated else paths_from(layer).get(id(weight))
    return label_for("_".join(path or [weight.name]))


def _role(weight: _Weight) -> Hashable:
    if weight.layer is None:
        return None
    shapes = tuple(tuple(one.shape) for one in weight.layer.weights)
    return type(weight.layer).__name__, shapes, weight.position


# From the surest to the least sure.
_TESTS: tuple[_Test, ...] = (
    lambda weight: weight.name or None,
    _role,
    lambda weight: weight.attribute or None,
    lambda weight: weight.variable.name,
    lambda weight: True,
)


def _paired(
    ours: list[_Weight], theirs: list[_Weight], tests: Iterable[_Test]
) -> _Pairs:
    partners: dict[int, _Weight] = {}
    for test in tests:
        free: dict[Hashable, deque[_Weight]] = defaultdict(deque)
        for weight in _without(theirs, partners.values()):
            if (key := test(weight)) is not None:
                free[key, weight.shape].append(weight)
        for number, weight in enumerate(ours):
            if number not in partners and (alike := free[test(weight), weight.shape]):
                partners[number] = alike.popleft()
    return [(ours[number], partners[number]) for number in sorted(partners)]


def _by_values(original: Subject, spec: Subject, pairs: _Pairs, batch: Any) -> _Pairs:
    """Pair Keras' own layers again, and keep the other pairs."""
    alike = [(a, b) for a, b in pairs if _role(a) and _role(a) == _role(b)]
    ours = {str(id(a.layer)): a.layer for a, _ in alike}
    theirs = {str(id(a.layer)): b.layer for a, b in alike}
    source = Subject(spec.name, spec.model, ours, {})
    target = Subject(original.name, original.model, theirs, {})
    layers = pair_with(source, target, batch).layers
    weights = {id(b.variable): b for _, b in pairs}
    moved = {
        id(one): weights.get(id(other))
        for name, layer in ours.items()
        for one, other in zip(layer.weights, layers[name].weights, strict=True)
    }
    return [(a, moved.get(id(a.variable)) or b) for a, b in pairs]


def _disturb(model: Any) -> None:
    """A weight that the spec lacks must show, though it may start as zeros or ones."""
    random = np.random.default_rng(0)
    weights = [weight for weight in model.weights if is_float(weight.dtype)]
    values = (random.uniform(0.1, 0.9, weight.shape) for weight in weights)
    assign_weights(model, weights, values)


def _copy(original: Any, pairs: _Pairs) -> None:
    values = (to_array(ours.variable) for ours, _ in pairs)
    assign_weights(original, (theirs.variable for _, theirs in pairs), values)


def _without(weights: list[_Weight], others: Iterable[_Weight]) -> list[_Weight]:
    taken = {id(weight.variable) for weight in others}
    return [weight for weight in weights if id(weight.variable) not in taken]


def _left_over(
    ours: list[_Weight], theirs: list[_Weight], pairs: _Pairs
) -> FindingsError:
    def described(weights: list[_Weight], paired: Iterable[_Weight]) -> list[str]:
        return [f"{x.label} {list(x.shape)}" for x in _without(weights, paired)]

    return unpaired_error(
        "some weights have no partner of their shape in the other model",
        "give the spec the original's sizes, as its defaults or with --set",
        described(theirs, (b for _, b in pairs)),
        described(ours, (a for a, _ in pairs)),
    )
