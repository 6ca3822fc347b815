"""Ten times the work: longer specs, more specs, and more rounds of a loop."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from benchmarks.bench import Bench
from benchmarks.measuring import Command
from benchmarks.networks import dump
from benchmarks.table import Row, Target, at_most, compared

_LOOP = """\
inputs:
  features: [16]
layers:
  - repeat: {rounds}
    do:
      - Dense: {{units: 16, activation: relu}}
"""


def rows(bench: Bench) -> Iterator[Row]:
    steps, specs = bench.size(200), bench.size(100)
    # Later draws are larger, as the small structures run out. A tenth has the same mix.
    networks = bench.draw(10 * specs)
    few, many = (
        bench.project().add(each).cold(f"{len(each):,} new specs")
        for each in (networks[::10], networks)
    )
    short, long = (_written_steps(bench, count) for count in (steps, 10 * steps))
    short.most_runs = long.most_runs = few.most_runs = 3
    many.most_runs = 1
    times = bench.time(short, long, few, many)
    for small, large in [(short, long), (few, many)]:
        yield compared(times[large], times[small], at_most(12))
        yield compared(times[large], times[small], Target("memory", 12))
    yield _loop_sizes(bench)


def long_spec(bench: Bench, count: int) -> str:
    """Return a spec of `count` written steps, in which every tenth adds a shortcut."""
    layers = chain.from_iterable(network.layers for network in bench.networks)
    steps: list[dict[str, object]] = []
    for index, layer in enumerate(islice((one for one in layers if one.width), count)):
        if index % 10 == 9:
            steps.append({"Concatenate": {}, "from": [f"fork{index - 9}", "_"]})
        else:
            label = {} if index % 10 else {"as": f"fork{index}"}
            arguments = {"units": layer.width, "activation": layer.activation}
            steps.append({"Dense": arguments, **label})
    return dump({"inputs": {"features": [32]}, "layers": steps})


def _written_steps(bench: Bench, count: int) -> Command:
    project = bench.project().write("long", long_spec(bench, count))
    return project.cold(f"{count:,} written steps")


def _loop_sizes(bench: Bench) -> Row:
    two, thousand = (_loop_code(bench, rounds) for rounds in (2, 1000))
    # A longer number can make Black wrap a line.
    words = re.sub(r"\b1000\b", "2", thousand).split()
    return Row(
        "output for a loop of 1,000 rounds",
        f"{len(thousand):,} bytes",
        "2 rounds",
        f"{len(two):,} bytes",
        f"{len(thousand) / len(two):.3g}x the size",
        "the same, but for the number",
        met=len("".join(words)) == len("".join(two.split())),
    )


def _loop_code(bench: Bench, rounds: int) -> str:
    project = bench.project().write("loop", _LOOP.format(rounds=rounds)).generated()
    return "".join(path.read_text() for path in project.folder.glob("generated/*/*.py"))
