"""Runs the chosen groups, and prints the table as Markdown."""

import os
import platform
import random
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import click

from benchmarks import environments
from benchmarks.bench import Bench
from benchmarks.groups import (
    daily,
    generating,
    microcontrollers,
    reviewing,
    scaling,
    tracing,
    training,
    unchanged,
    verifying,
    weights,
    without_keras,
)
from benchmarks.networks import draw_networks
from benchmarks.table import Row, markdown

_GROUPS = {
    "generate": generating.rows,
    "unchanged": unchanged.rows,
    "scale": scaling.rows,
    "daily": daily.rows,
    "review": reviewing.rows,
    "micro": microcontrollers.rows,
    "keras": without_keras.rows,
    "trace": tracing.rows,
    "verify": verifying.rows,
    "train": training.rows,
    "weights": weights.rows,
}
_NEED_KERAS = {"trace", "review", "micro", "keras", "verify", "train", "weights"}
_HOME = environments.ROOT / "build" / "bench"


@click.command()
@click.argument("groups", nargs=-1, type=click.Choice(list(_GROUPS)))
@click.option("--repeats", type=click.IntRange(1), default=11, show_default=True)
@click.option("--seed", type=int, help="Of the drawn specs. Default: a new one.")
@click.option("--smoke", is_flag=True, help="Tiny inputs, whose figures mean nothing.")
@click.option("--reuse", is_flag=True, help="Keep the last run's wheel and peers.")
def main(
    groups: tuple[str, ...], repeats: int, seed: int | None, smoke: bool, reuse: bool
) -> None:
    """Time the product beside its peers. Default: every group.

    The table goes to standard output, and progress to standard error.
    """
    if sys.platform != "linux":
        raise click.ClickException("The benchmarks read memory from Linux's /proc.")
    seed = random.randrange(10**6) if seed is None else seed
    click.echo(f"Seed {seed}; environments in {_HOME}", err=True)
    groups = groups or tuple(_GROUPS)
    if not reuse:
        environments.install(_HOME, with_keras=bool(_NEED_KERAS & {*groups}))
    programs = environments.installed(_HOME)
    rows: list[Row] = []
    try:
        for group in groups:
            click.echo(f"{group}:", err=True)
            with tempfile.TemporaryDirectory(dir=_HOME) as scratch:
                networks = draw_networks(seed)
                bench = Bench(programs, Path(scratch), networks, repeats, smoke)
                rows.extend(_GROUPS[group](bench))
    finally:  # A late failure should not cost the rows before it.
        click.echo(markdown(rows))
    verdicts = [row.met for row in rows if row.met is not None]
    click.echo(
        f"\n{sum(verdicts)} of {len(verdicts)} targets met"
        f" with `--repeats {repeats} --seed {seed}{' --smoke' * smoke}`."
        f" {platform.machine()} Linux, {len(os.sched_getaffinity(0))} cores,"
        f" Python {platform.python_version()}, Keras {version('keras')},"
        f" TensorFlow {version('tensorflow')}, Black {version('black')}."
    )


if __name__ == "__main__":
    main()
