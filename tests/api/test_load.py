import inspect
import subprocess
import sys
import traceback

import keras
import numpy as np
import pytest

from codegen import api
from codegen.findings import FindingsError
from tests.project.conftest import project as project
from tests.project.projects import LIBRARY

SPEC = """
    name: loaded
    params: {units: 3}
    inputs: {x: [4]}
    blocks:
      Scale:
        weights: {gain: {shape: [1], initializer: random_normal}}
        layers: [{op: inputs * gain + 1}]
    layers:
      - Dense: =units
      - Scale
"""
EDITED = SPEC.replace("gain + 1", "gain - 5").replace("units", "width")
X = np.arange(8, dtype="float32").reshape(2, 4)


def width(package):
    return package.functional.build_model().output.shape[-1]


def test_a_path_gives_the_spec_as_it_is_now_and_writes_nothing(project):
    project.write("lib.yaml", LIBRARY)
    path = project.write(
        "net.yaml", "imports: lib.yaml\ninputs: {x: [4]}\nlayers: [Head]"
    )
    first = api.load("net.yaml")
    project.replace("lib.yaml", "21", "22")
    assert (width(first), width(api.load(path))) == (21, 22)
    assert width(api.load("extends: net.yaml")) == 22
    assert api.summary(path, first.functional.build_model().params).total_params == 110
    assert project.names(".") == {"lib.yaml", "net.yaml"}


def test_a_dict_with_other_styles(project):
    spec = {"inputs": {"x": (4,)}, "layers": [{"Dense": np.int64(5)}]}
    model = api.load(spec, styles="sequential").sequential.build_model()
    assert (model.name, model.count_params()) == ("model", 25)
    spec["layers"] = [{"Dense": {"units": 1, "activation": keras.activations.relu}}]
    with pytest.raises(FindingsError, match=r"Dense\.activation` is of type"):
        api.load(spec)


def test_a_mistake_comes_with_its_line_and_its_help(project):
    with pytest.raises(FindingsError) as caught:
        api.load(SPEC.replace("Dense", "Dence"))
    shown = "".join(traceback.format_exception(caught.value))
    assert "10 |   - Dence: =units" in shown and "did you mean `Dense`" in shown
    with pytest.raises(FindingsError, match="no such file"):
        api.load("missing.yaml")
    with pytest.raises(FindingsError, match="library"):
        api.load(LIBRARY)
    for wrong in ("", [1], None):
        with pytest.raises(FindingsError, match="expected a spec's path"):
            api.load(wrong)
    with pytest.raises(AttributeError, match=r"pass `styles=\['sequential'\]`"):
        api.load(SPEC).sequential.build_model()


def test_tracebacks_show_the_generated_source(project):
    package = api.load(SPEC)
    assert "layers.Dense(" in inspect.getsource(package.functional)
    with pytest.raises(ValueError) as caught:
        package.functional.build_model({"units": -1})
    frames = traceback.extract_tb(caught.tb)
    *_, ours = [f for f in frames if f.filename.endswith("loaded/functional.py")]
    assert "layers.Dense(params.units" in ours.line


def test_saved_models_reload_as_their_own_version_of_the_spec(project):
    models = {}
    for version, text in enumerate([SPEC, EDITED]):
        for style in ("functional", "subclass"):
            models[f"{style}{version}"] = getattr(api.load(text), style).build_model()
    for name, model in models.items():
        model.save(f"{name}.keras")
        again = keras.saving.load_model(f"{name}.keras")
        np.testing.assert_array_equal(again(X), model(X))
        assert again.params.model_dump() == model.params.model_dump()
    script = f"""
import keras, numpy as np
from codegen import api
api.load({SPEC!r}), api.load({EDITED!r})
x = np.arange(8, dtype="float32").reshape(2, 4)
np.savez("y", **{{n: keras.saving.load_model(n + ".keras")(x) for n in {[*models]}}})
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    for name, outputs in np.load("y.npz").items():
        np.testing.assert_allclose(outputs, models[name](X), rtol=1e-6)
