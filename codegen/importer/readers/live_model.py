"""Gets a model from code that the user names. It imports Keras."""

import importlib
import inspect
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from codegen.findings import Finding, FindingsError, did_you_mean
from codegen.importer.readers.frozen_weights import set_apart, warning_for
from codegen.importer.readers.model_file import read_source
from codegen.importer.readers.source import Source, as_source, refusal
from codegen.importer.readers.vocabularies import fill_from_model
from codegen.path_errors import why_unreachable

_APPLICATIONS = "keras.applications."
_LIVE = re.compile(r"keras\.applications\.[\w.]+|[^\W\d][\w.]*:[\w.]+")


def is_live(model: str | Path) -> bool:
    """Whether it names code and not a file."""
    is_name = isinstance(model, str) and _LIVE.fullmatch(model)
    return bool(is_name) and not Path(model).exists()


def model_of(model: str | Path, modules: Sequence[str] = ()) -> Any:
    """Return the Keras model that code gives, or that a file holds if `modules` are named."""
    if is_live(model):
        return _build(str(model))
    if not modules:
        return None
    from codegen.importer.readers.custom_classes import rebuilt

    source, _ = source_of(model)
    return rebuilt(source, [own_module(name) for name in modules])


def source_of(model: str | Path) -> tuple[Source, Any]:
    """Return the source, and the Keras model if code gave it."""
    if is_live(model):
        built = _build(str(model))
        return live_source(built, str(model)), built
    if not Path(model).exists():
        help = "give a file, `keras.applications.ResNet50` or `my_module:build_model`"
        raise refusal(
            Path(model), why_unreachable(Path(model)) or "there is no such file", help
        )
    return read_source(Path(model)), None


def live_source(model: Any, name: str) -> Source:
    import keras
    from keras.src.saving.serialization_lib import ObjectSharingScope

    try:
        with ObjectSharingScope():  # It numbers the layers that several models hold.
            entry = keras.saving.serialize_keras_object(model)
    except (NotImplementedError, TypeError, ValueError) as error:
        message = f"Keras cannot give the config of `{name}`: {str(error).strip()}"
        raise FindingsError(Finding(message)) from error
    fill_from_model(entry, model)
    source = as_source(Path(name), "live", entry, {"keras_version": keras.version()})
    return source._replace(left_out=tuple(map(warning_for, set_apart(model))))


@contextmanager
def _running(name: str) -> Iterator[None]:
    """Run the user's code, which may be in the current folder."""
    try:
        importlib.import_module("keras")
    except ImportError:
        help = "install the `verify` extra: `pip install '.[verify]'` in a checkout of keras-codegen"
        raise FindingsError(
            Finding(f"building `{name}` needs Keras", help=help)
        ) from None
    folder = str(Path.cwd())
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):  # The spec may be going to standard output.
            yield
    except FindingsError:
        raise
    except Exception as error:
        message = f"`{name}` failed: {type(error).__name__}: {error}"
        raise FindingsError(Finding(message)) from error
    finally:
        sys.path.remove(folder)


def own_module(name: str) -> ModuleType:
    with _running(name):
        return importlib.import_module(name.removesuffix(".py"))


def _build(name: str) -> Any:
    module, _, path = name.partition(":") if ":" in name else name.partition(".")
    with _running(name), ExitStack() as stack:
        import keras

        from codegen.importer.tracing import first_calls

        stack.enter_context(first_calls.noting())
        found = _attribute(importlib.import_module(module.removesuffix(".py")), path)
        if callable(found) and not isinstance(found, keras.Model):
            is_application = name.startswith(_APPLICATIONS)
            has_weights = (
                is_application and "weights" in inspect.signature(found).parameters
            )
            found = found(weights=None) if has_weights else found()
    if not isinstance(found, keras.Model):
        message = f"`{name}` gives a `{type(found).__name__}`, not a Keras 3 model"
        raise FindingsError(Finding(message))
    return found


def _attribute(owner: Any, path: str) -> Any:
    for name in path.split("."):
        if not hasattr(owner, name):
            message = f"`{getattr(owner, '__name__', owner)}` has no `{name}`"
            raise FindingsError(Finding(message, help=did_you_mean(name, dir(owner))))
        owner = getattr(owner, name)
    return owner
