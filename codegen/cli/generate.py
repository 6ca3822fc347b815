"""`keras-codegen generate`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from codegen.api.generation import generate, watch
from codegen.cli import options
from codegen.cli.printing import findings_as_json, print_findings, print_json
from codegen.findings import FindingsError, harmless
from codegen.project.builds.builder import usable_cores
from codegen.project.output.changes import Change, by_package
from codegen.project.paths import shown
from codegen.project.run import Outcome
from codegen.wording import counted


@click.command("generate")
@options.specs_argument
@options.output_option
@options.style_option
@click.option("--verify", is_flag=True, help="Then check that the styles agree.")
@click.option("--watch", "watching", is_flag=True, help="Regenerate after each change.")
@click.option("--force", is_flag=True, help="Discard edits to generated files.")
@options.hook_option
@options.cache_option
@options.format_option("text", "json", "github")
def command(
    specs: tuple[Path, ...],
    output: Path | None,
    verify: bool,
    watching: bool,
    hook: bool,
    format: str,
    **shared: Any,
) -> None:
    """Check the specs and write a package for each.

    SPECS are files or folders. Default: the `specs` setting, else specs/.

    \b
    Examples:
      keras-codegen generate
      keras-codegen generate specs/net.yaml -o src/models --style sequential
      keras-codegen generate --watch
    """

    def report(outcome: Outcome) -> bool:
        if format != "json":
            _print_outcome(outcome, format)
        ok = outcome.ok
        verified: dict[str, Any] = {}
        if verify and ok and outcome.packages:
            ok, verified = _verify(specs, output, shared["cache"], format)
        if format == "json":
            print_json({**outcome_as_json(outcome), "ok": ok, **verified})
        return ok

    if not watching:
        outcome = generate(specs, output, hook=hook, jobs=usable_cores(), **shared)
        sys.exit(0 if report(outcome) else 1)
    if hook:
        raise click.UsageError("--hook cannot be used with --watch.")
    with suppress(KeyboardInterrupt):
        for outcome in watch(specs, output, jobs=usable_cores(), **shared):
            report(outcome)
            click.secho(
                "Watching for changes. Press Ctrl-C to stop.", dim=True, err=True
            )


def outcome_as_json(outcome: Outcome) -> dict[str, Any]:
    return {
        "ok": outcome.ok,
        "packages": [
            {"name": folder.name, "spec": shown(spec), "path": shown(folder)}
            for spec, folder in outcome.packages.items()
        ],
        "made": [_as_json(change) for change in outcome.made],
        "pending": [
            {**_as_json(change), "diff": change.diff()} for change in outcome.pending
        ],
        "fix": outcome.fix,
        "rendered": [shown(spec) for spec in outcome.rendered],
        "findings": findings_as_json(outcome.findings),
    }


def _as_json(change: Change) -> dict[str, Any]:
    return {"path": shown(change.path), "kind": change.kind, "edited": change.edited}


def _print_outcome(outcome: Outcome, format: str) -> None:
    packages = by_package(outcome.made)
    for folder, changes in packages.items():
        kinds = {change.kind for change in changes}
        verb = f"{kinds.pop() if len(kinds) == 1 else 'update'}d"
        files = ", ".join(
            change.path.name
            + (" (removed)" if change.new is None and verb != "removed" else "")
            for change in changes
        )
        line = harmless(f"{shown(folder)}: {files}")
        click.echo(f"{click.style(verb, fg='green', bold=True)} {line}")
    print_findings(outcome.findings, format)
    if outcome.ok and not packages:
        click.echo(f"{counted(len(outcome.packages), 'package')} up to date.")


def _verify(
    specs: tuple[Path, ...], output: Path | None, cache: bool, format: str
) -> tuple[bool, dict[str, Any]]:
    """Return whether the styles agree, and the keys to add to the JSON output."""
    from codegen.api.verification import verify
    from codegen.cli.status_line import StatusLine
    from codegen.cli.verify import print_report, progress_printer, report_as_json
    from codegen.verify.results import Report

    try:
        with StatusLine("Starting Keras") as status:
            progress = progress_printer(format, status)
            report = verify(specs, output=output, cache=cache, progress=progress)
    except FindingsError as error:
        report = Report((), error.findings)
    if format != "json":
        print_report(report, format)
    return report.ok, {"verify": report_as_json(report)}
