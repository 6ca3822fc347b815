"""Generated models train under `MirroredStrategy` (TensorFlow) and `DataParallel` (JAX)."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from codegen.render.styles.names import DEFAULT_STYLES
from tests.models.tasks import NAMES
from tests.support import ROOT

IN_CI = ("gpt", "vae")
OTHERS = tuple(name for name in NAMES if name not in IN_CI)


@pytest.mark.parametrize("backend", ["tensorflow", "jax"])
@pytest.mark.parametrize(
    "names", [IN_CI, pytest.param(OTHERS, marks=pytest.mark.sweep)], ids="-".join
)
def test_trains_on_two_devices(folder_of, names, backend):
    process = subprocess.run(
        [sys.executable, "-m", "tests.models.two_devices", *map(folder_of, names)],
        cwd=ROOT,
        env=os.environ | {"KERAS_BACKEND": backend},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    results = json.loads(process.stdout)
    assert tuple(results) == names
    assert any("alone" in result for result in results.values())
    for result in results.values():
        for style in DEFAULT_STYLES:
            history = result[style]["losses"]
            assert result[style]["copies"] == [2]
            assert history[-1] < 0.98 * history[0]
            if "alone" in result:
                np.testing.assert_allclose(history, result["alone"], rtol=1e-4)
