"""On random edits of random specs, `diff` says what real Keras models then do."""

import copy
import json
from contextlib import suppress
from random import Random

import numpy as np
import pytest

from codegen import api
from codegen.findings import FindingsError
from tests.oracle.random_specs import random_case
from tests.templates.models import STYLES, build
from tests.templates.test_random_edits import edited as with_other_steps


def with_other_value(spec, random):
    """Return the spec with one number or flag changed, wherever it is written."""
    spec, places = copy.deepcopy(spec), []

    def collect(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            if isinstance(value[key], dict | list):
                collect(value[key])
            elif isinstance(value[key], int):
                places.append((value, key))

    collect(spec)
    holder, key = random.choice(places)
    holder[key] = not holder[key] if isinstance(holder[key], bool) else holder[key] + 1
    return spec


def check(seed, package_of, folder):
    random = Random(seed)

    def model_of(spec, side):
        (folder / side).mkdir(exist_ok=True)
        (path := folder / side / "net.json").write_text(json.dumps(spec))
        package = package_of(path)
        return path, package, build(package, random.choice(STYLES))

    while True:  # Many edits give no valid spec.
        spec = changed = random_case(random.randrange(10**6)).spec
        with suppress(FindingsError, ValueError, IndexError, KeyError):
            for _ in range(random.randint(1, 2)):
                changed = random.choice([with_other_steps, with_other_value])(
                    changed, random
                )
            new, package, target = model_of(changed, "new")
            old, _, source = model_of(spec, "old")
            break
    report = package.copy_weights(source, target, skip_mismatch=True)
    result = api.diff(old, new)
    assert result.ok
    if not result.models:
        assert not report.fresh and not report.unused
        assert source.count_params() == target.count_params()
        return
    weights = result.models[0].weights
    keys = [*weights.copied, *weights.fresh, *weights.unused, *weights.unknown]
    # The layers of which the spec cannot tell the weights are named as a whole.
    whole = tuple(key.removesuffix("*") for key in keys if key.endswith("/*"))
    for name, actual in report._asdict().items():
        predicted = getattr(weights, name)
        sides = (
            [k for k in side if not k.startswith(whole)] for side in (predicted, actual)
        )
        assert sorted(next(sides)) == sorted(next(sides)), name
        for layer in (key.removesuffix("*") for key in predicted if key.endswith("/*")):
            for other in {"copied", "fresh", "unused"} - {name}:
                if f"{layer}*" not in getattr(weights, other):
                    assert not any(
                        key.startswith(layer) for key in getattr(report, other)
                    )
    assert weights.loads in (None, not report.fresh and not report.unused)
    total = result.models[0].after.figures["total_params"]
    assert total in (None, sum(np.prod(weight.shape) for weight in target.weights))


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_the_weights_are_those_that_copy_weights_reports(package_of, tmp_path, seed):
    check(seed, package_of, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(12, 1000))
@pytest.mark.filterwarnings("ignore")
def test_many_more_edits(package_of, tmp_path, seed):
    check(seed, package_of, tmp_path)
