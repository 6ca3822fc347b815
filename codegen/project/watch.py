"""Regenerates whenever a file that the output depends on changes."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from time import sleep
from typing import NamedTuple

from codegen.findings import Finding, FindingsError
from codegen.project.builds.builder import Builder, build_key, source_digest
from codegen.project.discovery import find_specs
from codegen.project.paths import system_finding
from codegen.project.run import Outcome, Request, run
from codegen.project.settings import settings_for

_POLL_SECONDS = 0.1
# Editors save by moving the old file away, or by emptying it first.
_SETTLE_SECONDS = 0.03


class _State(NamedTuple):
    # The settings, the templates and the list of specs, or what is wrong with them.
    project: object
    sources: dict[str, str | None]


def outcomes(request: Request) -> Iterator[Outcome]:
    """Yield the outcome of a first run, then of a run after each change, forever."""
    builder: Builder | None = None
    seen = _current_state(request, ())
    # Import these once, so that no later run starts a second process to load them.
    for module in ("codegen.program.compiler", "codegen.render.package"):
        import_module(module)
    while True:
        try:
            latest = request.builder()
            if not builder or (builder.key, builder.settings) != (
                latest.key,
                latest.settings,
            ):
                builder = latest
            outcome = run(request, builder, write=True)
        except FindingsError as error:
            outcome = _failed_outcome(*error.findings)
        except OSError as error:
            outcome = _failed_outcome(system_finding(error))
        yield outcome
        # Keep the digests from before the run, so that a save during it is noticed.
        read = {
            path: seen.sources.get(path, digest)
            for build in (builder.builds.values() if builder else ())
            for path, digest in build.sources.items()
        }
        seen = _next_state(request, _State(seen.project, read))


def _next_state(request: Request, seen: _State) -> _State:
    """Wait for a change, and then until the files stop changing."""
    while (state := _current_state(request, seen.sources)) == seen:
        sleep(_POLL_SECONDS)
    while state != seen:
        sleep(_SETTLE_SECONDS)
        seen, state = state, _current_state(request, state.sources)
    return state


def _current_state(request: Request, sources: Iterable[str]) -> _State:
    project: object
    try:
        settings = settings_for(request.paths, request.output)
        project = settings, build_key(settings), find_specs(request.paths, settings)
    except (FindingsError, OSError) as error:
        project = str(error)
    return _State(project, {path: source_digest(path) for path in sources})


def _failed_outcome(*findings: Finding) -> Outcome:
    return Outcome({}, (), (), findings)
