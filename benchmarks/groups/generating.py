"""Generating new code: one spec, and a hundred."""

import shutil
from collections.abc import Iterator

from benchmarks import peers
from benchmarks.bench import Bench
from benchmarks.measuring import Command
from benchmarks.processes import SCRIPTS
from benchmarks.table import Row, alone, at_most, compared, faster

_MOST_MEGABYTES = 100


def rows(bench: Bench) -> Iterator[Row]:
    yield from _one_spec(bench)
    yield from _many_specs(bench)


def _one_spec(bench: Bench) -> Iterator[Row]:
    cold = bench.project().copy("custom_model").cold("`custom_model.yaml`, no cache")
    added = _add_one(bench)
    floor = Command(
        "import floor",
        [[bench.programs.tool / "python", SCRIPTS / "floor.py"]],
        bench.folder(),
        lambda output: output == "width = 8\n",
        leaves_out="all the work",
    )
    peer = peers.datamodel_codegen(bench.programs.peers, bench.folder())
    times = bench.time(cold, added, floor, peer)

    peak = times[cold].peak_bytes
    assert peak
    met = peak < _MOST_MEGABYTES * 1e6
    yield alone(times[cold])._replace(target=f"under {_MOST_MEGABYTES} MB", met=met)
    for ours in (cold, added):
        yield compared(times[ours], times[floor], at_most(1.2))
        yield compared(times[ours], times[peer], faster(1.5))


def _add_one(bench: Bench) -> Command:
    """Each run meets the same project and cache, and a spec that is new to both."""
    project = bench.project().add(bench.draw(bench.size(12))).generated()
    original = bench.folder()
    shutil.copytree(project.folder, original, dirs_exist_ok=True)

    def prepare() -> None:
        shutil.rmtree(project.folder)
        shutil.copytree(original, project.folder)
        project.add(bench.draw(1))

    return Command(
        f"one new spec beside {len(project)} cached ones",
        [[project.program, "generate"]],
        project.folder,
        lambda output: output.count("created ") == 1,
        prepare,
    )


def _many_specs(bench: Bench) -> Iterator[Row]:
    networks = bench.draw(bench.size(100))
    ours = bench.project().add(networks).cold(f"{len(networks)} new specs")
    real = bench.project().copy("cnn" if bench.smoke else "*")
    everything = real.cold(f"the {len(real)} models of `specs/`, no cache")
    n_orca = peers.n_orca(bench.programs.peers, bench.folder(), networks)
    besser = peers.besser(bench.programs.peers, bench.folder(), networks)
    ours.most_runs = everything.most_runs = 3
    n_orca.most_runs = besser.most_runs = 1
    times = bench.time(ours, n_orca, besser, everything)

    each = {command: time.per(len(networks), "spec") for command, time in times.items()}
    yield compared(each[ours], each[n_orca], faster(3))
    yield compared(each[ours], each[besser], faster(10))
    yield alone(times[everything])
