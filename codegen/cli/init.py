"""`keras-codegen init`."""

import sys

import click

from codegen.api.generation import init
from codegen.cli.printing import print_findings
from codegen.findings import harmless, has_errors
from codegen.project.paths import shown


@click.command("init")
def command() -> None:
    """Set up the current folder as a project.

    It adds a starter spec, the JSON Schema for editors, the settings in
    pyproject.toml and the hook in .pre-commit-config.yaml, where they are missing.

    \b
    Example:
      keras-codegen init
      keras-codegen generate --verify
    """
    result = init()
    for verb, paths in (("created", result.created), ("updated", result.updated)):
        for path in paths:
            label = click.style(verb, fg="green", bold=True)
            click.echo(f"{label} {harmless(shown(path))}")
    print_findings(result.findings)
    if has_errors(result.findings):
        sys.exit(1)
    if result.created or result.updated:
        click.echo("Next: `keras-codegen generate`, then `pre-commit install`.")
    else:
        click.echo("This project is set up already.")
