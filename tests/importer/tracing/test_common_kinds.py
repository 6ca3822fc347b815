"""Hand-written models import with no TODO, compute the same, and read as the committed specs."""

import os
from pathlib import Path

import pytest
import yaml

from codegen import api
from tests.importer.tracing.checks import assert_same_outputs, sample_for
from tests.importer.tracing.models import MODELS

SPECS = Path(__file__).parent / "specs"
# These draw random numbers in inference too.
RANDOM = ("fine_tuned", "vae")
# `fit` never turns on their dropout or batch normalization.
NEVER_TRAINING = ("fine_tuned", "resnet", "transformer")


@pytest.mark.parametrize("name", MODELS)
def test_a_common_kind_of_model(name):
    model = MODELS[name]()
    imported = api.import_model(model)
    warned = ["has no `training` argument" in one.message for one in imported.findings]
    assert warned == [True] * (name in NEVER_TRAINING)
    if os.environ.get("UPDATE_CASES"):
        (SPECS / f"{name}.yaml").write_text(imported.text)
    assert imported.text == (SPECS / f"{name}.yaml").read_text()
    if name not in RANDOM:
        spec = yaml.safe_load(imported.text)
        assert_same_outputs(model, spec, sample_for(spec))
