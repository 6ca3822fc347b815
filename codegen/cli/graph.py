"""`keras-codegen graph`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from codegen.cli.options import set_option, spec_argument
from codegen.findings import Finding, FindingsError, Place
from codegen.program.override_sources import Overrides

if TYPE_CHECKING:
    from codegen.report.diagram import DiagramFormat

_BY_SUFFIX: dict[str, "DiagramFormat"] = {".dot": "dot", ".gv": "dot", ".svg": "svg"}
_PICTURES = (".gif", ".jpeg", ".jpg", ".pdf", ".png")


@click.command("graph")
@spec_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where to write the diagram. Default: standard output.",
)
@click.option(
    "--format",
    type=click.Choice(["mermaid", "dot", "svg"], case_sensitive=False),
    help="Default: by FILE's suffix (.dot, .gv, .svg), else mermaid. SVG needs Graphviz.",
)
@set_option
@click.option(
    "--force", is_flag=True, help="Replace FILE even if it is not an unedited diagram."
)
def command(
    spec: Path,
    output: Path | None,
    format: "DiagramFormat | None",
    overrides: Overrides,
    force: bool,
) -> None:
    """Draw the model, with shapes on the edges and blocks as groups.

    \b
    Example:
      keras-codegen graph specs/unet.yaml -o unet.svg
    """
    from codegen.api.reports import graph
    from codegen.project.atomic_files import write_file
    from codegen.project.output.header import as_text
    from codegen.project.paths import read_file
    from codegen.project.signals import unwinding_on_signals
    from codegen.report.diagram import is_unedited_diagram

    suffix = output.suffix.lower() if output else ""
    if suffix in _PICTURES:
        raise click.BadParameter(
            f"cannot draw {suffix} files; write .svg, or pipe `--format dot` to `dot -T{suffix[1:]}`",
            param_hint="-o",
        )
    with unwinding_on_signals():  # This stops Graphviz too.
        diagram = graph(spec, overrides, format or _BY_SUFFIX.get(suffix, "mermaid"))
    if output is None:
        click.echo(diagram.encode(), nl=False)
        return
    present = "" if force else as_text(read_file(output) or b"").strip()
    if present and not is_unedited_diagram(present):
        message = "this file holds text that `graph` did not write"
        help = "choose another name, or pass --force to replace it"
        raise FindingsError(Finding(message, Place(output), help))
    write_file(output, diagram.encode())
