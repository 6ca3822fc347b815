"""What users saved with release 0.1.0 must load whole with today's output.

The files in `stored/` are never written again. Beside each model, a `.npz` file has the
outputs that it gave, and for most also those after one more step of training.
"""

import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import ROOT
from tests.templates.models import (
    CHAIN_STYLES,
    KERAS,
    STYLES,
    on_tensorflow,
    run,
    values,
)

STORED = Path(__file__).parent / "stored"
TOLERANCE = {"rtol": 1e-5, "atol": 1e-6}
# Keras reads its own older files, but not always those of a later release.
needs_their_keras = pytest.mark.skipif(
    KERAS < (3, 16),
    reason="Keras 3.16 wrote the layers' configs",
)


def cases(*names):
    is_config = (name.endswith(".keras") and ".subclass" not in name for name in names)
    return pytest.mark.parametrize(
        "name",
        [
            pytest.param(name, marks=[needs_their_keras] * has_configs)
            for name, has_configs in zip(names, is_config, strict=True)
        ],
    )


def package_for(package_of, name):
    """The packages have more styles than some had when the files were written."""
    styles = CHAIN_STYLES if name.startswith(("chain", "alone")) else STYLES
    return package_of(STORED / f"{name.split('.')[0]}.yaml", styles)


def recorded(name):
    return np.load(STORED / f"{'.'.join(name.split('.')[:2])}.npz")


@cases(
    "control_flow.subclass.keras",
    "control_flow.subclass.weights.h5",
    "frozen_chain.functional.keras",
    "frozen_chain.subclass.keras",
)
def test_a_stored_model_gives_the_outputs_that_it_gave(package_of, name):
    def filled(tensor):
        shape = [length or 2 for length in tensor.shape]
        return (np.arange(np.prod(shape)) % 3).reshape(shape).astype(tensor.dtype)

    case, style, *_ = name.split(".")
    package = package_of(ROOT / "tests/cases" / f"{case}.yaml")
    if name.endswith(".keras"):
        model = keras.saving.load_model(STORED / name)
    else:
        model = getattr(package, style).build_model()
        model.load_weights(STORED / name)
    actual = keras.tree.flatten(
        run(model, keras.tree.map_structure(filled, model.input))
    )
    with np.load(STORED / f"{case}.npz") as expected:
        for got, wanted in zip(actual, expected.values(), strict=True):
            assert_allclose(got, wanted, **TOLERANCE)


@cases(
    "alone.subclass.weights.h5",
    "chain.sequential.keras",
    "chain.sequential.weights.h5",
    "chain.subclass.weights.json",
    "mixed_bag.functional.keras",
    "mixed_bag.functional.weights.h5",
    "mixed_bag.subclass.keras",
    "mixed_bag.subclass.weights.h5",
)
def test_a_stored_model_goes_on_training_as_it_did(package_of, name):
    package, data = package_for(package_of, name), recorded(name)
    with warnings.catch_warnings(action="error", category=UserWarning):
        if name.endswith(".keras"):
            model = keras.saving.load_model(STORED / name)
        else:
            model = getattr(package, name.split(".")[1]).build_model()
            package.compile_model(model, run_eagerly=True).load_weights(STORED / name)
    assert_allclose(run(model, data["x"]), data["outputs"], **TOLERANCE)
    for style in STYLES:
        other = getattr(package, style).build_model()
        other.load_weights(STORED / name)
        assert values(package, other) == values(package, model)
    model.fit(data["x"], data["y"], verbose=0, shuffle=False)
    assert_allclose(run(model, data["x"]), data["outputs_after_a_step"], atol=1e-5)


def test_stored_weights_go_by_name_into_another_model(package_of):
    package = package_for(package_of, name := "chain.sequential.weights.h5")
    model = package.subclass.build_model({"depth": 1})
    with pytest.raises(ValueError, match="Not in the model: dense_1/0, dense_1/1"):
        model.load_weights(STORED / name)
    model = package.subclass.build_model({"depth": 3})
    report = package.copy_weights(STORED / name, model, skip_mismatch=True)
    assert (report.fresh, report.unused) == (["dense_2/kernel", "dense_2/bias"], [])


def test_stored_state_is_not_attached_to_layers_in_another_order(package_of):
    spec = (STORED / "chain.yaml").read_text().split("layers:")[0]
    spec += "layers: [{Dense: 4, name: head}, {repeat: =depth, do: [{Dense: 4}]}]"
    model = package_of(spec).functional.build_model()
    model.compile("adam", "mse")
    with pytest.warns(UserWarning, match="`optimizer` was not restored"):
        model.load_weights(STORED / "chain.sequential.weights.h5")
    assert model.optimizer.iterations.numpy() == 0


def test_a_stored_subclass_opens_without_a_layer_that_nothing_read(package_of):
    package_for(package_of, name := "idle_gate.subclass.keras")
    with pytest.warns(UserWarning, match="Not in the model"):
        model, data = keras.saving.load_model(STORED / name), recorded(name)
    assert_allclose(run(model, data["x"]), data["outputs"], **TOLERANCE)


def test_a_stored_subclass_of_the_users_keeps_its_layers(package_of):
    package = package_for(package_of, name := "chain.extended.keras")

    @keras.saving.register_keras_serializable(package="mine")
    class Extended(package.subclass.Chain):
        def __init__(self, params=None, **kwargs):
            super().__init__(params, **kwargs)
            self.after, self.tail = keras.layers.Dense(4), keras.layers.Dense(4)

        def call(self, x, training=None):
            return self.tail(self.after(super().call(x, training)))

    model, data = keras.saving.load_model(STORED / name), recorded(name)
    assert_allclose(run(model, data["x"]), data["outputs"], **TOLERANCE)


@on_tensorflow
def test_a_stored_model_keeps_what_adapt_had_learned(package_of):
    package = package_for(package_of, name := "adapted.subclass.keras")
    copy = package.functional.build_model()
    package.copy_weights(STORED / name, copy)
    x = {"age": np.array([[3.0]]), "city": np.array([["lima"]])}
    for model in (keras.saving.load_model(STORED / name), copy):
        assert_allclose(run(model, x), [[1 + 10 + 200]])
