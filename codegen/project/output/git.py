"""What git knows: whether a commit would hold the specs together with their output."""

import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from codegen.findings import Finding, FindingsError
from codegen.project.output.changes import Change
from codegen.project.output.header import labelled_spec
from codegen.project.output.plan import OutputPlan
from codegen.project.paths import command_line, shown
from codegen.project.settings import SETTINGS_FILE, Settings


class Index:
    """The files of the next commit, in the repository of the current folder."""

    def __init__(self) -> None:
        top = _git("rev-parse", "--show-toplevel")
        self.top = Path(os.fsdecode(top.removesuffix(b"\n")))
        self.staged = self._files("--cached", "--recurse-submodules")

    def is_draft(self, spec: Path) -> bool:
        """Tell whether a spec lies in the repository without being part of the commit."""
        spec = _as_git_sees(spec)
        return spec.is_relative_to(self.top) and spec not in self.staged

    def omissions(
        self, plan: OutputPlan, made: Iterable[Change], settings: Settings
    ) -> Iterator[Finding]:
        """Report what the commit lacks. `made` are the changes that this run made."""
        builds = plan.builds
        untracked = self._files("--others", "--exclude-standard")
        outputs = [
            settings.package_folder(build.name) / file
            for build in builds
            if build.name
            for file in build.files
        ]
        rewritten = self.staged.intersection(_as_git_sees(c.path) for c in made)
        if paths := rewritten | untracked.intersection(map(_as_git_sees, outputs)):
            folders = {path.parent for path in paths}
            yield _unstaged("the generated code is not all staged", folders)

        inputs = [Path(source) for build in builds for source in build.sources]
        inputs.extend(
            spec
            for file, label in plan.others.items()
            if _as_git_sees(file) in self.staged
            and (spec := labelled_spec(label, settings))
        )
        if builds and settings.is_configured:
            inputs.append(settings.root / SETTINGS_FILE)
        if builds and settings.templates:
            inputs.extend(settings.templates.rglob("*.jinja"))
        if paths := untracked.intersection(map(_as_git_sees, inputs)):
            yield _unstaged("the generated code depends on files that git lacks", paths)

    def _files(self, *options: str) -> set[Path]:
        listing = _git("ls-files", "-z", "--full-name", *options, "--", ":/")
        return {self.top / os.fsdecode(name) for name in listing.split(b"\0") if name}


def recorded_versions(path: Path) -> Iterator[bytes]:
    """Yield a file as it is staged, and as it was last committed."""
    for revision in ("", "HEAD"):
        name = f"{revision}:./{path.name}"
        with suppress(FindingsError):
            yield _git("-C", str(path.parent), "cat-file", "blob", name)


def _git(*arguments: str) -> bytes:
    try:
        run = subprocess.run(["git", *arguments], capture_output=True, check=False)
    except OSError as error:
        raise FindingsError(Finding(f"cannot run git: {error.strerror}")) from None
    if run.returncode:
        complaint = run.stderr.decode(errors="replace").strip()
        message = "--hook cannot read the git repository"
        raise FindingsError(Finding(message, notes=(complaint,)))
    return run.stdout


def _as_git_sees(path: Path) -> Path:
    """Git tracks a link itself, and never what lies beyond a linked folder."""
    return Path(os.path.realpath(path.parent), path.name)


def _unstaged(message: str, paths: Iterable[Path]) -> Finding:
    command = command_line("git", "add", *sorted(map(shown, paths)))
    return Finding(message, help=f"run `{command}`, and commit again")
