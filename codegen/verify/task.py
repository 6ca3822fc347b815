"""What a worker is asked to verify: one package at one set of parameters."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from codegen.verify.spec_facts import SpecFacts

Params = Mapping[str, Any] | None
# "light" compares weights, settings, and outputs in inference and in training.
# "edge" does the same, or passes if every style raises the same `ValueError`.
# "refused" only checks that no style builds.
# "full" adds tracing, `fit`, and saving and loading.
# "thorough" adds the other ways to pass inputs and to load weights.
Level = Literal["light", "edge", "refused", "full", "thorough"]


class Task(NamedTuple):
    folder: Path
    params: Params
    level: Level
    facts: SpecFacts | None
