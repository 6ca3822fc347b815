"""The arguments and options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

import click

from codegen.findings import harmless
from codegen.micro import TARGETS
from codegen.path_errors import why_unreachable
from codegen.program.override_sources import as_overrides
from codegen.render.styles.names import STYLES

_Function = TypeVar("_Function", bound=Callable[..., Any])
_FORMAT = "keras-codegen.format"


class ExistingPath(click.Path):
    """A path that must exist. Click would say "does not exist" of a broken link."""

    def __init__(self, *, dir_okay: bool = False) -> None:
        super().__init__(exists=True, dir_okay=dir_okay, path_type=Path)

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> Any:
        path = Path(value)
        if reason := why_unreachable(path):
            self.fail(harmless(f"cannot read {path}: {reason}."), param, ctx)
        # A hook names the same specs in every checkout, sparse ones included.
        if self.dir_okay and not path.exists():
            from codegen.project.discovery import is_left_out

            if is_left_out(path):
                return path
        # The path has no trailing slash, with which a file would count as missing.
        return super().convert(value and path, param, ctx)


# Passed as `specs: tuple[Path, ...]`.
specs_argument = click.argument("specs", nargs=-1, type=ExistingPath(dir_okay=True))
# Passed as `spec: Path`.
spec_argument = click.argument("spec", type=ExistingPath())
# Passed as `output: Path | None`.
output_option = click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the packages are. Default: the `output` setting, else generated/.",
)
# Passed as `cache: bool`.
cache_option = click.option(
    "--no-cache",
    "cache",
    flag_value=False,
    default=True,
    help="Neither read nor write the cache.",
)
# Passed as `styles: tuple[str, ...]`.
style_option = click.option(
    "--style",
    "styles",
    multiple=True,
    type=click.Choice(STYLES, case_sensitive=False),
    help="Use this style instead of those in the spec or the settings. May be repeated.",
)
# Passed as `hook: bool`.
hook_option = click.option(
    "--hook",
    is_flag=True,
    help="Use only the specs in git's index, and fail until their output is staged.",
)
# Passed as `target: str | None`.
target_option = click.option(
    "--target",
    type=click.Choice(TARGETS, case_sensitive=False),
    help="Also estimate flash and RAM on this runtime. Default: the budget's target.",
)


def set_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add `--params` and `--set`, passed together as `overrides: Overrides`."""

    @click.option(
        "--params",
        "files",
        multiple=True,
        type=ExistingPath(),
        metavar="FILE",
        help="Read parameters from a JSON or YAML file. May be repeated.",
    )
    @click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="NAME=VALUE",
        help="Change a parameter, such as stages.0.filters=8, after --params. May be repeated.",
    )
    @wraps(command)
    def with_overrides(
        files: tuple[Path, ...], settings: tuple[str, ...], **others: Any
    ) -> None:
        command(overrides=as_overrides([*files, *settings]), **others)

    return with_overrides


def format_option(*formats: str) -> Callable[[_Function], _Function]:
    """Return `--format`, passed as `format: str`. The first is the default."""

    def remember(ctx: click.Context, _: click.Parameter, value: str) -> str:
        ctx.meta[_FORMAT] = value
        return value

    return click.option(
        "--format",
        type=click.Choice(formats, case_sensitive=False),
        default=formats[0],
        show_default=True,
        callback=remember,
        help="How to print the result.",
    )


def chosen_format(ctx: click.Context) -> str:
    """Return the running command's `--format`, to print the findings that it raises."""
    return str(ctx.meta.get(_FORMAT, "text"))
