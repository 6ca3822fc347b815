"""The judge must notice a package that was made from a slightly different spec."""

import pytest
import yaml

from tests.oracle.judge import Fault, judge, judge_package
from tests.oracle.random_specs import Case, random_case
from tests.oracle.shrink import shrink
from tests.support import generated

pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking")

SPEC = """
styles: [functional, subclass, sequential]
params: {units: 2}
inputs: {x: [null, 2]}
blocks:
  Noisy:
    layers:
      - loss: ops.mean(_ ** 2)
      - op: _ + random.normal(ops.shape(_))
layers:
  - Noisy
  - Dense: {units: =units, name: hidden, trainable: true, kernel_regularizer: l2}
  - BatchNormalization: {momentum: 0.5}
  - Dropout: 0.5
  - Masking
"""


@pytest.mark.parametrize("units", [3, 0])
def test_it_accepts_the_right_package(tmp_path, units):
    with generated(SPEC, tmp_path) as package:
        judge_package(package, yaml.safe_load(SPEC), {"units": units})


@pytest.mark.parametrize(
    ("right", "wrong", "kind"),
    [
        ("_ + random", "_ - random", "outputs"),
        ("Dropout: 0.5", "Dropout: 0.25", "outputs"),
        ("- Masking", "- Identity", "masks"),
        ("_ ** 2", "_ ** 4", "losses"),
        ("regularizer: l2", "regularizer: null", "losses"),
        ("momentum: 0.5", "momentum: 0.6", "state"),
        ("name: hidden", "name: other", "weights"),
        ("=units", "=units + 1", "weights"),
        ("trainable: true", "trainable: false", "weights"),
        ("[null, 2]", "[6, 2]", "cannot be called"),
        ("=units", "=3 - units", "cannot be built"),
    ],
)
def test_it_notices_a_wrong_package(tmp_path, right, wrong, kind):
    package = generated(SPEC.replace(right, wrong), tmp_path)
    with package as package, pytest.raises(Fault) as caught:
        judge_package(package, yaml.safe_load(SPEC), {"units": 3})
    assert caught.value.kind == kind


def test_it_notices_a_package_that_builds_what_cannot_be_built(tmp_path):
    package = generated(SPEC.replace("=units", "2"), tmp_path)
    with package as package, pytest.raises(Fault, match="not one ValueError"):
        judge_package(package, yaml.safe_load(SPEC), {"units": 0})


def test_a_refused_spec_is_a_fault_and_shrinks_to_its_cause():
    spec = yaml.safe_load(SPEC.replace("- Masking", "- {repeat: 2, do: [Dense: -1]}"))
    case = Case(spec, [{}, {"units": 3}])
    with pytest.raises(Fault, match="refused"):
        judge(case)
    assert shrink(case).spec == {"inputs": spec["inputs"], "layers": [{"Dense": -1}]}


def test_a_seed_always_gives_the_same_case():
    assert random_case(1) == random_case(1) != random_case(2)
