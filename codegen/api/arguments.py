"""Lets a function take one item where it expects several."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from codegen.findings import Finding, FindingsError, did_you_mean
from codegen.project.paths import AnyPath
from codegen.render.styles.names import STYLES


def as_names(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else [*names]


def as_paths(paths: AnyPath | Iterable[AnyPath]) -> tuple[Path, ...]:
    return tuple(map(Path, [paths] if isinstance(paths, str | PathLike) else paths))


def as_styles(styles: str | Iterable[str]) -> tuple[str, ...]:
    """Raises `FindingsError` for an unknown style."""
    names = tuple(as_names(styles))
    for style in names:
        if style not in STYLES:
            help = did_you_mean(style, STYLES)
            raise FindingsError(Finding(f"unknown style `{style}`", help=help))
    return names
