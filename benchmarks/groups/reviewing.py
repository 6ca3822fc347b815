"""`diff` beside `generate`, and `sweep` beside building and converting each candidate."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench, reported
from benchmarks.environments import variables
from benchmarks.measuring import Command
from benchmarks.processes import SCRIPTS
from benchmarks.table import Figure, Row, alone, at_most, compared, faster
from codegen.project.builds.cache import FOLDER

_CONVERSIONS = 5


def rows(bench: Bench) -> Iterator[Row]:
    yield from _diff(bench)
    yield from _sweep(bench)


def _diff(bench: Bench) -> Iterator[Row]:
    project = bench.project().add(bench.draw(bench.size(100))).generated()
    author = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
    for arguments in ("init", "-q"), ("add", "-A"), (*author, "commit", "-qm", "Start"):
        git = ["git", *arguments]
        subprocess.run(git, cwd=project.folder, env=variables(), check=True)
    edit = f"one edit among {len(project)} specs"
    diff = project.command(
        f"`diff --base`, {edit}", "diff --base HEAD", "1 model changed."
    )
    generate = project.command(f"`generate`, {edit}", "generate", "updated ")
    diff.prepare = generate.prepare = project.edit
    times = bench.time(diff, generate)
    yield compared(times[diff], times[generate], at_most(2))

    # As in CI, where a fresh clone has no cache.
    uncached = project.command(
        f"{diff.label}, no cache", "diff --base HEAD", "1 model changed."
    )
    uncached.prepare = lambda: shutil.rmtree(
        project.folder / FOLDER, ignore_errors=True
    )
    yield alone(bench.time(uncached)[uncached])
    seconds = bench.api_seconds(project, "diff", prints="1 model changed.", base="HEAD")
    yield alone(Figure(f"`api.diff`, {edit}", seconds))


def _sweep(bench: Bench) -> Iterator[Row]:
    project = bench.project(keras=True).copy("small_resnet").generated()
    count = bench.size(1000)
    widths = f"stages.0.filters=range(8, {8 + count // 20})"
    arguments = ["--vary", widths, "stages.1.filters=range(22, 42)", "--format", "json"]

    def is_complete(output: str) -> bool:
        candidates = json.loads(output)["candidates"]
        return len(candidates) == count and all(c["arena_bytes"] for c in candidates)

    sweep = Command(
        f"`sweep --target litert-micro` of {count:,} candidates of `small_resnet`",
        [
            [
                project.program,
                "sweep",
                "specs/small_resnet.yaml",
                "--target",
                "litert-micro",
                *arguments,
            ]
        ],
        project.folder,
        is_complete,
        most_runs=3,
    )
    script = [bench.programs.keras / "python", SCRIPTS / "convert_each.py"]
    converting = Command(
        "converting", [[*script, str(_CONVERSIONS)]], project.folder, bool
    )
    theirs = Figure(
        "building and converting one, in a running process",
        reported(converting),
        leaves_out="the arena, and importing TensorFlow",
    )
    yield compared(
        bench.time(sweep)[sweep].per(count, "candidate"), theirs, faster(200)
    )
    options: dict[str, Any] = {
        "vary": {"stages.0.filters": "range(8, 18)"},
        "target": "litert-micro",
    }
    spec = "specs/small_resnet.yaml"
    seconds = bench.api_seconds(project, "sweep", spec, prints="Arena", **options)
    yield alone(Figure("`api.sweep` of 10 candidates of `small_resnet`", seconds))
