"""The estimates are within 15% of the real converter and interpreter."""

from statistics import median, quantiles

import pytest

from tests.micro.random_models import random_spec
from tests.micro.real import FIGURES, compare
from tests.models.packages import PATHS, sweeping

TOLERANCE = 0.15
# The constants in codegen/micro/ were fitted on seeds below 1,000. Keep it so.
HELD_OUT = range(1000, 1240)
FAMILIES = {
    "tcn": ("tcn", {"length": 128}),
    "tcn with batch norm": ("tcn", {"length": 200, "norm": "batch", "per_step": True}),
    "conformer": ("conformer", {"length": 96}),
    "convmixer": ("convmixer", {"activation": "relu", "shape": [48, 48, 1]}),
    "convmixer on a signal": ("convmixer", {"activation": "relu", "shape": [400, 3]}),
    "mobileone": ("mobileone", {}),
    "mobileone on a signal": ("mobileone", {"shape": [250, 6]}),
    "mobileone fused": ("mobileone", {"fused": True, "shape": [48, 48, 3]}),
    "tsmixer": ("tsmixer", {"length": 48, "channels": 5}),
    "small_resnet": ("small_resnet", {}),
    "unet": ("unet", {}),
    "mobilenet_v2": ("mobilenet_v2", {"size": 64, "width": 0.25, "num_classes": 4}),
}


@pytest.mark.parametrize("seed", HELD_OUT[:3])
def test_a_random_model(seed, tmp_path):
    comparison = compare(random_spec(seed), tmp_path)
    assert comparison.worst_error < TOLERANCE, comparison


@pytest.mark.parametrize("family", sweeping(FAMILIES, but=["mobileone fused"]))
def test_an_edge_family(family, tmp_path):
    name, params = FAMILIES[family]
    comparison = compare(PATHS[name], tmp_path, params)
    assert comparison.estimate.arena_bytes, comparison
    print(f"\n{family}:", *(f"{f} {comparison.error(f):.1%}" for f in FIGURES))
    assert comparison.worst_error < TOLERANCE, comparison
    assert set(comparison.estimate.operators) >= set(comparison.real["operators"])


@pytest.mark.sweep
def test_many_random_models(tmp_path_factory):
    found = {
        seed: compare(random_spec(seed), tmp_path_factory.mktemp(f"seed{seed}_"))
        for seed in HELD_OUT
    }
    assert not [seed for seed, each in found.items() if "complaint" in each.real]
    for figure in FIGURES:
        errors = [each.error(figure) for each in found.values()]
        print(
            f"\n{figure}: median {median(errors):.1%},",
            f"95th percentile {quantiles(errors, n=20)[-1]:.1%}, worst {max(errors):.1%}",
        )
    missed = [seed for seed, each in found.items() if each.worst_error >= TOLERANCE]
    others = [seed for seed, each in found.items() if not each.has_the_operators]
    print(f"of {len(found)}, off by 15%: {missed}; with other operators: {others}")
    assert len(missed) <= 0.05 * len(found)
    assert len(others) <= 0.05 * len(found)
