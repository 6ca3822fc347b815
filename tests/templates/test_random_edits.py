"""Save a random spec, change it, and load: each weight is right by name, or untouched."""

import copy
import json
import warnings
from contextlib import suppress
from random import Random

import numpy as np
import pytest

from codegen.findings import FindingsError
from tests.oracle.random_specs import random_case
from tests.templates.models import STYLES, build, saved

NEW_STEPS = [{"op": "_ * 2"}, {"Dropout": 0.5}, {"Dense": 3}, "LayerNormalization"]


def edited(spec, random):
    """Return the spec with a step added, removed or moved, in the model or a block."""
    spec = copy.deepcopy(spec)
    steps = random.choice([spec, *spec.get("blocks", {}).values()])["layers"]
    edit = random.choice(["add", "remove", "move"])
    step = random.choice(NEW_STEPS)
    if edit != "add":
        step = steps.pop(random.randrange(len(steps)))
    if edit != "remove":
        steps.insert(random.randint(0, len(steps)), step)
    return spec


def by_name(package, model):
    """Return each weight's values under its key, and its step inside a custom layer."""
    found = {}

    def visit(layer, name):
        is_custom = type(layer).__module__.endswith("custom_layers")
        inner = layer._flatten_layers(include_self=False, recursive=False)
        own = [*layer._trainable_variables, *layer._non_trainable_variables]
        for weight in own:
            count = sum(key[:2] == (name, weight.name) for key in found)
            found[name, weight.name, count] = weight.numpy().tolist()
        for part in inner:
            visit(part, f"{name}/{part.name}" if is_custom else name)

    for name, layer in package.named_layers(model):
        visit(layer, name)
    return found


def check(seed, package_of, folder):
    random = Random(seed)

    def model_of(spec, params=None):
        (path := folder / "net.json").write_text(json.dumps(spec))
        package = package_of(path)
        return package, build(package, random.choice(STYLES), params)

    while True:  # Many edits give no valid spec, and some parameters no model.
        case = random_case(random.randrange(10**6))
        # PyTorch raises a KeyError for a layer with a dot in its name.
        with suppress(FindingsError, ValueError, IndexError, KeyError):
            if seed % 2:
                new, target = model_of(
                    case.spec, random.choice(case.parameter_sets[1:])
                )
            else:
                new, target = model_of(edited(case.spec, random))
            old, source = model_of(case.spec)
            break
    path = saved(source, folder, random.choice([".weights.h5", ".keras"]))
    given, before = by_name(old, source), by_name(new, target)
    fitting = {
        key: given[key]
        for key in given.keys() & before.keys()
        if np.shape(given[key]) == np.shape(before[key])
    }
    if fitting.keys() == given.keys() == before.keys():
        target.load_weights(path)
    else:
        with pytest.raises(ValueError, match="none were loaded"):
            target.load_weights(path)
        assert by_name(new, target) == before
        with warnings.catch_warnings(record=True, action="always") as caught:
            target.load_weights(path, skip_mismatch=True)
        assert len(caught) == 1
    assert by_name(new, target) == before | fitting


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.filterwarnings("ignore:.*does not support masking")
def test_weights_are_right_by_name_or_untouched(package_of, tmp_path, seed):
    check(seed, package_of, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(24, 400))
@pytest.mark.filterwarnings("ignore")
def test_many_more_edits(package_of, tmp_path, seed):
    check(seed, package_of, tmp_path)
