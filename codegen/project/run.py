"""One run of `generate` or `check`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding, FindingsError, has_errors
from codegen.project.atomic_files import locked
from codegen.project.builds.builder import Builder
from codegen.project.discovery import (
    find_specs,
    is_left_out,
    left_out_error,
    left_out_warning,
    no_specs_error,
)
from codegen.project.output.changes import (
    Change,
    by_package,
    change_package,
    remove_if_empty,
)
from codegen.project.output.plan import OutputPlan, make_plan
from codegen.project.paths import absolute, argument, command_line, system_finding
from codegen.project.settings import settings_for


class Request(NamedTuple):
    """What the user asked for."""

    paths: tuple[Path, ...] = ()
    output: Path | None = None
    styles: tuple[str, ...] = ()
    force: bool = False
    cache: bool = True
    hook: bool = False
    jobs: int = 1

    def builder(self) -> Builder:
        settings = settings_for(self.paths, self.output)
        return Builder(settings, self.styles, use_cache=self.cache, jobs=self.jobs)

    def command(self, *, force: bool) -> str:
        """Return the `generate` command line for this request."""
        words = [argument(path) for path in self.paths]
        words += ["-o", argument(self.output)] if self.output else []
        words += [word for style in self.styles for word in ("--style", style)]
        words += ["--force"] if force else []
        return command_line("keras-codegen", "generate", *words)


class Outcome(NamedTuple):
    """What `generate` did, or what `check` found."""

    # The folder of each spec's package. Libraries and specs with errors have none.
    packages: dict[Path, Path]
    # The changes that were made, and those still to be made.
    made: tuple[Change, ...]
    pending: tuple[Change, ...]
    findings: tuple[Finding, ...]
    # The specs that the cache did not have.
    rendered: tuple[Path, ...] = ()
    # The command that makes the pending changes.
    fix: str | None = None
    # In a hook, the specs that read a file which the commit changes.
    committed: tuple[Path, ...] = ()

    @property
    def ok(self) -> bool:
        return not (self.pending or has_errors(self.findings))


def run(request: Request, builder: Builder, *, write: bool) -> Outcome:
    settings = builder.settings
    specs = find_specs(request.paths, settings)
    scope = tuple(map(absolute, request.paths)) or (settings.root, *settings.specs)
    _require_templates(settings.templates, request.hook)
    commit = None
    if request.hook:
        from codegen.project.git.commit import Commit

        commit = Commit()
        specs = [spec for spec in specs if not commit.is_draft(spec)]

    current_plan = partial(
        make_plan,
        builder,
        specs,
        scope,
        keep_edits=write and not request.force,
        is_committed=commit.has if commit else None,
    )
    plan = current_plan()
    made: list[Change] = []
    if write and (plan.changes or plan.leftovers):
        settings.output.mkdir(parents=True, exist_ok=True)
        with locked(settings.output):
            # Plan again: another run may have changed the folder while this one waited.
            plan = current_plan()
            made = _apply(plan, force=request.force)
    rendered = tuple(builder.rendered)
    if write:
        builder.save(keep=None if request.paths else specs)

    done = {change.path for change in made}
    pending = tuple(change for change in plan.changes if change.path not in done)
    edits = [] if request.force else [change for change in pending if change.edited]
    fix = request.command(force=bool(edits) or request.force) if pending else None
    findings = [*plan.findings, *_edit_findings(edits, fix or "")]
    findings.extend(_left_out_imports(plan))
    if commit:
        findings.extend(commit.omissions(plan, made, settings))
    findings.extend(_missing_paths(request.paths or settings.specs, plan))
    packages = {b.spec: settings.package_folder(b.name) for b in plan.builds if b.name}
    # A mistake in a library is found once for each spec that imports it.
    unique = tuple(dict.fromkeys(findings))
    committed = tuple(b.spec for b in plan.builds if commit and commit.edits(b))
    return Outcome(packages, tuple(made), pending, unique, rendered, fix, committed)


def _apply(plan: OutputPlan, *, force: bool) -> list[Change]:
    """Make the changes and return them. Failures go into the plan's findings instead."""
    for leftover in plan.leftovers:
        leftover.unlink(missing_ok=True)
        remove_if_empty(leftover.parent)
    made = []
    allowed = (change for change in plan.changes if force or not change.edited)
    for folder, changes in by_package(allowed).items():
        try:
            change_package(folder, changes)
            made.extend(changes)
        except FindingsError as error:
            plan.findings.extend(error.findings)
        except OSError as error:
            plan.findings.append(system_finding(error))
    return made


def _require_templates(folder: Path | None, hook: bool) -> None:
    """Stop a run that would use built-in templates because the user's are missing."""
    if folder and (hook or not any(folder.iterdir())) and is_left_out(folder):
        raise FindingsError(left_out_error(folder))


def _left_out_imports(plan: OutputPlan) -> list[Finding]:
    """Give the cause where a spec names a file that is not checked out."""
    missing = {
        Path(path)
        for build in plan.builds
        for path, digest in build.sources.items()
        if build.failed and not digest
    }
    paths = sorted({absolute(path) for path in missing})
    return [left_out_error(path) for path in paths if is_left_out(path)]


def _missing_paths(paths: Sequence[Path], plan: OutputPlan) -> list[Finding]:
    """Report missing specs, so that a misspelt `specs` setting does not pass."""
    missing = [path for path in paths if not path.exists()]
    left_out = [*filter(is_left_out, missing)]
    warnings = (
        [left_out_warning(left_out)] if left_out and not plan.absent_specs else []
    )
    removed = {change.path for change in plan.changes}
    if plan.builds or left_out or plan.others.keys() - removed:
        return warnings + [no_specs_error(p) for p in missing if p not in left_out]
    return [] if removed else [no_specs_error(paths[0])._replace(severity="warning")]


def _edit_findings(edits: Sequence[Change], command: str) -> list[Finding]:
    if not edits:
        return []
    from codegen.project.output.manual_edits import edit_finding  # It may run git.

    return [edit_finding(change, command) for change in edits]
