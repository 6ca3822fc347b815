"""Holds every spec to a model written directly in Keras.

Two styles from one generator can share a mistake; a second author's model cannot.
"""

import pytest

from codegen.api import assert_equivalent
from codegen.program.interpret.walk import walk
from tests.models.packages import (
    APPLICATIONS,
    PATHS,
    every_style,
    stated_count,
    sweeping,
)
from tests.models.references import (
    applications,
    basic,
    edge,
    language_models,
    sequences,
    vision,
)
from tests.support import compiled

# `assert_equivalent` warns of what it could not compare.
pytestmark = pytest.mark.filterwarnings("error::UserWarning:tests.models")

MODULES = applications, basic, edge, language_models, sequences, vision
REFERENCES = {name: each for module in MODULES for name, each in vars(module).items()}
# Halving it meets even and odd sizes, and leaves more than one pixel to pool.
SMALL = {"size": 68}
SLOW = {"densenet121", "resnet50"}

OTHER_PARAMETERS = [
    ("custom_model", {"num_classes": None}),
    ("unet", {"widths": (4, 6, 8)}),
    ("vae", {"beta": 0.25}),
    ("tcn", {"norm": "batch", "per_step": True}),
    ("tcn", {"norm": None}),
    ("convmixer", {"shape": (66, 2)}),
    ("mobileone", {"shape": (66, 2)}),
    ("mobileone", {"fused": True}),
]
MORE_PARAMETERS = [
    ("llama", {"heads": 2, "kv_heads": 1, "depth": 3, "theta": 50.0}),
    ("llama", {"kv_heads": 4}),
    ("translator", {"depth": 1, "heads": 4, "dropout": 0.0}),
    ("vq_vae", {"widths": (4,), "codes": 5, "beta": 1.0, "decay": 0.5}),
    ("swin", {"size": 24, "window": 3, "depths": (3, 2, 1), "drop_path": 0.5}),
    ("mixture_of_experts", {"depth": 2, "experts": 3, "active": 1, "balance": 1.0}),
    ("diffusion_unet", {"widths": (4, 4, 8), "depth": 2, "attention_at": (0, 2)}),
    ("feature_pyramid", {"size": 64, "depth": 0}),
    ("custom_cell", {"units": 3}),
]
RELATIVES = [
    ("resnet50", {"depths": (3, 4, 23, 3), "num_classes": None}),
    ("mobilenet_v2", {"width": 0.35, "num_classes": None}),
    ("mobilenet_v2", {"width": 1.4, "num_classes": 7}),
    ("efficientnet_b0", {"width": 1.1, "depth": 1.2, "dropout": 0.3}),
    ("efficientnet_b0", {"num_classes": None}),
    ("densenet121", {"depths": (6, 12, 32, 32), "num_classes": None}),
]


def hold_to_reference(package, name, params):
    """Compare each style with the reference, and return their one parameter count."""
    assert name in REFERENCES, f"write `{name}` in tests/models/references/"
    reference = REFERENCES[name](**params)
    for model in every_style(package, params):
        assert model.count_params() == reference.count_params()
        assert_equivalent(reference, model)
    return reference.count_params()


@pytest.mark.parametrize("name", sweeping(PATHS, but=PATHS.keys() - SLOW))
def test_every_style_equals_the_reference(load, name):
    params = SMALL if name in APPLICATIONS else {}
    assert hold_to_reference(load(name), name, params) == stated_count(name)


@pytest.mark.parametrize("name", PATHS)
def test_the_count_is_known_without_keras(tmp_path, name):
    trace = walk(compiled(PATHS[name], tmp_path), {})
    assert trace.total("params") == (stated_count(name), True)


@pytest.mark.parametrize(("name", "params"), OTHER_PARAMETERS, ids=str)
def test_at_other_parameters(load, name, params):
    hold_to_reference(load(name), name, params)


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "params"), MORE_PARAMETERS, ids=str)
def test_at_more_parameters(load, name, params):
    hold_to_reference(load(name), name, params)


@pytest.mark.sweep
@pytest.mark.parametrize("name", APPLICATIONS)
def test_applications_at_full_size(load, name):
    hold_to_reference(load(name), name, {})


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "params"), RELATIVES, ids=str)
def test_parameters_give_the_other_applications(load, name, params):
    hold_to_reference(load(name), name, SMALL | params)


@pytest.mark.parametrize(
    ("name", "params"),
    [("vae", {"beta": 0.9}), ("tcn", {"dropout": 0.2}), ("transformer", {"heads": 2})],
    ids=str,
)
def test_a_near_miss_is_told_from_the_reference(load, name, params):
    reference = REFERENCES[name]()
    for model in every_style(load(name), params):
        assert model.count_params() == reference.count_params()
        with pytest.raises(AssertionError):
            assert_equivalent(reference, model)
