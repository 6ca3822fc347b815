"""`keras-codegen check`."""

import sys
from pathlib import Path
from typing import Any

import click

from codegen.api.generation import check
from codegen.cli import options
from codegen.cli.generate import outcome_as_json
from codegen.cli.printing import print_diff, print_findings, print_json
from codegen.findings import Finding, Place
from codegen.project.builds.builder import usable_cores
from codegen.project.output.changes import Change
from codegen.project.run import Outcome
from codegen.wording import counted

_STATES = {
    "create": "has not been generated",
    "update": "is out of date",
    "remove": "is no longer generated",
}


@click.command("check")
@options.specs_argument
@options.output_option
@options.style_option
@options.hook_option
@options.cache_option
@options.format_option("text", "json", "github")
def command(
    specs: tuple[Path, ...], output: Path | None, format: str, **shared: Any
) -> None:
    """Show what `generate` would change.

    It writes nothing. SPECS are files or folders. Default: the `specs` setting, else
    specs/.

    \b
    Examples:
      keras-codegen check
      keras-codegen check --format github
    """
    outcome = check(specs, output, jobs=usable_cores(), **shared)
    if format == "json":
        print_json(outcome_as_json(outcome))
    else:
        _print_outcome(outcome, format, shared["hook"])
    sys.exit(0 if outcome.ok else 1)


def _print_outcome(outcome: Outcome, format: str, hook: bool) -> None:
    help = f"run `{outcome.fix}`" + (", and `git add` its output" if hook else "")
    findings = list(outcome.findings)
    if format == "github":
        findings += [_stale(c, help) for c in outcome.pending if not c.edited]
    elif outcome.pending:
        print_diff("".join(change.diff() for change in outcome.pending))
        count = counted(len(outcome.pending), "generated file")
        findings.append(Finding(f"{count} out of date", help=help))
    print_findings(findings, format)
    if outcome.ok:
        click.echo(f"{counted(len(outcome.packages), 'package')} up to date.")


def _stale(change: Change, help: str) -> Finding:
    message = f"this file {_STATES[change.kind]}"
    notes = (change.diff(),) if change.kind == "update" else ()
    return Finding(message, Place(change.path), help, notes)
