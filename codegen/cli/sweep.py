"""`keras-codegen sweep`."""

import sys
from functools import partial
from itertools import islice
from pathlib import Path

import click

from codegen.cli.options import (
    ExistingPath,
    format_option,
    spec_argument,
    target_option,
)
from codegen.cli.printing import print_json
from codegen.cli.status_line import StatusLine
from codegen.findings import quote

_PROGRESS_STEP = 25


class _ManyValues(click.Command):
    """Lets `--params configs/*.json` and `--vary a=... b=...` take several words."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        option, has_spec, last_file = None, False, None
        remaining = iter(args)
        for word in remaining:
            if word == "--":
                words += [word, *remaining]
                has_spec = True
            elif word.startswith("-"):
                option, equals, _ = word.partition("=")
                words += [word, *([] if equals else islice(remaining, 1))]
            elif option == "--params":
                last_file = len(words)
                words += [option, word]
            elif option == "--vary" and "=" in word:
                words += [option, word]
            else:
                words.append(word)
                option, has_spec = None, True
        if last_file is not None and not has_spec:
            del words[last_file]  # The last file is the spec.
        return super().parse_args(ctx, words)


@click.command("sweep", cls=_ManyValues)
@spec_argument
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=EXPRESSION...",
    help="A parameter and its values, such as 'width=[16, 32]' or 'depth=range(1, 5)'.",
)
@click.option(
    "--params",
    "files",
    multiple=True,
    type=ExistingPath(),
    metavar="FILE...",
    help="JSON or YAML files of parameters. Each gets its own rows.",
)
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Change a parameter in every row. May be repeated.",
)
@target_option
@click.option(
    "--sort",
    multiple=True,
    metavar="COLUMN",
    help="Such as macs, or -macs for the largest first. May be repeated.",
)
@format_option("text", "json", "csv")
def command(
    spec: Path,
    vary: tuple[str, ...],
    files: tuple[Path, ...],
    settings: tuple[str, ...],
    target: str | None,
    sort: tuple[str, ...],
    format: str,
) -> None:
    """Print the costs of each combination of parameters, and whether it fits.

    Keras is not needed.

    \b
    Examples:
      keras-codegen sweep specs/net.yaml --vary "width=[16, 32]" --vary "depth=range(1, 5)"
      keras-codegen sweep specs/net.yaml --params configs/*.json --sort macs
    """
    if not (vary or files):
        raise click.UsageError("Give --vary NAME=EXPRESSION or --params FILE.")
    axes: dict[str, str] = {}
    for text in vary:
        name, _, expression = (part.strip() for part in text.partition("="))
        if not (name and expression):
            message = f"expected NAME=EXPRESSION, got {quote(text)}"
            raise click.BadParameter(message, param_hint="--vary")
        if name in axes:
            raise click.BadParameter(
                f"{quote(name)} is varied twice", param_hint="--vary"
            )
        axes[name] = expression
    from codegen.api.candidates import sweep
    from codegen.report import sweep_formats

    with StatusLine("Reading the spec") as status:
        result = sweep(
            spec,
            axes,
            params=files,
            overrides=settings,
            target=target,
            sort=sort,
            progress=partial(_show_progress, status),
        )
    if format == "json":
        print_json(sweep_formats.as_json(result))
    elif format == "csv":
        click.echo(sweep_formats.as_csv(result), nl=False)
    else:
        click.echo(result)
    sys.exit(0 if any(each.totals for each in result.candidates) else 1)


def _show_progress(status: StatusLine, done: int, total: int) -> None:
    if done % _PROGRESS_STEP == 1:
        with status.cleared(f"{done:,} of {total:,} candidates"):
            pass
