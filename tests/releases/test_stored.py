"""What users saved with release 0.2.0 must load whole. Those files are never written again.

The files of 0.1.0 are in `tests/templates/stored/`.
"""

import shutil
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from codegen import api
from tests.support import generated
from tests.templates.models import KERAS, each_style, on_tensorflow, run

STORED = Path(__file__).parent / "stored/0.2.0"


@on_tensorflow
@pytest.mark.skipif(KERAS < (3, 16), reason="Keras 3.16 wrote the layers' configs")
@pytest.mark.parametrize("suffix", [".keras", ".weights.h5"])
@each_style
def test_a_stored_model_goes_on_training_as_it_did(style, suffix, tmp_path):
    path, data = STORED / f"{style}{suffix}", np.load(STORED / f"{style}.npz")
    with generated(STORED / "tagger.yaml", tmp_path) as package:
        with warnings.catch_warnings(action="error", category=UserWarning):
            if suffix == ".keras":
                model = keras.saving.load_model(path)
            else:
                other = package.functional if style == "subclass" else package.subclass
                model = other.build_model({"units": 2})
                package.compile_model(model, run_eagerly=True).load_weights(path)
        x = data["x"]
        assert_allclose(run(model, x), data["outputs"], atol=1e-6)
        assert_allclose(run(package.encode_model(model), x), data["code"], atol=1e-6)
        model.fit(x, data["y"], verbose=0, shuffle=False)
        assert_allclose(run(model, x), data["outputs_after_a_step"], atol=1e-6)


def test_a_stored_header_marks_its_file_as_generated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = Path("generated/tagger/params.py")
    params.parent.mkdir(parents=True)
    shutil.copy(STORED / "params.py.txt", params)
    Path("specs").mkdir()
    spec = (STORED / "tagger.yaml").read_text("utf-8")
    Path("specs/tagger.yaml").write_text(spec.replace("units: 3", "units: 5"), "utf-8")
    assert api.generate().ok
    assert "units: int = 5" in params.read_text("utf-8")
