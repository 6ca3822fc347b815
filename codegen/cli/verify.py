"""`keras-codegen verify`."""

import sys
from pathlib import Path
from typing import Any

import click

from codegen import api
from codegen.cli import options
from codegen.cli.printing import findings_as_json, print_findings, print_json
from codegen.cli.status_line import StatusLine
from codegen.program.override_sources import Override
from codegen.project.paths import shown
from codegen.verify.results import Progress, Report, Result
from codegen.verify.workers.backends import BACKENDS
from codegen.wording import counted

_LABELS = {
    "equivalent": ("ok", "green"),
    "failed": ("FAILED", "red"),
    "inconclusive": ("UNPROVEN", "red"),
    "skipped": ("skipped", "yellow"),
}


@click.command()
@options.specs_argument
@options.output_option
@click.option(
    "--backend",
    "backends",
    multiple=True,
    type=click.Choice(BACKENDS, case_sensitive=False),
    help="Where to run. May be repeated. Default: the first that is installed.",
)
@options.set_option
@click.option(
    "--data",
    type=options.ExistingPath(),
    metavar="FILE.npz",
    help="Real inputs to compare on, an array for each input's label. With --against, also recorded outputs.",
)
@click.option(
    "--against",
    metavar="MODEL",
    help="Compare one spec with the model that it was imported from.",
)
@click.option(
    "--save-weights",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="With --against, write that model's weights for the generated code.",
)
@click.option(
    "--module",
    "modules",
    multiple=True,
    metavar="NAME",
    help="With --against, a module that defines the file's custom classes. May be repeated.",
)
@click.option("--force", is_flag=True, help="Overwrite the file of --save-weights.")
@options.cache_option
@options.format_option("text", "json", "github")
def command(
    specs: tuple[Path, ...],
    output: Path | None,
    backends: tuple[str, ...],
    overrides: list[Override],
    data: Path | None,
    against: str | None,
    save_weights: Path | None,
    modules: tuple[str, ...],
    force: bool,
    cache: bool,
    format: str,
) -> None:
    """Run the generated code and check that its styles are equivalent.

    \b
    Examples:
      keras-codegen verify
      keras-codegen verify specs/net.yaml --backend jax --set depth=4
      keras-codegen verify specs/net.yaml --against old.h5 --save-weights net.weights.h5
    """
    status = StatusLine("Starting Keras" if against is None else "Comparing")
    progress = progress_printer(format, status)
    if force and not save_weights:
        raise click.UsageError("--force needs --save-weights.")
    if against is None:
        if save_weights:
            raise click.UsageError("--save-weights needs --against.")
        if modules:
            raise click.UsageError("--module needs --against.")
        with status:
            report = api.verify(
                specs,
                output=output,
                backends=backends,
                overrides=overrides,
                data=data,
                cache=cache,
                progress=progress,
            )
    else:
        if len(specs) != 1 or specs[0].is_dir():
            raise click.UsageError("--against needs exactly one spec file.")
        if len(backends) > 1:
            raise click.UsageError("--against takes one --backend.")
        with status:
            report = api.verify_against(
                specs[0],
                against,
                output=output,
                backend=next(iter(backends), None),
                params=overrides,
                data=data,
                save_weights=save_weights,
                force=force,
                modules=modules,
            )
        for result in report.results:
            progress(0, 0, result)
    print_report(report, format)
    sys.exit(0 if report.ok else 1)


def progress_printer(format: str, status: StatusLine) -> Progress:
    """Return what prints a line per model, and keeps a count in the `status` line."""

    def show(done: int, total: int, result: Result | None) -> None:
        with status.cleared(f"{done} of {total} comparisons done" if total else None):
            if result:
                click.echo(_line(result), err=format == "json")
            if total and not done and not status.is_shown:
                click.echo(f"Running {counted(total, 'comparison')}.", err=True)

    return show


def print_report(report: Report, format: str) -> None:
    """Print what `progress_printer` has not."""
    if format == "json":
        print_json(report_as_json(report))
    else:
        print_findings(report.all_findings, format)


def report_as_json(report: Report) -> dict[str, Any]:
    return {
        "ok": report.ok,
        "models": [_as_json(result) for result in report.results],
        "findings": findings_as_json(report.all_findings),
    }


def _line(result: Result) -> str:
    outcome = result.outcome
    label, colour = _LABELS[outcome.status]
    facts = [", ".join(outcome.styles)] if outcome.styles else []
    if outcome.params is not None:
        facts.append(f"{outcome.params:,} parameters")
    if outcome.status == "equivalent" and outcome.difference is not None:
        facts.append(f"largest difference {outcome.difference:.2g}")
    remarks = [result.backend]
    remarks += [f"{result.cases} parameter sets"] * (result.cases > 1)
    remarks += ["cached"] * result.cached
    status = click.style(f"{label:<8}", fg=colour, bold=True)
    return f"{status} {result.name}: {'; '.join(facts)} ({', '.join(remarks)})"


def _as_json(result: Result) -> dict[str, Any]:
    outcome = result.outcome
    return {
        "name": result.name,
        "spec": shown(result.spec),
        "backend": result.backend,
        "status": outcome.status,
        "styles": outcome.styles,
        "params": outcome.params,
        "difference": outcome.difference,
        "layer": outcome.layer,
        "cases": result.cases,
        "cached": result.cached,
    }
