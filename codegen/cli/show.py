"""`keras-codegen show`."""

from pathlib import Path

import click

from codegen.cli.options import format_option, spec_argument
from codegen.cli.printing import print_json
from codegen.findings import harmless
from codegen.project.paths import shown


@click.command("show")
@spec_argument
@click.option(
    "--where",
    metavar="SELECTOR",
    help="List the steps that match, as in a `rebind` rule: a type, or a mapping of"
    " type, name, block and index.",
)
@format_option("text", "json", "github")
def command(spec: Path, where: str | None, format: str) -> None:
    """Print a spec after `extends` and `rebind`, without defaults.

    The result is itself a spec, and includes the imported types and blocks that it uses.

    \b
    Examples:
      keras-codegen show specs/cnn_wide.yaml
      keras-codegen show specs/cnn_wide.yaml --where "{type: Conv*, index: -1}"
    """
    from codegen.api.resolved_spec import show
    from codegen.spec.text.yaml_writer import dump_inline

    result = show(spec, where)
    if result.steps is None and format == "json":
        print_json(result.spec)
    elif result.steps is None:
        # A spec is UTF-8, whatever the locale of the pipe that it goes into.
        click.echo(str(result).encode(), nl=False)
    elif format == "json":
        steps = [
            {
                "path": shown(place.path),
                "line": place.line,
                "column": place.column,
                "block": block,
                "step": step,
            }
            for step, block, place in result.steps
        ]
        print_json({"steps": steps})
    else:
        for step, block, place in result.steps:
            inside = f"in {block}: " if block else ""
            at = f"{shown(place.path)}:{place.line}:{place.column}"
            click.echo(harmless(f"{at}: {inside}{dump_inline(step)}"))
