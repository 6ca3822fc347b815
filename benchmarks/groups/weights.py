"""Saving and loading ResNet50's weights by name, against plain Keras by position."""

from collections.abc import Iterator

from benchmarks.bench import Bench, reported
from benchmarks.measuring import Command
from benchmarks.processes import SCRIPTS, Arguments
from benchmarks.table import Figure, Row, Target, at_most, compared

_STYLES = ["functional", "subclass"]


def rows(bench: Bench) -> Iterator[Row]:
    project = bench.project().copy("resnet50", "blocks").generated()
    path = {"PYTHONPATH": str(project.folder)}

    def command(label: str, repeats: int, *models: str) -> Command:
        python = bench.programs.keras / "python"
        process: Arguments = [
            python,
            SCRIPTS / "weight_files.py",
            str(repeats),
            *models,
        ]
        return Command(
            label, [process], project.folder, bool, variables=path, most_runs=2
        )

    timed = reported(command("weight files", bench.repeats, "plain", *_STYLES))
    for method, seconds in timed.items():
        plain = Figure("plain Keras", seconds.pop("plain"))
        for style, taken in seconds.items():
            ours = Figure(f"`{method}` of ResNet50, {style}", taken)
            yield compared(ours, plain, at_most(1.3))
    work = "building, saving and loading ResNet50"
    plain, *styles = bench.time(
        command("plain Keras", 1, "plain"),
        *(command(f"{work}, {style}", 1, style) for style in _STYLES),
    ).values()
    for ours in styles:
        yield compared(ours, plain, Target("memory", 1.3))
