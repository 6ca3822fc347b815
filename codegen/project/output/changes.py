"""Shows and applies changes to generated files."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from codegen.findings import Finding, FindingsError, Place
from codegen.project.atomic_files import replacing
from codegen.project.output.header import as_text
from codegen.project.paths import read_file, shown
from codegen.project.signals import signals_deferred


class Change(NamedTuple):
    path: Path
    # The text on disk and the text that should be there. None means no file.
    old: str | None
    new: str | None
    # Whether somebody changed `old` after it was generated.
    edited: bool = False

    @property
    def kind(self) -> Literal["create", "update", "remove"]:
        if self.old is None:
            return "create"
        return "remove" if self.new is None else "update"

    def diff(self) -> str:
        """Return a unified diff, in the form that `git apply` takes."""
        from difflib import unified_diff

        path = shown(self.path)
        lines = unified_diff(
            _lines(self.old),
            _lines(self.new),
            "/dev/null" if self.old is None else f"a/{path}",
            "/dev/null" if self.new is None else f"b/{path}",
        )
        return "".join(
            line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"
            for line in lines
        )


def by_package(changes: Iterable[Change]) -> dict[Path, list[Change]]:
    packages: dict[Path, list[Change]] = {}
    for change in changes:
        packages.setdefault(change.path.parent, []).append(change)
    return packages


@signals_deferred()
def change_package(folder: Path, changes: Sequence[Change]) -> None:
    """Make one package's changes. If any file cannot be written, none is replaced."""
    folder.mkdir(exist_ok=True)
    files = {c.path: c.new.encode() for c in changes if c.new is not None}
    try:
        with replacing(files):
            for change in changes:
                _ensure_untouched(change)
            # Python would reuse bytecode if the source has the same size and second.
            _remove_bytecode(folder, {change.path.stem for change in changes})
        for change in changes:
            if change.new is None:
                change.path.unlink(missing_ok=True)
    finally:
        remove_if_empty(folder)


def remove_if_empty(folder: Path) -> None:
    """Remove a package's folder if only bytecode is left, as Python would import it."""
    with suppress(OSError):
        if all(path.name == "__pycache__" for path in folder.iterdir()):
            _remove_bytecode(folder, None)
            folder.rmdir()


def _ensure_untouched(change: Change) -> None:
    content = read_file(change.path)
    if content is None:
        is_untouched = not os.path.lexists(change.path)
    else:
        is_untouched = as_text(content) in (change.old, change.new)
    if not is_untouched:
        message = "this file changed during the run, so it is not replaced"
        raise FindingsError(Finding(message, Place(change.path), "generate again"))


def _remove_bytecode(folder: Path, modules: set[str] | None) -> None:
    """Remove the bytecode of the named modules, or of all if `modules` is None."""
    bytecode = folder / "__pycache__"
    if not bytecode.is_symlink():
        with suppress(OSError):
            for path in bytecode.glob("*.pyc"):
                if modules is None or path.name.partition(".")[0] in modules:
                    path.unlink()
            bytecode.rmdir()


def _lines(text: str | None) -> list[str]:
    """Split at line feeds alone, as git does."""
    *whole, last = (text or "").split("\n")
    return [f"{line}\n" for line in whole] + ([last] if last else [])
