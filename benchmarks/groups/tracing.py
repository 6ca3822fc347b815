"""Importing a live model by tracing, against building it and calling it once."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.measuring import Command
from benchmarks.processes import SCRIPTS, Arguments
from benchmarks.table import Row, at_most, compared

_MODELS = {
    "small": "a subclassed transformer of 4 blocks, 0.3M parameters",
    "large": "a subclassed transformer of 12 blocks, 25M parameters",
}


def rows(bench: Bench) -> Iterator[Row]:
    project = bench.project(keras=True)
    script = project.folder / "subclassed.py"
    script.write_text((SCRIPTS / script.name).read_text())
    for name, what in list(_MODELS.items())[: 1 if bench.smoke else None]:
        arguments = f"import subclassed:{name} -o {name}.yaml --force"
        ours = project.command(f"`import` of {what}", arguments, "Wrote")
        process: Arguments = [bench.programs.keras / "python", script, name]
        plain = Command(
            "building it and calling it once", [process], project.folder, bool
        )
        ours.most_runs = plain.most_runs = 3
        times = bench.time(ours, plain)
        yield compared(times[ours], times[plain], at_most(2))
