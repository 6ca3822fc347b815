"""Checks that a clone of the next commit would have the specs and their output."""

import os
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from codegen.findings import Finding
from codegen.project.builds.builder import Build
from codegen.project.git.absent_files import AbsentFiles
from codegen.project.git.repository import current_repository, tracked_path
from codegen.project.git.snapshot import Snapshot
from codegen.project.output.changes import Change
from codegen.project.output.header import labelled_spec
from codegen.project.output.plan import OutputPlan
from codegen.project.paths import argument, command_line, listed
from codegen.project.settings import SETTINGS_FILE, Settings


class _NeededFiles(NamedTuple):
    """The files that a clone must have, with the links on the way to them."""

    inputs: set[Path]
    outputs: set[Path]
    # Those of the packages that the commit changes. Only their unstaged edits matter.
    compared: set[Path]


class Commit:
    """The next commit in the repository of the current folder."""

    def __init__(self) -> None:
        repository = current_repository()
        self.top = repository.top
        self.index = Snapshot(repository)
        options = (
            "--cached",
            "--name-only",
            "--no-renames",
            "--ignore-submodules=none",
        )
        # The files and submodules that the commit adds, changes or deletes.
        self.changed = {self.top / one for one in repository.records("diff", *options)}
        self._route = cache(self._find_route)

    def has(self, path: Path) -> bool:
        return self.index.has(tracked_path(path))

    def is_draft(self, spec: Path) -> bool:
        """Tell whether a spec lies in the repository without being part of the commit."""
        return tracked_path(spec).is_relative_to(self.top) and not self.has(spec)

    def edits(self, build: Build) -> bool:
        """Tell whether the commit changes a file that a model's spec reads."""
        files = self._routes(map(Path, build.sources)) if build.name else set()
        return not self.changed.isdisjoint(
            {*files, *map(self.index.submodule_of, files)}
        )

    def omissions(
        self, plan: OutputPlan, made: Iterable[Change], settings: Settings
    ) -> Iterator[Finding]:
        """Report what the commit lacks. `made` are the changes that this run made."""
        written = {tracked_path(change.path) for change in made}
        inputs, outputs, compared = self._needed_files(plan, settings, written)
        modified = set(self.index.modified(compared))
        absent = AbsentFiles(self.index, self.changed, settings)

        unstaged = self._lacking(outputs) | (modified & (outputs | written))
        yield from self._advice(
            "the generated code is not all staged",
            unstaged | absent.deleted_packages(),
            by_folder=True,
        )
        unstaged = self._lacking(inputs) | (modified & inputs) | absent.deleted_specs()
        foreign = set(filter(self._is_foreign, inputs))
        yield from self._advice(
            "the generated code depends on files or edits that git lacks",
            unstaged - foreign,
        )
        if foreign:
            yield Finding(
                "the generated code depends on paths outside the repository",
                help="move the files into it or into a submodule, and make links relative",
                notes=(listed(foreign),),
            )
        yield from absent.findings(plan)

    def _needed_files(
        self, plan: OutputPlan, settings: Settings, written: set[Path]
    ) -> _NeededFiles:
        changed = self.changed | written
        shared = self._routes(self._shared_inputs(settings))
        inputs = self._routes(self._specs_of_other_packages(plan, settings))
        needed = _NeededFiles(inputs, set(), set(written))
        packages = [self._package_files(build, settings) for build in plan.builds]
        ignored = self.index.ignored(self._lacking(set().union(*packages)))
        inputs_of_ignored: set[Path] = set()
        for build, package in zip(plan.builds, packages, strict=True):
            read = (Path(path) for path, digest in build.sources.items() if digest)
            sources = shared | self._routes(read)
            if build.name and package <= ignored:
                inputs_of_ignored.update(filter(self._is_inside, sources))
                continue
            needed.inputs.update(sources)
            needed.outputs.update(package)
            files = package | sources
            if not changed.isdisjoint({*files, *map(self.index.submodule_of, files)}):
                needed.compared.update(files)
        # A package that is not committed may come from files that are ignored too.
        untracked = self._lacking(inputs_of_ignored)
        needed.inputs.update(untracked - self.index.ignored(untracked))
        return needed

    def _package_files(self, build: Build, settings: Settings) -> set[Path]:
        folder = settings.package_folder(build.name or "")
        files = self._routes(folder / file for file in build.files)
        return set(filter(self._is_inside, files))

    def _shared_inputs(self, settings: Settings) -> Iterator[Path]:
        if settings.is_configured:
            yield settings.root / SETTINGS_FILE
        if settings.templates:
            recorded = self.index.files_in(settings.templates.resolve())
            yield from settings.templates.rglob("*.jinja")
            yield from (path for path in recorded if path.suffix == ".jinja")

    def _specs_of_other_packages(
        self, plan: OutputPlan, settings: Settings
    ) -> Iterator[Path]:
        for label in {label for file, label in plan.others.items() if self.has(file)}:
            if (spec := labelled_spec(label, settings)) and os.path.lexists(spec):
                yield spec

    def _is_inside(self, path: Path) -> bool:
        return path.is_relative_to(self.top)

    def _is_foreign(self, path: Path) -> bool:
        """Tell whether a path would lead nowhere on another machine."""
        is_absolute_link = path.is_symlink() and path.readlink().is_absolute()
        return is_absolute_link or not self._is_inside(path)

    def _lacking(self, paths: Iterable[Path]) -> set[Path]:
        return {path for path in paths if not self.index.has(path) and path.exists()}

    def _routes(self, paths: Iterable[Path]) -> set[Path]:
        return {step for path in paths for step in self._route(path)}

    def _find_route(self, path: Path) -> tuple[Path, ...]:
        """Return the repository's links on the way to a file, and then the file."""
        if path == path.parent:
            return (path,)
        *links, folder = self._route(path.parent)
        step = folder.parent if path.name == ".." else folder / path.name
        # A link in a loop does not exist, so this recursion ends.
        if not (step.is_symlink() and step.exists()):
            return (*links, step)
        if self._is_inside(step):
            links.append(step)
        return (*links, *self._route(folder / step.readlink()))

    def _overlooked(self, paths: set[Path]) -> Iterator[str]:
        """Explain why `git add` would do nothing."""
        for path in sorted(filter(Path.exists, paths)):
            entry = self.index.entry(path)
            if entry and (entry.is_skipped or entry.is_assumed_unchanged):
                flag = (
                    "--no-skip-worktree"
                    if entry.is_skipped
                    else "--no-assume-unchanged"
                )
                command = command_line("git", "update-index", flag, argument(path))
                yield f"git overlooks edits to this file until you run `{command}`"

    def _advice(
        self, message: str, paths: set[Path], *, by_folder: bool = False
    ) -> Iterator[Finding]:
        """Report files that the commit lacks, with the command that adds them."""
        nested = {path: top for path in paths if (top := self.index.submodule_of(path))}
        if own := paths - nested.keys():
            is_ignored = bool(self.index.ignored(own))
            options = ["--force"] * is_ignored + ["--sparse"] * self.index.is_sparse
            notes = tuple(self._overlooked(own))
            if by_folder and not is_ignored:
                own = {path if path.is_symlink() else path.parent for path in own}
            command = command_line("git", "add", *options, *sorted(map(argument, own)))
            yield Finding(message, None, f"run `{command}`, and commit again", notes)
        for submodule in sorted(set(nested.values())):
            name = argument(submodule)
            if self.index.leaves_out(submodule):
                command = command_line("git", "submodule", "update", "--init", name)
                help = f"run `{command}`, and generate again"
            else:
                command = command_line("git", "add", name)
                help = f"commit in the submodule {name}, then run `{command}`"
            files = listed(path for path in nested if nested[path] == submodule)
            yield Finding(message, help=help, notes=(files,))
