"""Builds the styles of a generated package, and moves weights between them."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from codegen.verify.checks.arrays import Arrays, compare
from codegen.verify.checks.structure import check_naming
from codegen.verify.errors import describe, is_raised_by_library
from codegen.verify.probes.random_inputs import adapt_unadapted, require_tensors
from codegen.verify.results import MismatchError, UnrunnableError
from codegen.verify.subject import Subject, attempt_each, fix_seeds


def as_subject(package: ModuleType, name: str, model: Any) -> Subject:
    layers = dict(package.weights.named_layers(model))
    subject = Subject(name, model, layers, package.named_weights(model))
    check_naming(subject)
    return subject


def build_styles(
    package: ModuleType, styles: Sequence[str], params: Mapping[str, Any] | None
) -> list[Subject]:
    def build(style: str) -> Subject:
        fix_seeds()
        model = import_module(f".{style}", package.__name__).build_model(params or None)
        require_tensors(model)
        adapt_unadapted(model)
        return as_subject(package, style, model)

    return attempt_each("to build", [(name, partial(build, name)) for name in styles])


def check_refused(
    package: ModuleType,
    styles: Sequence[str],
    params: Mapping[str, Any] | None,
    entry_points: Sequence[str],
) -> None:
    """Check that no style builds, with its entry points, where an `assert` fails."""
    for style in styles:
        try:
            (subject,) = build_styles(package, [style], params)
            for name in entry_points:
                getattr(package, f"{name}_model")(subject.model)
        except (UnrunnableError, ValueError):
            continue
        raise MismatchError(f"{style} builds, though an `assert` refuses these values")


def check_same_refusal(error: UnrunnableError) -> None:
    """Check that styles which all fail to build raise the same `ValueError`.

    If Keras refuses, its kind of error is its own choice, and its message may name the
    layer as each style does. Then only the kinds are compared.
    """
    (first, cause), *_ = error.causes.items()
    for style, other in error.causes.items():
        if is_raised_by_library(cause) and is_raised_by_library(other):
            is_same = type(cause) is type(other)
        elif isinstance(other, ValueError):
            is_same = describe(cause)[0] == describe(other)[0]
        else:
            raise MismatchError(
                f"{style} refuses these parameters, but not with a `ValueError`",
                *describe(other),
                help="rule them out by a type or a bound, such as `ge: 1` or `min_length: 1`",
            )
        if not is_same:
            raise MismatchError(
                f"{first} and {style} refuse these parameters with different errors",
                *describe(cause),
                *describe(other),
            )


def check_holds(subject: Subject, expected: Arrays, after: str) -> None:
    """Check that a model has exactly the `expected` weights."""
    actual = subject.values()
    for key in {**expected, **actual}:
        if key not in actual or key not in expected:
            problem: str | None = "it is new" if key in actual else "it is missing"
        else:
            problem = compare(expected[key], actual[key]).problem
        if problem:
            layer = subject.owner(key) if key in actual else key.partition("/")[0]
            message = f"{subject.name} has wrong weights at layer `{layer}` {after}"
            raise MismatchError(message, f"`{key}`: {problem}", layer=layer)


def forget_weights(subject: Subject) -> None:
    """Overwrite the weights, so that a copy or a load that skips one shows."""
    for weight in subject.weights.values():
        weight.assign(np.ones(weight.shape, weight.dtype))


def copy_weights(package: ModuleType, source: Subject, target: Subject) -> None:
    """Copy with the package's own function, and check the result."""
    expected = source.values()
    package.copy_weights(source.model, target.model)
    check_holds(target, expected, f"after `copy_weights` from {source.name}")


def share_weights(package: ModuleType, subjects: Sequence[Subject]) -> None:
    """Give every style the weights of the first."""
    for other in subjects[1:]:
        copy_weights(package, subjects[0], other)
