"""Each flag in the catalog says what real Keras does."""

import ast
import inspect
import textwrap
import warnings
from functools import cache, partial
from typing import NamedTuple, get_args

import keras
import numpy as np
import pytest
from keras import ops
from keras.src.backend.common.masking import get_keras_mask, set_keras_mask

from codegen.catalog import lookup
from codegen.catalog.signature import Flag
from codegen.catalog.tensor import Tensor
from codegen.expr.names import names_in
from tests.catalog import oracle
from tests.catalog.rules.op_draws import op_case
from tests.catalog.test_every_layer import CASES, INPUTS, layers_of

POLICIES = ("mixed_float16", "mixed_bfloat16", "float64")
# Augmentations are slow to run, and have none of the flags that are observed here.
OBSERVED = sorted(CASES.keys() - set(layers_of("augmentation")))


def flagged(family, flag):
    return [each.name for each in lookup.signatures(family) if flag in each.flags]


def dtype_of(tensor):
    return keras.backend.standardize_dtype(tensor.dtype)


def made(name, arguments, **more):
    """Construct a layer as its case in cases.yaml has it."""

    def converted(value):
        if isinstance(value, list):
            return [converted(item) for item in value]
        if isinstance(value, dict):
            [(inner, given)] = value.items()
            module = keras.layers if hasattr(keras.layers, inner) else None
            return made(inner, given) if module else keras.regularizers.L2(given)
        return value

    layer = getattr(keras.layers, name)
    if isinstance(arguments, dict):
        return layer(**{k: converted(v) for k, v in arguments.items()}, **more)
    return layer(*([] if arguments is None else [arguments]), **more)


def case_inputs(name, float_dtype="float32"):
    """Return the first argument of a case's call, and the others."""

    def tensor(formula):
        declared = INPUTS[formula.split()[0]]
        if isinstance(declared, dict):
            return oracle.concrete(Tensor((2, *declared["shape"]), declared["dtype"]))
        values = np.random.default_rng(0).uniform(1, 3, (2, *declared))
        return ops.cast(values, float_dtype)

    given = keras.tree.map_structure(tensor, CASES[name]["from"])
    if not isinstance(given, dict):
        return given, {}
    return given.pop(next(iter(CASES[name]["from"]))), given


class Observed(NamedTuple):
    makes_mask: bool
    deletes_masks: bool
    may_return_input: bool
    adds_loss: bool
    updates_state: bool
    builds_constants: bool


def is_constant(value):
    return ops.is_tensor(value) and not isinstance(value, keras.Variable)


@cache
def observed(name):
    layer = made(name, "linear" if name == "Activation" else CASES[name][name])
    first, others = case_inputs(name)
    result = layer(first, **others)
    before = [ops.convert_to_numpy(weight) for weight in layer.weights]
    layer(first, **others, training=True)
    penalties = [weight for weight in layer.weights if weight.regularizer]
    adds_loss = len(layer.losses) > len(penalties)
    makes_mask = get_keras_mask(keras.tree.flatten(result)[0]) is not None
    masked = keras.tree.flatten(first)[0]
    if is_sequence := masked.ndim == 3:
        set_keras_mask(masked, ops.ones(masked.shape[:2], "bool"))
        with warnings.catch_warnings(action="ignore"):
            layer(first, **others)
    return Observed(
        makes_mask,
        is_sequence and get_keras_mask(masked) is None,
        result is first,
        adds_loss,
        not all(map(np.array_equal, before, layer.weights)),
        any(map(is_constant, vars(layer).values())),
    )


def test_every_flag_is_given():
    families = ("layer", "op", "random", "application")
    given = {f for x in families for each in lookup.signatures(x) for f in each.flags}
    assert given == set(get_args(Flag))


@pytest.mark.parametrize("flag", Observed._fields)
def test_the_flagged_layers_are_those_that_behave_so(flag):
    assert flagged("layer", flag) == [n for n in OBSERVED if getattr(observed(n), flag)]


