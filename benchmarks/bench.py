"""What every group of benchmarks is given."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.environments import Environments
from benchmarks.measuring import Command, interleave
from benchmarks.networks import Network
from benchmarks.processes import SCRIPTS
from benchmarks.projects import Project
from benchmarks.table import Figure, figures


@dataclass
class Bench:
    programs: Environments
    scratch: Path
    networks: Iterator[Network]
    repeats: int
    # Whether to shrink the large inputs, to see that the benchmarks run.
    smoke: bool

    def size(self, full: int) -> int:
        return max(2, full // 25) if self.smoke else full

    def draw(self, count: int) -> list[Network]:
        return list(islice(self.networks, count))

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def project(self, *, keras: bool = False) -> Project:
        programs = self.programs.keras if keras else self.programs.tool
        return Project(self.folder(), programs)

    def time(self, *commands: Command) -> dict[Command, Figure]:
        return figures(interleave(commands, self.repeats))

    def api_seconds(
        self,
        project: Project,
        name: str,
        *files: str,
        prints: str = "Dense",
        **options: Any,
    ) -> float:
        """Return the median time of a function of the API, in a process that is warm."""
        script = [self.programs.tool / "python", SCRIPTS / "api_call.py"]
        process: list[str | Path] = [*script, str(self.repeats), name, prints]
        process += [json.dumps(options), *files]
        return float(reported(Command(name, [process], project.folder, bool)))


def reported(command: Command) -> Any:
    """Run a script that checks its own results, and return the JSON of its last line."""
    return json.loads(command.run()[1].splitlines()[-1])
