"""`verify` passes on whatever release and backend the tests run on."""

import keras
import pytest

from codegen import api
from tests.models.packages import PATHS, SMALL_MODELS, sweeping
from tests.releases.installed import skip_unless_supported
from tests.support import ROOT, compiled

SPECS = {name: PATHS[name] for name in SMALL_MODELS}
SPECS |= {path.stem: path for path in sorted(ROOT.glob("tests/releases/specs/*.yaml"))}


@pytest.mark.parametrize("name", sweeping(SPECS, but=["frozen_layers"]))
def test_a_small_spec_verifies(name, tmp_path):
    skip_unless_supported(compiled(SPECS[name], tmp_path))
    api.generate(SPECS[name], tmp_path, cache=False)
    backend = keras.backend.backend()
    report = api.verify(SPECS[name], output=tmp_path, backends=backend, cache=False)
    assert report.results, report.findings
    outcome = report.results[0].outcome
    if outcome.status == "skipped" and backend != "tensorflow":
        pytest.skip(outcome.findings[0].notes[0])
    assert outcome.status == "equivalent", outcome.findings
