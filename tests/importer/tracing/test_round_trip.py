"""The subclass that is generated from each example spec imports back to the same model."""

import importlib
from pathlib import Path

import keras
import numpy as np
import pytest

from codegen import api
from tests.importer.tracing.checks import sample_for, spec_of

GENERATED = Path(__file__).parents[3] / "generated"
QUICK = ("custom_cell", "custom_layer", "gpt", "tcn", "unet")
NAMES = [
    pytest.param(
        file.parent.name, marks=() if file.parent.name in QUICK else pytest.mark.sweep
    )
    for file in sorted(GENERATED.glob("*/subclass.py"))
]


@pytest.mark.parametrize("name", NAMES)
def test_a_generated_subclass(name):
    model = importlib.import_module(f"generated.{name}.subclass").build_model()
    spec = spec_of(model)
    package = api.load(spec, styles=["functional"])
    again = package.functional.build_model()
    assert again.count_params() == model.count_params()
    if "random." in str(spec):
        return  # The import's own check has compared them, with equal draws.
    if name == "feature_pyramid":  # Its backbone is now a block, with other keys.
        api.assert_equivalent(model, again)
        return
    # The steps have their old names, so the weights have their old keys.
    package.weights.copy_weights(model, again)
    inputs = sample_for(spec, length=16)
    for one, other in zip(
        *(keras.tree.flatten(x(inputs)) for x in (model, again)), strict=True
    ):
        np.testing.assert_allclose(other, one, rtol=1e-4, atol=1e-5)
