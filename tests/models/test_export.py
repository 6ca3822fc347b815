"""Generated models export to SavedModel and LiteRT, and give the same outputs there."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

from codegen.render.styles.names import DEFAULT_STYLES
from codegen.verify.probes.random_inputs import Inputs
from codegen.verify.probes.random_weights import randomise
from tests.models.packages import SMALL_MODELS, sweeping

pytestmark = pytest.mark.parametrize("style", DEFAULT_STYLES)

# Only LiteRT's Flex delegate runs what Keras makes of `random.normal` and `argmin`,
# and, with sizes left open, of recurrent layers, a causal mask and Swin's windows.
LITERT_MODELS = [name for name in SMALL_MODELS if name not in ("vae", "vq_vae")]
NEED_FIXED_SIZES = (
    "gpt",
    "ticket_router",
    "translator",
    "mixture_of_experts",
    "swin",
    "custom_cell",
)


def example_for(package):
    """Return a batch that suits a package's model, and its dtypes by input name."""
    model = package.functional.build_model()
    inputs = Inputs(model)
    batch = inputs.draw(next(inputs.shapes()), 2, 0)
    return batch, {one.name: one.dtype for one in model.inputs}


def assert_same(actual, expected):
    keras.tree.assert_same_structure(actual, expected)
    for one, other in zip(*map(keras.tree.flatten, (actual, expected)), strict=True):
        assert np.ptp(other) > 1e-3, "constant outputs would prove nothing"
        np.testing.assert_allclose(one, other, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    "name", sweeping(SMALL_MODELS, but=["gpt", "tabular", "ticket_router", "vae"])
)
def test_saved_model(load, tmp_path, name, style):
    package = load(name)
    batch, dtypes = example_for(package)
    batch = keras.tree.map_structure(tf.constant, batch)
    model = getattr(package, style).build_model()
    randomise(model)
    model.export(tmp_path / "saved", verbose=False)
    saved = tf.saved_model.load(tmp_path / "saved")
    _, specs = saved.signatures["serving_default"].structured_input_signature
    assert {label: spec.dtype.name for label, spec in specs.items()} == dtypes
    assert_same(saved.serve(batch), model(batch))


@pytest.mark.parametrize(
    "name",
    sweeping(
        LITERT_MODELS, but=["ticket_router", "transformer", "two_branches", "vit"]
    ),
)
def test_litert(load, tmp_path, name, style):
    package, file = load(name), str(tmp_path / "model.tflite")
    batch, dtypes = example_for(package)
    arrays = batch if isinstance(batch, dict) else dict.fromkeys(dtypes, batch)
    options = {}
    if name in NEED_FIXED_SIZES:
        specs = [tf.TensorSpec(x.shape, x.dtype, label) for label, x in arrays.items()]
        by_label = {spec.name: spec for spec in specs}
        options["input_signature"] = [by_label] if isinstance(batch, dict) else specs
    model = getattr(package, style).build_model()
    randomise(model)
    model.export(file, format="litert", verbose=False, **options)
    run = Interpreter(file).get_signature_runner()
    found = {label: one["dtype"] for label, one in run.get_input_details().items()}
    assert {label: tf.as_dtype(one).name for label, one in found.items()} == dtypes
    expected = model(keras.tree.map_structure(tf.constant, batch))
    named = expected if isinstance(expected, dict) else {"output_0": expected}
    assert_same(run(**arrays), dict(named))
