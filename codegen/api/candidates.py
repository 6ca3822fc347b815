"""`sweep`: a model's costs at many sets of parameters."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from codegen.api.arguments import as_names
from codegen.program.override_sources import Overrides, as_overrides
from codegen.project.models import model_program
from codegen.project.paths import AnyPath
from codegen.report import sweep as sweeping
from codegen.report.sweep import Progress, Sweep


def sweep(
    spec: AnyPath,
    vary: Mapping[str, Iterable[Any] | str] | None = None,
    *,
    params: Mapping[str, Any] | AnyPath | Iterable[Mapping[str, Any] | AnyPath] = (),
    overrides: Overrides = (),
    target: str | None = None,
    sort: str | Iterable[str] = (),
    progress: Progress | None = None,
) -> Sweep:
    """Return a candidate for each combination, with its costs and whether it fits.

    Args:
        spec: The model's file.
        vary: By a parameter's name or path, its values, or an expression that gives them.
        params: Dicts or files of parameters. Each starts its own candidates.
        overrides: Changes that every candidate gets, as `--set` makes them.
        target: A runtime whose figures to add. Default: the budget's.
        sort: Figures or varied names. A leading `-` puts the largest first.
        progress: Gets how many candidates are done, and how many there are.
    """
    given = [params] if isinstance(params, str | PathLike | Mapping) else params
    starts = as_overrides(Path(one) if isinstance(one, str) else one for one in given)
    program, _ = model_program(Path(spec))
    return sweeping.sweep(
        program,
        vary or {},
        starts,
        as_overrides(overrides),
        target=target,
        sort=as_names(sort),
        progress=progress or (lambda *_: None),
    )
