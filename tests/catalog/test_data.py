"""The committed data is what the scripts write, and what it claims holds in Keras."""

import gzip
import inspect
import json
import subprocess
import sys
import warnings

import keras
import pytest

from codegen.catalog import lookup, measure, update
from codegen.catalog.apply import apply_layer
from codegen.catalog.tensor import InvalidCallError
from tests.catalog import oracle
from tests.catalog.oracle import REFUSED
from tests.catalog.rules.draws import layer_case
from tests.catalog.rules.test_layers import USABLE

same_keras = pytest.mark.skipif(
    keras.__version__ != lookup.keras_version(),
    reason=f"the catalog was written from Keras {lookup.keras_version()}",
)


def committed(name):
    return (lookup.DATA / name).read_text(encoding="utf-8")


@same_keras
def test_data_is_what_the_script_writes():
    for name, text in update.catalog_files().items():
        assert committed(name) == text, "run `python -m codegen.catalog.update`"
        json.loads(text)


@same_keras
def test_a_backbone_is_as_measured():
    assert lookup.backbone("MobileNet", 0.25) == measure.measure("MobileNet", 0.25)


@same_keras
@pytest.mark.sweep
def test_every_backbone_is_as_measured():
    layers = json.loads(gzip.decompress(lookup.INNER_LAYERS.read_bytes()))
    assert layers == json.loads(json.dumps(measure.all_inner_layers()))
    assert committed("backbones.json") == measure.backbones()


@same_keras
def test_every_class_of_keras_layers_is_listed():
    classes = {
        name: member
        for name, member in vars(keras.layers).items()
        if inspect.isclass(member) and issubclass(member, keras.Layer)
    }
    assert sorted(lookup.names("layer")) == sorted(classes)
    for name, member in classes.items():
        assert classes[lookup.find("layer", name.lower()).name] is member
    assert len(USABLE) == 137


def test_functions_go_by_their_exact_names():
    assert lookup.find("op", "linalg.norm") is lookup.find("op", "norm")
    assert lookup.find("op", "Norm") is None
    assert lookup.find("layer", "Conv4D") is None


def test_refusals_name_the_way_to_go():
    assert "`op` step" in lookup.find("layer", "Lambda").refusal
    assert "`modules`" in lookup.find("layer", "TorchModuleWrapper").refusal
    assert "`inputs`" in lookup.find("layer", "InputLayer").refusal
    assert "Rescaling" in lookup.find("application", "vgg16.preprocess_input").refusal
    assert lookup.find("application", "vgg16.VGG16").refusal is None


@pytest.mark.parametrize(
    "family", ["activation", "constraint", "initializer", "optimizer", "regularizer"]
)
def test_keras_takes_every_string_name(family):
    for name in lookup.string_names(family):
        assert getattr(keras, f"{family}s").get(name) is not None
    assert not lookup.is_string_name(family, "RELU")


def test_compile_takes_its_own_names_in_any_case():
    assert lookup.is_string_name("metric", "ACC")
    assert lookup.is_string_name("loss", "crossentropy")
    assert not lookup.is_string_name("loss", "accuracy")


def valid_case(name):
    for seed in range(100):
        arguments, inputs = layer_case(name, seed)
        case = name, arguments, inputs
        if isinstance(oracle.we_say(apply_layer, *case), InvalidCallError):
            continue
        if oracle.keras_says(oracle.call_layer, *case) is not REFUSED:
            return arguments, inputs
    pytest.fail(f"no draw for {name} is valid")


@pytest.mark.parametrize("name", USABLE)
def test_keras_takes_every_argument_with_its_default(name):
    arguments, _ = valid_case(name)
    declared = lookup.find("layer", name).arguments
    defaults = {key: each.default for key, each in declared.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for key in declared.keys() - arguments.keys() - {"alpha"}:
            written = oracle.converted(arguments, oracle.symbolic)
            getattr(keras.layers, name)(**written, **{key: defaults[key]})


@pytest.mark.parametrize("name", USABLE)
def test_we_take_every_default(name):
    declared = lookup.find("layer", name).arguments
    for key, argument in declared.items():
        if not argument.required:
            assert argument.takes_type_of(argument.default), key
            if isinstance(argument.default, str):
                assert argument.takes_string(argument.default), key


def test_a_rule_runs_without_keras():
    script = """
import sys
from codegen.catalog.apply import apply_layer
from codegen.catalog.tensor import Tensor

apply_layer("Dense", {"units": 2}, {"inputs": Tensor((None, 3))})
for module in ("keras", "numpy"):
    assert module not in sys.modules, module
"""
    subprocess.run([sys.executable, "-c", script], check=True)
