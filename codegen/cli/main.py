"""The `keras-codegen` command. It imports only the subcommand that it runs."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from codegen.cli.options import chosen_format
from codegen.cli.printing import print_findings
from codegen.findings import FindingsError
from codegen.project.paths import system_finding

# Each command's module in this package, in the order of `--help`.
_MODULES = {
    "init": "init",
    "generate": "generate",
    "check": "check",
    "verify": "verify",
    "summary": "summary",
    "show": "show",
    "graph": "graph",
    "diff": "diff",
    "sweep": "sweep",
    "import": "import_",
    "schema": "schema",
    "layers": "layers",
}


class _LazyGroup(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run with less garbage collection, as most objects live until the exit."""
        gc.set_threshold(50_000)
        try:
            return super().__call__(*args, **kwargs)
        finally:
            gc.freeze()  # Skip the full collection at the exit.

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            # Click looks in `commands` for the nearest spelling.
            self.commands = {name: click.Command(name) for name in _MODULES}
            return None
        module = import_module(f"codegen.cli.{_MODULES[cmd_name]}")
        command: click.Command = module.command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FindingsError as error:
            print_findings(error.findings, chosen_format(ctx))
        except BrokenPipeError:
            raise  # Click exits quietly on this.
        except OSError as error:
            print_findings([system_finding(error)], chosen_format(ctx))
        raise click.exceptions.Exit(1)


@click.group(
    "keras-codegen",
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="keras-codegen", message="%(package)s %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Turn one YAML or JSON spec into equivalent Keras code in every style.

    Exit status: 0 success, 1 errors found, 2 wrong usage.

    \b
    Example:
      keras-codegen init
      keras-codegen generate --verify
    """
    if os.environ.get("NO_COLOR"):
        ctx.color = False
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
