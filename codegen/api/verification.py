"""Checking that generated code, or any two models, are equivalent."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from codegen.api.arguments import as_names, as_paths
from codegen.findings import Finding, FindingsError, Place
from codegen.program.override_sources import Overrides, as_overrides
from codegen.project.discovery import find_specs
from codegen.project.paths import AnyPath, absolute
from codegen.project.settings import settings_for
from codegen.verify.keras_version import require_supported_keras
from codegen.verify.results import Progress, Report
from codegen.verify.run import Run
from codegen.verify.workers.backends import default_backend, require


def verify(
    specs: AnyPath | Iterable[AnyPath] = (),
    *,
    output: AnyPath | None = None,
    backends: str | Iterable[str] = (),
    overrides: Overrides = (),
    data: AnyPath | None = None,
    cache: bool = True,
    progress: Progress | None = None,
) -> Report:
    """Run the code generated from `specs`, and compare its styles on each backend.

    `overrides` are a dict of parameters, the `Path` of a file of them, `--set` texts,
    or a list of these. `data` names an .npz file of inputs.
    The models run in other processes. Raises `FindingsError` if a path or a backend
    is missing; all else is in the report.
    """
    paths = as_paths(specs)
    names = [*dict.fromkeys(as_names(backends))] or [default_backend()]
    for backend in names:
        require(backend)
    file = None if data is None else absolute(data)
    if file and not file.is_file():
        raise FindingsError(Finding("there is no such file", Place(file)))
    settings = settings_for(paths, None if output is None else Path(output))
    run = Run(
        settings,
        names,
        as_overrides(overrides),
        file,
        cache,
        progress or (lambda *_: None),
    )
    report = run.verify(find_specs(paths, settings))
    if not report.findings and not report.results:
        message = "nothing was verified: no spec describes a model"
        return report._replace(findings=(Finding(message),))
    return report


def assert_equivalent(a: Any, b: Any, *, inputs: Any = None) -> None:
    """Raise `AssertionError` unless two Keras models are the same function.

    Both get the same random weights for the time of the call, and must then agree in
    inference, on large inputs, in training, after a step of `fit`, and in their layers'
    settings. Their names and nesting may differ. `inputs` are examples to compare on in
    place of random ones, with the models' own weights as well.
    """
    require_supported_keras()
    from codegen.verify.any_models import compare_models  # Imports Keras.

    __tracebackhide__ = True
    compare_models(a, b, inputs)
