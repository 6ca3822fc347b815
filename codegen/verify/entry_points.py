"""Makes the forms of a package's entry point into subjects that can be compared."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from types import ModuleType
from typing import Any, NamedTuple

import keras

from codegen.findings import Place
from codegen.verify.errors import describe
from codegen.verify.probes.random_inputs import require_tensors
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.spec_facts import SpecFacts
from codegen.verify.subject import Subject, attempt_each, is_subclass_style


class EntryPoint(NamedTuple):
    name: str
    # What `NAME_model` returns for the first style.
    model: Any
    # `NAME_model` of each style, and the method of each subclass.
    subjects: list[Subject]
    # What the spec says of it, if that is known.
    facts: SpecFacts | None

    @property
    def place(self) -> Place | None:
        return self.facts.place if self.facts else None


def entry_point_names(package: ModuleType, facts: SpecFacts | None) -> list[str]:
    """Return the spec's entry points or, without a spec, those that the package has."""
    if facts:
        return [*facts.entry_points]
    functions = vars(getattr(package, "entry_points", object))
    exported = (name for name in package.__all__ if name in functions)
    return [name[: -len("_model")] for name in exported if name.endswith("_model")]


@contextmanager
def in_entry_point(name: str, place: Place | None) -> Iterator[None]:
    """Have errors name the entry point, and point at it."""
    try:
        yield
    except MismatchError as error:
        error.place = place
        raise
    except UnrunnableError as error:
        error.entry_point, error.place = name, place
        raise


def build_entry_points(
    package: ModuleType, styles: Sequence[Subject], facts: SpecFacts | None
) -> list[EntryPoint]:
    """Build each over every style, and check that it shares that model's weights."""
    entries = []
    for name in entry_point_names(package, facts):
        own = facts.entry_points[name] if facts else None
        with in_entry_point(name, own.place if own else None):
            builds = [
                (f"`{name}_model` of {one.name}", partial(_build, package, name, one))
                for one in styles
            ]
            models = attempt_each("to build", builds)
            subjects = [
                subject
                for style, model in zip(styles, models, strict=True)
                for subject in _forms(package, name, style, model)
            ]
        entries.append(EntryPoint(name, models[0], subjects, own))
    return entries


def _build(package: ModuleType, name: str, style: Subject) -> Any:
    function = f"{name}_model"
    model = getattr(package, function)(style.model)
    require_tensors(model)
    for key, weight in package.named_weights(model).items():
        if style.weights.get(key) is not weight:
            raise MismatchError(
                f"`{function}` does not share the weights of {style.name}",
                f"`{key}` is its own",
                layer=key.partition("/")[0],
            )
    if {*map(id, style.model.weights)} != {*map(id, style.weights.values())}:
        raise MismatchError(f"`{function}` changes which weights {style.name} has")
    return model


def _forms(
    package: ModuleType, name: str, style: Subject, model: Any
) -> Iterator[Subject]:
    layers = dict(package.weights.named_layers(model))
    weights = package.named_weights(model)
    function = _Function(model, model.input, layers.values())
    yield Subject(f"`{name}_model` of {style.name}", function, layers, weights)
    if not is_subclass_style(style.model):
        return
    label = f"the method `{name}` of {style.name}"
    if not hasattr(style.model, name):
        raise MismatchError(f"{label} is missing")
    method = getattr(style.model, name)
    try:
        method(model.input)
    except Exception as error:
        message = f"{label} fails to build, and `{name}_model` does not"
        raise MismatchError(message, *describe(error)) from error
    # If the entry point has layers of its own, the method has made another set of them.
    if (made := style.model._graph.entry_points.get(f"{name}_model")) is not None:
        layers = layers | _namesakes(package, made, layers)
    yield Subject(
        label, _Function(method, model.input, layers.values()), layers, weights
    )


def _namesakes(
    package: ModuleType, model: Any, names: Mapping[str, Any]
) -> dict[str, Any]:
    return {name: x for name, x in package.weights.named_layers(model) if name in names}


class _Function(keras.Model):  # type: ignore[misc]
    """A function over some layers, as a model that can be traced and fitted."""

    def __init__(
        self, function: Callable[..., Any], inputs: Any, layers: Iterable[Any]
    ) -> None:
        super().__init__()
        # Keras tracks nothing inside a function.
        self._function, self._declared = partial(function), lambda: inputs
        self.parts = list(layers)
        self.built = True

    def __call__(self, inputs: Any, **keywords: Any) -> Any:
        """Keras would hand `training` to the layers, and so hide a method that does not."""
        return self.call(inputs, **keywords)

    def call(self, inputs: Any, training: bool | None = None) -> Any:
        return self._function(
            inputs, **({} if training is None else {"training": training})
        )

    input = property(lambda self: self._declared())
    inputs = property(lambda self: keras.tree.flatten(self.input))

    @property
    def losses(self) -> list[Any]:
        """Keras keeps none for the call of a method. The model's own are compared."""
        return []
