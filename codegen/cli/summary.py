"""`keras-codegen summary`."""

from pathlib import Path

import click

from codegen.cli.options import format_option, set_option, spec_argument, target_option
from codegen.cli.printing import findings_as_json, print_findings, print_json
from codegen.findings import has_errors
from codegen.program.override_sources import Overrides


@click.command("summary")
@spec_argument
@set_option
@target_option
@click.option(
    "--measure",
    is_flag=True,
    help="Run the real converter and interpreter for exact figures. Needs the `micro` extra.",
)
@format_option("text", "json", "github")
def command(
    spec: Path, overrides: Overrides, target: str | None, measure: bool, format: str
) -> None:
    """Print shapes, parameters and multiply-accumulates per layer.

    Only --measure needs Keras. If the model is over its `budget`, an error follows the table.

    \b
    Example:
      keras-codegen summary specs/small_resnet.yaml --set stages.0.filters=8
      keras-codegen summary specs/small_resnet.yaml --target litert-micro
    """
    from codegen.api.reports import summary

    result = summary(spec, overrides, target=target, measure=measure)
    if format == "json":
        print_json(result.as_json() | {"findings": findings_as_json(result.findings)})
    else:
        if format == "text":
            click.echo(result)
        print_findings(result.findings, format)
    if has_errors(result.findings):
        raise SystemExit(1)
