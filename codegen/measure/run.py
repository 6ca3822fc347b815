"""Measures a model in other processes, since the converter and the interpreter can crash."""

import json
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from codegen.findings import Finding, FindingsError, Place, harmless, quote
from codegen.micro.footprint import Footprint, Obstacle
from codegen.micro.lowering import FREE_AXIS
from codegen.program.nodes import Program
from codegen.project.settings import Settings
from codegen.render.package import render_package
from codegen.verify.workers.backends import FROM_CHECKOUT
from codegen.verify.workers.pool import Job, Pool

_NEEDED = ("keras", "tensorflow", "tflite_micro")


@dataclass(eq=False)
class _WholeModel:
    """Stands for the step at fault where the estimate does not name one."""

    name: str
    place: Place


def measure(
    program: Program, params: Mapping[str, Any], settings: Settings, estimate: Footprint
) -> Footprint:
    """Return the exact sizes and operators. The estimate says which steps they come from."""
    for obstacle in estimate.obstacles:
        if obstacle.message == FREE_AXIS.cause:
            message = (
                f"the input `{obstacle.step}` cannot be converted: {FREE_AXIS.cause}"
            )
            raise FindingsError(Finding(message, obstacle.place, obstacle.help))
    if missing := [name for name in _NEEDED if find_spec(name) is None]:
        message = (
            f"measuring needs {', '.join(_NEEDED)}; not installed: {', '.join(missing)}"
        )
        help = f"install the `micro` extra: `pip install '.[micro]'` {FROM_CHECKOUT}"
        raise FindingsError(Finding(message, help=help))
    model = _WholeModel(program.name, Place(program.path))
    with Pool("tensorflow", settings.root) as pool, TemporaryDirectory() as folder:
        file = Path(folder, "model.tflite")
        sources = render_package(program, ["functional"], settings.templates)
        arguments = (program.name, sources, params, file)
        [(_, outcome)] = pool.run(
            [Job("codegen.measure.converter:convert_job", arguments)]
        )
        for finding in outcome.findings:
            message = f"the model could not be converted to int8: {finding.message}"
            hint = finding.help or _help_with_converting(estimate)
            raise FindingsError(Finding(message, model.place, hint, finding.notes))
        facts, size = interpret(file), file.stat().st_size
    return estimate._replace(
        flash_bytes=size,
        arena_bytes=facts.get("arena_bytes"),
        min_arena_bytes=facts.get("min_arena_bytes"),
        operators=tuple(facts["operators"]),
        obstacles=tuple(_obstacles(facts, estimate, model)),
        is_measured=True,
    )


def _help_with_converting(estimate: Footprint) -> str | None:
    for obstacle in estimate.obstacles:
        if obstacle.kind == "unknown":
            line = obstacle.place.line
            return (
                f"look first at {quote(obstacle.step)} on line {line}; the converter needs"
                " layers in float32, and recurrent ones with `unroll: true`"
            )
    return None


def interpret(file: Path) -> dict[str, Any]:
    """Return what `interpreter.py` finds, and its `complaint` if the model did not run."""
    script = Path(__file__).with_name("interpreter.py")
    done = subprocess.run(
        [sys.executable, "-P", script, file],
        capture_output=True,
        text=True,
        errors="replace",
    )
    facts: dict[str, Any] = {}
    for line in done.stdout.splitlines():
        facts |= json.loads(line)
    if "operators" not in facts:
        notes = tuple(done.stderr.splitlines()[-2:])
        raise FindingsError(Finding("LiteRT Micro could not be started", notes=notes))
    if done.returncode:
        lines = done.stderr.partition("Traceback")[0].split("\n")
        said = "; ".join(filter(None, map(str.strip, lines[:2])))
        facts["complaint"] = harmless(said or "its interpreter crashed")
    return facts


def _obstacles(
    facts: dict[str, Any], estimate: Footprint, model: _WholeModel
) -> Iterator[Obstacle]:
    """Keep the estimate's obstacles that proved true, and add what it did not foresee."""
    floats = [each for each in estimate.obstacles if each.kind == "float"]
    for code in facts["floats"]:
        foreseen = [each for each in floats if each.code == code]
        yield from foreseen or [Obstacle("float", model, f"a {code} stays in float")]
    if complaint := facts.get("complaint"):
        foreseen = [
            each
            for each in estimate.obstacles
            if each.kind == "unsupported" and each.code in facts["operators"]
        ]
        yield from foreseen or [
            Obstacle("unsupported", model, f"LiteRT Micro fails: {complaint}")
        ]
