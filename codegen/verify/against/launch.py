"""Starts the comparison of a spec with its original, in a process that has Keras."""

from collections.abc import Callable, Sequence
from pathlib import Path

from codegen.findings import Finding, FindingsError, Place
from codegen.program.override_sources import Override
from codegen.project.settings import settings_for
from codegen.verify.package_loader import styles_in
from codegen.verify.plan import plan_spec
from codegen.verify.results import Report, Result
from codegen.verify.workers.backends import default_backend
from codegen.verify.workers.pool import Job, Pool


def run_against(
    spec: Path,
    model: str | Path,
    output: Path | None,
    backend: str | None,
    overrides: Sequence[Override],
    data: Path | None,
    save_weights: Path | None,
    force: bool,
    is_current: Callable[[Sequence[str]], bool],
    modules: Sequence[str] = (),
) -> Report:
    """`is_current` tells whether the code on disk, in these styles, is the spec's.

    `modules` define the custom classes of the model's file.
    """
    if save_weights and not save_weights.name.endswith(".weights.h5"):
        message = "Keras needs the name of a weights file to end in `.weights.h5`"
        raise FindingsError(Finding(message, Place(save_weights)))
    if save_weights and save_weights.resolve() == Path(model).resolve():
        raise FindingsError(
            Finding("this is the model's own file", Place(save_weights))
        )
    if save_weights and save_weights.exists() and not force:
        help = "choose another name, or overwrite it with --force"
        raise FindingsError(
            Finding("this file exists already", Place(save_weights), help)
        )
    if data and not data.is_file():
        raise FindingsError(Finding("there is no such file", Place(data)))
    settings = settings_for([spec], output)
    plan = plan_spec(spec, settings, overrides, None)
    if plan is None:
        raise FindingsError(Finding("this is a library, not a model", Place(spec)))
    backend = backend or default_backend()
    arguments = (
        spec,
        settings.modules,
        plan.folder,
        plan.cases[0].params,
        model,
        save_weights,
        is_current(styles_in(plan.folder)),
        data,
        modules,
    )
    with Pool(backend, settings.root) as pool:
        ((_, outcome),) = pool.run(
            [Job("codegen.verify.against.compare:compare", arguments)]
        )
    return Report((Result(plan.name, spec, backend, outcome),))
