"""Saves each style, and checks what is loaded from the files."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import keras

from codegen.verify.checks.arrays import Arrays
from codegen.verify.checks.entry_points import check_reloaded
from codegen.verify.checks.outputs import Passes, compare_all
from codegen.verify.checks.structure import check_settings, check_training_rules
from codegen.verify.entry_points import build_entry_points
from codegen.verify.errors import describe
from codegen.verify.package_loader import PACKAGE_NAME, styles_in
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.results import MismatchError
from codegen.verify.style_models import (
    as_subject,
    build_styles,
    check_holds,
    forget_weights,
)
from codegen.verify.subject import Subject, all_layers, is_subclass_style
from codegen.verify.task import Task

_EXPECTED = "expected.pickle"


@contextmanager
def _must_work(subject: str, doing: str) -> Iterator[None]:
    try:
        yield
    except MismatchError:
        raise
    except Exception as error:
        raise MismatchError(f"{subject} fails {doing}", *describe(error)) from error


def save_styles(
    subjects: Sequence[Subject], batch: Any, outputs: Arrays, folder: Path
) -> None:
    """Save models that hold the same weights, and their `outputs` for `batch`."""
    for subject in subjects:
        for suffix, save in (
            (".keras", subject.model.save),
            (".weights.h5", subject.model.save_weights),
        ):
            with _must_work(subject.name, f"to save a {suffix} file"):
                save(folder / f"{subject.name}{suffix}")
    weights = subjects[0].values()
    with (folder / _EXPECTED).open("wb") as file:
        pickle.dump((weights, batch, outputs, unregistered(subjects[0])), file)


def unregistered(subject: Subject) -> dict[str, type]:
    """Return the user's own layer classes that Keras cannot find by itself."""
    kinds = {type(layer) for layer in all_layers(subject.model)}
    return {
        kind.__name__: kind
        for kind in sorted(kinds, key=str)
        if kind.__module__.partition(".")[0] not in ("keras", PACKAGE_NAME)
        and "<locals>" not in kind.__qualname__
        and keras.saving.get_registered_name(kind)
        not in keras.saving.get_custom_objects()
    }


def check_reloads(
    package: ModuleType, task: Task, data: Arrays | None, folder: Path
) -> None:
    """Load what `save_styles` wrote: each model, and all weights into each style.

    In a thorough task, each style also gets the next one's weights in the other ways.
    """
    styles = styles_in(task.folder)
    with (folder / _EXPECTED).open("rb") as file:
        weights, batch, outputs, classes = pickle.load(file)
    # Loading comes first, so that it cannot depend on a model that was built earlier.
    with keras.saving.custom_object_scope(classes):
        loaded = [_load_model(package, style, folder, weights) for style in styles]
    built = build_styles(package, styles, task.params)
    for index, target in enumerate(built):
        usual, *others = _loaders(package, target.model)
        loads = [(usual, source) for source in styles]
        if task.level == "thorough":
            loads += [(other, styles[(index + 1) % len(styles)]) for other in others]
        for loader, source in loads:
            _load_weights(target, loader, source, folder, weights)
    everyone = [*built, *loaded]
    after = Passes(everyone).check("after loading", batch)[0].outputs
    gap = compare_all(outputs, after, built[0].rtol, "output")
    if gap.problem:
        message = f"{styles[0]} gives other outputs than before it was saved"
        raise MismatchError(message, gap.problem)
    Passes([built[0], *loaded]).check("in training", batch, training=True)
    check_training_rules([built[0], *loaded])
    check_settings([built[0], *loaded])
    for entry in build_entry_points(package, [built[0], *loaded], task.facts):
        check_reloaded(entry, Inputs(built[0].model, data), data)
    for subject in loaded:
        if is_subclass_style(subject.model):
            _check_policy_is_kept(package, subject)


def _check_policy_is_kept(package: ModuleType, subject: Subject) -> None:
    """A subclass makes its layers again on loading. They must get its dtype policy."""
    config = keras.saving.serialize_keras_object(subject.model)
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("mixed_float16")
    try:
        with _must_work(subject.name, "to load under another global dtype policy"):
            twin = keras.saving.deserialize_keras_object(config)
    finally:
        keras.config.set_dtype_policy(policy)
    for name, layer in package.weights.named_layers(twin):
        saved = subject.layers.get(name, layer).dtype_policy.name
        # Some layers without weights, such as lookups, take no policy in any style.
        if layer.weights and layer.dtype_policy.name != saved:
            raise MismatchError(
                f"{subject.name} loses the dtype policy of layer `{name}`",
                f"it was saved as {saved}, and loads as whatever the global policy is",
                layer=name,
            )


def _load_model(
    package: ModuleType, style: str, folder: Path, weights: Arrays
) -> Subject:
    with _must_work(style, "to load from its .keras file"):
        model = keras.saving.load_model(folder / f"{style}.keras")
        subject = as_subject(package, f"the reloaded {style}", model)
    check_holds(subject, weights, "from its .keras file")
    return subject


class _Loader(NamedTuple):
    name: str
    suffix: str
    load: Callable[[Path], object]


def _loaders(package: ModuleType, model: Any) -> list[_Loader]:
    """Return the ways to load a file's weights into a model, the usual one first."""
    by_keras = partial(keras.saving.load_weights, model)
    copy = partial(package.copy_weights, target=model)
    return [
        _Loader("load_weights", ".weights.h5", model.load_weights),
        _Loader("load_weights", ".keras", model.load_weights),
        _Loader("keras.saving.load_weights", ".weights.h5", by_keras),
        _Loader("copy_weights", ".weights.h5", copy),
    ]


def _load_weights(
    target: Subject, loader: _Loader, source: str, folder: Path, weights: Arrays
) -> None:
    forget_weights(target)
    what = f"`{loader.name}` of the {loader.suffix} file of {source}"
    with _must_work(target.name, f"in {what}"):
        loader.load(folder / f"{source}{loader.suffix}")
    check_holds(target, weights, f"after {what}")
