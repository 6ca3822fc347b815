"""What the tests of tracing share."""

import keras
import numpy as np
import yaml

from codegen import api


def spec_of(model, **options):
    """Import a model that must need no TODO, and return the spec's data."""
    imported = api.import_model(model, **options)
    assert imported.ok, imported.text
    return yaml.safe_load(imported.text)


def checked(model, **options):
    spec = spec_of(model, **options)
    assert_same_outputs(model, spec, sample_for(spec))
    return spec


def todos_of(model, **options):
    imported = api.import_model(model, **options)
    return [each.message for each in imported.findings if each.severity == "error"]


def assert_same_outputs(model, spec, inputs, **call):
    """Compare with the functional style, which the import's own check does not run.

    A weight's values depend on its shape alone, so the two models need no pairing.
    """
    generated = api.load(spec, styles=["functional"]).functional.build_model()
    assert sorted(tuple(w.shape) for w in generated.weights) == sorted(
        tuple(w.shape) for w in model.weights
    )
    for weight in [*model.weights, *generated.weights]:
        values = np.random.default_rng(tuple(weight.shape)).uniform(
            -0.5, 0.5, weight.shape
        )
        weight.assign(values if weight.trainable else np.abs(values) + 0.5)
    expected, actual = (
        keras.tree.flatten(x(inputs, **call)) for x in (model, generated)
    )
    for one, other in zip(expected, actual, strict=True):
        np.testing.assert_allclose(
            keras.ops.convert_to_numpy(other),
            keras.ops.convert_to_numpy(one),
            rtol=1e-4,
            atol=1e-5,
        )


def sample_for(spec, length=9):
    random, arrays = np.random.default_rng(1), {}
    for label, given in spec["inputs"].items():
        given = given if isinstance(given, dict) else {"shape": given}
        shape = [5, *(length if n is None else n for n in given["shape"])]
        if given.get("dtype") == "string":
            arrays[label] = random.choice(["red", "green", "unheard"], shape).astype(
                object
            )
            continue
        is_whole = "int" in given.get("dtype", "")
        array = random.integers(0, 2, shape) if is_whole else random.normal(size=shape)
        arrays[label] = array.astype(given.get("dtype", "float32"))
    values = list(arrays.values())
    return values[0] if len(values) == 1 else values if "structure" in spec else arrays
