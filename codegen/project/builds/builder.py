"""Builds the files of each spec in memory, and renders only what has changed."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from codegen.findings import Finding, FindingsError, has_errors
from codegen.project.builds import cache
from codegen.project.output.header import spec_label, with_header
from codegen.project.paths import read_file
from codegen.project.settings import Settings
from codegen.render.styles.names import STYLES

if TYPE_CHECKING:
    from codegen.program.nodes import Program

# Above the largest spec that is read, so that a huge stray file costs nothing.
_LARGEST_SOURCE = 64 * 2**20
# The subpackages that `build_spec` never imports.
_NOT_IN_A_BUILD = ("api", "cli", "diff", "importer", "measure", "report", "verify")


class Build(NamedTuple):
    """What one spec gives."""

    spec: Path
    # The spec as headers name it.
    label: str
    # The package's name. None for a library, or where there are errors.
    name: str | None
    # The text of each file, header included, by its name.
    files: dict[str, str]
    findings: tuple[Finding, ...]
    # The digest of each file that was read, and None for each that was looked for.
    sources: dict[str, str | None]

    @property
    def failed(self) -> bool:
        return has_errors(self.findings)


Renderer = Callable[["Program", Sequence[str], Path | None], dict[str, str]]


def render_here(
    program: "Program", styles: Sequence[str], templates: Path | None
) -> dict[str, str]:
    from codegen.render.package import render_package  # Jinja and Black.

    return render_package(program, styles, templates)


def chosen_styles(
    settings: Settings, styles: Sequence[str], program: "Program"
) -> tuple[str, ...]:
    wanted = styles or program.styles or settings.styles
    return tuple(style for style in STYLES if style in wanted)


def build_spec(
    spec: Path,
    settings: Settings,
    styles: Sequence[str] = (),
    render: Renderer = render_here,
) -> Build:
    """Check a spec and render it. `styles` override the spec's and the settings'."""
    # This brings in Pydantic, which a run with nothing to do never needs.
    from codegen.program.compiler import compile_spec

    chosen = partial(chosen_styles, settings, styles)
    compiled = compile_spec(spec, modules=settings.modules, styles=chosen)
    sources = {str(path): _digest(read) for path, read in compiled.sources.items()}
    label = spec_label(spec, settings)
    build = Build(spec, label, None, {}, tuple(compiled.findings), sources)
    if (program := compiled.program) is None:
        return build

    try:
        bodies = render(program, chosen(program), settings.templates)
    except FindingsError as error:
        return build._replace(findings=build.findings + error.findings)
    files = {
        file: with_header(body, label, f"{program.name}/{file}", settings.header)
        for file, body in bodies.items()
    }
    return build._replace(name=program.name, files=files)


class Builder:
    """Builds each spec once for as long as nothing that it depends on changes."""

    def __init__(
        self,
        settings: Settings,
        styles: Sequence[str] = (),
        *,
        use_cache: bool = True,
        jobs: int = 1,
    ) -> None:
        self.settings = settings
        self.styles = tuple(styles)
        self.use_cache = use_cache
        self.jobs = jobs
        self.key = build_key(settings, styles)
        self.builds: dict[Path, Build] = {}
        # The specs that were checked and rendered afresh since the last `save`.
        self.rendered: dict[Path, None] = {}

    def build(self, specs: Sequence[Path]) -> list[Build]:
        stale = []
        digests: dict[str, str | None] = {}
        for spec in specs:
            build = self.builds.get(spec) or self._cached(spec)
            if build and _is_current(build, digests):
                self.builds[spec] = build
            else:
                stale.append(spec)
        for build in self._render(stale):
            self.builds[build.spec] = build
            self.rendered[build.spec] = None
        return [self.builds[spec] for spec in specs]

    def known_sources(self, spec: Path) -> list[Path] | None:
        """Return the files that a spec reads, if that is known without reading them."""
        build = self.builds.get(spec) or self._cached(spec)
        is_current = build and _is_current(build, {})
        return [*map(Path, build.sources)] if build and is_current else None

    def save(self, keep: Iterable[Path] | None = None) -> None:
        """Put the new builds in the cache. Given `keep`, drop other specs' entries."""
        fresh = [self.builds[spec] for spec in self.rendered]
        entries = {
            spec: (label, name, cache.packed(files), *others)
            for spec, label, name, files, *others in fresh
            if not self.builds[spec].failed
        }
        self.rendered = {}
        if not (self.use_cache and entries):
            return
        # A template that was saved meanwhile would be stored under its old key.
        if self.key == build_key(self.settings, self.styles):
            cache.write_entries(self.settings, self.key, entries, keep)

    def _cached(self, spec: Path) -> Build | None:
        entry = self.use_cache and cache.read_entry(self.settings, spec, self.key)
        if not entry:
            return None
        label, name, files, warnings, sources = entry
        findings = tuple(cache.finding_from_json(*fields) for fields in warnings)
        return Build(spec, label, name, cache.unpacked(files), findings, sources)

    def _render(self, specs: Sequence[Path]) -> Iterable[Build]:
        build = partial(build_spec, settings=self.settings, styles=self.styles)
        if self.jobs < 2 or not specs:
            return map(build, specs)
        # Starting a worker is worth it only for a few specs or more.
        if (workers := min(self.jobs, (len(specs) - 1) // 2)) >= 2:
            from codegen.project.builds.process_pool import parallel_map

            # The first runs here, so that forked workers start with everything imported.
            return [build(specs[0]), *parallel_map(build, specs[1:], workers)]
        if "codegen.render.package" in sys.modules:
            return map(build, specs)
        from codegen.project.builds.sidecar import sidecar

        # Loading Jinja and Black takes as long as loading Pydantic and checking a spec.
        with sidecar(render_here, prepare=self._load_renderer) as render:
            return [build(spec, render=render) for spec in specs]

    def _load_renderer(self) -> None:
        from codegen.render.package import load_templates

        load_templates(self.styles or self.settings.styles, self.settings.templates)


def build_key(settings: Settings, styles: Sequence[str] = ()) -> str:
    """Hash all that a build depends on, except for the spec and what it brings in."""
    templates = settings.templates and cache.folder_digest(settings.templates)
    # The generated text does not depend on the output folder.
    relevant = settings._replace(output=settings.root)
    parts = (
        cache.tool_fingerprint(_NOT_IN_A_BUILD),
        relevant,
        templates,
        sorted(styles),
    )
    return sha256(ascii(parts).encode()).hexdigest()


def source_digest(path: str) -> str | None:
    try:
        return _digest(read_file(path, _LARGEST_SOURCE))
    except (OSError, ValueError):
        return None


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _digest(content: bytes | None) -> str | None:
    return None if content is None else sha256(content).hexdigest()


def _is_current(build: Build, digests: dict[str, str | None]) -> bool:
    """`digests` remembers files, so that a library is read once for all its users."""
    for path in build.sources:
        if path not in digests:
            digests[path] = source_digest(path)
    return all(digests[path] == digest for path, digest in build.sources.items())
