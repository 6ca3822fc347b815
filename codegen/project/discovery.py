"""Finds the spec files for a command."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from codegen.findings import Finding, FindingsError, Place
from codegen.path_errors import why_unreachable
from codegen.project.paths import absolute, listed
from codegen.project.settings import Settings

SUFFIXES = (".yaml", ".yml", ".json")
CHECK_OUT_HELP = (
    "check out with `git sparse-checkout add` or `git submodule update --init`"
)


def find_specs(paths: Sequence[Path], settings: Settings) -> list[Path]:
    """Return the given files and the specs in the given folders, absolute, each once.

    `paths` defaults to the `specs` setting. Folders are searched at any depth. Hidden
    files, JSON Schemas (`*.schema.json`) and the output folder are skipped.
    """
    found: dict[Path, None] = {}
    for path in map(absolute, paths or settings.specs):
        if reason := why_unreachable(path):
            raise FindingsError(
                Finding(f"cannot read the specs: {reason}", Place(path))
            )
        if path.is_dir():
            found.update(dict.fromkeys(_specs_in(path, settings.output)))
        elif path.exists():
            found[path] = None
        # Git removes a folder with its last file, and that spec's package must still go.
        elif (paths or not settings.output.is_dir()) and not is_left_out(path):
            raise FindingsError(no_specs_error(path))
    return list(found)


def is_spec_name(name: str) -> bool:
    name = name.lower()
    is_other = name.startswith(".") or name.endswith(".schema.json")
    return name.endswith(SUFFIXES) and not is_other


def is_left_out(path: Path) -> bool:
    """Tell whether a sparse checkout or a submodule leaves out a path, or part of it."""
    from codegen.project.git.snapshot import not_checked_out  # Most runs need no git.

    return bool(not_checked_out([path]))


def no_specs_error(path: Path) -> Finding:
    help = "check the path and the `specs` setting, or start with `keras-codegen init`"
    return Finding("there are no specs here", Place(path), help)


def left_out_error(path: Path) -> Finding:
    return Finding(
        "this is in git, but is not checked out", Place(path), CHECK_OUT_HELP
    )


def left_out_warning(paths: Iterable[Path]) -> Finding:
    message = "some specs are not checked out, so their packages are kept unchecked"
    return Finding(message, notes=(listed(paths),), severity="warning")


def _specs_in(
    folder: Path, output: Path, above: tuple[int, ...] = ()
) -> Iterator[Path]:
    status = folder.stat()
    if (identity := hash((status.st_dev, status.st_ino))) in above:
        return  # A link points to a folder above it.
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        if entry.name.startswith("."):
            continue
        # Unlike the entry's method, the path's does not raise on a loop of links.
        if path.is_dir() if entry.is_symlink() else entry.is_dir():
            if path != output:
                yield from _specs_in(path, output, (*above, identity))
        elif is_spec_name(entry.name):
            yield path
