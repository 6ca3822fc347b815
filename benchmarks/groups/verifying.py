"""`verify` of the example specs, against release 0.1.0 and a script per model."""

import compileall
import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.environments import ROOT
from benchmarks.measuring import Command, interleave
from benchmarks.processes import SCRIPTS, Arguments
from benchmarks.projects import Project
from benchmarks.table import Row, alone, at_most, compared, faster, figures
from codegen.program.compiler import compile_spec
from codegen.verify.cases.selection import choose_cases

_EXAMPLES = """cnn custom_model cnn_wide custom_layer densenet gpt siamese small_resnet
tabular three_ways ticket_router transfer transformer two_branches unet vae vit"""
# CPU time over wall time: nearer to two cores than to one.
_CORES = 1.5
_RELEASE, _COMMIT = "0.1.0", "47eaf57"


def rows(bench: Bench) -> Iterator[Row]:
    yield from _against_scripts(bench)
    yield from _against_release(bench)


def _against_release(bench: Bench) -> Iterator[Row]:
    """Each release verifies its own code for the older one's specs, on the same Keras."""
    source = _release_source(bench.folder())
    ours, theirs = bench.project(keras=True), bench.project(keras=True)
    python = bench.programs.keras / "python"
    old = {"PYTHONPATH": str(source)}
    for project in (ours, theirs):
        shutil.copytree(source / "specs", project.specs, dirs_exist_ok=True)
    ours.generated()
    generate: Arguments = [python, "-m", "codegen", "generate"]
    Command("generate", [generate], theirs.folder, bool, variables=old).run()
    names = sorted(path.name for path in (theirs.folder / "generated").glob("*/"))
    some, one = names[: bench.size(len(names))], "cnn" if bench.smoke else "resnet50"
    for label, chosen in (
        (f"`{one}.yaml`", [one]),
        (f"the {len(some)} specs of {_RELEASE}", some),
    ):
        specs = [
            next(ours.specs.glob(f"{name}.*")).relative_to(ours.folder)
            for name in chosen
        ]
        verify: Arguments = [python, "-m", "codegen", "verify", "--no-cache", *specs]
        check = partial(_all_pass, chosen)
        new = Command(f"`verify` of {label}", [verify], ours.folder, check, most_runs=1)
        before = Command(
            f"release {_RELEASE}",
            [verify],
            theirs.folder,
            check,
            variables=old,
            most_runs=1,
        )
        before.leaves_out = "edges, input forms, other loaders, and `summary`'s shapes"
        times = bench.time(new, before)
        yield compared(times[new], times[before], faster(2))


def _release_source(folder: Path) -> Path:
    """Return the release's source from git, laid out and compiled as pip would."""
    parts = ["codegen", "templates", "specs"]
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", _COMMIT, *parts])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    (folder / "templates").rename(folder / "codegen" / "templates")
    compileall.compile_dir(folder / "codegen", quiet=1)
    return folder


def _all_pass(names: list[str], output: str) -> bool:
    return all(f"ok       {name}:" in output for name in names)


def _against_scripts(bench: Bench) -> Iterator[Row]:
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


def _write_cases(project: Project, spec: Path) -> range:
    """Give the script the parameter sets that `verify` compares in full.

    Return the counts that `verify` may report. It adds the edges at which a model builds.
    """
    program = compile_spec(spec).program
    assert program
    cases = [case for case in choose_cases(program, {})[0] if case.kind != "refused"]
    compared_in_full = [case.params for case in cases if case.kind != "edge"]
    (project.folder / f"{spec.stem}.json").write_text(json.dumps(compared_in_full))
    return range(len(compared_in_full), len(cases) + 1)


def _verify(
    project: Project, label: str, cases: dict[str, range], *, cached: bool
) -> Command:
    def check(output: str) -> bool:
        report = json.loads(output[output.index("{\n") :])  # Progress comes before it.
        return {
            model["name"]: (model["status"], model["cached"])
            for model in report["models"]
            if model["cases"] in cases[model["name"]]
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
