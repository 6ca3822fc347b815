"""Tells a spec that was deleted from one that is only out of reach."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding, Place
from codegen.path_errors import why_unreachable
from codegen.project.discovery import left_out_warning
from codegen.project.settings import Settings


class MissingSpecs(NamedTuple):
    # Only these lose their packages.
    deleted: set[Path]
    not_checked_out: set[Path]
    # Those behind a broken link or a closed folder, each with the reason.
    unreachable: dict[Path, str]

    def findings(self, scope: Sequence[Path]) -> Iterator[Finding]:
        """Warn of the packages that a run for `scope` keeps without checking them."""

        def is_in_scope(spec: Path) -> bool:
            return any(map(spec.is_relative_to, scope))

        if specs := [*filter(is_in_scope, self.not_checked_out)]:
            yield left_out_warning(specs)
        for spec in sorted(filter(is_in_scope, self.unreachable)):
            message = f"its package is kept unchecked: {self.unreachable[spec]}"
            yield Finding(message, Place(spec), severity="warning")


def classify_missing(
    specs: Iterable[Path],
    settings: Settings,
    is_committed: Callable[[Path], bool] | None,
) -> MissingSpecs:
    """Find out why each of the specs that are not on disk is missing."""
    absent, unreachable = set(), {}
    for spec in specs:
        try:
            spec.lstat()
        except ValueError:  # A damaged header names no possible path.
            pass
        except OSError as error:
            reason = why_unreachable(spec)
            if reason and not isinstance(error, NotADirectoryError):
                unreachable[spec] = reason
            elif not _is_in_missing_folder(spec, settings):
                absent.add(spec)
    if not absent:
        return MissingSpecs(set(), set(), unreachable)
    from codegen.project.git.snapshot import not_checked_out  # Most runs need no git.

    left_out = not_checked_out(absent)
    committed = set(filter(is_committed, absent)) if is_committed else set()
    deleted = absent - left_out - committed
    return MissingSpecs(deleted, left_out, unreachable)


def _is_in_missing_folder(spec: Path, settings: Settings) -> bool:
    """Tell whether a spec's whole `specs` folder is gone, and git did not remove it."""
    root = settings.root
    top = next((one for one in (root, *root.parents) if (one / ".git").exists()), root)
    return not spec.is_relative_to(top) and any(
        folder in spec.parents and not folder.exists() for folder in settings.specs
    )
