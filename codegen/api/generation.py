"""Writing packages, checking them, and setting a project up."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from codegen.api.arguments import as_paths, as_styles
from codegen.project.paths import AnyPath
from codegen.project.run import Outcome, Request, run

if TYPE_CHECKING:
    from codegen.project.init.scaffold import SetUp


def generate(
    specs: AnyPath | Iterable[AnyPath] = (),
    output: AnyPath | None = None,
    *,
    styles: Iterable[str] = (),
    force: bool = False,
    cache: bool = True,
    hook: bool = False,
    jobs: int = 1,
) -> Outcome:
    """Check the specs and bring their packages up to date.

    A spec with errors stops only itself: see the outcome's `ok` and `findings`.
    Wrong settings, or a path that does not exist, raise `FindingsError`.

    Args:
        specs: Files or folders. Default: the project's.
        output: Where the packages go. Default: the project's.
        styles: Replace those of the specs and of the settings.
        force: Discard edits to generated files.
        cache: Whether to use the cache.
        hook: Take only the specs in git's index, and report what must be staged.
        jobs: The most processes to render with.
    """
    request = _request(specs, output, styles, force, cache, hook, jobs)
    return _run(request, write=True)


def check(
    specs: AnyPath | Iterable[AnyPath] = (),
    output: AnyPath | None = None,
    *,
    styles: Iterable[str] = (),
    cache: bool = True,
    hook: bool = False,
    jobs: int = 1,
) -> Outcome:
    """Return what `generate` would change as the outcome's `pending`. Write nothing."""
    request = _request(specs, output, styles, False, cache, hook, jobs)
    return _run(request, write=False)


def watch(
    specs: AnyPath | Iterable[AnyPath] = (),
    output: AnyPath | None = None,
    *,
    styles: Iterable[str] = (),
    force: bool = False,
    cache: bool = True,
    jobs: int = 1,
) -> Iterator[Outcome]:
    """Yield the outcome of `generate` now, and again after each change, without end."""
    from codegen.project.watch import outcomes

    return outcomes(_request(specs, output, styles, force, cache, False, jobs))


def init(folder: AnyPath = ".") -> "SetUp":
    """Give a folder what it lacks of a starter spec, the settings and the hook entry."""
    import json

    from codegen.api import schema
    from codegen.project.init.scaffold import set_up

    # Indented, it would be at the limit of pre-commit's check-added-large-files.
    return set_up(Path(folder), json.dumps(schema(), separators=(",", ":")) + "\n")


def _run(request: Request, *, write: bool) -> Outcome:
    builder = request.builder()
    outcome = run(request, builder, write=write)
    if not outcome.committed:
        return outcome
    from codegen.diff.history import shifted_since_last_commit

    warnings = shifted_since_last_commit(outcome.committed, builder.settings)
    return outcome._replace(findings=(*outcome.findings, *dict.fromkeys(warnings)))


def _request(
    specs: AnyPath | Iterable[AnyPath],
    output: AnyPath | None,
    styles: Iterable[str],
    force: bool,
    cache: bool,
    hook: bool,
    jobs: int,
) -> Request:
    folder = None if output is None else Path(output)
    return Request(as_paths(specs), folder, as_styles(styles), force, cache, hook, jobs)
