"""Estimates a model, and converts and runs it, for tests to compare."""

import json
from typing import NamedTuple

import keras
import pytest

from codegen import api
from codegen.measure.converter import convert
from codegen.measure.run import interpret
from codegen.micro.footprint import Footprint

pytest.importorskip("tflite_micro", reason="it has wheels for few platforms")

FIGURES = ("flash_bytes", "arena_bytes", "min_arena_bytes")


class Comparison(NamedTuple):
    estimate: Footprint
    real: dict

    def error(self, figure):
        return abs(getattr(self.estimate, figure) / self.real[figure] - 1)

    @property
    def worst_error(self):
        return max(map(self.error, FIGURES))

    @property
    def has_the_operators(self):
        return list(self.estimate.operators) == self.real["operators"]


def compare(spec, folder, params=None):
    """`spec` is a path, or plain data."""
    if isinstance(spec, dict):
        (folder / "model.json").write_text(json.dumps(spec))
        spec = folder / "model.json"
    estimate = api.summary(spec, params or {}, target="litert-micro").footprint
    package, file = api.load(spec, styles=["functional"]), folder / "model.tflite"
    size = file.write_bytes(convert(package.functional.build_model, params))
    keras.backend.clear_session(free_memory=False)
    return Comparison(estimate, interpret(file) | {"flash_bytes": size})
