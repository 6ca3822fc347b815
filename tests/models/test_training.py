"""Generated models learn: plainly, in mixed precision, and compiled by XLA."""

import pytest

from codegen.render.styles.names import DEFAULT_STYLES
from tests.models.packages import sweeping
from tests.models.tasks import NAMES, losses, prepared, task_for

pytestmark = pytest.mark.parametrize("style", DEFAULT_STYLES)

KEPT_IN_FLOAT32 = {"quantizer", "block_0_experts_router"}


def assert_learnt(history):
    assert history[-1] < 0.3 * history[0], history


@pytest.mark.parametrize("name", sweeping(NAMES, but=["small_resnet", "ticket_router"]))
def test_learns_a_small_task(load, name, style):
    task = task_for(name)
    assert_learnt(losses(prepared(load(name), style, task), task))


@pytest.mark.parametrize("name", sweeping(NAMES, but=["gpt", "vae", "tsmixer"]))
def test_learns_under_mixed_float16(load, mixed_float16, name, style):
    package, task = load(name), task_for(name)
    model = prepared(package, style, task)
    assert_learnt(losses(model, task))
    for key, layer in package.named_layers(model):
        expected = "float32" if key in KEPT_IN_FLOAT32 else "float16"
        assert not layer.weights or layer.compute_dtype == expected, key
    assert {weight.dtype for weight in model.weights} == {"float32"}


@pytest.mark.parametrize("name", sweeping(NAMES, but=["gpt", "vae"]))
def test_learns_under_jit_compile(load, name, style):
    task = task_for(name)
    model = prepared(load(name), style, task)
    model.jit_compile = True
    assert_learnt(losses(model, task))
    assert model.jit_compile, "Keras turns it off if some layer does not support it"
