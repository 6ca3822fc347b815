"""Compares models' weights and settings, without running them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import keras

from codegen.verify.results import MismatchError
from codegen.verify.subject import Subject, all_layers
from codegen.wording import first_few

# These depend on what the process has made before, so they are not compared.
_INCIDENTAL = {"name", "shared_object_id", "build_config"}


def check_naming(subject: Subject) -> None:
    """Check that `named_weights` and `named_layers` cover every weight."""
    held = {id(weight): weight.path for weight in subject.model.weights}
    named = Counter(map(id, subject.weights.values()))
    if wrong := [path for key, path in held.items() if named[key] != 1]:
        message = f"`named_weights` must name each weight of {subject.name} once"
        raise MismatchError(message, f"it does not for {_some(wrong)}")
    if stray := [key for key, one in subject.weights.items() if id(one) not in held]:
        message = f"{subject.name} neither trains nor saves some of its weights"
        raise MismatchError(message, f"`model.weights` lacks {_some(stray)}")
    if lost := [key for key in subject.weights if subject.owner(key) is None]:
        message = f"`named_layers` misses layers of {subject.name}"
        raise MismatchError(message, f"none of them holds {_some(lost)}")


def check_weights(subjects: Sequence[Subject]) -> None:
    """Compare the weights' keys, shapes and dtypes."""
    for one, other in combinations(subjects, 2):
        for has, lacks in ((one, other), (other, one)):
            if extra := [key for key in has.weights if key not in lacks.weights]:
                layer = has.owner(extra[0])
                raise MismatchError(
                    f"{one.name} and {other.name} differ at layer `{layer}` in their weights",
                    f"only {has.name} has {_some(extra)}",
                    layer=layer,
                )
        for key in one.weights:
            first, second = (
                {"shape": tuple(weight.shape), "dtype": weight.dtype}
                for weight in (one.weights[key], other.weights[key])
            )
            _check_same(one, other, one.owner(key), f"`{key}`", first, second)


def check_training_rules(subjects: Sequence[Subject]) -> None:
    """Compare which weights are trained, and their regularisers and constraints."""
    rules = []
    for subject in subjects:
        trained = set(map(id, subject.model.trainable_weights))
        rules.append(
            {
                key: {
                    "trainable": id(weight) in trained,
                    "regularizer": _plain(weight.regularizer),
                    "constraint": _plain(weight.constraint),
                }
                for key, weight in subject.weights.items()
            }
        )
    for (one, first), (other, second) in combinations(
        zip(subjects, rules, strict=True), 2
    ):
        for key in first:
            _check_same(one, other, one.owner(key), f"`{key}`", first[key], second[key])


def check_settings(subjects: Sequence[Subject]) -> None:
    """Compare the layers' arguments, since outputs do not show an initializer, say."""
    for one, other in combinations(subjects, 2):
        for name in filter(other.layers.__contains__, one.layers):
            parts = all_layers(one.layers[name]), all_layers(other.layers[name])
            for first, second in zip(*parts, strict=False):
                what = f"its {type(first).__name__}"
                _check_same(one, other, name, what, _settings(first), _settings(second))


def _check_same(
    one: Subject,
    other: Subject,
    layer: str | None,
    what: str,
    first: dict[str, Any],
    second: dict[str, Any],
) -> None:
    for trait in filter(second.__contains__, first):
        if repr(first[trait]) != repr(second[trait]) and first[trait] != second[trait]:
            raise MismatchError(
                f"{one.name} and {other.name} differ at layer `{layer}`",
                f"{what} has {trait}={first[trait]} in {one.name}"
                f" and {trait}={second[trait]} in {other.name}",
                layer=layer,
            )


def _settings(layer: Any) -> dict[str, Any]:
    config: dict[str, Any] = {}
    # A nested model's layers are compared one by one.
    if not isinstance(layer, keras.Model):
        try:
            config = _plain(layer.get_config())
        except NotImplementedError:  # Saving reports it, where it matters.
            config = {}
    if not layer.weights:
        config.pop("trainable", None)
    return {"type": type(layer).__name__, **config}


def _plain(value: Any) -> Any:
    """Return a config as plain data, so that equal settings compare equal."""
    if isinstance(value, dict):
        if "class_name" in value and "config" in value:
            return {value["class_name"]: _plain(value["config"])}
        return {key: _plain(value[key]) for key in value if key not in _INCIDENTAL}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "get_config") and not isinstance(value, keras.Layer):
        try:
            return {type(value).__name__: _plain(value.get_config())}
        except NotImplementedError:
            pass
    return getattr(value, "__name__", type(value).__name__)


def _some(names: Iterable[str]) -> str:
    return first_few([f"`{name}`" for name in names], 3)
