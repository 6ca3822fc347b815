"""`verify` of the example specs, against a script per model."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.measuring import Command, interleave
from benchmarks.processes import SCRIPTS
from benchmarks.projects import Project
from benchmarks.table import Row, alone, at_most, compared, figures
from codegen.program.compiler import compile_spec
from codegen.verify.cases.selection import choose_cases

_EXAMPLES = """cnn custom_model cnn_wide custom_layer densenet gpt siamese small_resnet
tabular three_ways ticket_router transfer transformer two_branches unet vae vit"""
# CPU time over wall time: nearer to two cores than to one.
_CORES = 1.5


def rows(bench: Bench) -> Iterator[Row]:
    names = _EXAMPLES.split()
    names = names[: bench.size(len(names))]
    project = bench.project(keras=True).copy(*names).generated()
    cases = {spec.stem: _write_cases(project, spec) for spec in project.specs.iterdir()}
    label = f"`verify` of {len(names)} example specs"
    first = _verify(project, label, cases, cached=False)
    second = _verify(project, f"{label}, second run", cases, cached=True)
    same = _by_hand(bench, project, "full", "a script per model, same checks", names)
    same.leaves_out = "finding the layer at fault, and the parameter sets"
    forward = _by_hand(bench, project, "forward", "a script per model, one pass", names)
    forward.leaves_out = "training, saving, other parameters"
    small = bench.project(keras=True).copy("custom_model").generated()
    one = small.command("`verify` of `custom_model.yaml`", "verify --no-cache", "ok  ")
    one.most_runs = 3
    first.most_runs = same.most_runs = forward.most_runs = 1
    # The small one goes first, and so brings Keras' files into memory for the rest.
    costs = interleave([one, first, same, forward], bench.repeats)
    times = figures(costs) | bench.time(second)

    yield compared(times[first], times[same], at_most(0.5))
    yield compared(times[first], times[forward])
    cores = costs[first].cpu_seconds / costs[first].seconds
    work = f"{label}, cores in use"
    yield Row(work, f"{cores:.2f}", target=f"over {_CORES}", met=cores > _CORES)
    first_run = times[first]._replace(label="the first run")
    yield compared(times[second], first_run, at_most(0.05))
    yield alone(times[one])


def _write_cases(project: Project, spec: Path) -> int:
    """Give the script the parameter sets that `verify` takes, and return their number."""
    program = compile_spec(spec).program
    assert program
    cases = choose_cases(program, {})[0]
    compared_in_full = [case.params for case in cases if case.kind != "edge"]
    (project.folder / f"{spec.stem}.json").write_text(json.dumps(compared_in_full))
    return len(compared_in_full)


def _verify(
    project: Project, label: str, cases: dict[str, int], *, cached: bool
) -> Command:
    def check(output: str) -> bool:
        report = json.loads(output[output.index("{\n") :])  # Progress comes before it.
        # The report also counts the edges of the parameters at which a model builds.
        return {
            model["name"]: (model["status"], model["cached"])
            for model in report["models"]
            if model["cases"] >= cases[model["name"]]
        } == dict.fromkeys(cases, ("equivalent", cached))

    options = ["--backend", "tensorflow", "--format", "json"]
    return Command(
        label, [[project.program, "verify", *options]], project.folder, check
    )


def _by_hand(
    bench: Bench, project: Project, mode: str, label: str, names: list[str]
) -> Command:
    python = bench.programs.keras / "python"
    return Command(
        label,
        [[python, SCRIPTS / "by_hand.py", mode, name] for name in names],
        project.folder,
        lambda output: all(f"{name} passed {mode}" in output for name in names),
        variables={"PYTHONPATH": str(project.folder)},
    )
