"""A model that an old Keras saved gives the outputs and the loss that it gave there.

Each file is named after the version that saved it, or after the package and the seed
that `draw.py` used, where `keras` is 3.10. The .npz beside it has the inputs
(x0, ...) and that version's outputs (y0, ...), and for a drawn model its loss too.
"""

import os
from pathlib import Path

import keras
import numpy as np
import pytest

from codegen import api
from codegen.verify.against import with_config
from codegen.verify.against.compare import compare
from codegen.verify.package_loader import loaded_package, styles_in
from tests.importer.checks import FILES, generated, imported_spec

DRAWN = Path(os.environ.get("KERAS_CODEGEN_DRAWN", "none"))


def recordings(folder, *marks):
    paths = sorted(folder.glob("*.npz"))
    return [pytest.param(path, id=path.stem, marks=marks) for path in paths]


def file_of(data, *suffixes):
    return next(path for path in map(data.with_suffix, suffixes) if path.exists())


def in_every_style(spec):
    """Generate the Sequential style too, if the model is a chain."""
    styles = ["functional", "subclass", "sequential"]
    if api.generate([spec], spec.parent / "generated", styles=styles).ok:
        return spec.parent / "generated" / spec.stem
    return generated(spec)


def numbered(arrays, letter):
    return [
        arrays[key] for key in sorted(arrays) if key[0] == letter and key[1:].isdigit()
    ]


def bare(arrays):
    return arrays if arrays[1:] else arrays[0]


def loss_of(model, inputs, targets):
    model.compile("sgd", ["mean_squared_error"] * len(targets), run_eagerly=True)
    return np.ravel(model.test_on_batch(bare(inputs), bare(targets)))[0]


@pytest.mark.parametrize(
    "data", recordings(FILES) + recordings(DRAWN, pytest.mark.sweep)
)
def test_every_style_gives_what_was_recorded(tmp_path, monkeypatch, data):
    spec = imported_spec(tmp_path, file_of(data, ".h5", ".keras", ".json"))
    folder, weights = in_every_style(spec), tmp_path / "moved.weights.h5"
    # The weights then go through this project's own readers, as for any file that
    # cannot be run.
    monkeypatch.setattr(with_config, "_open", lambda *_: None)
    model = file_of(data, ".h5", ".keras", ".hdf5")
    outcome = compare(spec, (), folder, {}, model, weights, data=data)
    assert outcome.status == "equivalent", outcome.findings
    arrays = dict(np.load(data))
    inputs, targets = numbered(arrays, "x"), numbered(arrays, "t")
    with loaded_package(folder) as package:
        for style in styles_in(folder):
            model = getattr(package, style).build_model()
            model.load_weights(weights)
            outputs = keras.tree.flatten(model(bare(inputs), training=False))
            for actual, expected in zip(outputs, numbered(arrays, "y"), strict=True):
                np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)
            if targets:
                loss = loss_of(model, inputs, targets)
                np.testing.assert_allclose(loss, arrays["loss"], rtol=1e-4)


@pytest.mark.sweep
def test_models_were_drawn():
    assert recordings(DRAWN), "run `make sweep-old-keras`"


@pytest.mark.parametrize("data", recordings(DRAWN, pytest.mark.sweep))
def test_the_original_itself_agrees(tmp_path, data):
    model = file_of(data, ".h5", ".keras", ".json")
    spec = imported_spec(tmp_path, model)
    outcome = compare(spec, (), generated(spec), {}, model, None)
    assert outcome.status == "equivalent", outcome.findings


@pytest.mark.parametrize(
    "model",
    [
        pytest.param(file.parent, id=file.parent.name, marks=pytest.mark.sweep)
        for file in sorted(DRAWN.glob("*/saved_model.pb"))
    ],
)
def test_the_graph_of_a_saved_model_agrees(tmp_path, model):
    spec, data = imported_spec(tmp_path, model), model.with_suffix(".npz")
    outcome = compare(spec, (), generated(spec), {}, model, None, data=data)
    assert (outcome.status, outcome.findings) == ("equivalent", ())
