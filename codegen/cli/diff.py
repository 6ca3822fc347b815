"""`keras-codegen diff`."""

import sys
from pathlib import Path

import click

from codegen.cli.options import ExistingPath, format_option, set_option
from codegen.cli.printing import findings_as_json, print_findings, print_json
from codegen.findings import quote
from codegen.program.override_sources import Overrides


@click.command("diff")
@click.argument("specs", nargs=-1, type=click.Path(path_type=Path))
@click.option("--base", metavar="REV", help="Compare with this commit, branch or tag.")
@set_option
@format_option("text", "json", "markdown")
def command(
    specs: tuple[Path, ...], base: str | None, overrides: Overrides, format: str
) -> None:
    """Show what an edit does to the layers, the costs and the checkpoints.

    SPECS are the old spec and the new one, or two folders. With --base they are any
    files or folders, by default the project's. Keras is not needed.

    \b
    Examples:
      keras-codegen diff --base HEAD
      keras-codegen diff --base origin/main --format markdown
      keras-codegen diff specs/net.yaml specs/net_wide.yaml
    """
    if base is None:  # With it, a spec may have been deleted.
        if len(specs) != 2:
            raise click.UsageError("Name two specs, OLD and NEW, or give --base REV.")
        if not (specs[0].suffix or specs[0].exists() or specs[0].is_symlink()):
            message = f"There is no file {quote(str(specs[0]))}. To compare your files with a git revision, use --base REV."
            raise click.UsageError(message)
        for spec in specs:
            ExistingPath(dir_okay=True).convert(spec, None, None)
    from codegen.api.review import diff
    from codegen.diff.formats.json_data import as_json
    from codegen.diff.formats.markdown import as_markdown

    result = diff(specs, base=base, overrides=overrides)
    if format == "json":
        print_json(as_json(result) | {"findings": findings_as_json(result.findings)})
    elif format == "markdown":
        click.echo(as_markdown(result))
        print_findings(each for each in result.findings if each.severity == "error")
    else:
        click.echo(result)
        print_findings(result.findings)
    sys.exit(0 if result.ok else 1)
