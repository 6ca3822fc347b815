"""Every layer's rule agrees with real Keras on drawn arguments and inputs."""

from operator import itemgetter

import pytest

from codegen.catalog import lookup
from codegen.catalog.apply import apply_layer
from codegen.catalog.tensor import InvalidCallError
from tests.catalog import oracle
from tests.catalog.oracle import REFUSED
from tests.catalog.rules.draws import layer_case

USABLE = [each.name for each in lookup.signatures("layer") if not each.refusal]
# We refuse these mistakes; Keras runs them, and gives nothing or ignores them.
SENSELESS = {
    ("AdaptiveAveragePooling2D", None),
    ("Concatenate", "axis"),
    ("Dot", "axes"),
    ("AdaptiveMaxPooling2D", None),
    ("CenterCrop", "height"),
    ("CenterCrop", "width"),
    ("GroupedQueryAttention", "num_query_heads"),
    ("HashedCrossing", "num_bins"),
    ("RandomCrop", "height"),
    ("RandomCrop", "width"),
    ("RandomFlip", "mode"),
}


def agrees(name, arguments, inputs):
    """Assert that we agree with Keras; return whether there was a shape to compare."""
    ours = oracle.we_say(apply_layer, name, arguments, inputs)
    theirs = oracle.keras_says(oracle.call_layer, name, arguments, inputs)
    if isinstance(ours, InvalidCallError):
        if theirs is not REFUSED and (name, ours.argument) not in SENSELESS:
            # Keras finds some mistakes only when it runs.
            case = name, arguments, inputs, oracle.concrete
            assert oracle.keras_says(oracle.call_layer, *case) is REFUSED
        return False
    if theirs is REFUSED:
        assert not oracle.is_known(ours.result)
        return False
    layer, result = theirs
    oracle.assert_same_result(ours.result, result)
    counts = ours.cost.params, ours.cost.trainable_params, ours.cost.weight_bytes
    if oracle.is_known(ours.result) or None not in counts:
        assert counts == oracle.weight_counts(layer)
        named = [(each.name, each.shape) for each in ours.variables]
        actual = [(each.name, tuple(each.shape)) for each in layer.weights]
        assert sorted(named, key=itemgetter(0)) == sorted(actual, key=itemgetter(0))
    return oracle.is_known(ours.result)


def check_draws(name, wanted):
    oracle.check_draws(lambda seed: (name, *layer_case(name, seed)), agrees, wanted)


@pytest.mark.parametrize("name", USABLE)
def test_rule_agrees_with_keras(name):
    check_draws(name, 25)


@pytest.mark.sweep
@pytest.mark.parametrize("name", USABLE)
def test_rule_agrees_with_keras_on_many_draws(name):
    check_draws(name, 150)
