"""Holds a real model to the shapes and the parameter count that `summary` gives."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import keras

from codegen.verify.package_loader import PACKAGE_NAME
from codegen.verify.results import MismatchError
from codegen.verify.spec_facts import Shapes, SpecFacts
from codegen.verify.subject import Subject, intercepted

STALE = "if the spec has changed, run `keras-codegen generate`"


class RealShapes:
    """Collects the shapes that a model's layers give, while other checks run it."""

    def __init__(self, subject: Subject, facts: SpecFacts) -> None:
        self._subject = subject
        self._facts = facts
        self._layers: dict[str, list[Shapes]] = {}
        self._outputs: list[Any] = []

    @contextmanager
    def recording(self) -> Iterator[None]:
        def of_layer(name: str, call: Any, /, *args: Any, **kwargs: Any) -> Any:
            results = call(*args, **kwargs)
            self._layers.setdefault(name, []).append(_shapes_of(results))
            return results

        def of_model(call: Any, /, *args: Any, **kwargs: Any) -> Any:
            self._outputs.append(call(*args, **kwargs))
            return self._outputs[-1]

        with ExitStack() as stack:
            stack.enter_context(intercepted(self._subject.model, of_model))
            for name, layer in with_inner_layers(self._subject.layers):
                if name in self._facts.layers:
                    stack.enter_context(intercepted(layer, partial(of_layer, name)))
            yield

    def check(self) -> None:
        for name, calls in self._layers.items():
            for real in calls:
                self._check(f"layer `{name}`", real, self._facts.layers[name], name)
        expected = self._facts.outputs
        for outputs in self._outputs:
            for label, real in self._by_label(outputs).items():
                if label in expected:
                    what = (
                        f"the output `{label}`" if len(expected) > 1 else "the output"
                    )
                    self._check(what, _shapes_of(real), [expected[label]])
        count, wanted = self._subject.model.count_params(), self._facts.params
        if wanted not in (None, count):
            message = (
                f"the code has {count:,} parameters, where `summary` gives {wanted:,}"
            )
            raise MismatchError(message, help=STALE)

    def _by_label(self, outputs: Any) -> Mapping[str, Any]:
        labels = self._facts.outputs
        if len(labels) == 1:
            return dict.fromkeys(labels, outputs)
        if isinstance(outputs, Mapping):
            return outputs
        several = outputs if isinstance(outputs, list | tuple) else [outputs]
        return dict(zip(labels, several, strict=False))

    def _check(
        self, what: str, real: Shapes, expected: list[Shapes], layer: str | None = None
    ) -> None:
        if all(expected) and not any(_fits(real, one) for one in expected):
            raise MismatchError(
                f"{what} has another shape than `summary` gives",
                f"{self._subject.name} gives {_text(real)}, and `summary` {_text(expected[0])}",
                layer=layer,
                help=STALE,
            )


def with_inner_layers(layers: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Add the layers inside the spec's custom layers, under `summary`'s names."""
    for name, layer in layers.items():
        yield name, layer
        if type(layer).__module__.startswith(PACKAGE_NAME):
            inner = layer._flatten_layers(include_self=False, recursive=False)
            yield from with_inner_layers({f"{name}_{one.name}": one for one in inner})


def _shapes_of(results: Any) -> Shapes:
    tensors = (one for one in keras.tree.flatten(results) if hasattr(one, "shape"))
    return tuple(tuple(tensor.shape) for tensor in tensors)


def _fits(real: Shapes, expected: Shapes) -> bool:
    """An axis that is None on either side fits any length."""
    return [*map(len, real)] == [*map(len, expected)] and all(
        None in pair or pair[0] == pair[1]
        for shapes in zip(real, expected, strict=True)
        for pair in zip(*shapes, strict=True)
    )


def _text(shapes: Shapes) -> str:
    return " and ".join(map(str, shapes))