def test_the_flagged_layers_are_those_that_pass_a_mask():
    def passes_mask(name):
        # Generated code mends the layers over time, which Keras 3.16.0 does not declare.
        over_time = (
            keras.layers.RNN,
            keras.layers.Bidirectional,
            keras.layers.TimeDistributed,
        )
        layer = made(name, CASES[name][name])
        return layer.supports_masking or isinstance(layer, over_time)

    assert flagged("layer", "passes_mask") == [*filter(passes_mask, OBSERVED)]


@pytest.mark.parametrize("name", flagged("layer", "uses_mask"))
def test_layers_use_a_mask(name):
    keras.utils.set_random_seed(0)
    layer = made(name, CASES[name][name])

    def result(is_masked):
        # Inputs around 0 do not saturate a recurrent layer.
        first, others = keras.tree.map_structure(lambda x: x - 2, case_inputs(name))
        for x in keras.tree.flatten([first, others]) if is_masked else ():
            set_keras_mask(
                x,
                ops.broadcast_to(ops.arange(x.shape[1]) != x.shape[1] - 2, x.shape[:2]),
            )
        with warnings.catch_warnings(action="ignore"):
            return ops.convert_to_numpy(layer(first, **others, training=True))

    assert not np.allclose(result(True)[:, -1], result(False)[:, -1])


def test_the_flagged_layers_are_those_that_ignore_the_global_policy():
    keras.config.set_dtype_policy("mixed_float16")
    try:
        policies = {n: made(n, CASES[n][n]).dtype_policy.name for n in OBSERVED}
    finally:
        keras.config.set_dtype_policy("float32")
    others = [name for name in policies if policies[name] != "mixed_float16"]
    assert flagged("layer", "ignores_policy") == others


def test_an_application_reads_its_name():
    assert {"ConvNeXtTiny", "EfficientNetV2B0"} < {
        *flagged("application", "reads_its_name")
    }
    with pytest.raises(KeyError):
        keras.applications.EfficientNetV2B0(weights=None, name="backbone")
    layers, _ = lookup.inner_layers("ConvNeXtTiny", None)
    default = lookup.find("application", "ConvNeXtTiny").arguments["name"].default
    assert layers[2].name == f"{default}_stem"


def test_the_flagged_layers_are_those_whose_sublayers_stay_trainable():
    def misses_sublayers(name):
        arguments = lookup.find("layer", name).arguments
        # A wrapper is frozen only after its first call.
        if "trainable" not in arguments or any(
            a.family == "layer" for a in arguments.values()
        ):
            return False
        layer = made(name, CASES[name][name], trainable=False)
        first, others = case_inputs(name)
        layer(first, **others)
        return any(weight.trainable for weight in layer.weights)

    assert flagged("layer", "misses_sublayers") == [*filter(misses_sublayers, OBSERVED)]


@pytest.mark.parametrize("name", flagged("layer", "ignores_training"))
def test_layers_ignore_training(name):
    tree = ast.parse(
        textwrap.dedent(inspect.getsource(getattr(keras.layers, name).call))
    )
    assert "training" in lookup.find("layer", name).call
    assert "training" not in names_in(tree)


@pytest.mark.parametrize("name", flagged("layer", "trains_sublayers"))
def test_layers_train_their_sublayers(name):
    layer = getattr(keras.layers, name)([keras.layers.Dropout(0.9)])
    assert ops.any(layer(ops.ones((2, 20))) == 0)


def gives_compute_dtype(name, given):
    """Return the answers under those policies for which the backend has a kernel."""
    answers = set()
    for policy in POLICIES:
        layer = made(name, CASES[name][name], dtype=policy)
        first, others = case_inputs(name, given)
        result = oracle.keras_says(partial(layer, first, **others))
        if result is not oracle.REFUSED:
            answers.add(dtype_of(result) == layer.compute_dtype)
    return answers


def test_layers_give_the_compute_dtype():
    makers = flagged("layer", "gives_compute_dtype")
    for name in makers + flagged("layer", "keeps_dtype"):
        assert gives_compute_dtype(name, "float32") == {True}, name
    for name in makers:
        assert False not in gives_compute_dtype(name, "int32"), name


