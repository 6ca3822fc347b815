"""The other commands, `--watch`, the hook and the API, on small and large inputs."""

import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import IO

from benchmarks.bench import Bench
from benchmarks.environments import variables
from benchmarks.groups.scaling import long_spec
from benchmarks.measuring import Command, require
from benchmarks.processes import memory_field
from benchmarks.projects import Project
from benchmarks.table import Figure, Row, alone, compared

_IDLE_HOOK = """\
repos:
  - repo: local
    hooks:
      - {id: idle, name: idle, entry: "true", language: system, always_run: true}
"""


def rows(bench: Bench) -> Iterator[Row]:
    yield from _inspecting(bench)
    for count in (1, bench.size(100)):
        project = bench.project().add(bench.draw(count)).generated()
        specs = f"{count} spec{'s' * (count > 1)}"
        yield alone(_watch(bench, project, f"`--watch` of {specs}, save to written"))
        yield from _hook(bench, project, specs)
        for function in ("generate", "check"):
            seconds = bench.api_seconds(project, function)
            yield alone(Figure(f"`api.{function}` of {specs}, no change", seconds))
    project = bench.project().copy("custom_model", "resnet50", "blocks")
    for function in ("generate", "summary", "graph", "show"):
        for name in ("custom_model.yaml", "resnet50.yaml"):
            seconds = bench.api_seconds(project, function, f"specs/{name}")
            note = ", no cache" * (function == "generate")
            yield alone(Figure(f"`api.{function}` of `{name}`{note}", seconds))


def _inspecting(bench: Bench) -> Iterator[Row]:
    steps = bench.size(2000)
    project = bench.project().copy("custom_model", "resnet50", "blocks")
    project.write("long", long_spec(bench, steps))
    inputs = {
        "custom_model": "`custom_model.yaml`",
        "resnet50": "`resnet50.yaml`",
        "long": f"{steps:,} written steps",
    }
    commands = []
    for verb, *marks in [
        ("graph", "flowchart", " out0\n"),
        ("show", "layers:", "Dense"),
        ("summary", "MACs", "Dense"),
    ]:
        for name, label in inputs.items():
            arguments = f"{verb} specs/{name}.yaml"
            command = project.command(f"`{verb}` of {label}", arguments, *marks)
            command.most_runs = 3 if name == "long" else None
            commands.append(command)
    commands.append(project.command("`schema`", "schema", '"$schema"', "Conv2D"))
    yield from map(alone, bench.time(*commands).values())


def _watch(bench: Bench, project: Project, label: str) -> Figure:
    seconds = []
    with subprocess.Popen(
        [project.program, "generate", "--watch"],
        cwd=project.folder,
        env=variables(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as watcher:
        assert watcher.stdout
        try:
            _until_idle(watcher.stdout)
            for _ in range(1 + bench.repeats):
                # A save may come at any point between two looks at the files.
                time.sleep(random.uniform(0.1, 0.3))
                project.edit()
                start = time.perf_counter()
                output = _until_idle(watcher.stdout)
                seconds.append(time.perf_counter() - start)
                require(project.has_edit(), label, output)
            peak = memory_field(watcher.pid, "status", "VmHWM")
        finally:
            watcher.terminate()
    return Figure(label, statistics.median(seconds[1:]), peak)


def _until_idle(stream: IO[str]) -> str:
    output = ""
    for line in stream:
        output += line
        if line.startswith("Watching"):
            break
    return output


def _hook(bench: Bench, project: Project, specs: str) -> Iterator[Row]:
    """Time the entry that `init` writes, in a real repository."""

    def git(*arguments: str) -> None:
        command = ["git", *arguments]
        subprocess.run(command, cwd=project.folder, env=variables(), check=True)

    def pre_commit(label: str, *options: str) -> Command:
        return Command(
            label,
            [[sys.executable, "-m", "pre_commit", "run", *options]],
            project.folder,
            lambda output: "Passed" in output,
            lambda: git("add", "--all"),
            variables={
                "PATH": f"{bench.programs.tool}{os.pathsep}{os.environ['PATH']}",
                "PRE_COMMIT_HOME": str(bench.scratch / "pre-commit"),
            },
        )

    def stage_an_edit() -> None:
        project.edit()
        git("add", "--all")

    git("init", "--quiet")
    project.command("`init`", "init", ".pre-commit-config.yaml").run()
    (project.folder / "idle.yaml").write_text(_IDLE_HOOK)
    idle = pre_commit("pre-commit running `true`", "--config", "idle.yaml")
    idle.leaves_out = "all the work"
    passing = pre_commit(f"the hook on {specs}, no change")
    stopping = pre_commit(f"the hook on {specs}, one edit")
    stopping.prepare, stopping.status = stage_an_edit, 1
    stopping.check = lambda output: "git add" in output and project.has_edit()
    times = bench.time(idle, passing, stopping)
    yield compared(times[passing], times[idle])
    yield compared(times[stopping], times[idle])
