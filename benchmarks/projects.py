"""A user's project in a scratch folder, and the product's commands in it."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from benchmarks.environments import ROOT
from benchmarks.measuring import Command
from benchmarks.networks import Network


class Project:
    def __init__(self, folder: Path, programs: Path) -> None:
        self.folder = folder
        self.program = programs / "keras-codegen"
        self.specs = folder / "specs"
        self.specs.mkdir()
        # Without settings, the root would be that of the repository around it.
        (folder / "pyproject.toml").write_text("[tool.keras-codegen]\n")
        self._edits = 1000

    def __len__(self) -> int:
        return sum(path.stem != "blocks" for path in self.specs.iterdir())

    def add(self, networks: Iterable[Network]) -> "Project":
        for network in networks:
            self.write(network.name, network.spec)
        return self

    def write(self, name: str, spec: str) -> "Project":
        (self.specs / f"{name}.yaml").write_text(spec)
        return self

    def copy(self, *names: str) -> "Project":
        """Take specs from this repository's; a name may be a glob pattern."""
        for name in names:
            for path in (ROOT / "specs").glob(f"{name}.*"):
                shutil.copy(path, self.specs)
        return self

    def generated(self) -> "Project":
        self.cold("the first `generate`").run()
        return self

    def command(self, label: str, arguments: str, *expected: str) -> Command:
        """Return a command that must print each of `expected`."""
        return Command(
            label,
            [[self.program, *arguments.split()]],
            self.folder,
            lambda output: all(text in output for text in expected),
        )

    def cold(self, label: str) -> Command:
        """Return `generate` with no output and no cache."""

        def forget() -> None:
            for name in ("generated", ".keras-codegen-cache"):
                shutil.rmtree(self.folder / name, ignore_errors=True)

        def check(output: str) -> bool:
            written = list(self.folder.glob("generated/*/subclass.py"))
            return output.count("created ") == len(written) == len(self)

        return Command(label, [[self.program, "generate"]], self.folder, check, forget)

    def edit(self) -> None:
        """End the first spec with a layer that no cache has seen, in place of the last."""
        path = min(self.specs.glob("*.yaml"))
        lines = path.read_text().splitlines()
        indent = lines[lines.index("layers:") + 1].partition("-")[0]
        kept = [line for line in lines if not line.endswith("# edit")]
        self._edits += 1
        path.write_text("\n".join([*kept, f"{indent}- Dense: {self._edits} # edit\n"]))

    def has_edit(self) -> bool:
        package = self.folder / "generated" / min(self.specs.glob("*.yaml")).stem
        return f"Dense({self._edits}" in (package / "subclass.py").read_text()