def drawn_results(name, dtype):
    """Return an op's results for drawn arguments, with all its floats of `dtype`."""

    def tensor(x):
        is_float = "float" in x.dtype
        return oracle.concrete(Tensor(x.shape, dtype if is_float else x.dtype))

    results = []
    for seed in range(20):
        args, kwargs = op_case("op", name, seed)
        first = next(x for x in keras.tree.flatten(args) if isinstance(x, Tensor))
        if "float" in first.dtype and "dtype" not in kwargs and not results[1:]:
            args, kwargs = oracle.converted([args, kwargs], tensor)
            result = oracle.keras_says(partial(getattr(ops, name), *args, **kwargs))
            results += [] if result is oracle.REFUSED else keras.tree.flatten(result)
    return results


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
def test_ops_keep_a_float_dtype(dtype):
    names = flagged("op", "keeps_dtype") + flagged("op", "picks_items")
    given = {name: set(map(dtype_of, drawn_results(name, dtype))) for name in names}
    assert {name: each for name, each in given.items() if each != {dtype}} == {}


@pytest.mark.parametrize("name", flagged("op", "keeps_integers"))
def test_ops_keep_integers(name):
    assert set(map(dtype_of, drawn_results(name, "int32"))) == {"int32"}


@pytest.mark.parametrize("name", flagged("op", "gives_indices"))
def test_ops_give_indices(name):
    results = getattr(ops, name)(ops.ones((2, 2), "float16"), 1)
    *values, indices = keras.tree.flatten(results)
    assert dtype_of(indices) == "int32"
    assert set(map(dtype_of, values)) <= {"float16"}


@pytest.mark.parametrize("name", flagged("op", "gives_default_floats"))
def test_ops_give_default_floats(name):
    arguments = {"eye": (2,), "one_hot": ([0], 2)}.get(name, ((2,),))
    keras.config.set_floatx("float16")
    try:
        assert dtype_of(getattr(ops, name)(*arguments)) == "float16"
    finally:
        keras.config.set_floatx("float32")


@pytest.mark.parametrize("name", flagged("op", "promotes"))
def test_ops_promote(name):
    def promoted(x, y):
        x, y = (ops.ones((2, 2), dtype) for dtype in (x, y))
        arguments = {"clip": (x, 0, 1.5), "where": (x > 0, x, y)}.get(name, (x, y))
        return dtype_of(getattr(ops, name)(*arguments))

    assert promoted("float16", "float16") == "float16"
    assert promoted("float16", "int32") == "float16"
    assert promoted("float16", "bfloat16") in ("float16", "float32")


@pytest.mark.parametrize("name", flagged("op", "may_return_input"))
def test_ops_return_their_input(name):
    x = ops.ones(2)
    assert getattr(ops, name)(x, "float32") is x


@pytest.mark.parametrize("name", flagged("op", "compares"))
def test_ops_compare(name):
    assert dtype_of(getattr(ops, name)(ops.ones(2), [1, 2])) == "bool"


@pytest.mark.parametrize("name", flagged("random", "draws_floats"))
def test_the_fourth_argument_of_a_draw_is_its_dtype(name):
    assert dtype_of(getattr(keras.random, name)((2,), 0, 1, "float16")) == "float16"


@pytest.mark.parametrize("name", flagged("op", "returns_list"))
def test_ops_return_lists(name):
    x = ops.eye(4)
    arguments = {
        **dict.fromkeys(["array_split", "hsplit", "split", "top_k", "vsplit"], (x, 2)),
        **dict.fromkeys(["fft", "fft2", "ifft2"], ((x, x),)),
        "dsplit": (ops.ones((2, 2, 2)), 2),
        "meshgrid": (x[0], x[0]),
        "moments": (x, [0]),
        "stft": (x, 2, 1, 2),
    }.get(name, (x,))
    assert isinstance(getattr(ops, name)(*arguments), list | tuple)
