"""Every style gives, on each release of Keras, what the newest release gave.

`make sweep-releases` runs this on the newest release, which records its weights and
results in the folder `KERAS_RECORDS`, and then on each older one.
"""

import json
import os
import pickle
import re
import warnings
from pathlib import Path

import keras
import numpy as np
import pytest

from codegen.catalog import lookup
from codegen.findings import FindingsError
from codegen.verify.checks.arrays import compare, is_float, tolerance
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.random_weights import calibrate, finalize, randomise
from codegen.verify.subject import all_layers, fix_seeds, to_arrays, to_tensors
from tests.catalog.test_every_layer import CASES as LAYERS
from tests.catalog.test_every_layer import layers_of, spec_for
from tests.models.packages import PATHS, SMALL_MODELS, every_style
from tests.oracle.random_specs import random_case
from tests.releases.installed import RELEASE, skip_unless_supported
from tests.support import ROOT, compiled, generated

pytestmark = pytest.mark.sweep

WRITTEN = [
    *(PATHS[name] for name in SMALL_MODELS),
    *sorted(ROOT.glob("tests/releases/specs/*.yaml")),
    *sorted(ROOT.glob("tests/cases/*.yaml")),
]
RANDOM_SPECS = 36
# The first release that agrees with the newest. docs/generated.md lists these.
AGREES_FROM = {
    "Discretization": (3, 12),  # It gave int64.
    "SimpleRNNCell": (3, 14),  # Its spec has an input that no step reads.
    "GRUCell": (3, 16),  # A tensor times a number was declared sparse.
    "LSTMCell": (3, 16),
}


@pytest.fixture
def hold_to_record(request, tmp_path):
    name = request.node.callspec.id
    folder = Path(os.environ["KERAS_RECORDS"], f"{request.node.originalname}-{name}")
    if AGREES_FROM.get(name, RELEASE) > RELEASE:
        request.applymarker(pytest.mark.xfail(reason="Keras changed", strict=True))

    def hold(spec, modes=(False, True)):
        if isinstance(spec, dict):
            text, spec = json.dumps(spec), tmp_path / "net.json"
            spec.write_text(text, encoding="utf-8")
        skip_unless_supported(compiled(spec, tmp_path))
        with warnings.catch_warnings(action="ignore"), generated(spec, tmp_path) as pkg:
            if keras.__version__ == lookup.keras_version():
                record(pkg, folder, modes)
            inputs, expected = pickle.loads((folder / "results.pickle").read_bytes())
            for model in every_style(pkg):
                actual = results(pkg, model, folder, inputs, modes)
                assert differences(expected, actual, model) == {}, type(model)

    return hold


def record(package, folder, modes):
    model = package.functional.build_model()
    slots = Inputs(model)
    shapes = [tuple(size or 6 for size in slot.shape[1:]) for slot in slots.slots]
    inputs = slots.draw(shapes, batch_size=3, seed=0)
    randomise(model)
    calibrate(model, to_tensors(inputs))
    folder.mkdir(parents=True, exist_ok=True)
    model.save_weights(folder / "model.weights.h5")
    expected = results(package, model, folder, inputs, modes)
    (folder / "results.pickle").write_bytes(pickle.dumps((inputs, expected)))


def results(package, model, folder, inputs, modes):
    """Return the outputs and the loss in each mode, and which weights train."""
    weights = package.named_weights(model)
    found = {f"{key} trains": np.array(each.trainable) for key, each in weights.items()}
    for training in modes:
        model.load_weights(folder / "model.weights.h5")
        for layer in all_layers(model):
            finalize(layer)
        fix_seeds()
        for variable in model.variables:
            if variable.name == "seed_generator_state":
                variable.assign(np.array([7, 0], variable.dtype))
        outputs = model(to_tensors(inputs), training=training)
        parts = {"outputs": outputs, "loss": loss_of(model, outputs)}
        found |= to_arrays({"training" if training else "inference": parts})
    return found


def loss_of(model, outputs):
    """Return the model's own losses plus a squared error, which heeds the masks."""
    errors = [
        keras.losses.MeanSquaredError()(keras.ops.ones_like(output), output)
        for output in keras.tree.flatten(outputs)
        if is_float(keras.backend.standardize_dtype(output.dtype))
    ]
    return sum(keras.ops.cast(each, "float32") for each in [0, *errors, *model.losses])


def differences(expected, actual, model):
    assert actual.keys() == expected.keys()
    dtypes = {layer.compute_dtype for layer in all_layers(model)}
    coarsest = max(map(tolerance, filter(is_float, {"float32", *dtypes})))
    problems = {
        key: compare(expected[key], actual[key], coarsest).problem for key in expected
    }
    return {key: problem for key, problem in problems.items() if problem}


@pytest.mark.parametrize("spec", WRITTEN, ids=lambda path: path.stem)
def test_written_spec(hold_to_record, spec):
    hold_to_record(spec)


@pytest.mark.parametrize("seed", range(RANDOM_SPECS))
def test_random_spec(hold_to_record, seed):
    case = random_case(seed)
    text = json.dumps(case.spec)
    if RELEASE < (3, 12) and "Concatenate" in text and re.search("[Mm]ask", text):
        pytest.skip("this release cannot put a concatenated mask into a graph")
    try:
        hold_to_record(case.spec)
    except FindingsError as error:
        pytest.skip(f"the compiler refuses it, which `sweep-random` judges: {error}")


@pytest.mark.parametrize("layer", LAYERS)
def test_layer(hold_to_record, layer):
    # Releases draw an augmentation's random numbers in their own order.
    is_random = layer in layers_of("augmentation")
    hold_to_record(spec_for([layer]), (False,) if is_random else (False, True))
